"""A stored format of a later version is refused, and no command changes it. docs/state.md lists the formats."""

import base64
import json
import re
import shutil
import zlib

import pytest

from .conftest import REPOSITORY, UP, urn

KILLED = REPOSITORY / "crates/state/tests/samples/killed-v1"
SAMPLES = REPOSITORY / "tests/cli/samples"
PLAN = REPOSITORY / "tests/plans/samples/plan-v1"
DEPLOYING = [UP, "refresh --yes --skip-preview", "destroy --yes --skip-preview"]
WRITING = [
    *DEPLOYING,
    "cancel --yes",
    "stack rm --yes --force",
    "stack rename prod",
    f"stack import --force --file {SAMPLES / 'unfinished-move.v1.json'}",
    "stack tag set a b",
    "state unprotect --all --yes",
]
LATER = "has version 2, and this purlin reads 1"


@pytest.fixture
def project(project):
    project.yaml("resources: {a: {type: lab:Thing}}").env["PULUMI_STACK"] = "dev"
    return project


def change(path, old='"version": 1', new='"version": 2'):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new, 1))


def stored(project):
    """Lock files come and go with every attempt to write."""
    files = [*project.backend.rglob("*"), *project.folder.rglob("*")]
    return {path: path.read_bytes() for path in files if path.is_file() and "locks" not in path.parts}


def assert_refused(project, commands, phrase=LATER):
    before = stored(project)
    for command in commands:
        project.fails(command, phrase)
        assert stored(project) == before, command
    assert project.objects() == []


def test_the_layout(project):
    shutil.copytree(KILLED, project.backend, dirs_exist_ok=True)
    change(project.backend / ".pulumi/meta.yaml", "version: 1", "version: 2")
    assert_refused(project, ["stack ls", "stack init prod", *WRITING], "does not name a layout that purlin knows")


@pytest.mark.parametrize(
    ("heading", "phrase"),
    [
        ('"version": 5', "has version 5, and this purlin reads 4"),
        ('"version": 4, "features": ["teleport"]', "teleport"),
    ],
)
def test_a_checkpoint(project, heading, phrase):
    project.run("stack init dev")
    change(project.checkpoint, '"version": 3', heading)
    assert_refused(project, ["stack export", *WRITING], phrase)


def test_an_export(project):
    project.run("stack init dev")
    shutil.copy(SAMPLES / "unfinished-move.v1.json", export := project.folder / "export.json")
    change(export, '"version": 3', '"version": 5')
    assert_refused(project, ["stack import --force --file export.json"], "has version 5")


def test_purlins_own_fields_of_a_record(project):
    project.run("stack init dev")
    project.run(f"stack import --file {SAMPLES / 'marked-records.v1.json'}")
    assert project.records()["a"].keys() >= {"purlinProvisional", "purlinLaterDependencies"}
    assert "s3cr3t" in project.run("stack export --show-secrets").stdout
    project.assert_nothing_leaks()


def test_an_encrypted_id_and_a_folder(project):
    project.run("stack init dev")
    project.run(f"stack import --file {SAMPLES / 'secret-id.v1.json'}")
    record = project.json("stack export --show-secrets")["deployment"]["resources"][1]
    assert (record["id"], record["purlinFolder"]) == ("s3cr3t", "/srv/shop")
    edited = re.sub(r'"\[secret].*"', '"s3cr3t-edited"', project.run("stack export").stdout)
    project.run("stack import", stdin=edited)
    assert project.json("stack export --show-secrets")["deployment"]["resources"][1]["id"] == "s3cr3t-edited"
    project.assert_nothing_leaks()


def test_an_input_from_a_record_that_is_stored_later(project):
    project.run("stack init dev")
    project.run(f"stack import --file {SAMPLES / 'later-inputs.v1.json'}")
    records = project.records()
    assert records["a"]["purlinLaterPropertyDependencies"] == {"value": [records["b"]["urn"]]}


def test_a_journal(project):
    shutil.copytree(KILLED, project.backend, dirs_exist_ok=True)
    journal = project.backend / ".purlin/journals/demo/dev.journal"
    header, entries = journal.read_bytes()[9:].split(b"\n", 1)
    header = header.replace(b'"version":1', b'"version":2')
    journal.write_bytes(b"%08x %s\n%s" % (zlib.crc32(header), header, entries))
    assert_refused(project, ["stack export", *WRITING])


@pytest.mark.parametrize(
    ("samples", "file"),
    [
        (KILLED, ".pulumi/stacks/demo/dev.pulumi-tags"),
        (REPOSITORY / "tests/applications/samples/sharing-v1", ".purlin/uses/demo/dev.json"),
        (KILLED.with_name("index-v1"), ".purlin/index/demo/dev.json"),
    ],
    ids=["tags", "uses", "index"],
)
def test_a_file_beside_the_checkpoint(project, samples, file):
    project.run("stack init dev")
    (project.backend / file).parent.mkdir(parents=True, exist_ok=True)
    change(shutil.copy(samples / file, project.backend / file))
    assert_refused(project, WRITING)


@pytest.mark.parametrize("sample", ["possible-orphan.v1.json", "unfinished-move.v1.json"])
def test_a_note_inside_a_checkpoint(project, sample):
    project.run("stack init prod")
    change(shutil.copy(SAMPLES / sample, project.checkpoint))
    others = [
        "preview",
        "refresh --yes --clear-pending-creates",
        f"state move --yes --source dev --dest prod {urn('a')}",
    ]
    assert_refused(project, [*DEPLOYING, *others])


@pytest.mark.parametrize(
    ("file", "known", "commands"),
    [
        (
            "00000002.json",
            2,
            ["env init platform/dns", "env set platform/dns a b", "env rm platform/dns --yes --force"],
        ),
        (
            "tags/stable.json",
            1,
            [
                "env open platform/dns@stable",
                "env version tag platform/dns@stable @2 --force",
                "env version tag rm platform/dns@stable --force",
            ],
        ),
    ],
)
def test_an_environment(project, file, known, commands):
    shutil.copytree(REPOSITORY / "tests/environments/samples/environments-v1", project.backend, dirs_exist_ok=True)
    change(project.backend / ".purlin/environments/platform/dns" / file, new=f'"version": {known + 1}')
    assert_refused(project, commands, f"has version {known + 1}, and this purlin reads {known}")


@pytest.mark.parametrize(
    ("file", "command"),
    [
        ("governance/00000003.json", "policy disable pack"),
        ("packs/pack/1.0.0.json", "policy enable pack 1.0.0 --stacks '*'"),
    ],
)
def test_policies(project, file, command):
    shutil.copytree(REPOSITORY / "tests/policy/samples/policies-v1", project.backend, dirs_exist_ok=True)
    project.env["PULUMI_STACK"] = "prod"
    project.run("stack init prod")
    change(project.backend / ".purlin/policies" / file)
    assert_refused(project, [UP, command])


def test_a_plan(project):
    project.run("stack init dev")
    project.run("plan keygen key.pem")
    plan = json.loads(base64.b64decode(json.loads((PLAN / "plan.json").read_text())["payload"]))
    project.write("plan.json", json.dumps(plan | {"version": 2}))
    assert_refused(project, ["plan show plan.json", "plan sign plan.json --key key.pem", "up --yes --plan plan.json"])


def test_a_signed_plan_in_another_kind_of_envelope(project):
    project.run("plan keygen key.pem")
    change(shutil.copy(PLAN / "plan.json", project.folder / "plan.json"), "purlin.plan+json", "purlin.plan.v2+json")
    assert_refused(project, ["plan verify plan.json", "plan sign plan.json --key key.pem"], "envelope does not hold")


def test_a_manifest(project):
    project.run("stack init dev")
    shutil.copy(PLAN / "project/code.txt", project.folder)
    change(shutil.copy(PLAN / "project/manifest.yaml", project.folder / "manifest.yaml"), "v1alphav1", "v2")
    commands = [f"{UP} --manifest manifest.yaml", "artifact add code.txt --manifest manifest.yaml"]
    assert_refused(project, commands, "reads only the apiVersion")


def test_the_lock_of_terraform_providers(project):
    project.run("stack init dev")
    lock = shutil.copy(REPOSITORY / "crates/terraform/samples/lock-v2/Purlin.lock", project.folder / "Purlin.lock")
    change(lock, '"version": 2', '"version": 3')
    assert_refused(project, [UP, "plugin install"], "a newer purlin")


@pytest.mark.parametrize(("file", "command"), [("Purlin.yaml", UP), ("Purlin.test.yaml", "test --mock")])
def test_a_file_that_people_write(project, file, command):
    project.run("stack init dev")
    project.write(file, "version: 2\n")
    assert_refused(project, [command], "reads only version 1")


@pytest.mark.passphrase
@pytest.mark.parametrize("key", ["encryptionsalt", "secure"])
def test_a_secret_and_a_salt(project, key):
    shutil.copy(PLAN / "project/Pulumi.dev.yaml", settings := project.folder / "Pulumi.dev.yaml")
    project.run("stack init dev")
    change(settings, f"{key}: v1:", f"{key}: v2:")
    assert_refused(project, [UP, "config get password"])


def test_pulumis_unversioned_files_keep_the_keys_that_purlin_does_not_know(project):
    del project.env["PULUMI_STACK"]
    for name in ("dev", "prod"):
        project.run(f"stack init {name}")
    (workspace,) = (project.root / "home/.pulumi/workspaces").iterdir()
    credentials = shutil.copy(SAMPLES / "credentials.json", project.root / "home/.pulumi/credentials.json")
    shutil.copy(SAMPLES / "workspace.json", workspace)
    assert project.run("stack --show-name").stdout == "dev\n"
    for command, path, sample, changed in [
        ("stack select prod", workspace, "workspace.json", {"stack": "prod"}),
        (f"login {project.backend.as_uri()}", credentials, "credentials.json", {"current": project.backend.as_uri()}),
    ]:
        project.run(command)
        assert json.loads(path.read_text()) == json.loads((SAMPLES / sample).read_text()) | changed


def test_a_cached_schema_of_an_unknown_form_is_fetched_again(project):
    (plugin := project.root / "home/.pulumi/plugins/resource-lab-v1.0.0").mkdir(parents=True)
    (project.root / "bin/pulumi-resource-lab").rename(plugin / "pulumi-resource-lab")
    project.run("stack init dev")
    project.run("preview")
    (cached,) = (project.root / "home/.pulumi/purlin/schemas").iterdir()
    schema = cached.read_bytes()
    cached.write_text('{"version": 2, "resources": []}')
    project.run("preview")
    assert cached.read_bytes() == schema


def test_a_journal_with_a_view_an_extension_and_its_update(project):
    shutil.copytree(SAMPLES / "killed-views-v1", project.backend, dirs_exist_ok=True)
    project.run("cancel --yes")
    deployment = project.deployment()
    owner, view = deployment["resources"][-2:]
    assert (view["viewOf"], view["inputs"], owner["hideDiff"]) == (owner["urn"], {"part": 1}, ["part"])
    assert deployment["extensions"][owner["extensionRef"]]["name"] == "more"
    assert [update["message"] for update in project.json("stack history --json")] == ["first"]
