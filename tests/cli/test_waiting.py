"""A run says what it waits for, and what has gone wrong."""

import signal

import pytest

from .conftest import PURLIN, UP, Screen, wait_until
from .test_plugin_protocol import declare


@pytest.mark.long
def test_a_log_says_what_the_run_waits_for(project):
    declare(project, "{size: 1}").run(UP)
    declare(project, "{size: 2}").write("stall", "")
    process = project.start("preview")
    line = next(line for line in process.stdout if "Still" in line)
    (project.folder / "stall").unlink()
    assert process.wait() == 0 and line.startswith("Still waiting for a (plan, ")


def test_a_terminal_says_what_the_run_waits_for(project):
    declare(project, "{size: 1}").run(UP)
    declare(project, "{size: 2}").write("stall", "")
    screen = Screen(project, "preview")
    screen.wait_for(r"a +waiting for plan")
    (project.folder / "stall").unlink()
    screen.wait_for("1 to update")
    assert screen.process.wait() == 0


def test_a_read_that_is_cut_short_has_not_failed(project):
    declare(project).python("""
        pulumi.CustomResource("telling:index:T", "slow", {}, Opts(id="x"))
        Thing("bad", invalid=True, value=Thing("first", sleepMs=1000).arn)
    """).write("stall", "")
    text = project.fails(UP, "1 errored")
    assert "slow" not in text and '"read"' in project.read("calls.jsonl")


def test_errors_that_have_scrolled_away_are_repeated(project):
    project.python("""
        bad = Thing("bad", invalid=True)
        bad.urn.apply(lambda _: [Thing(f"t{n}") for n in range(6)])
    """)
    text = project.fails(f"{UP} --continue-on-error", "1 errored")
    assert "\nErrors:\n    bad (lab:index:Thing): " in text


def test_an_interrupt_names_the_calls(project):
    project.python('Thing("slow", sleepMs=60_000)')
    process, calls = project.start(UP), project.root / "cloud/calls.jsonl"
    wait_until(lambda: calls.exists() and "create" in calls.read_text())
    process.send_signal(signal.SIGINT)
    line = next(line for line in process.stdout if "Waiting" in line)
    process.kill()
    assert process.wait() == -9 and "Waiting for slow (create, " in line


@pytest.mark.long
def test_a_preview_that_nobody_sees_says_what_it_waits_for(project):
    declare(project, "{size: 1}").run(UP)
    declare(project, "{size: 2}").write("stall", "")
    # A pattern that matches nothing in the state is checked by a preview of its own.
    process = project.start(f"{UP} --distinct '**::other'")
    line = next(line for line in process.stderr if "Still" in line)
    (project.folder / "stall").unlink()
    assert process.wait() != 0 and line.startswith("Still waiting for a (plan, ")


@pytest.mark.parametrize("command", ["schema lab:index:Thing", "import lab:index:Thing a a-1 --yes", "preview"])
def test_a_plugin_can_be_interrupted_although_purlin_was_started_in_the_background(project, command):
    project.yaml("resources: {a: {type: lab:Thing}}").run("stack init dev")
    plugin = project.root / "bin/pulumi-resource-lab"
    plugin.write_text(plugin.read_text().replace("exec ", "grep SigIgn /proc/$$/status >> ../ignored\nexec "))
    project.start(f'-c \'trap "" INT; exec "$0" {command}\' {PURLIN}', cli="sh").communicate()
    masks = (project.root / "ignored").read_text().split()[1::2]
    assert masks and not any(int(mask, 16) & 1 << (signal.SIGINT - 1) for mask in masks)
