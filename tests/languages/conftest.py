"""Each test gets a project of its own, whose package managers reach only local caches."""

import pytest

from tests.terraform.conftest import moto, registry, shared_moto

from .npm_registry import npm_registry
from .project import Project

__all__ = ["moto", "npm", "project", "registry", "shared_moto"]


@pytest.fixture(scope="session")
def npm():
    with npm_registry() as url:
        yield url


@pytest.fixture
def project(tmp_path, registry, npm):
    project = Project(tmp_path, registry.host, npm)
    yield project
    project.end_survivors()
