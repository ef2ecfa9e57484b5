"""`state get` and `state edit`."""

import shutil

import pytest

from .conftest import MARK, REPOSITORY, UP, urn


@pytest.fixture
def project(project):
    project.yaml("""
        resources:
          a: {type: lab:Thing, properties: {tier: gold, value: {fn::secret: s3cr3t}}}
          twin: {type: lab:Thing}
          other: {type: lab:Widget, name: twin}
    """).run(UP)
    return project


def test_get_takes_a_urn_or_a_name_that_is_unique(project):
    found = project.json("state get a --output json")
    assert (found["urn"], found["id"], found["inputs"]["value"]) == (urn("a"), "a-1", "[secret]")
    assert "    tier: gold" in project.run(f"state get {urn('a')}").stdout.splitlines()
    assert project.json("state get a --json --show-secrets")["inputs"]["value"] == MARK
    project.fails("state get twin", urn("twin"), urn("twin", "lab:index:Widget"))
    project.fails("state get twim", "no resource `twim`")


def test_edit_saves_only_a_valid_state_and_shows_no_secret(project):
    before = project.checkpoint.read_bytes()
    project.fails("state edit", "needs a terminal", code=2)
    assert "Nothing was changed" in project.run("state edit --yes", EDITOR="true").text
    project.fails("state edit --yes", "nothing was saved", EDITOR="false")
    project.fails("state edit --yes", "not valid", EDITOR="truncate -s 0")
    project.fails("state edit --yes", "not valid", EDITOR="sed -i s/::twin/::a/")
    assert project.checkpoint.read_bytes() == before
    project.run("state edit --yes", EDITOR="sed -i -e 'w seen' -e s/gold/lead/")
    inputs = project.json("state get a --json --show-secrets")["inputs"]
    assert (inputs["tier"], inputs["value"]) == ("lead", MARK)
    project.assert_nothing_leaks(project.read("seen"))


@pytest.mark.passphrase
def test_edit_keeps_pending_operations(project):
    shutil.copy(REPOSITORY / "tests/cli/samples/possible-orphan.v1.json", project.checkpoint)
    project.run("state edit --yes", EDITOR="sed -i s/basic/lead/")
    (operation,) = project.deployment()["pending_operations"]
    assert operation["resource"]["inputs"]["tier"] == "lead"
