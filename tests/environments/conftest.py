import pytest

from tests.keys.vault import vault_server
from tests.terraform.servers.aws import moto_server

from .project import Project


@pytest.fixture
def project(tmp_path):
    project = Project(tmp_path)
    yield project
    project.end_survivors()


@pytest.fixture(scope="session")
def running_moto(tmp_path_factory):
    with moto_server(tmp_path_factory.mktemp("moto")) as server:
        yield server


@pytest.fixture
def moto(running_moto, project):
    running_moto.reset()
    project.env |= running_moto.env
    return running_moto


@pytest.fixture(scope="session")
def vault(tmp_path_factory):
    with vault_server(tmp_path_factory.mktemp("vault")) as server:
        yield server
