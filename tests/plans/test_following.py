"""An update does what its plan says, and no more."""

import json
import shutil
from pathlib import Path

import pytest

from tests.cli.conftest import PULUMI

from .project import APPLY, MARK, SAVE, UP, reference, thing

SAMPLES = Path(__file__).with_name("samples")
PROGRAM = """
    db = Thing("db", value=V, size=V, replaceOn=["size"], autoName=True)
    Thing("app", value=db.arn, password=pulumi.Output.secret(f"s3cr3t-{V}"))
    Thing("old" if V == 1 else "new", value=V)
    pulumi.export("arn", db.arn)
"""


def test_a_plan_has_each_step_and_is_carried_out(project):
    project.python(PROGRAM).run(UP)
    project.run(SAVE, V=2)
    steps = project.steps()
    assert {name: each["op"] for name, each in steps.items() if name != "db"} == {
        "app": "update",
        "new": "create",
        "old": "delete",
    }
    (stack,) = project.plan()["stacks"]
    (db,) = (each for each in stack["steps"] if each["op"] == "replace")
    assert db["reasons"] == ["size cannot change in place"] and len(db["seed"]) == 64
    assert stack["state"]["version"] == 1 and stack["digests"]["providers"][0]["package"] == "lab"
    assert MARK not in project.plan_file.read_text() and "ciphertext" in steps["app"]["inputs"]["password"]

    project.changes()
    assert "warning" not in project.run(APPLY, V=2).text
    assert sorted(project.changes()) == ["create db-2", "create new-1", "delete db-1", "delete old-1", "update app-1"]
    assert project.records()["db"]["inputs"]["label"] == db["inputs"]["label"]
    project.refuses(APPLY, "it is at version 2, and the plan starts from version 1", V=2)


@pytest.mark.ci_cases("*would be deleted-", "*would get another*preview")
@pytest.mark.parametrize("flags", ["", "--skip-preview"])
@pytest.mark.parametrize(
    ("program", "message"),
    [
        ('Thing("a", value=3); Thing("b")', "`a` would get `3` for `value`, but the plan has `2`"),
        ('Thing("a", value=2, more=1); Thing("b")', "`a` would get `1` for `more`"),
        ('Thing("a", value=2); Thing("b"); Thing("c")', "`c` would be created, which the plan does not have"),
        ('Thing("a", value=2); Thing("b", value=1)', "`b` would be updated because of `value`"),
        ('Thing("a", value=2)', "`b` would be deleted"),
        ('Thing("a", value=1); Thing("b")', "`a` would"),
        ('Thing("a", Opts(protect=True), value=2); Thing("b")', "`protect`"),
        ('Thing("a", value=pulumi.Output.secret("s3cr3t")); Thing("b")', "`a` would get another `value`"),
    ],
)
def test_what_a_preview_can_see_is_refused_first(project, program, message, flags):
    project.python('Thing("a", value=1); Thing("b")').run(UP)
    project.python('Thing("first"); Thing("a", value=2); Thing("b")').run(SAVE)
    project.python(f'Thing("first"); {program}')
    assert MARK not in project.refuses(f"{APPLY} {flags}", message, "nothing was changed")


@pytest.mark.ci_cases("*deletedWith*")
@pytest.mark.parametrize(
    ("planned", "edited", "message"),
    [
        ("value=a.arn", "value='x'", "would get `x` for `value`, but the plan has a value that is not known yet"),
        ("value='x'", "value=a.arn", "would get a value that is not known yet for `value`"),
        ("value=a.arn", "value=b.arn", "would get `value` from other resources"),
        ("value=1", "Opts(ignore_changes=['value']), value=1", "`ignoreChanges`"),
        ("value=1", "Opts(deleted_with=a), value=1", "`deletedWith`"),
    ],
)
def test_an_edit_to_an_unknown_or_an_option_is_refused_first(project, planned, edited, message):
    program = 'a, b = Thing("a"), Thing("b"); Thing("c", %s)'
    project.python(program % planned).run(SAVE)
    project.python(program % edited).refuses(APPLY, message)


@pytest.mark.long
def test_a_dynamic_provider_in_another_checkout(project):
    program = """
        class Echo(pulumi.dynamic.ResourceProvider):
            def create(self, inputs):
                return pulumi.dynamic.CreateResult(inputs["name"], inputs)

        class Echoed(pulumi.dynamic.Resource):
            pass

        Echoed(Echo(), "kept", {"name": "kept"})
        Echoed(Echo(), "changed", {"name": "changed", "value": V})
    """
    project.python(program).run(UP)
    project.run(SAVE, V=2)
    plan = project.plan_file
    project.move_to_another_machine()
    assert "1 updated" in project.run(f"up --yes --plan {plan}", V=2).text


def test_what_shows_only_later_stops_before_that_step(project):
    project.python('Thing("a").arn.apply(lambda arn: Thing("late", value=arn))').run(SAVE)
    project.fails(APPLY, "`late` would be created, which the plan does not have", "stopped")
    assert project.objects() == ["a-1"] and "pending_operations" not in project.deployment()


def test_a_state_that_was_edited_has_moved(project):
    project.python('Thing("a"); Thing("b", value=V)').run(UP)
    project.run(SAVE, V=2)
    project.run("state delete --yes urn:pulumi:dev::demo::lab:index:Thing::a")
    project.refuses(APPLY, "has changed since the plan was made", V=2)


@pytest.mark.long
def test_another_machine_and_other_credentials_are_no_deviation(project):
    project.python('import os; Thing("kept", value=os.getcwd()); Thing("a", value=[V, os.path.abspath("file")])')
    project.stacks("dev").run(f"config set --secret lab:apiKey {MARK}-1")
    project.run(UP)
    project.run(SAVE, V=2)
    plan = project.plan_file
    project.move_to_another_machine()
    project.run(f"config set --secret lab:apiKey {MARK}-2")
    project.changes()
    assert "warning" not in project.run(f"up --yes --plan {plan}", V=2).text
    assert project.changes() == ["update a-1"]


@pytest.mark.long
def test_another_region_is_one(project):
    project.python('Thing("a")').run(SAVE)
    project.run("config set lab:region west")
    project.refuses(APPLY, "`region`", "changed since the plan was made: the settings")
    project.run(SAVE)
    project.run("config set --secret lab:region elsewhere")
    project.refuses(APPLY, "`region`")


@pytest.mark.long
def test_a_plan_is_for_one_stack_and_one_command(project):
    project.python('Thing("a")').stacks("prod", "dev").run(SAVE)
    project.refuses(f"{APPLY} -s prod", "the plan is for organization/demo/dev, and not for organization/demo/prod")
    project.refuses("destroy --yes --plan ../plan.json", "the plan is for `up`")
    project.refuses(f"{APPLY} --all", "leave out --all", code=2)
    project.refuses("up --yes --save-plan other.json", "purlin preview", code=2)
    project.run("stack select prod")
    project.refuses(APPLY, "the plan is for organization/demo/dev")
    project.run("stack unselect")
    project.run("preview --plan ../plan.json")
    project.run(APPLY)
    assert project.objects() == ["a-1"]


@pytest.mark.long
def test_the_flags_of_the_preview_go_with_it(project):
    project.python('Thing("a"); Thing("b", value=V)').run(UP)
    project.run(f"{SAVE} --target-replace **::a", V=2)
    project.refuses(f"{APPLY} --target **::b", "other targets", code=2, V=2)
    project.run(APPLY, V=2)
    assert project.changes() == ["create a-2", "delete a-1"]


@pytest.mark.long
def test_a_destroy(project):
    project.python(PROGRAM).run(UP)
    project.run("destroy --save-plan ../plan.json --exclude **::old")
    assert len(project.objects()) == 3 and project.steps()["db"]["reasons"] == ["the stack is destroyed"]
    project.refuses(APPLY, "the plan is for `destroy`")
    project.run("destroy --yes --plan ../plan.json")
    assert project.objects() == ["old-1"]


def application(project, size):
    project.settings(projects=["network", {"dir": "app", "needs": ["network"]}])
    project.member("network", outputs={"arn": "${vpc.arn}"}, vpc=thing(value=1))
    return project.member("app", net=reference("network"), web=thing(value="${net.outputs.arn}", zone=size))


@pytest.mark.long
def test_a_whole_application(project):
    application(project, 1).run(f"{SAVE} --all -s dev")
    assert [each["name"] for each in project.plan()["stacks"]] == ["organization/network/dev", "organization/app/dev"]
    application(project, 2).refuses(APPLY, "`web` would get `2` for `zone`")
    application(project, 1).refuses(f"{APPLY} --all -s prod", "called dev")
    project.refuses(f"{APPLY} --config size=2", "--config is for one stack", code=2)
    project.refuses(f"{APPLY} --all --variant full", "other variants", code=2)
    project.run(f"{APPLY} --all")
    assert project.changes() == ["create vpc-1", "create web-1"]

    project.run("destroy --all -s dev --save-plan ../plan.json")
    project.run("destroy --yes --plan ../plan.json")
    assert project.changes() == ["delete web-1", "delete vpc-1"]


@pytest.mark.long
@pytest.mark.passphrase
def test_a_plan_that_pulumi_saved(project):
    project.python(PROGRAM).run(UP)
    project.run(SAVE, cli=PULUMI, V=2, PULUMI_EXPERIMENTAL="true", PATH=f"{project.env['PATH']}:{PULUMI.parent}")
    assert "resourcePlans" in project.plan_file.read_text()
    assert "1 to replace" in project.run("plan show ../plan.json").stdout
    project.refuses(APPLY, "`db` would get `3`", V=3)
    project.run(APPLY, V=2)
    assert project.objects() == ["app-1", "db-2", "new-1"]


@pytest.mark.long
@pytest.mark.passphrase
def test_showing_needs_no_stack_and_no_key(project):
    project.python(PROGRAM).run(UP)
    project.run(SAVE, V=2)
    shutil.rmtree(project.backend)
    text = project.run("plan show ../plan.json", PULUMI_CONFIG_PASSPHRASE=None).stdout
    for phrase in ("demo/dev, from version 1", "~ size: 1 => 2", "This destroys 2 existing objects", "[secret]"):
        assert phrase in text, text
    assert MARK not in text and "v1:" not in text


@pytest.mark.long
def test_a_secret_that_lost_its_mark_is_encrypted_all_the_same(project):
    program = """
        key = pulumi.Config().require("key")
        Thing("a", value="key=" + key)
        Thing(f"b{V}", Opts(provider=Provider(f"p{V}", auth={"password": "s3cr3t-plain"})), value={key: 1})
    """
    project.python(program).stacks("dev")
    for version in (1, 2):
        project.run(f"config set --secret key {MARK}-{version}")
        comment = project.run(f"{SAVE} --show-secrets --format markdown", V=version).stdout
        assert f"{MARK}-{version}" not in project.plan_file.read_text() + comment
        assert f"key={MARK}" not in project.plan_file.read_text() + comment and "plain" not in comment
        project.run(APPLY, V=version)


def test_a_failed_preview_saves_nothing(project):
    project.python('Thing("a", invalid=True)').run(SAVE, code=1)
    assert not project.plan_file.exists()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda plan: json.dumps(plan | {"stacks": []}), "malformed"),
        (lambda plan: json.dumps(plan).replace('"op": "create"', '"op": "make"'), "`make` is not an operation"),
    ],
)
def test_a_damaged_plan(project, change, message):
    """crates/plans/tests has the other kinds of damage."""
    project.declare(a=thing()).run(SAVE)
    project.plan_file.write_text(change(project.plan()))
    project.refuses(APPLY, message)


def test_version_1_still_applies(project):
    sample = SAMPLES / "plan-v1"
    shutil.copytree(sample / "project", project.folder, dirs_exist_ok=True)
    project.stacks("dev")
    shutil.copy(sample / "plan.json", project.plan_file)
    assert project.plan()["version"] == 1
    project.run("plan verify ../plan.json")
    project.run(f"{APPLY} --manifest manifest.yaml")
    assert project.outputs() == {"password": MARK}
