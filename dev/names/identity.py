"""Builds a package's identity table from its labels, the provider's schema and the SDK's documented identities."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import tomllib

from .rule import camel, default_name
from .schema import Attribute, Block, Provider
from .table import Table, line

LABELS = Path(__file__).parent / "labels"
NAME = re.compile(r"(?P<paths>[\w.|]+)(?P<rest>(\?|=[^:]+)?(:\w+)?)")
# These parts of a resource identity say where the provider points.
PLACE = {"account_id", "region"}

Entry = dict[str, object]


@dataclass
class Type:
    """A resource type, with the tokens that stand for it and the SDK's names for its attributes."""

    block: Block
    tokens: set[str] = field(default_factory=set)
    properties: dict[str, str] = field(default_factory=dict)
    identity: list[str] = field(default_factory=list)


def read_labels(package: str) -> dict[str, Any]:
    return tomllib.loads((LABELS / f"{package}.toml").read_text())


def types_of(package: str, provider: Provider, table: Table | None) -> dict[str, Type]:
    """Keyed by Terraform's name without the package. Without an SDK, tokens and properties go by rule."""
    types = {name.removeprefix(f"{package}_"): Type(block) for name, block in provider.resources.items()}
    if table is None:
        for name, type_ in types.items():
            type_.tokens.add(f"{package}:{camel('_' + name)}")
        return types
    for token, row in table.resources.items():
        if row and row.type_:
            type_ = types[row.type_.removeprefix(f"{package}_")]
            former = [alias for alias in row.member.aliases if alias not in table.resources]
            type_.tokens.update(map(short_token, [token, *former]))
            type_.properties = row.pairing.names
            if set(row.member.optional_identity) <= PLACE:
                type_.identity = [name for name in row.member.identity if name not in PLACE]
    return types


def short_token(token: str) -> str:
    package, path, name = token.split(":")
    head, slash, file = path.rpartition("/")
    module = head if slash and file.lower() == name.lower() else path
    return f"{package}:{name}" if module == "index" else f"{package}:{module}:{name}"


class Builder:
    def __init__(self, package: str, types: dict[str, Type], labels: dict[str, Any]) -> None:
        self.package, self.types, self.labels = package, types, labels
        self.problems: list[str] = []
        self.families = {member: head for head, members in labels.get("families", {}).items() for member in members}

    def render(self) -> str:
        entries = {name: self.entry(name) for name in self.types}
        self.problems += self.check(entries)
        rows = {token: entries[name] for name, type_ in self.types.items() for token in type_.tokens}
        return "{\n" + ",\n".join(line(token, rows[token]) for token in sorted(rows)) + "\n}\n"

    def entry(self, name: str) -> Entry:
        kinds = [kind for kind in ("named", "minted", "part", "virtual") if self.is_listed(kind, name)]
        if len(kinds) > 1:
            self.problems.append(f"{name} is both {' and '.join(kinds)}")
        names = self.labels.get("named", {}).get(name) if kinds else self.documented_names(name)
        entry: Entry = {"family": self.family(name)}
        if names is not None:
            entry["names"] = self.names(name, names)
        elif kinds:
            entry["kind"] = kinds[0]
        if self.package == "aws":
            entry |= self.place(name)
        if address := self.labels.get("addresses", {}).get(name):
            entry["address"] = self.names(name, address)
        containers = self.labels.get("containers", {})
        holders = {head: each["holds"][name] for head, each in containers.items() if name in each["holds"]}
        if holders:
            entry["within"] = {self.family(head): self.names(name, names) for head, names in holders.items()}
        if name in containers:
            force = containers[name]["force"]
            entry["force"] = force if force is True else self.property(name, force)
        return entry

    def documented_names(self, name: str) -> str | None:
        """A resource identity names the object only if a program supplies all of it."""
        type_ = self.types[name]
        is_supplied = all(
            part != "id" and part in type_.block and type_.block[part].settable for part in type_.identity
        )
        is_own_arn = type_.identity == ["arn"]
        return " ".join(sorted(type_.identity)) if type_.identity and is_supplied and not is_own_arn else None

    def place(self, name: str) -> Entry:
        block = self.types[name].block
        place: Entry = {}
        if self.is_listed("world", name):
            place["reach"] = "world"
        elif "region" not in block or self.is_listed("account", name):
            place["reach"] = "account"
        if (arn := own_arn(name, block)) and not self.is_listed("no_address", name):
            place["arn"] = self.property(name, arn)
        for attribute in self.labels["account_attributes"]:
            if attribute in block and block[attribute].computed and block[attribute].settable:
                place["account"] = self.property(name, attribute)
        return place

    def names(self, name: str, text: str) -> list[str]:
        """Puts the SDK's names in place of Terraform's."""
        translated = []
        for part in text.split():
            if part == "_":
                translated.append("_?")
                continue
            match = NAME.fullmatch(part)
            if not match:
                self.problems.append(f"{name}: `{part}` is malformed")
                continue
            paths = [self.property(name, path) for path in match["paths"].split("|")]
            translated.append("|".join(paths) + match["rest"])
        return translated

    def property(self, name: str, path: str) -> str:
        type_ = self.types[name]
        block, steps, shown = type_.block, path.split("."), []
        for depth, step in enumerate(steps, 1):
            if step not in block:
                self.problems.append(f"{name} has no attribute {path}")
                return path
            by_rule = default_name(step, block, block[step].at_most_one)
            shown.append(type_.properties.get(".".join(steps[:depth]), by_rule))
            block = block[step].children
        return ".".join(shown)

    def family(self, name: str) -> str:
        return f"{self.package}_{self.families.get(name, name)}"

    def is_listed(self, section: str, name: str) -> bool:
        listed = self.labels.get(section, ())
        return name in listed or any(fnmatchcase(name, each) for each in listed if each.endswith("*"))

    def check(self, entries: dict[str, Entry]) -> Iterator[str]:
        mentioned = [name for key, section in self.labels.items() if key != "account_attributes" for name in section]
        mentioned += self.families
        mentioned += [name for each in self.labels.get("containers", {}).values() for name in each["holds"]]
        for pattern in mentioned:
            if pattern not in self.types and not any(fnmatchcase(name, pattern) for name in self.types):
                yield f"the labels name {pattern}, which the provider lacks"
        shapes = defaultdict(set)
        for name, entry in entries.items():
            names = entry.get("names")
            shapes[entry["family"]].add((entry.get("kind"), entry.get("reach"), isinstance(names, list) and len(names)))
            if entry.get("kind") == "minted" and "id" not in self.types[name].block and "arn" not in entry:
                yield f"{name} is minted, and has neither an id nor an ARN"
        yield from (f"the types of {family} do not line up" for family, found in shapes.items() if len(found) > 1)


def own_arn(name: str, block: Block) -> str | None:
    """An ARN that the provider works out, and that is called `arn` or after the type itself."""
    candidates = [each for each in block if each.endswith("_arn") and f"_{name}".endswith(f"_{each[:-4]}")]
    for candidate in ["arn", *candidates]:
        match block.get(candidate):
            case Attribute(computed=True) as attribute if candidate == "arn" or not attribute.settable:
                return candidate
    return None
