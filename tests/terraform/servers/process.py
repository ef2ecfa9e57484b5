"""Starting and stopping a server's process."""

import socket
import subprocess
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

TOOLS = Path(__file__).resolve().parents[3] / ".tools"


def tool(name):
    assert (TOOLS / name).exists(), f"{TOOLS / name} is missing: run dev/provision.py"
    return TOOLS / name


def free_ports(count):
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


def is_listening(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


def children_of(pid):
    tasks = Path(f"/proc/{pid}/task").iterdir()
    return [int(child) for task in tasks for child in (task / "children").read_text().split()]


@contextmanager
def running(command, log, ready=lambda: True, env=None, **options):
    """The environment is empty but for `env`, so the server meets none of the user's credentials or proxies."""
    with open(log, "w") as file:
        process = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=file, stderr=file, cwd=log.parent, env=env or {}, **options
        )
    try:
        deadline = time.monotonic() + 240
        while not ready():
            assert process.poll() is None and time.monotonic() < deadline, log.read_text()[-4000:]
            time.sleep(0.05)
        yield process
    finally:
        process.terminate()
        try:
            process.wait(15)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()
