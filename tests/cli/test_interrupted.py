"""What a kill leaves of processes and of creates."""

import json
import shutil
from pathlib import Path

import pytest

from .conftest import MARK, UP, wait_until

PROGRAM = 'Thing("it\'s", value=pulumi.Output.secret("s3cr3t"), size=3, sleepMs=V)'
SAMPLE = Path(__file__).with_name("samples") / "possible-orphan.v1.json"


def kill_when(project, condition, **env):
    process = project.start(UP, env=env)
    wait_until(lambda: condition() or process.poll() is not None)
    process.kill()
    assert process.wait() == -9, process.communicate()


@pytest.fixture
def orphan(project):
    calls = project.root / "cloud/calls.jsonl"
    kill_when(project.python(PROGRAM), lambda: calls.exists() and "create" in calls.read_text(), V=60_000)
    (orphan,) = project.json("stack --json", PULUMI_CONFIG_PASSPHRASE=None)["possibleOrphans"]
    assert (orphan["inputs"][0]["size"], orphan["inputs"][0]["value"]) == (3, "[secret]")
    return orphan


@pytest.mark.long
@pytest.mark.passphrase
def test_a_possible_orphan_is_listed_until_it_is_dismissed(project, orphan):
    said = [project.run(command).text for command in (UP, "preview", "stack", "destroy --yes --skip-preview")]
    for text in said:
        assert "possible orphan" in text and orphan["importCommand"] in text and orphan["dismissCommand"] in text
    project.assert_nothing_leaks(*said)
    project.run(orphan["dismissCommand"].removeprefix("purlin "))
    assert project.json("stack --json")["possibleOrphans"] == []


@pytest.mark.passphrase
def test_a_possible_orphan_is_imported_by_the_printed_command(project, orphan):
    inputs = {"value": MARK, "size": 3, "sleepMs": 1, "tier": "basic", "region": "home", "revision": 1}
    (project.root / "cloud/objects/found.json").write_text(json.dumps(inputs))
    project.run(orphan["importCommand"].removeprefix("purlin ").removesuffix("ID") + "found")
    text = project.run(UP).text
    assert "orphan" not in text and project.objects() == ["found"] and project.records()["it's"]["id"] == "found"
    project.assert_nothing_leaks(text)


@pytest.mark.passphrase
def test_the_sample_of_a_pending_create_keeps_its_note(project):
    project.checkpoint.parent.mkdir(parents=True)
    shutil.copy(SAMPLE, project.checkpoint)
    project.python(PROGRAM).env["PULUMI_STACK"] = "dev"
    (operation,) = project.json("stack export --show-secrets")["deployment"]["pending_operations"]
    note = operation["resource"]["outputs"]["__purlin"]
    assert (note["version"], note["filled"], len(json.loads(note["seed"]["plaintext"]))) == (1, ["tier"], 64)
    assert "possible orphan" in project.run(UP).text


def test_nothing_that_purlin_started_outlives_a_kill(project):
    project.python("""
        import os, signal, subprocess, time
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        open("program.pids", "w").write(f"{os.getpid()} {subprocess.Popen(['sleep', '300']).pid}\\n")
        Thing("a", sleepMs=300_000)
        pulumi.CustomResource("purlin:exec:Command", "b", {"create": "sleep 300 & echo $$ $! > command.pids; wait"})
    """)
    plugin = project.root / "bin/pulumi-resource-lab"
    plugin.write_text(plugin.read_text().replace("exec", "sleep 300 & echo $$ $! > plugin.pids\nexec"))
    files = [project.folder / f"{name}.pids" for name in ("program", "command", "plugin")]
    kill_when(project, lambda: all(file.exists() and file.read_text().endswith("\n") for file in files))

    def is_running(pid):
        try:
            return bool(Path(f"/proc/{pid}/cmdline").read_bytes())
        except OSError:
            return False

    wait_until(lambda: not any(is_running(pid) for file in files for pid in file.read_text().split()))


def test_a_killed_run_gets_its_line_in_the_history_and_spoils_no_later_plan(project):
    calls = project.root / "cloud/calls.jsonl"
    project.python('Thing("a", sleepMs=V)').run("stack init dev")
    assert project.run("stack history").stdout == "Stack has never been updated\n"
    kill_when(project, lambda: calls.exists() and "create" in calls.read_text(), V=60_000)
    project.run("preview --save-plan plan.json")
    project.run("up --yes --plan plan.json")
    later, killed = project.json("stack history --json")
    assert (killed["kind"], killed["result"], killed["environment"]["purlin.cutOff"]) == ("update", "failed", "true")
    assert later["result"] == "succeeded" and "purlin.cutOff" not in later["environment"]
