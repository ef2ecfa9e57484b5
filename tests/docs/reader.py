"""Someone who types a page's commands into a shell, on a machine that reaches nothing but loopback."""

import json
import re
import subprocess
from pathlib import Path

from tests.cli.conftest import PURLIN, Project
from tests.terraform.servers.process import free_ports, running, tool

from .pages import blocks

SHELL = ["bash", "-aeo", "pipefail", "-c"]
# These go on until they are stopped. A reader gives each a terminal of its own.
READY = {"purlin serve": "Listening on", "purlin worker": "Taking deployments", "purlin console": "http://"}


class Reader(Project):
    def __init__(self, root, page, nowhere, cleanup, fixture):
        super().__init__(root, root.parent / "bytecode")
        self.page, self.cleanup, self.fixture = page, cleanup, fixture
        self.home, self.hooks, self.logs = root / "home", {}, []
        for program in (PURLIN.resolve(), tool("workflows/bin/git"), tool("bin/tofu")):
            (root / "bin" / program.name).symlink_to(program)
        (port,) = free_ports(1)
        self.address = f"127.0.0.1:{port}"
        # What a page names that is not on this machine, each with what takes its place.
        self.stand_ins = {"127.0.0.1:8420": self.address, "0.0.0.0:8420": self.address}
        self.env |= dict.fromkeys(["HTTP_PROXY", "HTTPS_PROXY"], f"http://{nowhere}") | {
            "NO_PROXY": "127.0.0.1",
            "GIT_ALLOW_PROTOCOL": "file",
            "AWS_EC2_METADATA_DISABLED": "true",
            "CHECKPOINT_DISABLE": "1",
            "TMPDIR": root,
            "PURLIN_REGISTRY": nowhere,
            "PULUMI_PLUGIN_DOWNLOAD_URL_OVERRIDES": f".*=http://{nowhere}",
            "PULUMI_OPTION_LISTEN": self.address,
            "PULUMI_BACKEND_URL": None,
            # The reader answers yes.
            "PULUMI_SKIP_CONFIRMATIONS": "true",
        }

    def shown(self, language):
        """The page's first block in that language."""
        return blocks(self.page, language)[0]

    def write_json(self, name, content):
        self.write(name, json.dumps(content))

    def before(self, text):
        """Decorates what must happen before the first command that has this text."""
        return lambda hook: self.hooks.setdefault(text, hook)

    def type(self, command):
        for text in [text for text in self.hooks if text in command]:
            self.hooks.pop(text)()
        command = re.sub("|".join(map(re.escape, self.stand_ins)), lambda found: self.stand_ins[found[0]], command)
        env = {key: str(value) for key, value in self.env.items() if value is not None}
        if ready := READY.get(" ".join(command.split()[:2])):
            self.logs.append(log := self.folder / f"{len(self.logs)}.log")
            self.cleanup.enter_context(running([*SHELL, f"exec {command}"], log, lambda: ready in log.read_text(), env))
            return
        kept = self.root / "variables"
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        # `-e` passes over a failure in the middle of `a && b`.
        script = f'{command}\n[ $? = 0 ]\nenv -0 >"$0"'
        result = subprocess.run([*SHELL, script, kept], cwd=self.folder, env=env, text=True, timeout=180, **streams)
        assert result.returncode == 0, f"$ {command}\n{result.stdout}"
        self.env = dict(entry.split("=", 1) for entry in kept.read_text().split("\0") if entry)
        self.folder = Path(self.env["PWD"])
