import pytest

from .project import Project


@pytest.fixture
def project(tmp_path, bytecode):
    """It has no stack yet: the first deployment makes `dev`."""
    return Project(tmp_path, bytecode)
