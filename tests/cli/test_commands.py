import json
import subprocess

import pytest

from .conftest import MARK, UP, urn

PROGRAM = """
    resources:
      a::b::c: {type: lab:Thing}
      user: {type: lab:Thing, properties: {value: "${a::b::c.arn}"}}
    outputs:
      it's: $$(touch pwned) 'x'
      key: {fn::secret: s3cr3t}
"""


@pytest.fixture
def deployed(project):
    project.yaml(PROGRAM).run(f"{UP} -m first")
    return project


def test_exit_codes(deployed):
    deployed.fails("up", "--yes", code=2)
    deployed.fails("up --no-such-flag", code=2)
    deployed.fails("up --yes --strict", "does not support Pulumi's `--strict`", code=2)
    deployed.fails("preview -s prod", "no stack named 'prod' found", code=6)
    deployed.fails("stack init dev", "already exists")
    deployed.fails("up --yes --target '**::usr'", "matches no resource", urn("user"))
    deployed.yaml()
    deployed.fails(f"{UP} --expect-no-changes", code=7)
    deployed.fails("preview", code=7, PULUMI_OPTION_EXPECT_NO_CHANGES=1)
    deployed.run("--non-interactive preview --expect-no-changes=false --diff=true --color never")
    assert len(deployed.objects()) == 2


def test_stacks_are_listed_tagged_renamed_and_removed(deployed):
    deployed.run("config set size 1")
    deployed.run("stack init prod --copy-config-from dev")
    deployed.run("stack tag set team core -s dev")
    listed = deployed.json("stack ls --json")
    assert [(each["name"], each["current"], each["resourceCount"]) for each in listed] == [
        ("dev", False, 4),
        ("prod", True, 0),
    ]
    assert deployed.run("config get size").stdout == "1\n"
    deployed.run("stack rm --yes")
    deployed.fails("preview", "no stack selected", code=6)

    deployed.run("stack select dev")
    deployed.run("stack rename live")
    assert [each["name"] for each in deployed.json("stack ls --json --tag team=core")] == ["live"]
    assert sorted(path.name for path in deployed.folder.iterdir()) == ["Pulumi.live.yaml", "Pulumi.yaml"]
    deployed.run("up --yes --expect-no-changes")
    latest, first = deployed.json("stack history --json")
    assert (latest["version"], first["message"], first["resourceChanges"]) == (2, "first", {"create": 3})
    deployed.run("destroy --yes --remove")
    assert deployed.json("stack ls --json") == []


def test_a_name_with_separators_is_renamed_with_its_dependants(deployed):
    deployed.run(f"state rename {urn('a::b::c')} x::y")
    assert deployed.records()["user"]["dependencies"] == [urn("x::y")]
    assert 'label = "value"' in deployed.run("stack graph").stdout
    deployed.run(f"state protect {urn('user')}")
    assert [each["marks"] for each in deployed.json("stack --json")["resources"]].count(["protected"]) == 1
    deployed.fails("state delete --all", "is protected")


def test_importing_an_empty_state_says_what_is_forgotten_and_how_to_undo_it(deployed):
    before = deployed.records()
    warning = deployed.run("stack import", stdin='{"version": 3, "deployment": {}}').stderr
    assert "forgotten 2 resources" in warning and "(id user-1)" in warning
    deployed.run(warning.split("run purlin ")[1].splitlines()[0])
    assert deployed.records().keys() == before.keys() and deployed.outputs()["key"] == MARK


@pytest.mark.passphrase
def test_an_export_from_pulumi_cloud_is_encrypted_on_import(deployed):
    export = deployed.json("stack export --show-secrets")
    export["deployment"]["secrets_providers"] = {"type": "service", "state": {"owner": "acme"}}
    deployed.run("stack import", stdin=json.dumps(export))
    assert deployed.outputs()["key"] == MARK
    deployed.assert_nothing_leaks()


@pytest.mark.passphrase
def test_outputs_stay_text_in_a_shell_and_need_no_key(deployed):
    script = deployed.run("stack output --shell", PULUMI_CONFIG_PASSPHRASE=None).stdout
    shell = subprocess.run(
        ["sh", "-c", script + 'echo "$it_s $key"'], cwd=deployed.folder, capture_output=True, text=True
    )
    assert shell.stdout == "$(touch pwned) 'x' [secret]\n"


def test_json_events_and_plain_lines(project):
    project.python("""
        for _ in range(3):
            pulumi.log.warn("mind the gap")
        Thing("a", value=V, failOnce=["update"])
    """)
    events = [json.loads(line) for line in project.run("up --yes --json").stdout.splitlines()]
    assert [event["sequence"] for event in events] == list(range(len(events)))
    assert events[-2]["summaryEvent"]["resourceChanges"] == {"create": 2} and "cancelEvent" in events[-1]
    lines = [line.split(" (")[0] for line in project.fails(UP, V=2).splitlines() if line]
    assert lines[:5] == [
        "Updating",
        "warning: mind the gap",
        " ~  lab:index:Thing a updating",
        " ~  lab:index:Thing a updating failed",
        "error: a",
    ]
    assert [line for line in lines[5:] if line.startswith(("error", "warning"))] == ["error: update failed"]


def test_login_is_remembered(project):
    project.yaml().env.pop("PULUMI_BACKEND_URL")
    url = f"file://{project.root}/elsewhere"
    project.run("login file://../elsewhere")
    project.run("stack init dev")
    assert (project.root / "elsewhere/.pulumi/stacks/demo/dev.json").exists()
    assert project.json("whoami --json")["url"] == project.json("about --json")["backend"]["url"] == url
    project.run("logout")
    assert project.json("whoami --json") == {"user": "tester", "organizations": ["organization"], "url": "file://~"}


def test_completions_are_valid_shell(project):
    script = project.run("gen-completion bash").stdout
    assert "--target-dependents" in script
    subprocess.run(["bash", "-n"], input=script, text=True, check=True)


def test_output_json_is_another_spelling_of_json(project):
    project.yaml().run("stack init dev")
    assert project.json("stack ls --output json") == project.json("stack ls --json")
    assert project.run("stack ls --output default").stdout == project.run("stack ls").stdout


def test_pulumis_older_kind_of_traces_gets_a_warning(project):
    assert "--tracing has no effect" in project.run("--tracing x version").text
    assert project.run("whoami --verbose").stderr == ""


def test_a_flag_that_cannot_take_effect_is_not_passed_over(project):
    project.yaml().run("stack init dev")
    project.run("stack init prod")
    project.fails("stack rm dev --stack prod --yes", "`dev`", "--stack names `prod`", code=2)
    project.fails("stack --json ls", "--json before `ls`", code=2)
    project.fails("preview --remote https://example.com/a.git --remote-root ..", "--remote-root", code=2)
    project.fails("destroy --yes --remote --remote-git-branch main", "need a repository", code=2)
    project.fails("new yaml --dir a --yes --generate-only --secrets-provider passphrase", "--secrets-provider", code=2)
    project.fails("plugin install resource lab --upgrade", "--upgrade is for Terraform", code=2)
    assert "is ignored" in project.run("stack select dev --secrets-provider passphrase").stderr
    assert len(project.json("stack ls --json")) == 2
