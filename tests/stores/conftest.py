"""A team with one stack, on each kind of backend in turn."""

import subprocess
import uuid
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.terraform.servers.purlin import Server
from tests.terraform.servers.relay import relay_to
from tests.terraform.servers.storage import KINDS

from .team import Team

SERVED = ["server", "server-on-postgres"]


@pytest.fixture(scope="session")
def servers(tmp_path_factory):
    """Starts each when it is first asked for."""
    started = {}
    with ExitStack() as stack:

        def server(kind):
            if kind not in started:
                started[kind] = stack.enter_context(KINDS[kind](tmp_path_factory.mktemp(kind)).running())
            return started[kind]

        yield server


@pytest.fixture
def team_on(servers, tmp_path, bytecode):
    with ExitStack() as stack:

        def make(kind, server=None):
            root = tmp_path / kind
            root.mkdir()
            team = stack.enter_context(Team(root, bytecode, kind))
            if kind in SERVED:
                postgres = None if kind == "server" else servers("postgres").server
                server = stack.enter_context(Server(tmp_path / "data", postgres=postgres).running())
                team.env["PURLIN_SECRETS_PROVIDER"] = None
            if kind != "local":
                team.server, team.bucket = server or servers(kind), f"t{uuid.uuid4().hex}"
                team.server.make(team.bucket)
                team.relay = stack.enter_context(relay_to(team.server.port))
                team.env |= team.server.variables(team.bucket, team.relay.port)
                team.colleague |= team.server.variables(team.bucket, team.server.port)
            return team

        yield make


@pytest.fixture(params=["local", *KINDS, *SERVED])
def team(request, team_on):
    return team_on(request.param)


@pytest.fixture(params=[*KINDS, *SERVED])
def remote(request, team_on):
    return team_on(request.param)


@pytest.fixture
def s3(team_on):
    return team_on("s3")


@pytest.fixture
def small_disk(tmp_path):
    """A real file system of 1 MB, mounted where no rights are needed for that."""
    (point := tmp_path / "disk").mkdir()
    script = 'mount -t tmpfs -o size=1m none "$0" && echo mounted && cat'
    command = ["unshare", "--user", "--map-root-user", "--mount", "sh", "-c", script, point]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as keeper:
        assert keeper.stdout.readline() == b"mounted\n", "this test needs user namespaces"
        yield Path(f"/proc/{keeper.pid}/root{point}")
