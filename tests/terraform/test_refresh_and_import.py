"""Objects that change, vanish or appear behind purlin's back."""

import pytest

from .project import DESTROY, REFRESH, UNCHANGED, UP, thing

MEMBERS = [{"userName": "zoe"}, {"userName": "abe"}]


def test_refresh_finds_drift_and_up_mends_it(project, either):
    project.declare(a=thing(size=1)).run(UP)
    key = either.only_object()["id"]
    either.edit(key, size=5)
    project.run(UNCHANGED)
    project.run("refresh --yes --expect-no-changes", code=7)
    project.run(REFRESH)
    assert project.resources()["a"]["outputs"]["size"] == 5
    project.run(UP)
    assert either.get(key)["size"] == 1 and either.changes() == ["create", "update"]


def test_refresh_finds_an_object_gone(project, either):
    project.declare(a=thing()).run(UP)
    either.remove(either.only_object()["id"])
    project.run(REFRESH)
    assert project.resources() == {} and project.planned() == [("create", "a")]


@pytest.mark.parametrize("legacy", [False, True], ids=["reordered-sets", "empty-for-null"])
def test_refresh_reports_no_false_drift(project, fake, legacy):
    fake.install(protocol=5, legacy=legacy)
    project.declare(a=thing(size=1, members=MEMBERS)).run(UP)
    project.run(UNCHANGED)
    project.run("refresh --yes --expect-no-changes")
    project.run(REFRESH)
    project.run("up --yes --expect-no-changes")
    assert fake.calls("read") and fake.changes() == ["create"]


def test_drift_in_an_ignored_property_stays(project, installed):
    options = {"ignoreChanges": ["size"]}
    project.declare(a=thing(options, size=1, note="a")).run(UP)
    installed.edit(installed.only_object()["id"], size=5)
    project.run(REFRESH)
    project.declare(a=thing(options, size=1, note="b")).run(UP)
    assert (installed.only_object()["size"], installed.only_object()["note"]) == (5, "b")


@pytest.fixture
def stray(project, either):
    """The id of an object that no stack owns."""
    project.declare(a=thing({"retainOnDelete": True}, name="stray", size=3, rules=[{"port": 22}])).run(UP)
    project.run(DESTROY)
    either.forget_calls()
    return either.only_object()["id"]


def test_the_import_command_prints_code_that_matches(project, either, stray):
    project.yaml().run(f"import --yes fake:index/thing:Thing found {stray} --out code.yaml")
    assert [call["call"] for call in either.calls("import", "read")][:2] == ["import", "read"]
    record = project.resources()["found"]
    assert (record["id"], record["outputs"]["size"], record["outputs"]["rules"][0]["port"]) == (stray, 3, 22)
    project.yaml(project.read("code.yaml")).run("up --yes --expect-no-changes")
    assert either.changes() == []


def test_the_import_option(project, either, stray):
    project.declare(found=thing({"import": stray}, name="stray", size=3, rules=[{"port": 22}])).run(UP)
    assert project.resources()["found"]["id"] == stray and either.changes() == []
    project.run(UNCHANGED)
    project.run(DESTROY)
    assert either.objects() == {}


def test_get_reads_an_object_and_never_deletes_it(project, either, stray):
    project.declare({"size": "${seen.size}"}, seen={"type": "fake:Thing", "get": {"id": stray}}).run(UP)
    assert project.outputs() == {"size": 3}
    project.run(DESTROY)
    assert either.changes() == []


def test_importing_a_missing_object_fails(project, installed):
    project.yaml().run("stack init dev")
    project.fails("import --yes fake:index/thing:Thing found nowhere", "nowhere", "does not exist")
    assert project.resources() == {}
