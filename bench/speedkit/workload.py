"""What the workloads share: phases, and the checks of what each leaves."""

from __future__ import annotations

import argparse
import re
from abc import ABC, abstractmethod

from .process import Result
from .project import Project, expect, layer_width

Figures = dict[str, float]
Graph = dict[str, tuple[str, str, int]]  # name -> (id, id it was made after, revision)


def expect_output(result: Result, pattern: str) -> None:
    expect(re.search(pattern, result.stdout), f"no match for {pattern!r} in the output:\n{result.stdout[-800:]}")


def pulumi_command(phase: str, skip_preview: bool) -> list[str]:
    if phase == "preview":
        return ["preview", "--non-interactive"]
    verb = "destroy" if phase == "destroy" else "up"
    return [verb, "--yes", "--non-interactive", *(["--skip-preview"] if skip_preview else [])]


class Workload(ABC):
    @abstractmethod
    def measure(self, phase: str) -> Result:
        """Runs one phase and checks what it did."""


class Lifecycle(Workload):
    """N resources in layers. Raising the revision changes the last resource only."""

    project: Project

    def __init__(self, options: argparse.Namespace) -> None:
        self.count: int = options.n
        self.skip_preview: bool = options.skip_preview
        self.graph: Graph = {}

    @abstractmethod
    def write_program(self, revision: int) -> None: ...

    @abstractmethod
    def read_graph(self) -> Graph: ...

    @abstractmethod
    def execute(self, phase: str, **env: str) -> Result: ...

    def measure(self, phase: str, **env: str) -> Result:
        if phase != "create" and not self.graph:  # untimed set-up, so the quickest way will do
            self.measure("create", PULUMI_EXPERIMENTAL="true", PULUMI_SKIP_CHECKPOINTS="true")
        self.write_program(1 if phase in ("preview", "one-change") else 0)
        result = self.execute(phase, **env)
        before, self.graph = self.graph, self.read_graph()
        self.check_graph(phase, before, self.graph)
        return result

    def check_graph(self, phase: str, before: Graph, after: Graph) -> None:
        names = [] if phase == "destroy" else [f"r{index}" for index in range(self.count)]
        expect(set(after) == set(names), f"the state holds {len(after)} resources, not the expected {len(names)}")
        expect(len({entry[0] for entry in after.values()}) == len(names), "ids in the state are not unique")
        for earlier, later in zip(names, names[layer_width(self.count) :], strict=False):
            expect(after[later][1] == after[earlier][0], f"{later} was not made from the id of {earlier}")
        if phase != "create":
            changed = [name for name in names if after[name] != before[name]]
            wanted = names[-1:] if phase == "one-change" else []
            expect(changed == wanted, f"changed in the state: {changed[:5]}, expected: {wanted}")

    def check_summary(self, phase: str, result: Result, change: str) -> None:
        """Phases that leave the state as it was must show their work in Pulumi's summary."""
        if phase == "noop":
            expect_output(result, rf"\b{self.count + 1} unchanged")
        if phase == "preview":
            expect_output(result, rf"(?<!\d)1 to {change}[\s\S]*\b{self.count} unchanged")


def write_yaml(project: Project, resources: str) -> None:
    (project.folder / "Pulumi.yaml").write_text(f"name: bench\nruntime: yaml\nresources:\n{resources}")
