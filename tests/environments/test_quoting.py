"""Arbitrary text comes back byte for byte."""

import io
import random
import subprocess

import pytest
from dotenv import dotenv_values

from .project import PURLIN

PIECES = [
    *"'\"\\`$!#*?~&|;<>(){}[]%@:,-= \t\n\r\x01\x07\x1b\x7f\x85aé\u2028\ufeff😀",
    "${a}",
    "$$",
    "$(id)",
    ": ",
    "\\n",
]


@pytest.fixture
def texts(project):
    generator = random.Random(7)
    texts = ["".join(generator.choices(PIECES, k=generator.randrange(10))) for _ in range(150)]
    texts = {f"V{index}": text for index, text in enumerate([*texts, "null", "012", "1e3", "--secret"])}
    project.run(f"env init dev --secrets-provider age://{project.run('age-recipient').stdout.strip()}")
    for index, (name, text) in enumerate(texts.items()):
        secrecy = "--secret" if index % 5 == 0 else "--plaintext"
        output(project, PURLIN, "env", "set", "dev", f"environmentVariables.{name}", "--string", secrecy, "--", text)
    return texts


def output(project, *command):
    env = {name: str(value) for name, value in project.env.items() if value is not None}
    return subprocess.run(command, env=env, check=True, capture_output=True).stdout


@pytest.mark.long
def test_text_survives_shells_and_dotenv(project, texts):
    for shell in ("/bin/sh", "/bin/bash"):
        printed = output(project, shell, "-c", 'eval "$("$0" env open dev --format shell)"; env -0', PURLIN)
        variables = dict(entry.decode().split("=", 1) for entry in printed.split(b"\0") if entry)
        assert {name: variables.get(name) for name in texts} == texts
    lines = output(project, PURLIN, "env", "open", "dev", "--format", "dotenv").decode()
    assert dotenv_values(stream=io.StringIO(lines, newline=""), interpolate=False) == texts
