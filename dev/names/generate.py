"""Writes the tables, or compares them with the files."""

import json
from pathlib import Path

from . import habits
from .schema import Provider
from .sdk import Sdk
from .sources import REPOSITORY
from .table import build, render

TABLES = REPOSITORY / "crates/terraform/tables"


def generate(sources: dict[str, tuple[Sdk, Provider]], check: bool, folder: Path = TABLES) -> list[str]:
    """Returns what is wrong. A table with a problem is not written."""
    problems = []
    for package, (sdk, provider) in sources.items():
        table = build(package, sdk, provider)
        found = [*table.problems, *habits.check(json.loads((folder / f"{package}.habits.json").read_text()), table)]
        path = folder / f"{package}.json"
        if found:
            problems += found
        elif not check:
            path.write_text(render(table))
        elif not path.exists() or path.read_text() != render(table):
            problems.append(f"{path.name} is out of date: run `python3 -m dev.names`")
    return problems
