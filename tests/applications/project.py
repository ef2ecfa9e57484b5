"""The project of tests/languages, which can also be an application with projects in its subfolders."""

import json
import os
import textwrap
from contextlib import contextmanager

import yaml

from tests.cli.conftest import MOMENTS
from tests.languages import project as base

MARK, UP, DESTROY, REPOSITORY, wait_until = base.MARK, base.UP, base.DESTROY, base.REPOSITORY, base.wait_until


def thing(options=None, **properties):
    return {"type": "lab:Thing", "properties": properties} | ({"options": options} if options else {})


def reference(project):
    name = f"organization/{project}/${{pulumi.stack}}"
    return {"type": "pulumi:pulumi:StackReference", "properties": {"name": name}}


class Project(base.Project):
    def settings(self, folder=".", **keys):
        self.write(f"{folder}/Purlin.yaml", yaml.safe_dump(keys))
        return self

    def sharing(self, *names):
        return self.settings(shared={"stack": "shared", "resources": list(names)})

    def stacks(self, *names):
        for name in names:
            self.run(f"stack init {name}")
        return self

    def member(self, name, outputs=None, config=None, **resources):
        """A YAML project in a folder of its name."""
        program = {"name": name, "runtime": "yaml", "resources": resources, "outputs": outputs, "config": config}
        self.write(f"{name}/Pulumi.yaml", yaml.safe_dump({key: value for key, value in program.items() if value}))
        return self

    def python_member(self, name, program):
        self.write(f"{name}/Pulumi.yaml", f"name: {name}\nruntime: python\n")
        self.write(f"{name}/__main__.py", "import pulumi\nfrom lab import *\n" + textwrap.dedent(program))
        os.utime(self.folder / name / "__main__.py", (next(MOMENTS),) * 2)
        return self

    @contextmanager
    def within(self, name):
        """For the shorthands that write a project called demo."""
        top, self.folder = self.folder, self.folder / name
        self.folder.mkdir(exist_ok=True)
        yield self
        self.edit("Pulumi.yaml", "name: demo", f"name: {name}")
        self.folder = top

    def outputs_of(self, stack):
        return self.json(f"stack output --json --show-secrets -s {stack}")

    def ownership(self, stack):
        resources = self.json(f"stack --json -s {stack}")["resources"]
        return {each["urn"].split("::")[-1]: each["ownership"] for each in resources if each["ownership"]}

    def cloud(self, id):
        return json.loads((self.root / f"cloud/objects/{id}.json").read_text())

    def changes(self):
        """The changes that the provider has finished since the last call, in order."""
        log = self.root / "cloud/calls.jsonl"
        events = [json.loads(line) for line in log.read_text().splitlines()] if log.exists() else []
        log.unlink(missing_ok=True)
        done = (each for each in events if each["event"] == "done" and each["op"] in ("create", "update", "delete"))
        return [f"{each['op']} {each['id']}" for each in done]

    def foreseen(self, flags="-s dev"):
        """The changes in a preview of the whole application, by stack."""
        found = {}
        for stack in self.json(f"preview --all --json {flags}")["stacks"]:
            steps = (stack["preview"] or {}).get("steps", [])
            steps = (each for each in steps if each["op"] not in ("same", "read") and each.get("ownership"))
            found[f"{stack['project']}/{stack['stack']}"] = sorted(
                f"{each['op']} {each['urn'].split('::')[-1]}" for each in steps
            )
        return found

    def results(self, command, code=0):
        last = self.run(f"{command} --json", code).stdout.splitlines()[-1]
        stacks = json.loads(last)["applicationSummaryEvent"]["stacks"]
        return {f"{each['project']}/{each['stack']}": each["result"] for each in stacks}

    def stale(self):
        stacks = self.json("status --json")["stacks"]
        return {f"{each['project']}/{each['stack']}": each["reasons"][0]["message"] for each in stacks if each["stale"]}

    def stored(self):
        return {path: path.read_bytes() for path in self.backend.rglob("*") if path.is_file()}
