import pytest

from .project import Project


@pytest.fixture
def project(tmp_path, bytecode, nowhere):
    return Project(tmp_path, bytecode, nowhere)


@pytest.fixture
def vault(running_vault, project):
    project.env |= running_vault.env
    return running_vault


@pytest.fixture
def moto(running_moto, project):
    project.env |= running_moto.env | {"NO_PROXY": "127.0.0.1"}
    return running_moto
