"""Secret settings that programs read as plain values, and plain settings that become secret."""

import gzip
import json
import re
import shutil
import zlib

import pytest

from .conftest import MARK, UP, wait_until

ERASE = "stack erase-secrets --stack dev"
PROGRAM = """
    config: {word: {type: string}}
    resources:
      file: {type: purlin:fs:File, properties: {path: out, content: "word=${word}"}}
    outputs: {word: "${word}"}
"""
PAST = ["stack history", "stack history --json", "stack history --resource file", "stack export --version 1"]
PAST += ["stack history --json --page-size 1 --page 2", "stack diff 0 1", "stack diff 0 1 --json", "stack diff 1"]


def is_secret(value):
    return isinstance(value, dict) and "ciphertext" in value


def deploy_in_clear(project, **env):
    project.yaml(PROGRAM).run("stack init dev", **env)
    project.run(f"config set --plaintext word {MARK}-old", **env)
    project.run(f"{UP} -m 'uses {MARK}-old'", **env)
    project.run(UP, **env)


def advised(result):
    return re.search(r"run `purlin (\w+ erase-secrets[^`]*)`", result.text)[1]


def test_a_secret_that_is_read_as_plain_is_encrypted_wherever_it_lands(project):
    project.python("""
        config = pulumi.Config()
        db, whole, token = config.require_object("db"), config.require_object("whole"), config.require("token")
        provider = Provider("own", region=token)
        thing = Thing("a", Opts(provider=provider), value=db, pin=config.require_int("pin"), count=1, zone="app-prod-1")
        Thing("b", value=f"db://app:{whole['key']}@host", code=pulumi.StringAsset(config.get("token")))
        Group("group").register_outputs({"db": db})
        pulumi.export("all", [db, whole, thing.value, token])
    """).run("stack init dev")
    project.run("config set-all --path --plaintext db.host=localhost --secret one=1 --secret stage=prod")
    project.run(f"config set-all --path --secret db.password={MARK}-leaf --secret token={MARK}-token --secret pin=4821")
    project.run("config set --secret whole", stdin=json.dumps({"key": f"{MARK}-json"}))
    texts = [project.run(f"{command} plan.json --diff").text for command in ("preview --save-plan", "up --yes --plan")]
    inputs = project.records()["a"]["inputs"]
    assert is_secret(inputs["pin"]) and is_secret(inputs["value"]["password"])
    assert (inputs["value"]["host"], inputs["count"], inputs["zone"]) == ("localhost", 1, "app-prod-1")
    for command in ("up --yes --expect-no-changes", "refresh --yes --expect-no-changes"):
        assert "erase-secrets" not in project.run(command).text
    project.assert_nothing_leaks(*texts, project.read("plan.json"))
    assert project.outputs()["all"][2] == {"host": "localhost", "password": f"{MARK}-leaf"}


@pytest.mark.long
def test_a_secret_that_a_plain_call_returns_is_encrypted_too(project):
    project.yaml(f"outputs: {{net: net-1234, key: {{fn::secret: {MARK}}}}}").run("stack init base")
    project.run(UP)
    project.python("""
        found = pulumi.runtime.invoke("pulumi:pulumi:readStackOutputs", {"name": "base"}).value["outputs"]
        Thing("a", value=f"db://app:{found['key']}@host", net=found["net"])
        pulumi.export("key", found["key"])
    """).run("stack init dev")
    project.assert_nothing_leaks(project.run("up --yes --diff").text)
    inputs = project.records()["a"]["inputs"]
    assert is_secret(inputs["value"]) and inputs["net"] == "net-1234"
    project.run("up --yes --refresh --expect-no-changes")
    assert project.outputs() == {"key": MARK}


@pytest.mark.long
def test_a_short_secret_is_found_with_the_object_that_holds_it(project):
    project.python("Thing('a', value=pulumi.Config().require_object('db'), other='7')").run("stack init dev")
    project.run("config set-all --path --plaintext db.host=localhost --secret db.slot=7")
    project.run(UP)
    inputs = project.records()["a"]["inputs"]
    assert is_secret(inputs["value"]) and inputs["other"] == "7"


def test_the_journal_and_a_pending_create_have_it_encrypted(project):
    project.python("""
        script = f"touch begun; sleep 600 # {pulumi.Config().require('token')}"
        pulumi.CustomResource("purlin:exec:Command", "task", {"create": script})
    """).run("stack init dev")
    project.run(f"config set --secret token {MARK}")
    process = project.start(UP)
    wait_until((project.folder / "begun").exists)
    process.kill()
    process.communicate()
    project.assert_nothing_leaks()
    assert is_secret(project.deployment()["pending_operations"][0]["resource"]["inputs"]["create"])


def test_a_path_that_matches_a_secret_by_chance_is_not_refused(project):
    project.yaml("resources: {file: {type: purlin:fs:File, properties: {path: postgres.conf, content: x}}}")
    project.run("stack init dev")
    project.run("config set --secret user postgres")
    project.run(UP)
    project.run("up --yes --refresh --expect-no-changes")
    assert project.read("postgres.conf") == "x"


@pytest.mark.ci_cases("True-set --secret*")
@pytest.mark.parametrize("change", [f"set --secret word {MARK}-old", f"set-all --secret word={MARK}-new"])
@pytest.mark.parametrize("is_deployed", [False, True])
def test_a_setting_that_becomes_secret_is_masked_and_erased(project, change, is_deployed):
    deploy_in_clear(project)
    assert advised(project.run(f"config {change}")) == ERASE
    if is_deployed:
        assert advised(project.run(UP)) == ERASE
    for command in PAST:
        assert MARK not in project.run(command).text, command
    assert f"{MARK}-old" in project.run("stack history --json --show-secrets").stdout

    assert "a bucket's earlier versions" in project.run(ERASE).text
    project.assert_nothing_leaks()
    assert "No stored file" in project.run(ERASE).text
    assert "erase-secrets" not in project.run(f"{UP} --refresh").text
    assert (project.folder / "out").stat().st_mode & 0o777 == 0o600
    first = project.json("stack history --json --show-secrets")[-1]
    assert first["config"]["demo:word"] == {"value": f"{MARK}-old", "secret": True}
    project.run("stack export --version 1 --file old.json")
    project.run("stack import --file old.json")
    assert project.outputs() == {"word": f"{MARK}-old"}


@pytest.mark.long
def test_a_leaf_is_erased_and_its_neighbours_stay_as_they_were(project):
    project.python("Thing('a', value=pulumi.Config().require_object('db'))").run("stack init dev")
    project.run(f"config set-all --path --plaintext db.key={MARK} --plaintext db.id=123456789012345678901234567890")
    project.run(UP)
    assert "erase-secrets" not in project.run("config set --secret other unrelated").text
    project.run(advised(project.run(f"config set --path --secret db.key {MARK}")))
    project.assert_nothing_leaks()
    (entry,) = project.backend.rglob("*.history.json")
    assert json.loads(entry.read_text())["config"]["demo:db"]["id"] == 123456789012345678901234567890


def test_a_secret_under_another_name_is_noticed_by_the_next_update(project):
    deploy_in_clear(project)
    project.run("config rm word")
    project.run(f"config set --secret password {MARK}-old")
    project.run(advised(project.yaml(PROGRAM.replace("{word", "{password")).run(UP)))
    project.assert_nothing_leaks()


def test_a_default_that_the_project_declares_secret_is_erased(project):
    program = PROGRAM.replace("type: string", f"default: {MARK}, secret: %s")
    project.yaml(program % "false").run(UP)
    project.run(advised(project.yaml(program % "true").run(UP)))
    project.assert_nothing_leaks()


def test_compressed_files_old_names_and_journals_that_were_set_aside_are_reached(project):
    deploy_in_clear(project, PULUMI_DIY_BACKEND_GZIP=1)
    project.run("stack rename prod", PULUMI_DIY_BACKEND_GZIP=1)
    record = project.records()["file"]
    lines = [json.dumps(line) for line in ({"version": 1}, {"entry": [{"add": record}]})]
    journal = project.backend / ".purlin/journals/demo/prod.journal.1.orphaned"
    journal.parent.mkdir(parents=True, exist_ok=True)
    journal.write_text("".join(f"{zlib.crc32(line.encode()):08x} {line}\n" for line in lines))
    project.run(advised(project.run(f"config set --secret word {MARK}-new")))
    packed = list(project.backend.rglob("*.gz*"))
    project.assert_nothing_leaks(*(gzip.decompress(file.read_bytes()).decode() for file in packed))
    assert packed and record["urn"] in journal.read_text()


def test_erasing_can_be_killed_and_run_again(project):
    deploy_in_clear(project)
    backup = next(project.backend.glob(".pulumi/backups/demo/dev/*"))
    for number in range(50):
        shutil.copy(backup, backup.with_name(f"dev.{number}.json"))
    project.run(f"config set --secret word {MARK}-new")
    process = project.start(ERASE)
    wait_until(lambda: MARK not in project.checkpoint.read_text())
    process.kill()
    process.communicate()
    project.run(ERASE)
    project.assert_nothing_leaks()
    assert project.outputs() == {"word": f"{MARK}-old"}


def test_a_file_that_cannot_be_rewritten_is_named_and_the_clues_are_kept(project):
    deploy_in_clear(project)
    damaged = project.backend / ".pulumi/backups/demo/dev/dev.1.json"
    damaged.write_text(project.checkpoint.read_text()[:-20])
    project.run(f"config set --secret word {MARK}-new")
    assert MARK not in project.fails(ERASE, "dev.1.json", "but not in all")
    project.fails(ERASE, "dev.1.json")
    damaged.unlink()
    project.run(ERASE)
    project.assert_nothing_leaks()


@pytest.mark.long
@pytest.mark.passphrase
def test_a_version_whose_key_is_gone_gets_the_present_one(project):
    deploy_in_clear(project)
    project.run("stack change-secrets-provider passphrase", stdin="other\n")
    project.env["PULUMI_CONFIG_PASSPHRASE"] = "other"
    project.run(advised(project.run(f"config set --secret word {MARK}-new")))
    project.assert_nothing_leaks()
    assert f"{MARK}-old" in project.run("stack export --version 1 --show-secrets").stdout
