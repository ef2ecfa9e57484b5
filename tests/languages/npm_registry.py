"""A registry on loopback that offers the provisioned npm packages, and no other version of them."""

import base64
import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

from tests.terraform.servers.process import tool


def provisioned():
    """Each package's manifest, with the integrity hash under which npm's cache has its tarball."""
    for place, locked in json.loads(tool("npm/package-lock.json").read_text())["packages"].items():
        manifest = tool("npm") / place / "package.json"
        if place and manifest.exists() and "integrity" in locked:
            yield json.loads(manifest.read_text()), locked["integrity"]


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        found = self.server.documents.get(unquote(self.path[1:]))
        body = found.read_bytes() if hasattr(found, "read_bytes") else json.dumps(found or {}).encode()
        self.send_response(200 if found else 404)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    # npm opens many connections at once.
    request_queue_size = 128


@contextmanager
def npm_registry():
    """Yields its URL."""
    with Server(("127.0.0.1", 0), Handler) as server:
        url, server.documents = f"http://127.0.0.1:{server.server_port}/", {}
        for manifest, integrity in provisioned():
            name, version = manifest["name"], manifest["version"]
            algorithm, encoded = integrity.split("-", 1)
            digest, tarball = base64.b64decode(encoded).hex(), f"{name}/-/{version}.tgz"
            content = tool("npm/cache/_cacache/content-v2") / algorithm
            server.documents[tarball] = content / digest[:2] / digest[2:4] / digest[4:]
            package = server.documents.setdefault(name, {"name": name, "dist-tags": {"latest": version}})
            dist = {"tarball": url + tarball, "integrity": integrity}
            package.setdefault("versions", {})[version] = manifest | {"dist": dist}
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield url
        server.shutdown()
