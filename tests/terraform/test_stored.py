"""What is stored of a Terraform provider's objects, and who else can read it."""

import json

import pytest

from tests.cli.conftest import PULUMI

from .project import HERE, UNCHANGED, UP, thing
from .servers.aws import STACK_CONFIG


def test_the_sample_of_format_1_opens(project, moto):
    """It has private bytes, an identity and an asset. Never rewrite it."""
    project.copy(HERE / "samples/state-v1").configure(STACK_CONFIG).run("stack import --file export.json")
    assert "4 unchanged" in project.run(UNCHANGED).text
    project.edit("Pulumi.yaml", "Hello", "Goodbye")
    assert project.planned() == [("update", "page")]


def test_a_damaged_or_later_state_is_refused(project, installed):
    project.declare(a=thing()).run(UP)
    exported = project.json("stack export --show-secrets")
    stored = exported["deployment"]["resources"][-1]["outputs"]["__terraform"]
    for text, reason in [("{", "is damaged"), ('{"format": 2}', "a newer purlin")]:
        stored["plaintext"] = json.dumps(text)
        project.run("stack import", stdin=json.dumps(exported))
        before = project.checkpoint.read_bytes()
        for command in (UP, "refresh --yes --skip-preview", "destroy --yes --skip-preview"):
            project.fails(command, reason)
            assert project.checkpoint.read_bytes() == before, command
    assert installed.changes() == ["create"]


def test_a_cache_of_an_unknown_form_is_made_again(project, installed):
    project.declare(a=thing()).run(UP)
    (schemas,) = (project.home / ".pulumi/purlin/cache").rglob("*.schemas")
    schemas.write_bytes(schemas.read_bytes().replace(b"purlin terraform schemas 1", b"purlin terraform schemas 2"))
    project.run(UNCHANGED)
    assert schemas.read_bytes().startswith(b"purlin terraform schemas 1")


@pytest.mark.long
@pytest.mark.passphrase
def test_pulumi_reads_and_edits_the_state_without_harm(project, installed):
    def pulumi(command):
        process = project.start(command, cli=PULUMI)
        stdout, stderr = process.communicate(timeout=120)
        assert process.returncode == 0, stdout + stderr
        return stdout

    project.declare({"token": "${a.token}"}, a=thing(), b=thing()).run(UP)
    assert json.loads(pulumi("stack output --json --show-secrets --stack dev")) == project.outputs()
    assert len(json.loads(pulumi("stack history --json --stack dev"))) == 1
    pulumi("config set fake:zone north --stack dev")
    pulumi("config rm fake:zone --stack dev")
    pulumi("stack export --stack dev --file export.json")
    pulumi("stack import --stack dev --file export.json")
    pulumi(f"state delete --yes --stack dev {project.resources()['b']['urn']}")
    project.declare({"token": "${a.token}"}, a=thing()).run(UNCHANGED)
