import pytest

from .project import REPOSITORY, Project
from .services import GitHub, GitLab, serving


@pytest.fixture
def project(tmp_path, registry, npm):
    project = Project(tmp_path, registry.host, npm)
    project.lab_plugin(REPOSITORY / "tests/applications/provider.py")
    yield project
    project.end_survivors()


@pytest.fixture
def github():
    with serving(GitHub()) as service:
        yield service


@pytest.fixture
def gitlab():
    with serving(GitLab()) as service:
        yield service
