"""Runs the programs here, and the histories of take_turns.py, beside the current Pulumi."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.cli.conftest import PURLIN

HERE = Path(__file__).parent
pytestmark = pytest.mark.long

# What each of these programs must show. docs/conformance.md has the reasons.
DIFFERENCES = {
    "additional-secret-input": 'inputs/text: expected "a", got {',
    "failed-preview-event": "refuses it too",
    "yaml-collection-in-text": "a list cannot be put into text",
    "yaml-config-guess": 'expected 12, got "12"',
    "yaml-get-dependency": 'found/dependencies: expected "<absent>"',
    "yaml-large-number-in-text": 'got "is 21000000"',
    "yaml-null-loses-dependency": "second preview: expected ['update test:index:Echo::second'], got []",
    "yaml-reference-dependency": "/pulumi:providers:pulumi::default: expected",
    "yaml-secret-sibling": 'got "b"',
    "yaml-unknown-function": "no built-in function `other`",
}
TURNS = "plain hooks taint taint-kept replace-with replacement-trigger other-options views refresh-before-update"


def compare(script, *words):
    result = subprocess.run(
        [sys.executable, "-B", HERE / script, "--cli", PURLIN, *words], capture_output=True, text=True
    )
    return result.stdout + result.stderr


@pytest.mark.parametrize("name", sorted(path.name for path in (HERE / "programs").iterdir()))
def test_a_program_ends_alike(name, tmp_path):
    printed = compare("suite.py", "--programs", HERE / "programs", "--cache", tmp_path, name)
    assert DIFFERENCES.get(name, f"ok   own {name}\n") in printed, printed


@pytest.mark.parametrize("name", [*TURNS.split(), "byte-strings", "gzip", "zstd", "tags"])
def test_the_two_take_turns(name):
    printed = compare("take_turns.py", name)
    assert printed.endswith("\n1 of 1\n"), printed
