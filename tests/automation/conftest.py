"""Each test gets a project whose PATH starts with purlin's link named `pulumi`."""

import os

import pytest

from tests.components.project import Project


@pytest.fixture
def project(tmp_path, bytecode, monkeypatch):
    """The Python SDK runs in this process and passes its environment on, so that is replaced too."""
    project = Project(tmp_path, bytecode)
    project.run(f"shim '{tmp_path / 'shim'}'")
    (tmp_path / "tmp").mkdir()
    project.env |= {"PATH": f"{tmp_path / 'shim'}:{project.env['PATH']}", "TMPDIR": str(tmp_path / "tmp")}
    for name in list(os.environ):
        monkeypatch.delenv(name)
    for name, value in project.env.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr("tempfile.tempdir", project.env["TMPDIR"])
    monkeypatch.chdir(tmp_path)
    return project
