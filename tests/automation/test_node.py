"""The official Node Automation API, through drive.js."""

import json
import shutil
from pathlib import Path

import pytest

from tests.components.project import MARK, urn


def drive(project, scenario):
    project.with_node().javascript("")
    shutil.copy(Path(__file__).with_name("drive.js"), project.folder)
    return project.json(f"drive.js {scenario}", cli="node")


@pytest.mark.ci_cases("local")
@pytest.mark.parametrize("kind", ["inline", "local"])
def test_from_creation_to_removal(project, kind):
    seen = drive(project, kind)

    config = {key: (each["value"], each["secret"]) for key, each in seen["config"].items()}
    assert config == {
        "demo:colour": ("teal", False),
        "demo:db": ('{"port":5432}', False),
        "demo:password": (MARK, True),
    }
    assert seen["preview"] == seen["info"]["resourceChanges"] == {"create": 2}
    assert seen["outputs"] == {
        "colour": {"value": "teal", "secret": False},
        "password": {"value": MARK, "secret": True},
    }
    assert [seen["info"]["environment"][key] for key in ("exec.kind", "exec.agent")] == [f"auto.{kind}", "drive"]

    steps = [event["resOutputsEvent"]["metadata"] for event in seen["events"] if "resOutputsEvent" in event]
    assert ("create", urn("a")) in [(step["op"], step["urn"]) for step in steps]
    assert "cancelEvent" in seen["events"][-1]
    assert MARK not in json.dumps(seen["events"])

    assert seen["previewRefresh"] == {"same": 2}
    assert "lab:index:Thing" in seen["exported"]
    assert (seen["tag"], seen["backend"]) == ("platform", project.backend.as_uri())
    assert seen["previewDestroy"] == {"delete": 2}
    assert seen["history"] == ["destroy", "refresh", "update"]
    assert (seen["renamed"], seen["left"]) == (["old"], [])
    assert project.calls() == ["create a-1", "delete a-1"]


@pytest.mark.long
def test_errors_have_their_types(project):
    seen = drive(project, "errors")

    assert {case: error["name"] for case, error in seen.items()} == {
        "missing": "StackNotFoundError",
        "twice": "StackAlreadyExistsError",
        "thrown": "CommandError",
        "concurrent": "ConcurrentUpdateError",
    }
    assert "the program gave up" in seen["thrown"]["message"]
