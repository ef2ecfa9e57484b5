import shutil

import pytest

from .conftest import REPOSITORY


@pytest.mark.passphrase
def test_the_quickstart_needs_no_set_up(project):
    shutil.copy(REPOSITORY / "examples/quickstart/Pulumi.yaml", project.folder)
    project.env = {key: project.env[key] for key in ("PATH", "HOME")}
    first = project.run("up --yes")
    key = project.root / "home/.pulumi/purlin/passphrase"
    assert "7 to create" in first.stdout and "7 created" in first.stdout
    assert str(key) in first.stderr and "Keep that file" in first.stderr
    assert key.stat().st_mode & 0o777 == 0o600

    password = project.outputs()["adminPassword"]
    assert len(password) == 24 and password not in first.text
    assert project.read("out/settings.env") == f"PORT=8000\nADMIN_PASSWORD={password}\n"
    assert (project.folder / "out/settings.env").stat().st_mode & 0o777 == 0o600
    assert password not in (project.root / "home/.pulumi/stacks/quickstart/dev.json").read_text()

    assert "7 unchanged" in project.run("up --yes --refresh --expect-no-changes").stdout
    assert "7 deleted" in project.run("destroy --yes").stdout
    assert sorted(path.name for path in project.folder.iterdir()) == ["Pulumi.dev.yaml", "Pulumi.yaml"]
