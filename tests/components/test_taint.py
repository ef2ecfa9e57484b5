"""`state taint` asks for a replacement on the next update."""

import pytest

from .project import UP, urn


@pytest.fixture(autouse=True)
def deployed(project):
    project.yaml("resources: {a: {type: lab:Thing}, b: {type: lab:Thing}}").run(UP)
    project.calls()


def tainted(project):
    return sorted(name for name, record in project.records().items() if record.get("taint"))


def test_a_tainted_resource_is_replaced_once(project):
    project.run(f"state taint --yes {urn('a')}")
    assert project.json("stack export")["features"] == ["taint"]
    project.run("refresh --yes --skip-preview")
    assert tainted(project) == ["a"]
    assert list(project.planned()) == ["a"]

    project.run(UP)
    assert project.calls() == ["create a-2", "delete a-1"]
    assert tainted(project) == []
    assert project.json("stack export")["version"] == 3


def test_untaint_takes_it_back(project):
    project.run(f"state taint --yes {urn('a')} {urn('b')}")
    project.run(f"state untaint --yes {urn('a')}")
    assert tainted(project) == ["b"]
    project.run("state untaint --yes --all")
    project.run(f"{UP} --expect-no-changes")


def test_an_unknown_resource_is_named(project):
    project.fails(f"state taint --yes {urn('absent')}", "absent")
    assert tainted(project) == []
