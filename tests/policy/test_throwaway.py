"""`purlin test`, on a real provider."""

import re
import signal
from xml.etree import ElementTree

import pytest

from tests.cli.conftest import wait_until

from .project import MARK, PACK, SMALL, UP, thing

WAIT = "test -- sh -c 'touch started; exec sleep 600'"
IDENTITY = {"lab:index:Thing": {"kind": "minted"}}
CHAIN = 'last = None\nfor n in range(6): last = Thing(f"t{n}", value=last and last.arn)'


@pytest.fixture
def project(project):
    return project.settings(identity=IDENTITY)


def results(project):
    cases = ElementTree.fromstring(project.read("junit.xml")).iter("testcase")
    return {case.get("name"): [child.text or child.tag for child in case] for case in cases}


def test_it_has_the_settings_of_a_stack_and_leaves_nothing(project):
    program = """
        config = pulumi.Config()
        db = Thing("db", Opts(protect=True), value=config.require("size"), password=config.require_secret("key"))
        pulumi.export("db-size", db.value)
        pulumi.export("key", config.require_secret("key"))
    """
    project.python(program).stacks("prod", "dev").run(f"config set-all -s prod --plaintext size=9 --secret key={MARK}")
    project.settings(
        publish=[{"environment": "demo/live", "outputs": ["db-size"]}],
        stacks={"prod": {"requirePlan": True}},
        identity=IDENTITY,
    )
    files = set(project.folder.iterdir())
    check = f"""sh -c 'echo "$db_size $key"; test "$key" = {MARK} && ls "$LAB_CLOUD/objects"'"""
    assert "9 [secret]\ndb-1.json" in project.run(f"test -s prod --junit junit.xml -- {check}").stdout
    assert results(project) == {"deploy": [], "a second preview is empty": [], "run sh": [], "destroy": []}
    assert project.objects() == [] and project.stack_names() == ["dev", "prod"]
    assert set(project.folder.iterdir()) == files | {project.folder / "junit.xml"}
    assert "live" not in project.run("env ls").stdout
    project.assert_hidden(MARK)


@pytest.mark.ci_cases("*has 20")
@pytest.mark.parametrize(
    ("program", "code", "failed", "message"),
    [
        ('Thing("a"); Thing("<b>\\x01", failOnce=["create-partial"])', 1, "deploy", "<b>"),
        ('import uuid; Thing("a", value=str(uuid.uuid4()))', 1, "a second preview is empty", "a would be updated"),
        ('Thing("a")', 3, "run sh", "exited with 3"),
        ('Thing("a", value=20)', 1, "deploy", "a has 20"),
    ],
)
def test_it_destroys_after_any_failure(project, program, code, failed, message):
    flags = PACK if "20" in program else ""
    project.rules(SMALL).python(program).run(f"test {flags} --junit junit.xml -- sh -c 'exit 3'", code)
    assert message in results(project)[failed][0] and results(project)["destroy"] == []
    assert project.objects() == [] and project.stack_names() == []


@pytest.mark.long
def test_ctrl_c_destroys_too(project):
    running = project.declare(a=thing()).start(WAIT)
    wait_until((project.folder / "started").exists)
    running.send_signal(signal.SIGINT)
    assert running.wait(60) == 8 and project.objects() == [] and project.stack_names() == []


@pytest.mark.long
def test_the_next_test_removes_what_a_killed_one_left_but_not_a_running_or_kept_one(project):
    project.declare(a=thing()).stacks("test-0123abcd").run(UP)
    project.stacks("dev").run("test --keep")
    running = project.start(WAIT)
    wait_until((project.folder / "started").exists)
    assert "Removing" not in project.run("test").text and project.objects() == ["a-1", "a-2", "a-3"]
    running.kill()
    running.wait()
    assert "which an earlier test has left behind" in project.run("test").text
    assert project.objects() == ["a-1", "a-2"]
    (kept,) = set(project.stack_names()) - {"dev", "test-0123abcd"}
    project.run(f"destroy --yes --remove -s {kept}")
    assert project.objects() == ["a-1"]


def test_it_takes_no_object_of_another_stack(project):
    file = {"type": "purlin:fs:File", "properties": {"path": "live.txt", "content": "${pulumi.stack}"}}
    project.declare(a=thing(), file=file).run(UP)
    project.fails("test", "live.txt", "FAIL deploy")
    project.declare(a=thing({"import": "a-1"})).fails("test", "would import an object")
    assert project.read("live.txt") == "dev" and project.objects() == ["a-1"]


def test_it_runs_no_deletion_of_another_stack(project):
    def making(folder):
        scripts = {"create": "mkdir -p $NAME", "delete": "rm -r $NAME", "environment": {"NAME": folder}}
        return project.declare(db={"type": "purlin:exec:Command", "properties": scripts})

    making("db-dev").run(UP)
    project.write("db-dev/rows", "precious")
    project.fails("test", "an object that `db` stands for", "--allow 'db'")
    making("db-${pulumi.stack}").run("test")
    assert project.read("db-dev/rows") == "precious"


def test_a_command_may_prove_that_its_object_is_absent(project):
    scripts = {
        "create": "mkdir -p db",
        "delete": "rm -r db",
        "exists": "test -d db",
        "environment": {"S": "${pulumi.stack}"},
    }
    project.declare(db={"type": "purlin:exec:Command", "properties": scripts}).run("test")
    project.write("db/rows", "precious")
    project.fails("test", "it exists already")
    assert project.read("db/rows") == "precious"


@pytest.mark.long
def test_a_type_that_is_not_known_must_be_allowed(project):
    project.settings().declare(a=thing(), b=thing(value="${a.id}"))
    for flags in ("", "--allow b", "--chaos --seed 1"):
        project.fails(f"test {flags}", "`a` stands for", "does not know what names", "--allow 'a'")
        assert project.changes() == []
    project.fails("test --allow a", "`b` stands for")
    project.run("test --allow a --allow b")
    project.write("Purlin.test.yaml", "allow: [lab:Thing]")
    project.run("test")


def test_a_declared_name_must_be_new(project):
    project.settings(identity={"lab:index:Thing": {"names": ["zone", "value?"]}})
    word = {"type": "purlin:random:Password", "properties": {"length": 12}}
    project.declare(
        word=word,
        a=thing(zone="zone-${pulumi.stack}"),
        inside=thing(zone="${a.id}", value="fixed"),
        random=thing(zone="zone-${word.result}"),
    ).run("test")
    project.declare(a=thing(zone="${pulumi.stack}"), beside=thing(zone="live", origin="${a.id}"))
    project.fails("test", "`beside` stands for", "its name is not new")


@pytest.mark.parametrize(("value", "zone"), [("a-1", "${a.id}"), ("other", "a-1")])
def test_a_name_is_not_new_for_matching_an_id_by_chance(project, value, zone):
    """In the first case the id is only a part of its own object's name. In the second, nothing takes it from there."""
    project.settings(identity={"lab:index:Thing": {"names": ["zone", "value?"]}})
    project.declare(a=thing(zone="${pulumi.stack}", value=value), beside=thing({"dependsOn": ["${a}"]}, zone=zone))
    project.fails("test", "`beside` stands for", "its name is not new")


@pytest.mark.long
def test_chaos_repeats_by_its_seed_and_spares_other_stacks(project):
    def faults(seed):
        return re.findall("^Chaos in .*", project.run(f"test --chaos --seed {seed} --rounds 1").stderr, re.M)

    project.python(CHAIN).run(UP)
    before, first = project.objects(), faults(1)
    assert first == faults(1) != faults(2) and project.objects() == before
    assert any("behind the stack's back" in each for each in first) and any("refused" in each for each in first)


def test_chaos_names_the_seed_of_a_stack_that_does_not_converge(project):
    commands = {"create": "mkdir kept && touch made", "delete": "rm -f made", "exists": "test -f made"}
    project.declare(once={"type": "purlin:exec:Command", "properties": commands})
    text = project.fails("test --chaos --junit junit.xml", "FAIL", "repeats it")
    (seed,) = re.findall(r"--seed (\d+)", text)
    assert f'name="seed" value="{seed}"' in project.read("junit.xml") and project.stack_names() == []
