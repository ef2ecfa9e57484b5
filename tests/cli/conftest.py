"""Each test gets a project, a home, a backend and a fake cloud of its own, and an empty environment."""

import itertools
import json
import os
import pty
import re
import select
import shlex
import subprocess
import sys
import termios
import textwrap
import time
from pathlib import Path

import pytest

from tests import passphrases

REPOSITORY = Path(__file__).resolve().parents[2]
KIT = REPOSITORY / "tests/conformance"
LAB = KIT / "provider/pulumi-resource-lab"
LEAN_PLUGIN = REPOSITORY / "tests/lean_plugin.py"
PURLIN = Path(os.environ.get("PURLIN", REPOSITORY / "target/debug/purlin"))
PULUMI = REPOSITORY / ".tools/bin/pulumi"
UP = "up --yes --skip-preview"
# Every secret in these tests contains it.
MARK = "s3cr3t"
MOMENTS = itertools.count(1_700_000_000)


def urn(name, type_="lab:index:Thing"):
    return f"urn:pulumi:dev::demo::{type_}::{name}"


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)


class Project:
    def __init__(self, root, bytecode):
        self.root, self.folder, self.backend = root, root / "my project", root / "backend"
        for folder in (self.folder, self.backend, root / "bin", root / "home"):
            folder.mkdir()
        self.checkpoint = self.backend / ".pulumi/stacks/demo/dev.json"
        self.env = {
            "PATH": f"{root / 'bin'}:/usr/bin:/bin",
            "HOME": str(root / "home"),
            "USER": "tester",
            "PULUMI_HOME": str(root / "home/.pulumi"),
            "LAB_CLOUD": str(root / "cloud"),
            "PYTHONPATH": f"{KIT / 'sdk'}:{KIT / 'provider'}",
            "PYTHONPYCACHEPREFIX": str(bytecode),
            "PULUMI_PYTHON_CMD": sys.executable,
            "PULUMI_BACKEND_URL": self.backend.as_uri(),
            "PULUMI_CONFIG_PASSPHRASE": "test",
            "PULUMI_SKIP_UPDATE_CHECK": "true",
            "PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION": "true",
            # A download that a test asks for by mistake stays on this machine.
            "PULUMI_PLUGIN_DOWNLOAD_URL_OVERRIDES": "^github://api.github.com/.*=http://127.0.0.1:1",
        } | passphrases.variables()
        self.lab_plugin(LAB)

    def plugin(self, name, script):
        path = self.root / f"bin/pulumi-resource-{name}"
        path.write_text(f"#!/bin/sh\n{script}\n")
        path.chmod(0o755)

    def python_plugin(self, name, path):
        self.plugin(name, f'exec {shlex.join([sys.executable, str(path)])} "$@"')

    def lab_plugin(self, path):
        self.plugin("lab", f'exec {shlex.join([sys.executable, str(LEAN_PLUGIN), str(path)])} "$@"')

    def write(self, name, text):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_text(textwrap.dedent(text).lstrip("\n"))

    def read(self, name):
        return (self.folder / name).read_text()

    def yaml(self, body=""):
        self.write("Pulumi.yaml", "name: demo\nruntime: yaml\n" + textwrap.dedent(body).lstrip("\n"))
        return self

    def python(self, program):
        self.write("Pulumi.yaml", "name: demo\nruntime: python\n")
        self.write("__main__.py", "import pulumi\nfrom lab import *\n" + textwrap.dedent(program))
        # Python would take its cached bytecode for a program of the same size from the same second.
        os.utime(self.folder / "__main__.py", (next(MOMENTS),) * 2)
        return self

    def start(self, command, cli=PURLIN, env=None, **streams):
        variables = {key: str(value) for key, value in (self.env | (env or {})).items() if value is not None}
        if variables.get("PURLIN_SECRETS_PROVIDER", "").startswith("age:"):
            # Under an age key, taking the passphrase away would show nothing.
            assert cli != PULUMI and variables.get("PULUMI_CONFIG_PASSPHRASE") == "test", "mark this test `passphrase`"
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE) | streams
        return subprocess.Popen([cli, *shlex.split(command)], cwd=self.folder, env=variables, text=True, **pipes)

    def run(self, command, code=0, stdin="", cli=PURLIN, **env):
        process = self.start(command, cli, env)
        stdout, stderr = process.communicate(stdin, timeout=180)
        assert process.returncode == code, stdout + stderr
        result = subprocess.CompletedProcess(command, code, stdout, stderr)
        result.text = stdout + stderr
        return result

    def fails(self, command, *phrases, code=1, **env):
        text = self.run(command, code, **env).text
        for phrase in phrases:
            assert phrase in text, text
        return text

    def json(self, command, **env):
        return json.loads(self.run(command, **env).stdout)

    def outputs(self):
        return self.json("stack output --json --show-secrets")

    def deployment(self):
        return self.json("stack export")["deployment"]

    def records(self):
        return {each["urn"].split("::", 3)[3]: each for each in self.deployment().get("resources", [])}

    def objects(self):
        return sorted(path.stem for path in (self.root / "cloud/objects").glob("*.json"))

    def assert_nothing_leaks(self, *texts):
        files = [*self.backend.rglob("*"), *(self.root / "home").rglob("*"), *self.folder.glob("Pulumi.*.yaml")]
        for text in [*texts, *(path.read_text(errors="replace") for path in files if path.is_file())]:
            assert MARK not in text


class Screen:
    def __init__(self, project, command):
        self.leader, follower = pty.openpty()
        termios.tcsetwinsize(follower, (40, 120))
        self.process = project.start(command, env={"TERM": "xterm"}, stdin=follower, stdout=follower, stderr=follower)
        os.close(follower)
        self.raw = b""

    def wait_for(self, pattern):
        """Returns all that has been printed, without escape codes."""
        while not re.search(pattern, text := re.sub(r"\x1b\[[0-9;?]*\w|\r", "", self.raw.decode(errors="replace"))):
            assert select.select([self.leader], [], [], 60)[0], text
            self.raw += os.read(self.leader, 65536)
        return text

    def type(self, line):
        os.write(self.leader, f"{line}\n".encode())

    def type_secretly(self, line):
        """What is typed before the echo is off is thrown away."""
        wait_until(lambda: not termios.tcgetattr(self.leader)[3] & termios.ECHO)
        self.type(line)


@pytest.fixture
def project(tmp_path, bytecode):
    return Project(tmp_path, bytecode)
