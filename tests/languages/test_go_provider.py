"""A provider on Pulumi's own Go modules, driven from YAML."""

import pytest

from tests.terraform.project import resource
from tests.terraform.servers.process import running

from .project import DESTROY, HERE, MARK, REFRESH, UNCHANGED, UP, build_go

UNKNOWN = "04da6b54-80e4-46f7-96ec-b56ff0331ba9"


@pytest.fixture(scope="session")
def binary(tmp_path_factory):
    return build_go(HERE / "go_provider", tmp_path_factory.mktemp("notes") / "pulumi-resource-notes")


@pytest.fixture
def shelf(project, binary):
    """The folder in which the installed and configured provider keeps its notes."""
    project.offer(binary)
    project.declare().configure({"notes:folder": str(project.root / "shelf")})
    return project.root / "shelf"


def note(title, text, options=None):
    return resource("notes:Note", options, title=title, text=text)


def contents(shelf):
    return {path.name: path.read_text() for path in shelf.glob("*")}


def test_create_update_replace_and_delete(project, shelf):
    project.declare(first=note("plan", "dig"), second=note("pointer", "${first.path}"))
    steps = {step["urn"].split("::")[-1]: step for step in project.json("preview --json")["steps"]}
    assert steps["second"]["newState"]["inputs"] == {"title": "pointer", "text": UNKNOWN} and contents(shelf) == {}

    project.run(UP)
    assert contents(shelf) == {"plan": "dig", "pointer": str(shelf / "plan")}
    first, second = project.resources().values()
    assert (first["type"], first["id"], second["dependencies"]) == ("notes:index:Note", "plan", [first["urn"]])
    project.run(UNCHANGED)

    project.edit("Pulumi.yaml", "dig", "build")
    assert project.planned() == [("update", "first")] and contents(shelf)["plan"] == "dig"
    project.run(UP)
    assert contents(shelf)["plan"] == "build"

    project.edit("Pulumi.yaml", "plan", "scheme")
    assert {("replace", "first"), ("update", "second")} <= set(project.planned())
    project.run(UP)
    assert contents(shelf) == {"scheme": "build", "pointer": str(shelf / "scheme")}

    project.run(DESTROY)
    assert contents(shelf) == {} and project.resources() == {}


def test_the_schema_checks_a_program(project, shelf):
    project.declare(a=resource("notes:Note", title="plan", text="dig", colour="red")).fails(UP, "colour")
    project.declare(a=resource("notes:Letter")).fails(UP, "Letter")
    assert contents(shelf) == {}


def test_a_failed_check_names_the_property(project, shelf):
    project.declare(a=note("a/b", "dig")).fails(UP, "title", "cannot hold a slash")
    assert project.resources() == {}


def test_config_is_checked_and_a_change_of_it_replaces(project, shelf):
    project.declare(a=note("plan", "dig")).run(UP)
    project.run("config rm notes:folder")
    project.fails(UP, "notes need a folder")
    other = project.root / "other shelf"
    project.configure({"notes:folder": str(other)}).run(UP)
    assert (contents(shelf), contents(other)) == ({}, {"plan": "dig"})


def test_a_refresh_sees_drift_and_loss(project, shelf):
    project.declare(a=note("plan", "dig"), b=note("list", "spade")).run(UP)
    (shelf / "plan").write_text("rest")
    (shelf / "list").unlink()
    project.run(REFRESH)
    assert {name: each["outputs"]["text"] for name, each in project.resources().items()} == {"a": "rest"}
    assert project.planned() == [("create", "b"), ("update", "a")]
    project.run(UP)
    assert contents(shelf) == {"plan": "dig", "list": "spade"}


def test_import(project, shelf):
    project.declare(a=note("plan", "dig", {"import": "plan"})).fails(UP, "plan")
    assert project.resources() == {}
    (shelf / "plan").write_text("dig")
    assert project.planned() == [("import", "a")]
    project.run(UP)
    assert project.resources()["a"]["outputs"]["path"] == str(shelf / "plan")
    project.run(UNCHANGED)


def test_invoke(project, shelf):
    count = {"fn::invoke": {"function": "notes:countWords", "arguments": {"text": "${a.text}"}, "return": "words"}}
    project.declare({"words": "${count}"}, {"count": count}, a=note("plan", "dig a hole")).run("up --yes")
    assert project.outputs() == {"words": 3}


def test_secrets_go_both_ways(project, shelf):
    project.declare({"pin": "${a.pin}"}, a=note("plan", {"fn::secret": MARK})).run("up --yes --diff")
    project.run(REFRESH)
    assert contents(shelf) == {"plan": MARK} and project.outputs() == {"pin": f"{MARK}-of-plan"}
    project.run(UNCHANGED)
    project.assert_hidden(MARK)


def test_a_half_made_resource_is_recorded_and_then_updated(project, shelf):
    project.declare(a=note("smudged", "dig")).fails(UP, "the ink ran")
    record = project.resources()["a"]
    assert (record["id"], record["initErrors"], record["outputs"]["text"]) == ("smudged", ["the ink ran"], "dig")
    assert project.planned() == [("update", "a")]
    project.run(UP)
    assert "initErrors" not in project.resources()["a"]
    project.assert_hidden(MARK)


def test_a_running_provider_is_attached_to_and_left_running(project, shelf, binary):
    (project.root / "bin" / binary.name).unlink()
    log = project.root / "provider.log"
    with running([binary], log, lambda: log.read_text().endswith("\n")) as process:
        project.env["PULUMI_DEBUG_PROVIDERS"] = f"notes:{int(log.read_text())}"
        assert f"attached to process {process.pid}" in project.declare(a=note("plan", "dig")).run(UP).text
        assert contents(shelf) == {"plan": "dig"} and process.poll() is None
        project.run(DESTROY)
        assert contents(shelf) == {} and process.poll() is None
