"""`purlin plugin install` and the lock file, against a registry on loopback."""

import json

import pytest

from .fake_provider.control import PLATFORM
from .project import UP, thing
from .servers.registry import registry_server, sha256

INSTALL = "plugin install terraform"


@pytest.fixture(autouse=True)
def program(project):
    project.declare(a=thing())


def publish(registry, fake, *versions, name="fake"):
    """Returns the checksums of the last version's archives."""
    return [registry.publish(f"acme/{name}", version, fake.archive(version, name)) for version in versions][-1]


def executables(project):
    found = (project.home / ".pulumi/purlin/providers").rglob("terraform-provider-*_v*")
    return [path for path in found if path.is_file()]


def locked(project):
    lock = json.loads(project.read("Purlin.lock"))
    assert lock["version"] == 1
    return lock["providers"]


def test_install_pins_and_runs_the_newest_release(project, fake, registry):
    sums = publish(registry, fake, "1.9.0", "2.0.0-beta1", "1.2.0", "1.10.0")
    project.run(f"{INSTALL} acme/fake")
    (executable,), entry = executables(project), locked(project)["fake"]
    assert executable.read_text() == fake.script("1.10.0")
    assert entry.pop("source").endswith("acme/fake")
    assert entry == {"version": "1.10.0", "archives": sums, "executables": {PLATFORM: sha256(executable.read_bytes())}}
    registry.requests.clear()
    project.run(UP)
    assert fake.started() == {"1.10.0"} and len(fake.objects()) == 1 and registry.requests == []


def test_a_source_can_name_its_host(project, fake, registry):
    with registry_server() as other:
        publish(other, fake, "1.0.0")
        project.run(f"{INSTALL} {other.host}/acme/fake")
    assert locked(project)["fake"]["source"] == f"{other.host}/acme/fake" and registry.requests == []
    project.run(UP)
    assert fake.started() == {"1.0.0"}


def test_a_constraint(project, fake, registry):
    publish(registry, fake, "1.2.0", "1.3.0", "2.0.0")
    project.run(f"{INSTALL} acme/fake '~> 1.2'")
    assert locked(project)["fake"]["version"] == "1.3.0"


def test_the_lock_holds_until_an_upgrade(project, fake, registry):
    publish(registry, fake, "1.0.0")
    project.run(f"{INSTALL} acme/fake")
    lock = project.read("Purlin.lock")
    publish(registry, fake, "1.1.0")
    fake.install("5.0.0")
    project.run(f"{INSTALL} acme/fake")
    project.run(UP)
    assert project.read("Purlin.lock") == lock and fake.started() == {"1.0.0"}

    project.run(f"{INSTALL} acme/fake --upgrade")
    fake.forget_calls()
    project.run(UP)
    assert locked(project)["fake"]["version"] == "1.1.0" and fake.started() == {"1.1.0"}


def test_without_arguments_it_installs_what_the_settings_and_the_lock_name(project, fake, registry):
    publish(registry, fake, "1.0.0")
    project.run(f"{INSTALL} acme/fake")
    publish(registry, fake, "1.1.0")
    publish(registry, fake, "0.3.0", "0.4.0", name="extra")
    project.choose(extra={"kind": "terraform", "source": "acme/extra", "version": "~> 0.3.0"}, lab="pulumi")
    project.move_to_another_machine()
    project.run("plugin install")
    assert {name: entry["version"] for name, entry in locked(project).items()} == {"fake": "1.0.0", "extra": "0.3.0"}
    assert {path.name for path in executables(project)} == {
        "terraform-provider-fake_v1.0.0",
        "terraform-provider-extra_v0.3.0",
    }


@pytest.mark.parametrize(("arguments", "phrase"), [("acme/absent", "acme/absent"), ("acme/fake '~> 7.0'", "~> 7.0")])
def test_what_the_registry_lacks(project, fake, registry, arguments, phrase):
    publish(registry, fake, "1.0.0")
    project.fails(f"{INSTALL} {arguments}", phrase)
    assert executables(project) == [] and not (project.folder / "Purlin.lock").exists()


def test_an_archive_that_is_not_the_one_announced(project, fake, registry):
    registry.publish("acme/fake", "1.0.0", fake.archive("1.0.0"), served=fake.archive("1.0.0", label="other"))
    project.fails(f"{INSTALL} acme/fake", "checksum")
    assert executables(project) == [] and not (project.folder / "Purlin.lock").exists()
    project.fails(UP)
    assert fake.started() == set()


def test_a_release_that_changed_after_it_was_locked(project, fake, registry):
    publish(registry, fake, "1.0.0")
    project.run(f"{INSTALL} acme/fake")
    lock = project.read("Purlin.lock")
    registry.publish("acme/fake", "1.0.0", fake.archive("1.0.0", label="other"))
    project.move_to_another_machine()
    project.fails(f"{INSTALL} acme/fake", "checksum")
    assert executables(project) == [] and project.read("Purlin.lock") == lock and "other" not in fake.started()


def test_an_executable_that_changed_after_it_was_installed(project, fake, registry):
    publish(registry, fake, "1.0.0")
    project.run(f"{INSTALL} acme/fake")
    project.run("preview")
    (executable,) = executables(project)
    executable.chmod(0o755)
    # The label is as long as the version, so the size does not give the change away.
    executable.write_text(fake.script("other"))
    project.fails(UP, "checksum")
    assert "other" not in fake.started() and fake.changes() == []


def test_the_lock_applies_to_providers_found_elsewhere(project, fake, registry):
    publish(registry, fake, "1.0.0")
    project.run(f"{INSTALL} acme/fake")
    project.move_to_another_machine()
    project.run("stack init dev")
    fake.install("1.0.0", label="other")
    project.fails(UP, "checksum")
    assert "other" not in fake.started()
