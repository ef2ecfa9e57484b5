import pytest

from .project import Project


@pytest.fixture
def project(tmp_path, tmp_path_factory):
    """It has no stack yet: the first deployment makes `dev`."""
    return Project(tmp_path, tmp_path_factory.getbasetemp() / "bytecode")
