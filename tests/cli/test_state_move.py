"""`state move`, cut off at each write, and as Pulumi then finds the stacks."""

import json
from pathlib import Path

import pytest

from .conftest import MARK, PULUMI, UP, Screen, urn

MOVE = f"state move --source dev --dest prod --yes {urn('a')}"
PLAIN = """
    resources:
      a: {type: lab:Thing}
      b: {type: lab:Thing, options: {dependsOn: ["${a}"]}}
"""
# Version 1 has all in dev, and version 2 is the code after the move.
SPLIT = """
    east = Provider("east", region="east", apiKey=pulumi.Output.secret("s3cr3t-key"))
    stays = pulumi.get_stack() == "dev"
    base = Thing("base") if stays else None
    db = None
    if V == 1 or not stays:
        group = Group("group", Opts(providers=[east]))
        db = Thing("db", Opts(parent=group, depends_on=[base] if base else []), value=pulumi.Output.secret("s3cr3t"))
        Thing("replica", Opts(parent=db, protect=True), value=db.arn)
    if stays:
        Thing("client", Opts(depends_on=[db] if db else []))
"""


def resources(project, stack, flags=""):
    return project.json(f"stack export --stack {stack} {flags}")["deployment"].get("resources", [])


def names(project, stack):
    return [each["urn"].split("::")[-1] for each in resources(project, stack)]


@pytest.fixture
def pair(project):
    project.yaml(PLAIN).run(UP)
    project.run("stack init prod --no-select")
    return project


@pytest.mark.long
@pytest.mark.passphrase
def test_both_tools_then_find_nothing_to_do_in_either_stack(project):
    project.python(SPLIT).env["PATH"] += f":{PULUMI.parent}"
    project.run("stack init prod", cli=PULUMI)
    project.run("stack init dev")
    project.run(UP)
    db = urn("db", "demo:index:Group$lab:index:Thing")
    plan = project.run(f"state move --source dev --dest prod --include-parents --yes '{db}'").stdout
    assert f"{urn('client')} to " in plan and f"to {urn('base')} (dependency)" in plan
    assert sorted(names(project, "prod")) == ["db", "demo-prod", "east", "group", "replica"]
    assert not {"db", "group", "replica"} & set(names(project, "dev"))
    for stack in ("dev", "prod"):
        project.run(f"preview --expect-no-changes -s {stack}", V=2)
        project.run(f"preview --expect-no-changes -s {stack}", cli=PULUMI, V=2)
    project.assert_nothing_leaks(plan)


@pytest.mark.long
@pytest.mark.passphrase
def test_secrets_get_the_key_of_a_stack_in_another_project(project):
    project.yaml("resources:\n  a: {type: lab:Thing, properties: {value: {fn::secret: s3cr3t}}}").run(UP)
    other = "organization/other/live"
    project.run(f"stack init {other} -C {project.root}", PULUMI_CONFIG_PASSPHRASE="another")
    command = f"state move --dest {other} --yes {urn('a')}"
    before = project.checkpoint.read_bytes()
    project.fails(command, f"takes the key of {other}")
    assert project.checkpoint.read_bytes() == before

    project.env.pop("PULUMI_CONFIG_PASSPHRASE")
    screen = Screen(project, command)
    screen.wait_for("passphrase for the secrets of demo/dev:")
    screen.type_secretly("test")
    screen.wait_for("passphrase for the secrets of other/live:")
    screen.type_secretly("another")
    screen.wait_for("Moved 1 resource")
    assert screen.process.wait(60) == 0
    project.env["PULUMI_CONFIG_PASSPHRASE"] = "another"
    root, _, moved = resources(project, other, "--show-secrets")
    assert (root["urn"], moved["urn"]) == (
        "urn:pulumi:live::other::pulumi:pulumi:Stack::other-live",
        "urn:pulumi:live::other::lab:index:Thing::a",
    )
    assert MARK in moved["inputs"]["value"]["plaintext"]
    project.assert_nothing_leaks()


@pytest.mark.passphrase
def test_a_move_that_is_cut_off_loses_nothing_and_is_finished_by_the_same_command(pair):
    # A folder where a file must go fails the destination's write.
    obstacle = pair.checkpoint.with_name("prod.json.bak")
    obstacle.mkdir()
    pair.fails(MOVE, "the move is unfinished", "run the same command again")
    obstacle.rmdir()
    guarded = pair.checkpoint.read_bytes()
    pair.yaml().fails(UP, "`a` would be deleted, but it is protected")
    pair.fails(f"{UP} --ignore-protect", "`a` would be deleted, but it is protected")
    assert "a-1" in pair.objects() and "a" in names(pair, "dev")

    pair.run(MOVE, PULUMI_CONFIG_PASSPHRASE=None)
    finished = resources(pair, "prod")
    assert not {"protect", "retainOnDelete", "purlinMove"} & finished[-1].keys()

    # As a kill before the last write leaves it.
    pair.checkpoint.write_bytes(guarded)
    assert "there already" in pair.run(MOVE).stdout
    assert "a" not in names(pair, "dev") and resources(pair, "prod") == finished

    pair.checkpoint.write_bytes(guarded)
    pair.run("state unprotect --all")
    pair.run("destroy --yes --skip-preview")
    assert pair.objects() == ["a-1"]


def test_an_update_that_still_declares_them_calls_an_unfinished_move_off(pair):
    pair.checkpoint.with_name("prod.json.bak").mkdir()
    pair.fails(MOVE, "the move is unfinished")
    pair.run(UP)
    assert not {"protect", "retainOnDelete", "purlinMove"} & pair.records()["a"].keys()


def test_the_stored_note_of_an_unfinished_move_is_still_read(project):
    project.yaml().run("stack init prod")
    project.run("stack init dev")
    project.run("stack import", stdin=(Path(__file__).parent / "samples/unfinished-move.v1.json").read_text())
    project.run(MOVE)
    moved = resources(project, "prod")[-1]
    assert (moved["id"], moved["protect"], moved.get("retainOnDelete")) == ("a-1", True, None)


@pytest.mark.long
def test_what_is_refused_changes_nothing(pair):
    pair.run(f"{UP} --stack prod")
    files = [pair.checkpoint, pair.checkpoint.with_name("prod.json")]
    before = [path.read_bytes() for path in files]
    pair.fails(MOVE, "already exists in the destination", "state rename")
    pair.fails(f"{MOVE} {urn('bb')}", "has no resource", f"did you mean '{urn('b')}'")
    pair.fails(f"{MOVE} {urn('default', 'pulumi:providers:lab')}", "cannot move providers")
    pair.fails(f"state move --yes {urn('a')}", "at least one of --source and --dest", code=2)
    pair.fails(f"state mv --dest dev --yes {urn('a')}", "both the source and the destination", code=2)
    pair.fails(f"state move --dest nowhere --yes {urn('a')}", "no stack named", code=6)
    lock = pair.backend / ".pulumi/locks/organization/demo/prod/theirs.json"
    lock.parent.mkdir(parents=True, exist_ok=True)
    lock.write_text(
        json.dumps({"pid": 1, "username": "someone", "hostname": "far", "timestamp": "2025-01-01T00:00:00Z"})
    )
    pair.fails(MOVE, "locked by someone")
    lock.unlink()
    assert [path.read_bytes() for path in files] == before

    pair.run(f"state rename {urn('a')} c")
    assert "loses these dependencies" in pair.fails(f"state move --dest prod {urn('c')}", "--yes", code=2)
    assert "c" in names(pair, "dev")
    backups = len(list(pair.backend.glob(".pulumi/backups/demo/*/*")))
    assert "(the destination has it)" in pair.run(f"state move --dest prod --yes {urn('c')}").stdout
    assert len(list(pair.backend.glob(".pulumi/backups/demo/*/*"))) == backups + 2
    assert sorted(names(pair, "prod")) == ["a", "b", "c", "default", "demo-prod"]
    pair.run("destroy --yes --skip-preview --stack prod")
    assert pair.objects() == ["b-1"]
