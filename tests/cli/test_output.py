"""Output that cannot be written fails the command, but never costs an update."""

import json
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from .conftest import UP

PROGRAM = """
    resources:
      first: {type: purlin:random:Password}
      second: {type: purlin:random:Password, options: {dependsOn: ["${first}"]}}
    outputs: {word: hello}
"""


def run_into(project, stdout, command, code):
    process = project.start(command, stdout=stdout)
    stderr = process.communicate(timeout=180)[1]
    assert process.returncode == code, command + "\n" + stderr
    return stderr


def assert_deployed(project):
    assert {"first", "second"} <= set(project.records()) and "pending_operations" not in project.deployment()
    assert project.json("stack history --json")[0]["result"] == "succeeded"


@pytest.fixture
def full():
    with open("/dev/full", "w") as device:
        yield device


def test_every_command_that_prints_fails_on_a_full_disk(project, full):
    project.yaml(PROGRAM).run(UP)
    previews = [f"preview {flags}" for flags in ("", "--json", "--all", "--all --json", "--format markdown")]
    others = ["drift", "refresh --yes --json", "stack output", "stack export", "status", "graph", "test --mock"]
    for command in [*previews, *others, "version", "--version", "up --help", "gen-completion bash"]:
        assert run_into(project, full, command, 1).count("cannot write the output: No space left") == 1, command


def test_a_failure_of_the_command_keeps_its_exit_code(project, full):
    assert "cannot write the output" in run_into(project.yaml(PROGRAM), full, "preview --expect-no-changes", 7)


@pytest.mark.parametrize("flags", ["", "--json", "--skip-preview --all --stack dev"])
def test_an_update_is_finished_and_saved_first(project, full, flags):
    assert "cannot write the output" in run_into(project.yaml(PROGRAM), full, f"up --yes {flags}", 1)
    assert_deployed(project)


def test_the_event_log(project):
    project.yaml(PROGRAM).fails("up --yes --event-log /dev/full", "cannot write the event log", "has done its work")
    assert_deployed(project)


def test_a_reader_that_has_gone_is_no_failure(project):
    reader, writer = os.pipe()
    os.close(reader)
    for command in ("up --yes", "up --yes --all --json", "preview --json", "stack export", "--help"):
        assert "error" not in run_into(project.yaml(PROGRAM), writer, command, 0)
    os.close(writer)
    assert_deployed(project)


def test_a_pipe_that_does_not_block_gets_everything(project):
    project.yaml(f"outputs: {{long: {'x' * 300_000}}}").run(UP)
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    process = project.start("stack output --json", stdout=writer, stderr=subprocess.DEVNULL)
    os.close(writer)
    with open(reader) as pipe:
        assert len(json.load(pipe)["long"]) == 300_000 and process.wait(60) == 0


def test_a_plan_is_written_into_a_pipe_and_not_over_it(project):
    os.mkfifo(pipe := project.root / "pipe")
    with ThreadPoolExecutor() as threads:
        saving = threads.submit(project.yaml(PROGRAM).run, "preview --save-plan ../pipe")
        assert json.loads(pipe.read_text())["stacks"] and saving.result()
    assert pipe.is_fifo()
    project.fails("preview --save-plan Pulumi.yaml/plan.json", "Pulumi.yaml")
