"""`stack change-secrets-provider`, and each state in which a kill can leave it."""

import hashlib
import json
import stat

import pytest

from .project import MARK, UP, change_to

OLD, NEW = {"PULUMI_CONFIG_PASSPHRASE": "old"}, {"PULUMI_CONFIG_PASSPHRASE": "new"}
ROTATE = change_to("passphrase")


@pytest.fixture
def deployed(project):
    project.env |= OLD
    return project.deploy_with("passphrase")


def staged(project):
    return list(project.folder.glob(".*.staged"))


def cut_off(project, command, stdin, point):
    """Runs the change to its end, and then takes back the writes that come after `point`."""
    settings, checkpoint = project.stored()
    project.run(command, stdin=stdin)
    copy = project.folder / f".Pulumi.dev.yaml.{hashlib.sha256(settings).hexdigest()[:16]}.staged"
    project.settings.rename(copy)
    project.settings.write_bytes(settings)
    if point != "state saved":
        project.checkpoint.write_bytes(checkpoint)
    if point == "copy begun":
        copy.write_text("")


@pytest.mark.long
def test_a_new_passphrase_comes_from_standard_input(deployed):
    before = deployed.stored()
    deployed.fails(ROTATE, "new passphrase is needed", code=2)
    deployed.fails(ROTATE, "incorrect passphrase", stdin="new\n", PULUMI_CONFIG_PASSPHRASE="wrong")
    assert deployed.stored() == before
    deployed.run(ROTATE, stdin="new\n")
    deployed.assert_opens(**NEW)
    deployed.fails("config get key", "incorrect passphrase")
    deployed.fails("stack output --show-secrets", "incorrect passphrase")


@pytest.mark.long
def test_comments_a_link_permissions_and_pending_secrets_survive(deployed):
    deployed.run(f"config set --secret --path db.users[0] {MARK}-nested")
    text = "# top\n" + deployed.settings.read_text().replace("config:\n", "config:\n  # why\n  plain: 010 # octal\n")
    real = deployed.root / "shared.yaml"
    real.write_text(text)
    real.chmod(0o640)
    deployed.settings.unlink()
    deployed.settings.symlink_to(real)
    stored = json.loads(deployed.checkpoint.read_text())
    latest = stored["checkpoint"]["latest"]
    latest["pending_operations"] = [{"type": "updating", "resource": latest["resources"][-1]}]
    deployed.checkpoint.write_text(json.dumps(stored))
    before = deployed.json("stack export --show-secrets")["deployment"]
    assert "plaintext" in json.dumps(before["pending_operations"])

    identity, recipient = deployed.person("someone")
    deployed.run(change_to(f"age://{recipient}"), **identity)
    deployed.env |= identity | {"PULUMI_CONFIG_PASSPHRASE": None}
    after = deployed.json("stack export --show-secrets")["deployment"]
    assert all(after[part] == before[part] for part in ("resources", "pending_operations"))
    assert deployed.run("config get --path db.users[0]").stdout == f"{MARK}-nested\n"
    assert real.read_text().startswith("# top\n") and "  # why\n  plain: 010 # octal\n" in real.read_text()
    assert deployed.settings.is_symlink() and stat.S_IMODE(real.stat().st_mode) == 0o640
    assert not deployed.setting("encryptionsalt")
    deployed.assert_nothing_leaks()


@pytest.mark.long
@pytest.mark.parametrize("point, holder", [("copy begun", OLD), ("copy staged", OLD), ("state saved", NEW)])
def test_after_a_kill_one_passphrase_opens_everything(deployed, point, holder):
    cut_off(deployed, ROTATE, "new\n", point)
    deployed.run(f"{UP} --expect-no-changes", **holder)
    deployed.assert_opens(**holder)


@pytest.mark.ci_cases("state saved")
@pytest.mark.parametrize("point", ["copy begun", "copy staged", "state saved"])
def test_after_a_kill_the_same_command_finishes(deployed, point):
    cut_off(deployed, ROTATE, "new\n", point)
    deployed.run(ROTATE, stdin="new\n")
    assert staged(deployed) == []
    deployed.assert_opens(**NEW)


@pytest.mark.long
def test_a_rerun_of_a_change_to_a_passphrase_does_not_start_reading_one(project):
    identity, recipient = project.person("someone")
    project.env |= identity | NEW
    cut_off(project.deploy_with(f"age://{recipient}"), ROTATE, "", "state saved")
    project.run(ROTATE)
    project.assert_opens(PURLIN_AGE_KEY_FILE=None)


@pytest.mark.long
def test_an_edit_after_a_kill_is_not_overwritten(deployed):
    cut_off(deployed, ROTATE, "new\n", "state saved")
    deployed.settings.write_text(deployed.settings.read_text() + "# edited since\n")
    assert deployed.run("config get key").stdout == f"{MARK}\n"
    deployed.run(ROTATE, stdin="new\n")
    assert "# edited since" in deployed.settings.read_text() and staged(deployed) == []
    deployed.assert_opens(**NEW)


@pytest.mark.long
def test_a_state_that_cannot_be_saved_leaves_the_old_key_in_force(deployed):
    before, obstacle = deployed.stored(), deployed.checkpoint.with_suffix(".json.bak")
    obstacle.unlink()
    obstacle.mkdir()
    deployed.fails(ROTATE, stdin="new\n")
    assert len(staged(deployed)) == 1
    deployed.assert_opens()
    assert deployed.stored() == before


@pytest.mark.long
def test_the_history_opens_for_as_long_as_the_old_key_does(deployed):
    identity, recipient = deployed.person("someone")
    deployed.env |= identity
    deployed.run(change_to(f"age://{recipient}"))

    def recorded(**env):
        return deployed.json("stack history --json --show-secrets", **env)[0]["config"]["demo:key"]["value"]

    assert recorded() == MARK and recorded(PULUMI_CONFIG_PASSPHRASE=None) == "ERROR_UNABLE_TO_DECRYPT"
    deployed.fails("config refresh --force", "need their passphrase", PULUMI_CONFIG_PASSPHRASE=None)
    deployed.run("config refresh --force")
    deployed.assert_opens(PULUMI_CONFIG_PASSPHRASE=None)


def test_a_stack_without_secrets_can_leave_a_lost_key_behind(project):
    project.yaml().run("stack init dev", **OLD)
    project.run(ROTATE, stdin="new")
    project.run(f"config set --secret key {MARK}", **NEW)
    project.run(UP, **NEW)
