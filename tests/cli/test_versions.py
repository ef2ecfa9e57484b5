"""`stack export --version` and `stack diff`."""

import json

import pytest

from .conftest import MARK, PULUMI, UP, urn

FIRST = """
    resources:
      db: {type: lab:Thing, properties: {value: {port: 1, login: {fn::secret: "s3cr3t-a\\nline"}}}}
      key: {type: lab:Thing, properties: {value: {fn::secret: s3cr3t-same}}}
      disk: {type: lab:Thing, properties: {value: 1}}
      before: {type: lab:Thing}
      user: {type: lab:Thing, options: {dependsOn: ["${before}"]}}
      gone: {type: lab:Thing}
    outputs:
      disk: ${disk.id}
"""
SECOND = """
    resources:
      db:
        type: lab:Thing
        properties: {value: {port: 2, login: {fn::secret: "s3cr3t-b\\nline"}, pem: {fn::secret: "s3cr3t-c\\nline"}}}
        options: {protect: true}
      key: {type: lab:Thing, properties: {value: {fn::secret: s3cr3t-same}}}
      disk: {type: lab:Thing, properties: {value: 2}, options: {replaceOnChanges: [value]}}
      after: {type: lab:Thing, options: {aliases: ["urn:pulumi:dev::demo::lab:index:Thing::before"]}}
      user: {type: lab:Thing, options: {dependsOn: ["${after}"]}}
      new: {type: lab:Thing}
    outputs:
      disk: ${disk.id}
"""


def verdicts(diff):
    return {each["urn"].split("::")[-1]: each["change"] for each in diff["resources"]}


def paths(changes):
    return {each["path"]: each["change"] for each in changes}


@pytest.mark.long
@pytest.mark.passphrase
def test_two_versions_are_compared_with_and_without_the_key(project):
    project.yaml(FIRST).run("stack init dev")
    assert "No differences" in project.run("stack diff").stdout
    project.run("config set-all --secret same=s3cr3t-0 --secret token=s3cr3t-1")
    project.run("config set --path big.n 18446744073709551614")
    project.run(UP)
    project.run("config set-all --secret same=s3cr3t-0 --secret token=s3cr3t-2")
    project.run("config set --path big.n 18446744073709551615")
    project.yaml(SECOND).run(UP)

    diff = project.json("stack diff --json")
    assert (diff["from"], diff["to"], diff["unchanged"]) == (1, None, 3)
    changes = {"db": "changed", "disk": "replaced", "after": "renamed", "new": "added", "gone": "removed"}
    assert verdicts(diff) == changes
    assert diff["outputs"] == [{"path": "disk", "change": "changed", "old": "disk-1", "new": "disk-2"}]
    assert paths(diff["config"]) == {'["demo:big"].n': "changed", '["demo:token"]': "changed"}

    text = project.run("stack diff 1 2").stdout
    for line in [
        "~ value.port: 1 => 2",
        "~ value.login: [secret] => [secret]",
        "+ value.pem: [secret]",
        "+ protect: true",
        "disk replaced (id disk-1 => disk-2)",
        "after renamed (was before)",
        "gone removed (id gone-1)",
        "1 added, 1 changed, 1 renamed, 1 replaced, 1 removed, 3 unchanged",
    ]:
        assert line in text, text
    assert MARK not in text + json.dumps(diff)
    shown = project.run("stack diff 1 2 --show-secrets").stdout
    assert "- s3cr3t-a" in shown and '"s3cr3t-1" => "s3cr3t-2"' in shown and "s3cr3t-same" not in shown

    blind = project.run("stack diff --json", PULUMI_CONFIG_PASSPHRASE=None)
    assert "secrets are not compared" in blind.stderr
    assert verdicts(json.loads(blind.stdout)) == changes | {"key": "undecided"}
    assert paths(json.loads(blind.stdout)["config"])['["demo:token"]'] == "undecided"
    project.fails("stack diff --show-secrets", "passphrase", PULUMI_CONFIG_PASSPHRASE=None)


def test_the_empty_version_edits_and_a_renamed_stack(project):
    project.yaml("resources:\n  a: {type: lab:Thing}").run(UP)
    assert verdicts(project.json("stack diff --json")) == {"default": "added", "a": "added"}
    assert verdicts(project.json("stack diff 1 0 --json")) == {"default": "removed", "a": "removed"}
    project.run(f"state protect {urn('a')}")
    project.run("stack rename live")
    (change,) = project.json("stack diff 1 --json")["resources"]
    assert (change["change"], paths(change["options"])) == ("changed", {"protect": "added"})
    project.run("stack import", stdin=project.run("stack export --version 1").stdout)
    assert "protect" not in project.records()["a"]
    for command in ["stack diff 2", "stack diff 1 7", "stack export --version 2", "stack export --version 0"]:
        project.fails(command, "has no version", "1 to 1")
    project.fails("stack export --version last", code=2)


@pytest.mark.long
@pytest.mark.parametrize("gzip", [None, "true"])
@pytest.mark.passphrase
def test_a_version_that_pulumi_wrote_goes_back_in(project, gzip):
    project.python('Thing("a", value=pulumi.Output.secret(f"s3cr3t-{V}")), V == 2 and Thing("b")')
    project.env |= {"PATH": f"{project.env['PATH']}:{PULUMI.parent}", "PULUMI_SELF_MANAGED_STATE_GZIP": gzip}
    project.run("stack init dev", cli=PULUMI)
    for version in (1, 2):
        project.run(UP, cli=PULUMI, V=version)
    assert bool(list(project.backend.rglob("*.checkpoint.json.gz"))) == bool(gzip)
    assert verdicts(project.json("stack diff --json")) == {"a": "changed", "b": "added"}

    assert MARK not in project.run("stack export --version 1").stdout
    project.run("stack export --version 1 --show-secrets --file old.json")
    assert "s3cr3t-1" in project.read("old.json")
    assert "(id b-1)" in project.run("stack import --file old.json").stderr
    assert "No differences" in project.run("stack diff 1").stdout
    project.run("stack import", stdin=project.run("stack export --version 2").stdout)
    project.run("preview --expect-no-changes", cli=PULUMI, V=2)
