"""The workloads that run a Python program."""

from __future__ import annotations

import argparse
import json
from collections import Counter
from pathlib import Path

from .process import Result, run
from .project import KIT, Cli, PythonProject, expect, name_of, resources_of
from .workload import Figures, Graph, Lifecycle, Workload, expect_output, pulumi_command


class PythonLifecycle(Lifecycle):
    project: PythonProject

    def __init__(self, cli: Cli, root: Path, options: argparse.Namespace) -> None:
        super().__init__(options)
        self.project = PythonProject(cli, root, options.timeout, options.venv, options.n)

    def write_program(self, revision: int) -> None:
        self.project.set_revision(revision)

    def read_graph(self) -> Graph:
        return {
            name_of(each["urn"]): (each["id"], each["outputs"]["after"], int(each["outputs"]["revision"]))
            for each in resources_of(self.project.deployment(), "noop:index:Item")
        }

    def execute(self, phase: str, **env: str) -> Result:
        self.project.calls_file.write_text("")
        result = self.project.call(*pulumi_command(phase, self.skip_preview), **env)
        calls = Counter(self.project.calls_file.read_text())
        made = (calls["c"], calls["u"], calls["d"])
        wanted = {"create": (self.count, 0, 0), "one-change": (0, 1, 0), "destroy": (0, 0, self.count)}
        expect(made == wanted.get(phase, (0, 0, 0)), f"the provider saw (creates, updates, deletes) = {made}")
        expect(phase == "destroy" or calls["k"] >= self.count, f"the provider checked only {calls['k']} resources")
        self.check_summary(phase, result, "update")
        return result

    def floor(self, phase: str) -> Figures:
        """The cost of the program and the provider alone, which no engine can avoid."""
        flags = ["--skip-preview"] if self.skip_preview else []
        project = self.project
        argv = [project.python, str(KIT / "floor.py"), phase, *flags]
        result = run(argv, project.folder, project.env, project.timeout)
        expect(result.code == 0, f"floor.py exited with {result.code}:\n{result.stderr[-1500:]}")
        parts = json.loads(result.stdout)
        return {
            "wall": max(parts["wall"], parts["provider_cpu"]),
            "cpu": parts["program_cpu"] + parts["provider_cpu"],
        }


class Startup(Workload):
    def __init__(self, cli: Cli, root: Path, options: argparse.Namespace) -> None:
        self.project = PythonProject(cli, root, options.timeout, options.venv, 1)
        self.project.call("config", "set", "greeting", "hello")
        self.project.call(*pulumi_command("create", skip_preview=True))
        items = resources_of(self.project.deployment(), "noop:index:Item")
        expect(len(items) == 1, f"the state holds {len(items)} resources, not 1")
        self.commands = {
            "version": (["version"], r"\d+\.\d+\.\d+"),
            "stack-ls": (["stack", "ls"], r"(?m)^dev\*.*\b3\b"),
            "stack-output": (["stack", "output"], rf"last\s+{items[0]['id']}"),
            "config-get": (["config", "get", "greeting"], r"\Ahello\n\Z"),
            "preview": (["preview", "--non-interactive"], r"\b2 unchanged"),
        }

    def measure(self, phase: str) -> Result:
        args, pattern = self.commands[phase]
        self.project.calls_file.write_text("")
        result = self.project.call(*args)
        expect_output(result, pattern)
        expect(phase != "preview" or "k" in self.project.calls_file.read_text(), "the provider was never asked")
        return result
