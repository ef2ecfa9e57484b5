"""Packs in the backend, and exemptions."""

import base64
import json
import shutil
from pathlib import Path

import pytest

from .project import APPLY, SAVE, SMALL, UP, rule, thing

SAMPLES = Path(__file__).with_name("samples")
EXEMPT = "policy exemption add pack small a --reason 'It is being moved'"


@pytest.fixture
def governed(project):
    project.rules(SMALL).publish()
    project.declare(a=thing(value=20)).stacks("dev", "prod").run("policy enable organization/pack 1.0.0 --stacks prod*")
    shutil.rmtree(project.root / "pack")
    project.stored_pack = project.backend / ".purlin/policies/packs/pack/1.0.0.json"
    return project


def test_it_applies_to_prod_and_not_to_dev(governed):
    assert "Policies" not in governed.run(f"{UP} -s dev").text
    governed.refuses(UP, "pack@v1.0.0 (group prod*)", "a has 20")
    governed.refuses("up --all -s prod --yes", "a has 20")
    (listed,) = governed.json("policy ls --json")
    identity = {"name": "pack", "version": "1.0.0", "digest": listed["enabled"][0]["digest"]}

    governed.declare(a=thing(value=1)).run(SAVE)
    assert identity.items() <= governed.plan()["stacks"][0]["policies"]["packs"][0].items()
    governed.run(APPLY)
    (recorded,) = json.loads(governed.json("stack history --json")[0]["environment"]["policy.packs"])
    assert identity.items() <= recorded.items()
    governed.run("policy disable pack")
    governed.declare(a=thing(value=20)).run(UP)


def test_each_group_has_its_own_configuration(project):
    project.rules(rule("inputs.value <= config.most", configSchema={"required": ["most"]})).publish()
    project.fails("policy enable pack latest", "most")
    for group, most in (("--tag tier=gold --policy-group gold", 5), ("--stacks demo/dev", 50)):
        project.write("config.yaml", f"rule: {{most: {most}}}")
        project.run(f"policy enable pack latest {group} --config config.yaml")
    project.declare(a=thing(value=20)).stacks("dev").run("preview")
    project.run("stack tag set tier gold")
    project.fails("preview", "(group gold)", "1 mandatory")
    project.fails("policy disable pack", "several groups", code=2)
    project.run("policy disable pack --policy-group gold")
    project.run("preview")


def test_a_changed_byte(governed):
    governed.declare(a=thing(value=1)).run("preview")
    # The copy on this machine is put right.
    (copy,) = governed.home.glob(".pulumi/purlin/policies/*/PulumiPolicy.yaml")
    copy.write_text(copy.read_text().replace("< 10", "< 99"))
    governed.declare(a=thing(value=20)).refuses(UP, "a has 20")

    stored = json.loads(governed.stored_pack.read_text())
    payload = base64.b64decode(stored["envelope"]["payload"]).replace(b"mandatory", b"mandatorY")
    stored["envelope"]["payload"] = base64.b64encode(payload).decode()
    governed.stored_pack.write_text(json.dumps(stored))
    governed.declare(a=thing(value=1)).refuses(UP, "is refused", "changed since it was signed")
    governed.stored_pack.unlink()
    governed.refuses(UP, "is not in the backend")
    governed.rules(rule("true")).publish()
    governed.refuses(UP, "its digest is not the one that was enabled")


def test_a_reused_version_and_an_unknown_signer(governed):
    assert "has been published already" in governed.rules(rule("true")).publish(code=1)
    assert "not a version" in governed.rules(SMALL, version="2").publish(code=1)
    governed.key("stranger")
    assert "is unknown" in governed.rules(SMALL, version="1.1.0").publish(code=1, key="stranger")
    shutil.copy(governed.root / "stranger", governed.root / "pack/key.pem")
    assert "has a private key" in governed.publish(code=1)

    assert "no stack can be deployed under pack" in governed.run("policy distrust security").text
    governed.declare(a=thing(value=1)).refuses(UP, "its signer", "is unknown")
    governed.refuses("policy enable pack latest", "is unknown")


@pytest.mark.long
def test_an_exemption_is_for_one_resource_and_one_rule_until_it_expires(governed):
    governed.fails(f"{EXEMPT} --expires 2020-01-01", "expired already", code=2)
    governed.fails(f"{EXEMPT.replace('small', 'smal')} --expires 30d", "no rule `smal`")
    governed.run(f"{EXEMPT} --expires 2999-01-01")
    governed.run(SAVE)
    reports = ["preview --json", "preview --format markdown", "plan show ../plan.json", UP, "policy exemption ls"]
    for command in reports + [f"policy analyze --format {form}" for form in ("text", "json", "sarif")]:
        text = governed.run(command).stdout
        assert "It is being moved" in text and "2999-01-01T23:59:59Z" in text, command
    governed.declare(a=thing(value=20), b=thing(value=20)).refuses(UP, "[exempt] small", "b has 20", "1 mandatory")
    assert "[unused] small" in governed.declare(a=thing(value=1)).run("preview").stdout

    latest = max((governed.backend / ".purlin/policies/governance").iterdir())
    latest.write_text(latest.read_text().replace("2999", "2020"))
    governed.declare(a=thing(value=20)).refuses(UP, "its exemption expired at 2020-01-01", "1 mandatory")
    governed.run("policy exemption rm pack small a")
    assert governed.json("policy exemption ls --json") == []


def test_an_exemption_by_name_does_not_cover_a_namesake(governed):
    namesake = thing({"parent": "${b}"}, value=20) | {"name": "a"}
    governed.declare(a=thing(value=20), b=thing(value=1), c=namesake).run(f"{EXEMPT} --expires 30d")
    governed.refuses(UP, "several have this name", "1 mandatory")
    urn = "urn:pulumi:prod::demo::lab:index:Thing$lab:index:Thing::a"
    governed.run(f"policy exemption add pack small {urn} --reason also --expires 30d")
    governed.run(UP)


@pytest.mark.long
def test_tags_in_the_settings_count_from_the_first_preview(project):
    project.rules(SMALL).publish()
    project.declare(a=thing(value=20)).stacks("dev").run("policy enable pack latest --tag tier=gold")
    project.run("stack tag set team web")
    project.run("config set --path pulumi:tags.tier gold")
    project.refuses(UP, "a has 20")
    project.declare(a=thing(value=1)).run(UP)
    assert project.json("stack tag ls --json") == {"team": "web", "tier": "gold"}
    project.run("config set pulumi:tags gold")
    project.fails("preview", "pulumi:tags must be a map")


def test_changes_at_the_same_time_are_all_kept(governed):
    adding = [governed.start(f"policy exemption add pack small r{n} --reason why --expires 1d") for n in range(6)]
    assert [process.wait(60) for process in adding] == [0] * 6
    assert len(governed.json("policy exemption ls --json")) == 6


def test_version_1_still_opens(project):
    shutil.copytree(SAMPLES / "policies-v1", project.backend, dirs_exist_ok=True)
    project.declare(a=thing(value=20), b=thing(value=20), c=thing(value=12)).stacks("prod")
    assert project.findings("preview", 1) == [("exempt", "small", "a"), ("violated", "small", "b")]
