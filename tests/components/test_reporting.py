"""`--show-secrets` and `--event-log` on deployments."""

import json

import pytest

from .project import MARK, UP, urn

PROGRAM = """
    resources:
      a: {type: lab:Thing, properties: {value: {fn::secret: s3cr3t-in}}}
    outputs:
      out: {fn::secret: s3cr3t-out}
"""


def events(project):
    return [json.loads(line) for line in project.read("events.jsonl").splitlines()]


def of_kind(log, kind):
    return [event[kind] for event in log if kind in event]


@pytest.mark.parametrize("command", ["preview", UP])
def test_secrets_are_shown_only_on_request(project, command):
    project.yaml(PROGRAM)
    hidden = project.run("preview --diff").text
    shown = project.run(f"{command} --diff --show-secrets").stdout

    assert "[secret]" in hidden
    assert f"{MARK}-in" in shown and f"{MARK}-out" in shown
    project.assert_nothing_leaks(hidden)


@pytest.mark.parametrize("command", ["preview", UP])
def test_the_event_log_tells_the_whole_run(project, command):
    project.yaml(PROGRAM).run(f"{command} --event-log events.jsonl")

    log = events(project)
    numbers = [event["sequence"] for event in log]
    assert numbers == list(range(numbers[0], numbers[0] + len(log)))
    assert "preludeEvent" in log[0] and "cancelEvent" in log[-1]
    for kind in ("resourcePreEvent", "resOutputsEvent"):
        assert ("create", urn("a")) in [
            (each["metadata"]["op"], each["metadata"]["urn"]) for each in of_kind(log, kind)
        ]
    assert [each["resourceChanges"] for each in of_kind(log, "summaryEvent")] == [{"create": 2}]
    assert MARK not in project.read("events.jsonl")


def test_the_event_log_of_a_failure_is_complete(project):
    project.python('Thing("a", failOnce=["create"])')
    project.fails(f"{UP} --event-log events.jsonl")

    log = events(project)
    assert [each["metadata"]["urn"] for each in of_kind(log, "resOpFailedEvent")] == [urn("a")]
    assert any("failed as scripted" in each["message"] for each in of_kind(log, "diagnosticEvent"))
    assert "cancelEvent" in log[-1]


def test_an_event_log_that_cannot_be_written_stops_the_run_first(project):
    project.yaml(PROGRAM).fails(f"{UP} --event-log absent/events.jsonl", "absent/events.jsonl")
    assert project.objects() == []
