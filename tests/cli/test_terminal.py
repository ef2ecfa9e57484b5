"""Interrupts, and what a person at a terminal sees."""

import signal
from pathlib import Path

import pytest

from .conftest import UP, Screen, wait_until

SLOW = """
    resources:
      slow:
        type: purlin:exec:Command
        properties: {create: "touch started; until test -f go; do sleep 0.05; done"}
      next: {type: purlin:random:Password, options: {dependsOn: ["${slow}"]}}
"""


def interrupt(process, acknowledgement):
    process.send_signal(signal.SIGINT)
    assert any(acknowledgement in line for line in process.stdout)


def test_one_interrupt_lets_the_running_step_finish(project):
    process = project.yaml(SLOW).start(UP)
    wait_until((project.folder / "started").exists)
    interrupt(process, "Ctrl-C again")
    project.write("go", "")
    assert process.wait(60) == 8
    assert "slow" in project.records() and "next" not in project.records()
    assert "pending_operations" not in project.deployment()


@pytest.mark.long
def test_a_second_interrupt_cancels_and_records_what_is_pending(project):
    project.python_plugin("odd", Path(__file__).with_name("odd_provider.py"))
    process = project.python('pulumi.CustomResource("odd:index:T", "stuck", {"act": "hang"})').start(UP)
    wait_until((project.folder / "started").exists)
    interrupt(process, "Ctrl-C again")
    interrupt(process, "Asking the providers")
    assert process.wait(60) == 8 and (project.folder / "cancelled").exists()
    assert "Traceback" not in process.stdout.read()
    assert [each["type"] for each in project.deployment()["pending_operations"]] == ["creating"]
    project.run("refresh --yes")


def test_a_live_view_and_then_a_tree(project):
    screen = Screen(project.yaml(SLOW), "up")
    screen.wait_for("perform this update")
    screen.type("yes")
    screen.wait_for(r"slow +purlin:exec:Command +creating +\d\.\ds\s+[━─]+ +2 of 4 steps")
    project.write("go", "")
    screen.wait_for(r"└─ slow +purlin:exec:Command +created[\s\S]*3 created")
    assert screen.process.wait(60) == 0


def test_losses_stand_out_before_the_question(project):
    program = "resources:\n  key: {type: purlin:random:Password, properties: {length: %s}}\n"
    project.yaml(program % 8 + "  old: {type: purlin:random:Password}").run(UP)
    before = project.checkpoint.read_bytes()
    screen = Screen(project.yaml(program % 9), "up")
    text = screen.wait_for("perform this update")
    assert "~ length: 8 => 9  (forces replacement)" in text
    assert "This destroys 2 existing objects:\n    +- key: length cannot change in place\n    -  old\n\nDo you" in text
    screen.type("no")
    assert screen.process.wait(60) == 8 and project.checkpoint.read_bytes() == before
