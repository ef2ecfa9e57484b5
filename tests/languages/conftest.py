"""Each test gets a project of its own, whose package managers reach only local caches."""

import pytest

from .project import Project


@pytest.fixture
def project(tmp_path, registry, npm):
    project = Project(tmp_path, registry.host, npm)
    yield project
    project.end_survivors()
