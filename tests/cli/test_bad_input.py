"""Each gets an error that names the cause and the remedy, and the state stays as it was."""

import base64
import json
from pathlib import Path

import pytest

from .conftest import UP

KEPT = "resources:\n  kept: {type: purlin:random:Password}\n"


@pytest.fixture
def deployed(project):
    project.yaml(KEPT).run(UP)
    project.python_plugin("odd", Path(__file__).with_name("odd_provider.py"))
    return project


def refused(project, *phrases, command="up --yes", **env):
    before = project.checkpoint.read_bytes()
    text = project.fails(command, "hint:", *phrases, **env)
    assert project.checkpoint.read_bytes() == before
    assert "error: error:" not in text and "panicked" not in text


@pytest.mark.parametrize(
    ("name", "text", "phrase"),
    [
        ("Pulumi.yaml", "name: demo\nruntime: yaml\nresources:\n\tkept: {}", "Pulumi.yaml:4:"),
        ("Pulumi.yaml", "runtime: yaml", "has no `name`"),
        ("Pulumi.yaml", "name: demo\nruntime: pyhton", "did you mean `python`?"),
        ("Pulumi.yaml", "name: demo\nruntime: dotnet", "pulumi-language-dotnet is missing"),
        ("Pulumi.yaml", "name: demo\nruntime: yaml\nresources:\nkept: {type: 'a:b'}", "belong under `resources`"),
        ("Pulumi.yaml", f"name: demo\nruntime: yaml\n{KEPT}  kept: {{}}", "`kept` is given twice"),
        (
            "Pulumi.yaml",
            "name: demo\nruntime: yaml\nresources: {a: {type: 'nope:T'}}",
            "pulumi-resource-nope is missing",
        ),
        ("Pulumi.dev.yaml", "config: [1", "Pulumi.dev.yaml:1:"),
        ("Pulumi.dev.yaml", "confg: {a: 1}", "did you mean `config`?"),
        ("Pulumi.dev.yaml", "config: {a: {secure: 'v1:AAAA:AAAA'}}", "cannot be decrypted with this stack's key"),
        ("Pulumi.dev.yaml", "environment: [shared]", "default/shared does not exist"),
    ],
)
@pytest.mark.passphrase
def test_a_bad_file(deployed, name, text, phrase):
    deployed.write(name, text)
    refused(deployed, phrase)


def test_a_secret_whose_key_is_nowhere(project):
    project.yaml().run("stack init dev")
    project.write("Pulumi.dev.yaml", "config: {a: {secure: 'v1:AAAA:AAAA'}}")
    project.fails("config get a", "no `encryptionsalt`")


def test_a_bad_state_is_left_alone_and_can_be_restored(deployed):
    deployed.checkpoint.write_text(deployed.checkpoint.read_text()[:300])
    refused(deployed, "dev.json", "malformed")
    backup = next((deployed.backend / ".pulumi/backups/demo/dev").iterdir())
    deployed.run(f"stack import --force --file {backup}")
    deployed.run("preview --expect-no-changes")


@pytest.mark.passphrase
def test_a_wrong_or_missing_passphrase(deployed):
    refused(deployed, "incorrect passphrase", PULUMI_CONFIG_PASSPHRASE="wrong")
    refused(deployed, "PULUMI_CONFIG_PASSPHRASE", PULUMI_CONFIG_PASSPHRASE=None)
    deployed.write("key", "test\n")
    deployed.run("preview", PULUMI_CONFIG_PASSPHRASE=None, PULUMI_CONFIG_PASSPHRASE_FILE="key")


@pytest.mark.ci_cases("*cheese")
@pytest.mark.parametrize(
    ("script", "phrase"),
    [
        ("echo out of cheese >&2; exit 3", "out of cheese"),
        ("exec sleep 600", "did not answer its handshake"),
        ("echo hello; exec sleep 600", "where its port should be"),
    ],
)
def test_a_plugin_that_does_not_start(deployed, script, phrase):
    deployed.plugin("broken", script)
    deployed.yaml("resources: {a: {type: 'broken:index:T'}}")
    refused(deployed, phrase, command=UP, PURLIN_PLUGIN_START_TIMEOUT=2)


def test_a_missing_runtime_or_sdk(deployed):
    deployed.python("")
    refused(deployed, "Python runtime is missing", PULUMI_PYTHON_CMD="no-such-python")
    deployed.write("shadow/pulumi.py", "raise ModuleNotFoundError(name='pulumi')")
    refused(deployed, "pip install pulumi", PYTHONPATH=deployed.folder / "shadow")
    deployed.write("Pulumi.yaml", "name: demo\nruntime: {name: python, options: {virtualenv: venv}}")
    refused(deployed, "python3 -m venv")


@pytest.mark.parametrize(
    ("program", "phrase"),
    [
        ("import os; os._exit(0)", "ended before it was done"),
        ("import sys; sys.exit(4)", "sys.exit(4)"),
        ("import sys; Group('g').urn.apply(lambda _: sys.exit(0))", "before it was done"),
        ("def f():\n    1 / 0\nf()", '__main__.py", line 4, in f'),
        ("Thing('a'); Thing('a')", "duplicate resource URN"),
    ],
)
def test_a_program_that_does_not_finish_deletes_nothing(deployed, program, phrase):
    text = deployed.python(program).fails(UP, phrase)
    assert "kept" in deployed.records() and text.count(phrase) == 1 and "site-packages" not in text


def odd(project, properties, more=""):
    return project.yaml(f"{KEPT}  a: {{type: 'odd:index:T', properties: {properties}{more}}}")


@pytest.mark.parametrize(("act", "phrase"), [("crash", "crashed, with exit status: 3"), ("no-id", "without an id")])
def test_a_create_of_unknown_outcome_stays_pending(deployed, act, phrase):
    odd(deployed, f"{{act: {act}}}").fails(UP, phrase)
    assert [each["type"] for each in deployed.deployment()["pending_operations"]] == ["creating"]
    assert "kept" in deployed.records() and "cut off while creating `a`" in deployed.run("preview").stdout


def test_an_object_with_a_bad_output_is_still_recorded(deployed):
    odd(deployed, "{act: unknown}").fails(UP, "`late` unknown")
    assert deployed.records()["a"]["id"] == "odd-1"


@pytest.mark.parametrize("act", ["raw", "bytes"])
def test_bytes_that_are_not_utf8_survive(deployed, act):
    odd(deployed, f"{{act: {act}}}").run(UP)
    deployed.run(f"{UP} --expect-no-changes")
    assert base64.b64decode(deployed.records()["a"]["outputs"]["raw"]["value"]) == b"\xff\xfe"
    deployed.run("destroy --yes")


def test_a_providers_loose_path_is_understood(deployed):
    odd(deployed, "{act: echo, key: [1]}").run(UP)
    assert (
        "~ key[0]: 1 => 2  (forces replacement)" in odd(deployed, "{act: echo, key: [2]}").run("preview --diff").stdout
    )


def test_a_provider_that_knows_no_secrets_leaks_none(deployed):
    odd(deployed, "{act: echo, password: {fn::secret: s3cr3t}}").run(UP)
    odd(deployed, "{act: quote, key: 1, password: {fn::secret: s3cr3t}}")
    deployed.assert_nothing_leaks(deployed.fails(UP, "cannot use [secret]"))


def test_timeouts_and_mapped_variables_reach_the_plugin(deployed):
    provider = "\n  p: {type: 'pulumi:providers:odd', options: {envVarMappings: {MY_TOKEN: ODD_TOKEN}}"
    odd(deployed, "{act: echo}", ", options: {provider: '${p}', customTimeouts: {create: 2m}}}" + provider)
    deployed.run(UP, MY_TOKEN="abc")
    assert deployed.records()["a"]["outputs"] == {"act": "echo", "timeout": 120, "mapped": "abc"}


def test_a_pulumi_cloud_login_is_told_how_to_move(project):
    project.yaml()
    (project.root / "home/.pulumi").mkdir()
    (project.root / "home/.pulumi/credentials.json").write_text(json.dumps({"current": "https://api.pulumi.com"}))
    project.fails(
        "up --yes", "Pulumi Cloud", "pulumi stack export", "purlin stack import", code=2, PULUMI_BACKEND_URL=None
    )
