"""The fixtures that several folders share. Each folder's own conftest.py has its kind of project.

A server with the scope of a session is started once by each of pytest's processes, when a test first asks for it.
"""

import socket

import pytest

from tests.keys.vault import vault_server
from tests.languages.npm_registry import npm_registry
from tests.terraform.servers.aws import moto_server
from tests.terraform.servers.postgres import postgres_server
from tests.terraform.servers.registry import registry_server


@pytest.fixture(scope="session")
def bytecode(request, tmp_path_factory):
    """Where Python programs and plugins keep what they have compiled. All of pytest's processes share it."""
    own = tmp_path_factory.getbasetemp()
    return (own.parent if hasattr(request.config, "workerinput") else own) / "bytecode"


@pytest.fixture(scope="session")
def nowhere():
    """HOST:PORT that refuses connections."""
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{reserved.getsockname()[1]}"


@pytest.fixture
def registry():
    """An empty registry of Terraform providers."""
    with registry_server() as server:
        yield server


@pytest.fixture(scope="session")
def npm():
    with npm_registry() as url:
        yield url


@pytest.fixture(scope="session")
def running_postgres():
    with postgres_server() as server:
        yield server


@pytest.fixture(scope="session")
def running_vault(tmp_path_factory):
    with vault_server(tmp_path_factory.mktemp("vault")) as server:
        yield server


@pytest.fixture(scope="session")
def running_moto(tmp_path_factory):
    with moto_server(tmp_path_factory.mktemp("moto")) as server:
        yield server


@pytest.fixture(scope="session")
def running_moto_with_policies(tmp_path_factory):
    with moto_server(tmp_path_factory.mktemp("moto"), managed_policies=True) as server:
        yield server


@pytest.fixture
def empty_moto(request):
    """Loading AWS's managed policies takes each reset seconds, so only a test that is marked for them has them."""
    needs_policies = request.node.get_closest_marker("managed_policies")
    server = request.getfixturevalue("running_moto_with_policies" if needs_policies else "running_moto")
    server.reset()
    return server


@pytest.fixture
def moto(empty_moto, project):
    """An empty account, at which the project and its real providers point."""
    project.use_real_providers().env |= empty_moto.env
    return empty_moto
