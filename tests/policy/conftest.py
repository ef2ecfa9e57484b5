import pytest

from .project import REPOSITORY, Project


@pytest.fixture
def project(tmp_path, registry, npm):
    project = Project(tmp_path, registry.host, npm)
    project.lab_plugin(REPOSITORY / "tests/applications/provider.py")
    yield project
    project.end_survivors()
