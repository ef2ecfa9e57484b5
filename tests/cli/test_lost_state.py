"""A stack whose state cannot be found is not made again, and a key is not made where it would be lost."""

import json
import shutil

import pytest

from .conftest import REPOSITORY, UP, Screen

# Every create leaves a line.
PROGRAM = "resources: {a: {type: purlin:exec:Command, properties: {create: echo >> made}}}"
CREATING = [UP, "preview", f"{UP} --all --stack dev"]
ENCRYPTED = {"$pulumiSecureStore": 1, "backend": "keychain", "algo": "aes-256-gcm", "nonce": "AAAA", "data": "AAAA"}


@pytest.fixture
def project(project):
    project.home = project.root / "home/.pulumi"
    return project.yaml(PROGRAM)


def assert_refused(project, commands, *phrases, code=6, **env):
    before = set(project.root.rglob("*"))
    for command in commands:
        project.fails(command, *phrases, code=code, **env)
    assert set(project.root.rglob("*")) == before


def empty(folder):
    shutil.rmtree(folder)
    folder.mkdir()


def test_a_missing_folder_is_no_empty_backend(project):
    project.backend.rmdir()
    commands = [*CREATING, "stack ls", "stack init dev", "stack select -c dev", "config set a b", "env init a", "login"]
    assert_refused(project, commands, f"{project.backend} does not exist", code=1)
    project.yaml("backend: {url: 'file://state'}")
    assert_refused(project, [UP], f"{project.folder}/state does not exist", code=1, PULUMI_BACKEND_URL=None)
    project.write("state", "")
    assert_refused(project, [UP], "is a file", code=1, PULUMI_BACKEND_URL=None)
    assert "now an empty backend" in project.run(f"login {project.backend.as_uri()}").stderr


def test_a_folder_that_is_not_mounted(project):
    project.run("stack init dev")
    project.run(UP)
    empty(project.backend)
    empty(project.root / "home")
    others = [
        f"{UP} --stack dev",
        f"{UP} --all --stack dev --create",
        "stack select --create dev",
        "stack select dev",
        "config set a b",
        "import --yes lab:Thing b b",
        "destroy --yes",
    ]
    looked = f"looked in {project.backend}/.pulumi, as PULUMI_BACKEND_URL says"
    assert_refused(
        project, CREATING + others, "no stack named 'dev' found", "Pulumi.dev.yaml has a stack's key", looked
    )
    assert project.read("made") == "\n"
    project.run("stack init dev")
    project.run(UP)
    assert project.read("made") == "\n\n"


@pytest.mark.parametrize("first", [*CREATING, f"{UP} --stack shared"])
def test_a_stack_that_was_made_unasked_shows_in_a_fresh_checkout(project, first):
    if "shared" in first:
        project.write("Purlin.yaml", "shared: {resources: [a]}")
    project.run(first)
    empty(project.backend)
    empty(project.root / "home")
    assert_refused(project, [first], ".yaml has a stack's key")


def test_a_renamed_project_in_a_fresh_checkout(project):
    project.run(UP)
    project.write("Pulumi.yaml", project.read("Pulumi.yaml").replace("name: demo", "name: shop"))
    empty(project.root / "home")
    assert_refused(project, CREATING, "Pulumi.dev.yaml has a stack's key")


@pytest.mark.parametrize(
    ("file", "text"),
    [
        ("Pulumi.dev.yaml", "encryptionsalt: v1:AAAA"),
        ("Pulumi.dev.yaml", "secretsprovider: hashivault://stacks"),
        ("Pulumi.dev.yaml", "config: {demo:password: {secure: AAAA}}"),
        ("Pulumi.eu.prod.yml", "encryptionsalt: v1:AAAA"),
        ("chosen.yaml", "encryptionsalt: v1:AAAA"),
    ],
)
def test_each_sign_in_a_settings_file(project, file, text):
    project.write(file, text)
    commands = [f"{UP} --config-file {file}"] if file == "chosen.yaml" else CREATING
    assert_refused(project, commands, f"{file} has", "purlin stack init dev")


@pytest.mark.parametrize("first", [UP, f"{UP} --all --stack dev"])
def test_a_login_that_is_gone(project, first):
    del project.env["PULUMI_BACKEND_URL"]
    project.run(f"login {project.backend.as_uri()}")
    project.run(first)
    (project.home / "credentials.json").unlink()
    assert_refused(project, CREATING, "'dev' is selected", f"no login in {project.home}/credentials.json")
    project.run(f"login {project.backend.as_uri()}")
    project.run(f"{UP} --expect-no-changes")


@pytest.mark.parametrize(
    ("content", "phrase"),
    [
        (json.dumps(ENCRYPTED), "Pulumi has encrypted the login"),
        ('{"version": 2, "profiles": {}}', "a form that purlin does not know"),
        ('{"current": {"url": "s3://state"}}', "a form that purlin does not know"),
        ('{"current": "s3://st', "malformed"),
        ("", "malformed"),
    ],
)
def test_a_login_that_cannot_be_read(project, content, phrase):
    project.home.mkdir()
    (login := project.home / "credentials.json").write_text(content)
    commands = [*CREATING, "stack init dev", "whoami", "login --local", "logout"]
    assert_refused(project, commands, phrase, str(login), code=1, PULUMI_BACKEND_URL=None)
    project.run(UP)
    assert login.read_text() == content
    project.run("logout --all")
    assert project.json("whoami --json", PULUMI_BACKEND_URL=None)["url"] == "file://~"


def test_a_login_behind_a_link_that_leads_nowhere(project):
    project.home.mkdir()
    (project.home / "credentials.json").symlink_to(project.root / "not mounted")
    assert_refused(project, [UP], "credentials.json", code=1, PULUMI_BACKEND_URL=None)


def test_a_renamed_project(project):
    project.run(UP)
    renamed = project.read("Pulumi.yaml").replace("name: demo", "name: shop")
    project.write("Pulumi.yaml", renamed)
    assert_refused(project, CREATING, "was called demo", "restore `name: demo`", "stack rename organization/shop/dev")
    project.yaml(PROGRAM).run("stack rename organization/shop/dev")
    project.write("Pulumi.yaml", renamed)
    project.run(f"{UP} --stack dev --expect-no-changes")


def test_a_lost_checkpoint(project):
    project.run(UP)
    project.run("stack init prod")
    project.checkpoint.unlink()
    assert_refused(
        project, ["stack select --create dev", f"{UP} --all --stack dev --create"], "its history is still in"
    )


def test_a_lost_shared_stack(project):
    project.write("Purlin.yaml", "shared: {stack: shared, resources: [a]}")
    project.run("stack init dev")
    project.write("Pulumi.shared.yaml", project.read("Pulumi.dev.yaml"))
    assert_refused(project, [f"{UP} --stack shared", f"{UP} --all --stack dev"], "Pulumi.shared.yaml has")
    (project.folder / "Pulumi.shared.yaml").unlink()
    project.run(f"{UP} --stack shared")


def test_what_is_new_still_needs_no_set_up(project):
    project.write("Pulumi.dev.yaml", "config: {demo:size: 1}")
    project.run(UP)
    project.run("destroy --yes --remove")
    project.run(UP)
    project.run("destroy --yes")
    project.write("Pulumi.yaml", "name: another\nruntime: yaml\n")
    project.run(UP)

    project.run("stack init prod")
    project.write("Pulumi.review.yaml", project.read("Pulumi.prod.yaml"))
    project.run("stack select --create review")
    for name in ("review", "prod", "dev"):
        project.run(f"stack rm {name} --yes --force --preserve-config")
    project.run("stack select --create prod")


@pytest.mark.passphrase
@pytest.mark.parametrize("variables", [{"CI": "true"}, {"JENKINS_URL": "http://127.0.0.1"}, {}])
def test_no_key_is_generated_that_the_backend_would_outlive(project, variables):
    project.run("env init plain")
    project.env |= variables | {"PULUMI_CONFIG_PASSPHRASE": None}
    others = [
        "stack init dev",
        "new yaml --yes --dir ../new",
        "test",
        "env set plain password --secret hunter2",
        "env init other --secrets-provider passphrase",
        "env change-secrets-provider plain passphrase",
    ]
    assert_refused(project, CREATING + others, "no passphrase is set", "set PULUMI_CONFIG_PASSPHRASE", code=1)


@pytest.mark.passphrase
def test_a_person_gets_a_generated_key_and_a_runner_with_a_terminal_does_not(project):
    project.env |= {"CI": "true", "PULUMI_CONFIG_PASSPHRASE": None}
    screen = Screen(project, "stack init dev")
    screen.wait_for("lost with this CI runner")
    assert screen.process.wait(60) == 1
    project.env["CI"] = "false"
    screen = Screen(project, "stack init dev")
    screen.wait_for("Keep that file")
    assert screen.process.wait(60) == 0
    project.run("stack init scripted")
    project.fails("stack init built", "lost with this CI runner", CI="true")


@pytest.mark.passphrase
def test_the_quickstart_runs_in_ci_and_its_key_does_not_leave(project):
    shutil.copy(REPOSITORY / "examples/quickstart/Pulumi.yaml", project.folder)
    project.env = {key: project.env[key] for key in ("PATH", "HOME")} | {"CI": "true"}
    assert "7 created" in project.run("up --yes").stdout
    project.run("destroy --yes")
    assert "7 created" in project.run("up --yes").stdout
    project.fails(f"stack copy --to {project.backend.as_uri()}", "lost with this CI runner")
