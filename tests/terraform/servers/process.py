"""Starting and stopping a server's process."""

import socket
import subprocess
import time
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

TOOLS = Path(__file__).resolve().parents[3] / ".tools"
CLAIMS = []


def tool(name):
    assert (TOOLS / name).exists(), f"{TOOLS / name} is missing: run dev/provision.py"
    return TOOLS / name


def claim(port):
    """Holds the port's name until this process ends, so that no other test process chooses it."""
    name = socket.socket(socket.AF_UNIX)
    try:
        name.bind(f"\0purlin-test-port-{port}")
        socket.create_server(("127.0.0.1", port)).close()
    except OSError:
        name.close()
        return False
    CLAIMS.append(name)
    return True


def free_ports(count):
    """They lie below the range that the kernel hands out, where a plugin could take one before the server binds it."""
    handed_out = int(Path("/proc/sys/net/ipv4/ip_local_port_range").read_text().split()[0])
    ports = list(islice(filter(claim, range(handed_out - 1, 1024, -1)), count))
    assert len(ports) == count, "no port is free"
    return ports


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
