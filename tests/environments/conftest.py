import pytest

from .project import Project


@pytest.fixture
def project(tmp_path):
    project = Project(tmp_path)
    yield project
    project.end_survivors()


@pytest.fixture
def vault(running_vault):
    """The project does not point at it, since the tests choose how to log in."""
    return running_vault
