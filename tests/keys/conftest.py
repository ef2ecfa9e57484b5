import socket

import pytest

from tests.terraform.servers.aws import moto_server

from .project import Project
from .vault import vault_server


@pytest.fixture(scope="session")
def nowhere():
    """HOST:PORT that refuses connections."""
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{reserved.getsockname()[1]}"


@pytest.fixture
def project(tmp_path, tmp_path_factory, nowhere):
    return Project(tmp_path, tmp_path_factory.getbasetemp() / "bytecode", nowhere)


@pytest.fixture(scope="session")
def running_vault(tmp_path_factory):
    with vault_server(tmp_path_factory.mktemp("vault")) as vault:
        yield vault


@pytest.fixture
def vault(running_vault, project):
    project.env |= running_vault.env
    return running_vault


@pytest.fixture(scope="session")
def running_moto(tmp_path_factory):
    with moto_server(tmp_path_factory.mktemp("moto")) as moto:
        yield moto


@pytest.fixture
def moto(running_moto, project):
    project.env |= running_moto.env | {"NO_PROXY": "127.0.0.1"}
    return running_moto
