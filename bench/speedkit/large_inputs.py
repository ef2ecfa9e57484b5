"""What large files cost, kind by kind. No provider is involved."""

from __future__ import annotations

import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path

from .process import Result
from .project import Cli, Project, expect

HEAD, TIMEOUT = "name: bench\nruntime: yaml\n", 300


def write(project: Project, name: str, start: str, lines: Iterable[str]) -> None:
    (project.folder / name).write_text(start + "".join(f"{line}\n" for line in lines))


def program(project: Project, size: int) -> Result:
    entries = (f"      key{n}: value {n}" for n in range(size))
    uses = (f"  use{n}: a ${{all.inner.key{n}}}" for n in range(size))
    ending = ["outputs:", f"  last: ${{use{size - 1}}}"]
    write(project, "Pulumi.yaml", f"{HEAD}variables:\n  all:\n    inner:\n", [*entries, *uses, *ending])
    result = project.call("preview")
    expect(f"a value {size - 1}" in result.stdout, "the last variable has no value")
    return result


def settings(project: Project, size: int) -> Result:
    write(project, "Pulumi.dev.yaml", "config:\n", (f"  bench:key{n}: value {n}  # why" for n in range(size)))
    result = project.call("config", "set", "key0", "changed")
    expect("bench:key0: changed  # why" in (project.folder / "Pulumi.dev.yaml").read_text(), "it was not set")
    return result


def environment(project: Project, size: int) -> Result:
    write(project, "large.yaml", "values:\n  first: one\n", (f"  key{n}: ${{first}} {n}" for n in range(size)))
    project.call("env", "init", "large", "--file", "large.yaml")
    result = project.call("env", "open", "large")
    expect(f"one {size - 1}" in result.stdout, "the last value is missing")
    return result


KINDS: dict[str, Callable[[Project, int], Result]] = {
    "`preview` of variables that each read a part of one object": program,
    "`config set` among so many settings": settings,
    "`env open` of so many references": environment,
}


def cost(cli: Cli, kind: str, size: int, runs: int) -> Result:
    """The run with the median processor time."""
    results = []
    for _ in range(runs):
        with tempfile.TemporaryDirectory() as root:
            project = Project(cli, Path(root), TIMEOUT)
            write(project, "Pulumi.yaml", HEAD, [])
            project.call("stack", "init", "dev")
            results.append(KINDS[kind](project, size))
    return sorted(results, key=lambda result: result.cpu)[runs // 2]
