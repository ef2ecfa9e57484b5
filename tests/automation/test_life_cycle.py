"""The official Python Automation API takes stacks through their lives."""

import json

import pulumi
import pytest
from pulumi import automation as auto
from pulumi.automation import ConfigValue

from tests.components.project import MARK, urn

from .stacks import inline, local

# The SDK only warns when it cannot read an event.
pytestmark = pytest.mark.filterwarnings("error:.*(engine event|event stream)")


def finished(events):
    steps = [event.res_outputs_event.metadata for event in events if event.res_outputs_event]
    return [step for step in steps if step.urn == urn("a")]


def assert_whole(events):
    numbers = [event.sequence for event in events]
    assert numbers == list(range(numbers[0], numbers[0] + len(events)))
    assert sum(bool(event.prelude_event) for event in events) == 1
    assert sum(bool(event.summary_event) for event in events) == 1
    assert events[-1].cancel_event
    assert MARK not in repr(events)


@pytest.mark.ci_cases("inline")
@pytest.mark.parametrize("create", [inline, local])
def test_from_creation_to_removal(project, create):
    stack = create(project)
    assert stack.info() is None and stack.outputs() == {}
    stack.set_all_config({"colour": ConfigValue("teal"), "password": ConfigValue(MARK, secret=True)})

    assert stack.preview().change_summary == {"create": 2}
    assert project.objects() == []

    events, lines = [], []
    result = stack.up(message="first", on_event=events.append, on_output=lines.append)
    assert_whole(events)
    assert [(step.op, step.new.id) for step in finished(events)] == [("create", "a-1")]
    assert any("a is registered" in event.diagnostic_event.message for event in events if event.diagnostic_event)
    assert any("a is registered" in line for line in lines)
    outputs = {name: (output.value, output.secret) for name, output in result.outputs.items()}
    assert outputs == {"colour": ("teal", False), "password": (MARK, True)}
    summary = result.summary
    assert (summary.kind, summary.result, summary.message) == ("update", "succeeded", "first")
    assert summary.resource_changes == {"create": 2}
    assert summary.environment["exec.kind"] == f"auto.{create.__name__}"
    assert summary.config["demo:password"].value == MARK
    project.assert_nothing_leaks(result.stdout, result.stderr)

    stack.set_config("colour", ConfigValue("plum"))
    events = []
    stack.up(on_event=events.append)
    [step] = finished(events)
    assert (step.op, step.detailed_diff["value"].diff_kind) == ("update", "update")

    (project.root / "cloud/objects/a-1.json").write_text(json.dumps(project.live("a-1") | {"value": "drifted"}))
    assert stack.preview_refresh().change_summary["update"] == 1
    events = []
    assert stack.refresh(on_event=events.append).summary.resource_changes["update"] == 1
    assert_whole(events)

    exported = stack.export_stack()
    [record] = [each for each in exported.deployment["resources"] if each["urn"] == urn("a")]
    assert record["outputs"]["value"] == "drifted"
    record["protect"] = True
    stack.import_stack(exported)
    assert stack.export_stack().deployment["resources"][-1]["protect"]
    record["protect"] = False
    stack.import_stack(exported)
    project.assert_nothing_leaks()

    assert stack.preview_destroy().change_summary == {"delete": 2}
    assert project.objects() == ["a-1"]
    assert stack.destroy().summary.resource_changes == {"delete": 2}
    assert project.objects() == []
    assert [each.kind for each in stack.history()] == ["destroy", "refresh", "update", "update"]
    assert [each.message for each in stack.history(page_size=3, page=2)] == ["first"]

    stack.workspace.remove_stack("dev")
    assert stack.workspace.list_stacks() == []


@pytest.mark.long
def test_the_options_of_a_deployment_are_accepted(project):
    stack = inline(project)
    shared = {"parallel": 2, "message": "hi", "color": "never", "diff": True, "debug": True, "run_program": False}
    shared |= {"suppress_outputs": True, "suppress_progress": True, "log_flow": True, "log_to_std_err": True}
    targeted = shared | {"log_verbosity": 1, "target": [urn("a")], "target_dependents": True}

    assert json.loads(stack.preview(json=True).stdout)["changeSummary"] == {"create": 2}
    stack.up(continue_on_error=True, refresh=True, **shared)
    stack.preview(expect_no_changes=True, refresh=True, **targeted)
    stack.up(replace=[urn("a")], **targeted)
    stack.refresh(expect_no_changes=True, clear_pending_creates=True, **targeted)
    stack.destroy(exclude_protected=True, continue_on_error=True, refresh=True, remove=True, **shared)

    assert project.calls() == ["create a-1", "create a-2", "delete a-1", "delete a-2"]
    assert stack.workspace.list_stacks() == []


@pytest.mark.long
def test_an_inline_program_runs_in_refresh_and_destroy_only_on_request(project):
    happened = []

    def program():
        happened.append("ran")
        hook = pulumi.ResourceHook("farewell", lambda args: happened.append(f"deleted {args.id}"))
        hooks = pulumi.ResourceHookBinding(after_delete=[hook])
        pulumi.CustomResource("lab:index:Thing", "a", {}, pulumi.ResourceOptions(hooks=hooks))

    stack = inline(project, run=program)
    stack.up()
    stack.refresh()
    assert happened == ["ran"]
    stack.refresh(run_program=True)
    stack.destroy(run_program=True)
    assert happened == ["ran", "ran", "ran", "deleted a-1"]


def test_import_resources(project):
    stack = local(project)
    (project.root / "cloud/objects").mkdir(parents=True)
    (project.root / "cloud/objects/old-1.json").write_text('{"value": "found", "region": "home", "tier": "basic"}')
    result = stack.import_resources(
        resources=[{"type": "lab:index:Thing", "name": "old", "id": "old-1"}], protect=False
    )

    assert result.summary.result == "succeeded"
    assert "found" in result.generated_code
    assert project.records()["old"]["id"] == "old-1"


def test_the_link_reports_a_version_that_sends_events_over_grpc(project):
    version = auto.PulumiCommand().version
    assert version.major == 3 and version > "3.205.0"
