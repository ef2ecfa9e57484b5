"""The provisioned wheels as an index on loopback, for poetry, which cannot resolve from a folder."""

import re
import threading
from contextlib import contextmanager
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

from .project import tool


@contextmanager
def wheel_index(folder):
    """Yields its URL. A folder's listing is a good enough page for a package."""
    for wheel in tool("wheels").glob("*.whl"):
        package = folder / re.sub(r"[_.]+", "-", wheel.name.split("-")[0]).lower()
        package.mkdir(parents=True, exist_ok=True)
        (package / wheel.name).symlink_to(wheel)

    class Handler(SimpleHTTPRequestHandler):
        def __init__(self, *arguments):
            super().__init__(*arguments, directory=folder)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()
