"""The project of tests/cli, with packages beside it and with Node."""

import json
import shutil
import textwrap
from pathlib import Path

from tests.cli import conftest as cli
from tests.cli.conftest import MARK, PURLIN, REPOSITORY, UP, urn, wait_until

__all__ = ["HERE", "MARK", "PURLIN", "REPOSITORY", "UP", "Project", "name_of", "urn", "wait_until"]

HERE = Path(__file__).parent
NODE = REPOSITORY / ".tools/node/bin/node"
NODE_MODULES = REPOSITORY / ".tools/npm/node_modules"
LEFTOVERS = shutil.ignore_patterns("__pycache__", ".*_cache", "node_modules", "venv", "out", "Pulumi.*.yaml")


def name_of(urn):
    return urn.rsplit("::", 1)[-1]


class Project(cli.Project):
    def __init__(self, root, bytecode):
        super().__init__(root, bytecode)
        self.env["PYTHONPATH"] += f":{HERE / 'sdk'}"
        self.env["NOTES"] = str(root / "notes.jsonl")
        self.packages = {}

    def with_node(self):
        assert NODE.exists() and NODE_MODULES.exists(), "run dev/provision.py"
        (self.root / "bin/node").symlink_to(NODE)
        (self.root / "node_modules").symlink_to(NODE_MODULES)
        return self

    def copy_package(self, name, destination=None):
        return shutil.copytree(HERE / "packages" / name, destination or self.folder / name, ignore=LEFTOVERS)

    def use(self, *names):
        """Copies packages into the project. The next program that is written lists them."""
        for name in names:
            self.copy_package(name)
            self.packages[name] = f"./{name}"
        return self

    def example(self, name, folder="."):
        """Moves into a copy of an example."""
        self.folder = shutil.copytree(REPOSITORY / "examples" / name, self.root / name, ignore=LEFTOVERS) / folder
        return self

    def settings(self, runtime, body=""):
        packages = f"packages: {json.dumps(self.packages)}\n" if self.packages else ""
        self.write("Pulumi.yaml", f"name: demo\nruntime: {runtime}\n{packages}{textwrap.dedent(body)}")
        return self

    def yaml(self, body=""):
        return self.settings("yaml", body)

    def python(self, program):
        self.write(
            "__main__.py", "import pulumi\nfrom lab import *\nfrom helpers import *\n" + textwrap.dedent(program)
        )
        return self.settings("python")

    def javascript(self, program):
        self.write("index.js", 'const pulumi = require("@pulumi/pulumi");\n' + textwrap.dedent(program))
        self.write("package.json", '{"name": "demo", "main": "index.js"}')
        return self.settings("nodejs")

    def live(self, id):
        return json.loads((self.root / f"cloud/objects/{id}.json").read_text())

    def calls(self):
        """The lab provider's changes since the last look, in the order in which they ended."""
        entries = self._drain(self.root / "cloud/calls.jsonl")
        return [f"{each['op']} {each['id']}" for each in entries if each["event"] == "done" and each["op"] != "read"]

    def notes(self):
        """What programs and plugins passed to `note` since the last look."""
        return self._drain(self.root / "notes.jsonl")

    def planned(self, flags="", **env):
        steps = self.json(f"preview --json {flags}", **env)["steps"]
        return {name_of(step["urn"]): step for step in steps if step["op"] != "same"}

    @staticmethod
    def _drain(path):
        lines = path.read_text().splitlines() if path.exists() else []
        path.unlink(missing_ok=True)
        return [json.loads(line) for line in lines]
