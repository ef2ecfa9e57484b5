"""`--run-program` gives refresh and destroy the providers as the program configures them now."""

import json

import pytest

from .project import HERE, UP

REFRESH, DESTROY = "refresh --yes --skip-preview", "destroy --yes --skip-preview"


@pytest.fixture(autouse=True)
def deployed(project):
    """Version 2 has a new key, and changes, adds and drops a resource. Version 3 fails."""
    project.python_plugin("lab", HERE / "packages/keyed.py")
    project.python("""
        assert V < 3, "the program is broken"
        keyed = Opts(provider=Provider("keyed", apiKey=f"key-{V}"))
        kept = Thing("kept", keyed, value=V)
        Thing("dropped" if V == 1 else "added", keyed, value=kept.arn)
    """).run(UP)
    project.calls()


@pytest.mark.long
def test_refresh(project):
    (project.root / "cloud/objects/kept-1.json").write_text(json.dumps(project.live("kept-1") | {"value": "drifted"}))
    project.fails(REFRESH, "the key has expired", V=2)
    project.run(f"{REFRESH} --run-program", V=2)

    assert project.calls() == []
    records = project.records()
    assert records["kept"]["outputs"]["value"] == "drifted"
    assert "dropped" in records and "added" not in records


def test_destroy(project):
    project.fails(f"{DESTROY} --run-program=false", "the key has expired", V=2)
    project.run("destroy --yes --run-program", V=2)

    assert project.calls() == ["delete dropped-1", "delete kept-1"]
    assert project.records() == {}


def test_destroy_deletes_nothing_if_the_program_fails(project):
    project.fails(f"{DESTROY} --run-program", "the program is broken", V=3)
    assert project.objects() == ["dropped-1", "kept-1"]


@pytest.mark.long
def test_an_update_that_refreshes(project):
    for name in ("kept", "dropped"):
        (project.root / f"cloud/objects/{name}-1.json").unlink()
    project.fails(f"{UP} --refresh", "the key has expired", V=2)
    project.run("up --yes --refresh --run-program", V=2)

    assert [call.split("-")[0] for call in project.calls()] == ["create kept", "create added"]
    assert "dropped" not in project.records()
    project.run("preview --refresh --run-program --expect-no-changes", V=2)
