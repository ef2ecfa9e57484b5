"""A team that shares no passphrase, and the commands that must work with any provider."""

import shutil
import stat
from pathlib import Path

import pytest

from .project import MARK, PROGRAM, PULUMI, UP, change_to

SAMPLE = Path(__file__).with_name("samples") / "age-v1"


@pytest.fixture
def url(project):
    """For the default identity alone."""
    return f"age://{project.run('age-recipient').stdout.strip()}"


def test_an_identity_is_made_once_and_kept_private(project, url):
    file = project.root / "home/.pulumi/purlin/age.txt"
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    again = project.run("age-recipient")
    assert f"age://{again.stdout.strip()}" == url and not again.stderr
    saved_on_windows = "\ufeff" + file.read_text().replace("\n", "\r\n")
    assert project.run("age-recipient", PURLIN_AGE_KEY=saved_on_windows, PULUMI_HOME="none").stdout == again.stdout
    project.assert_nothing_leaks(
        project.fails("age-recipient", "line 2 of PURLIN_AGE_KEY", PURLIN_AGE_KEY=f"# mine\nAGE-SECRET-KEY-{MARK}"),
        project.fails("age-recipient", "file that PURLIN_AGE_KEY_FILE names", PURLIN_AGE_KEY_FILE=MARK),
    )


def test_people_join_and_leave(project):
    (first, a), (second, b), (third, c) = (project.person(name) for name in ("first", "second", "third"))
    project.deploy_with(f"age://{a},{b}", **first).assert_opens(**second)
    project.fails(UP, "not among its recipients", c, **third)
    project.fails(UP, "no age identity", "purlin age-recipient")
    project.fails(change_to(f"age://{a},{b},{c}"), "not among its recipients", **third)

    old_settings, before = project.settings.read_text(), project.stored()
    project.fails(change_to(f"age://{c}"), "you could not open", **second)
    assert project.stored() == before
    said = project.run(change_to(f"age://{b},{c}"), **second).stderr
    assert f"Added {c}" in said and f"Removed {a}" in said
    project.assert_opens(**third)
    project.fails("config get key", "not among its recipients", **first)
    project.fails("stack output --show-secrets", "not among its recipients", **first)

    project.settings.write_text(old_settings)
    assert "the state stays under age" in project.run(UP, **second).stderr
    project.fails("stack output --show-secrets", "not among its recipients", **first)
    project.assert_nothing_leaks()


def test_a_list_that_was_edited_by_hand_is_noticed(project, url):
    project.deploy_with(f"{url},{project.person('leaver')[1]}").replace_setting("secretsprovider", url)
    project.fails(UP, "other recipients", "change-secrets-provider")


def test_the_sample_of_version_1_opens(project):
    shutil.copy(SAMPLE / "Pulumi.dev.yaml", project.settings)
    project.yaml(PROGRAM).env["PURLIN_AGE_KEY_FILE"] = SAMPLE / "identity.txt"
    project.run("stack init dev")
    project.run(f"stack import --file '{SAMPLE / 'export.json'}'")
    project.assert_opens()
    project.run("preview --expect-no-changes")


@pytest.mark.long
def test_pulumi_fails_on_the_stack_and_leaves_it_whole(project, url):
    project.python('pulumi.export("key", pulumi.Config().require_secret("key"))').start_with(url)
    before = project.stored()
    for command in (UP, "destroy --yes", "refresh --yes", "config set --secret a b", change_to("passphrase")):
        project.fails(command, 'no driver registered for "age"', code=255, cli=PULUMI, PULUMI_CONFIG_PASSPHRASE="a")
        assert project.stored() == before, command
    project.run(f"{UP} --expect-no-changes")


@pytest.mark.parametrize("command", ["new yaml --yes --force --name demo", "stack select --create dev", UP])
def test_every_command_that_makes_a_stack_takes_a_provider(project, url, command):
    project.yaml().run(f"{command} --secrets-provider {url}")
    assert project.stored_provider()["state"] == {"url": url, "encryptedkey": project.setting("encryptedkey")}
    assert not (project.root / "home/.pulumi/purlin/passphrase").exists()


def test_a_provider_that_cannot_apply_is_not_passed_over_in_silence(project, url):
    project.env["PULUMI_CONFIG_PASSPHRASE"] = "test"
    project.deploy_with("passphrase")
    assert "--secrets-provider is ignored" in project.run(f"{UP} --secrets-provider {url}").stderr
    shutil.copy(project.settings, project.folder / "Pulumi.copy.yaml")
    project.fails(f"stack init copy --secrets-provider {url}", "has secrets under a passphrase")
    assert project.read("Pulumi.copy.yaml") == project.settings.read_text()


def test_secrets_move_between_stacks_with_different_providers(project, url):
    project.deploy_with(url).env["PULUMI_CONFIG_PASSPHRASE"] = "test"
    export = project.run("stack export").stdout
    project.run("stack init other --copy-config-from dev")
    project.run("stack import --force", stdin=export)
    project.assert_opens(PURLIN_AGE_KEY="unusable")
    project.run(f"config set --secret back {MARK}-2")
    project.run("config cp back --dest dev")
    assert project.run("config get back --stack dev", PULUMI_CONFIG_PASSPHRASE=None).stdout == f"{MARK}-2\n"
    project.assert_nothing_leaks()


def test_a_stack_reference_warns_of_the_secrets_of_a_stack_that_is_not_for_you(project, url):
    other, recipient = project.person("other")
    project.deploy_with(f"age://{recipient}", **other)
    project.yaml("resources: {other: {type: pulumi:pulumi:StackReference, properties: {name: dev}}}")
    project.run(f"stack init reader --secrets-provider {url}")
    assert "cannot be decrypted, so whatever uses them fails: key" in project.run(UP).text
