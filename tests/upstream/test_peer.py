"""Runs the programs here, and the histories of take_turns.py and histories.py, beside the current Pulumi."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.cli.conftest import PURLIN

HERE = Path(__file__).parent
PROGRAMS = sorted(path.name for path in (HERE / "programs").iterdir())

# What each of these programs must show. docs/conformance.md has the reasons.
DIFFERENCES = {
    "additional-secret-input": 'inputs/text: expected "a", got {',
    "failed-preview-event": "refuses it too",
    "yaml-collection-in-text": "a list cannot be put into text",
    "yaml-config-guess": 'expected 12, got "12"',
    "yaml-get-dependency": 'found/dependencies: expected "<absent>"',
    "yaml-large-number-in-text": 'got "is 21000000"',
    "yaml-null-loses-dependency": "second preview: expected ['update test:index:Echo::second'], got []",
    "yaml-secret-sibling": 'got "b"',
    "yaml-unknown-function": "no built-in function `other`",
}
TURNS = "plain hooks taint taint-kept replace-with replacement-trigger other-options views refresh-before-update"


def compare(script, *words):
    result = subprocess.run(
        [sys.executable, "-B", HERE / script, "--cli", PURLIN, *words], capture_output=True, text=True
    )
    return result.stdout + result.stderr


def check_program(name, *flags):
    printed = compare("suite.py", "--programs", HERE / "programs", *flags, name)
    assert DIFFERENCES.get(name, f"ok   own {name}\n") in printed, printed


@pytest.mark.parametrize("name", [path.parent.name for path in sorted(HERE.glob("programs/*/expected.json"))])
def test_a_program_ends_as_recorded(name, tmp_path):
    check_program(name, "--cache", tmp_path, "--recorded")


@pytest.mark.long
@pytest.mark.parametrize("name", PROGRAMS)
def test_a_program_ends_alike(name, tmp_path):
    check_program(name, "--cache", tmp_path)


@pytest.mark.long
@pytest.mark.parametrize(
    "name", [*TURNS.split(), "byte-strings", "gzip", "zstd", "gzip-then-not", "zstd-then-not", "tags"]
)
def test_the_two_take_turns(name):
    printed = compare("take_turns.py", name)
    assert printed.endswith("\n1 of 1\n"), printed


@pytest.mark.long
@pytest.mark.parametrize("first", range(0, 2000, 500))
def test_random_histories_end_alike(first):
    printed = compare("histories.py", f"{first}..{first + 499}")
    assert printed == "500 of 500\n", printed
