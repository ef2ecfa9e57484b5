import pytest

from tests.languages.conftest import moto, npm, registry, shared_moto

from .project import REPOSITORY, Project

__all__ = ["moto", "npm", "project", "registry", "shared_moto"]


@pytest.fixture
def project(tmp_path, registry, npm):
    project = Project(tmp_path, registry.host, npm)
    project.python_plugin("lab", REPOSITORY / "tests/applications/provider.py")
    yield project
    project.end_survivors()
