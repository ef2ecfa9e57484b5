"""Builds a package's table and lays it out with one row on each line."""

import json
from collections import defaultdict
from dataclasses import dataclass

from .exceptions import PREFIXES
from .fields import Deviation, Pairing, pair
from .schema import Block, Provider
from .sdk import Member, Sdk
from .tokens import resolve

# Paths that end and deviate alike share a row when there are this many. One WAF type would otherwise have 17,000.
WILDCARD_FROM = 20


@dataclass
class Row:
    """An SDK member together with its Terraform type."""

    member: Member
    type_: str | None
    block: Block
    pairing: Pairing


@dataclass
class Table:
    """A token that the provider lacks has None for its row."""

    package: str
    sdk: Sdk
    provider: Provider
    config: Row
    resources: dict[str, Row | None]
    functions: dict[str, Row | None]
    problems: list[str]


def build(package: str, sdk: Sdk, provider: Provider) -> Table:
    problems: list[str] = []

    def rows(members: dict[str, Member], types: dict[str, Block], mark: str) -> dict[str, Row | None]:
        return {
            token: Row(members[token], type_, types[type_], pair(mark + type_, members[token], types[type_]))
            if type_
            else None
            for token, type_ in resolve(members, types, problems).items()
        }

    config = Row(sdk.config, None, provider.config, pair(f"provider.{package}", sdk.config, provider.config))
    resources = rows(sdk.resources, provider.resources, "")
    functions = rows(sdk.functions, provider.data_sources, "data.")
    for row in filter(None, [config, *resources.values(), *functions.values()]):
        problems += row.pairing.problems
    return Table(package, sdk, provider, config, resources, functions, problems)


def render(table: Table) -> str:
    head = {
        "version": 1,
        "sdk": table.sdk.version,
        "provider": table.provider.version,
        "prefixes": PREFIXES.get(table.package, {}),
        "config": entry(table.config),
    }
    parts = [line(key, value) for key, value in head.items()]
    for section, rows in (("resources", table.resources), ("functions", table.functions)):
        lines = ",".join(f"\n{line(token, row and entry(row))}" for token, row in rows.items())
        parts.append(f'"{section}":{{{lines}\n}}')
    return "{\n" + ",\n".join(parts) + "\n}\n"


def line(key: str, value: object) -> str:
    return f'"{key}":{json.dumps(value, separators=(",", ":"))}'


def entry(row: Row) -> dict[str, object]:
    constants = row.member.defaults
    names = {attribute: row.pairing.names.get(attribute, "") for attribute in sorted(row.block)}
    parts = {
        "type": row.type_,
        "fields": dict(sorted(fold(row.pairing).items())),
        "defaults": {attribute: constants[name] for attribute, name in names.items() if name in constants},
        "aliases": sorted(row.member.aliases),
    }
    return {key: value for key, value in parts.items() if value}


def fold(pairing: Pairing) -> dict[str, Deviation]:
    """The key `*.a.b` stands for every path that ends in `.a.b`. No path is matched by two keys."""
    fields = dict(pairing.deviations)
    for length in (1, 2):
        by_ending = defaultdict(list)
        for path in pairing.names:
            if path.count(".") >= length:
                by_ending[".".join(path.split(".")[-length:])].append(path)
        for ending, paths in by_ending.items():
            deviation = fields.get(paths[0])
            if deviation and len(paths) >= WILDCARD_FROM and all(fields.get(path) == deviation for path in paths):
                for path in paths:
                    del fields[path]
                fields[f"*.{ending}"] = deviation
    return fields
