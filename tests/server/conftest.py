"""Each test gets a server of its own, and a project that has it as its backend."""

from contextlib import ExitStack
from itertools import count

import pytest

from tests.terraform.servers.purlin import Server

from .project import Project

on_both_databases = pytest.mark.parametrize("database", ["sqlite", "postgres"])


@pytest.fixture
def database():
    return "sqlite"


@pytest.fixture
def cleanup():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def new_server(request, tmp_path, database):
    """It is not started yet. Its deployments may write the test's folder, where a project's resources are."""
    numbers = count(1)
    postgres = request.getfixturevalue("running_postgres") if database == "postgres" else None

    def make(*flags, writable=(tmp_path,), **env):
        server = Server(tmp_path / f"server{next(numbers)}", *flags, postgres=postgres, **env)
        server.writable = writable
        return server

    return make


@pytest.fixture
def server(new_server, cleanup):
    return cleanup.enter_context(new_server("--allow-webhook-host", "127.0.0.1").running())


@pytest.fixture
def project_on(tmp_path, bytecode, cleanup):
    def make(server, name="demo"):
        (root := tmp_path / name).mkdir()
        return cleanup.enter_context(Project(root, bytecode, server, name))

    return make


@pytest.fixture
def project(project_on, server):
    return project_on(server)
