"""Stacks in chains under `up --all`, each of which mostly waits for its one resource."""

from __future__ import annotations

import json
import sys
import tempfile
from pathlib import Path

from .project import KIT, Cli, Project, expect

DEPTH = 5
TIMEOUT = 900


def write_member(folder: Path, language: str, wait: int) -> None:
    folder.mkdir()
    project: dict[str, object] = {"name": folder.name, "runtime": language}
    if language == "yaml":
        project["resources"] = {"slow": {"type": "purlin:exec:Command", "properties": {"create": f"sleep {wait}"}}}
    else:
        (folder / "__main__.py").write_text('import pulumi\npulumi.CustomResource("noop:index:Thing", "slow", {})\n')
    (folder / "Pulumi.yaml").write_text(json.dumps(project))


def first_update(cli: Cli, language: str, chains: int, wait: int) -> float:
    """Seconds, with the creation of the stacks and the previews."""
    with tempfile.TemporaryDirectory() as root:
        project, listed = Project(cli, Path(root), TIMEOUT), []
        project.add_plugin("noop", sys.executable, str(KIT / "provider.py"))
        for chain in range(chains):
            for link in range(DEPTH):
                write_member(project.folder / f"p{chain}-{link}", language, wait)
                listed.append({"dir": f"p{chain}-{link}", "needs": [f"p{chain}-{link - 1}"] if link else []})
        (project.folder / "Purlin.yaml").write_text(json.dumps({"projects": listed}))
        variables = {"PULUMI_PYTHON_CMD": sys.executable, "NOOP_WAIT": str(wait)}
        result = project.call("up", "--all", "--stack", "dev", "--yes", **variables)
        counts = [each["resourceCount"] for each in json.loads(project.call("status", "--json").stdout)["stacks"]]
        expect(counts == [3] * chains * DEPTH, f"the stacks have {counts} resources")
        expect(result.wall >= DEPTH * wait, "a stack did not wait for the one that it needs")
        return result.wall
