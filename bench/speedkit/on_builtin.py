"""Many resources of purlin's own provider, which leaves only the engine to measure."""

from __future__ import annotations

import argparse
from itertools import pairwise
from pathlib import Path

from .process import Result
from .project import Cli, Project, expect, name_of, resources_of
from .workload import Workload, expect_output, pulumi_command, write_yaml


class Passwords(Workload):
    """`wide` has no dependencies. In `chain`, each resource takes the id of the one before."""

    def __init__(self, cli: Cli, root: Path, options: argparse.Namespace) -> None:
        self.project = Project(cli, root, options.timeout)
        self.names = [f"r{index}" for index in range(options.n)]
        self.before = {later: earlier for earlier, later in pairwise(self.names) if options.workload == "chain"}
        self.skip_preview: bool = options.skip_preview
        self.ids: dict[str, str] = {}
        write_yaml(self.project, "".join(map(self.declaration, self.names)))
        self.project.call("stack", "init", "dev")

    def declaration(self, name: str) -> str:
        after = f"${{{self.before[name]}.id}}" if name in self.before else "none"
        return f"  {name}:\n    type: purlin:random:Password\n    properties:\n      keepers:\n        after: {after}\n"

    def measure(self, phase: str) -> Result:
        if phase != "create" and not self.ids:
            self.measure("create")
        result = self.project.call(*pulumi_command(phase, self.skip_preview))
        records = {name_of(each["urn"]): each for each in resources_of(self.project.deployment(), ":Password")}
        old_ids, self.ids = self.ids, {name: each["id"] for name, each in records.items()}
        expect(set(records) == set([] if phase == "destroy" else self.names), f"the state has {len(records)} resources")
        for name, each in records.items():
            after = self.ids[self.before[name]] if name in self.before else "none"
            expect(each["inputs"]["keepers"]["after"] == after, f"{name} was not made from {after}")
        if phase == "noop":
            expect(self.ids == old_ids, "ids have changed")
            expect_output(result, rf"\b{len(self.names) + 1} unchanged")
        return result
