"""Writes the tables, or compares them with the files."""

import json
from pathlib import Path

from . import habits, identity
from .schema import Provider
from .sdk import Sdk
from .sources import REPOSITORY
from .table import Table, build, render

TABLES = REPOSITORY / "crates/terraform/tables"
IDENTITY_TABLES = REPOSITORY / "crates/providers/tables"


def generate(sources: dict[str, tuple[Sdk, Provider]], check: bool, folder: Path = TABLES) -> list[str]:
    """Returns what is wrong. A table with a problem is not written."""
    problems = []
    for package, (sdk, provider) in sources.items():
        table = build(package, sdk, provider)
        found = [*table.problems, *habits.check(json.loads((folder / f"{package}.habits.json").read_text()), table)]
        problems += found or store(folder / f"{package}.json", render(table), check)
    return problems


def generate_identity(sources: dict[str, tuple[Sdk, Provider]], others: dict[str, Provider], check: bool) -> list[str]:
    """Likewise for the identity tables. `others` are the providers that have no SDK."""
    packages: dict[str, tuple[Provider, Table | None]] = {package: (each, None) for package, each in others.items()}
    packages |= {package: (provider, build(package, sdk, provider)) for package, (sdk, provider) in sources.items()}
    problems = []
    for package, (provider, table) in packages.items():
        builder = identity.Builder(package, identity.types_of(package, provider, table), identity.read_labels(package))
        text = builder.render()
        problems += builder.problems or store(IDENTITY_TABLES / f"{package}.json", text, check)
    return problems


def store(path: Path, text: str, check: bool) -> list[str]:
    if not check:
        path.write_text(text)
    elif not path.exists() or path.read_text() != text:
        return [f"{path.name} is out of date: run `python3 -m dev.names`"]
    return []
