from pathlib import Path

import pytest

from .project import Project


@pytest.fixture
def project(tmp_path, registry, npm):
    project = Project(tmp_path, registry.host, npm)
    project.lab_plugin(Path(__file__).with_name("provider.py"))
    yield project
    project.end_survivors()
