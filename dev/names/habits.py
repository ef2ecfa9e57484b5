"""Checks a package's habits file, which holds what no SDK states, against all that the SDK and the provider imply."""

from collections.abc import Iterator
from typing import Any

from .exceptions import OPTIONAL_LATER
from .schema import Attribute, Block
from .table import Row, Table

AUTONAME_KEYS = {"attribute", "max", "lower", "separator", "random", "prefix", "fifo"}


def check(habits: Any, table: Table) -> Iterator[str]:
    types = table.provider.resources
    for type_ in [
        *habits["autonames"],
        *habits["deleteFirst"],
        *habits["createFirst"],
        *habits["replacingConfig"].values(),
    ]:
        if type_ not in types and type_ != "*":
            yield f"the habits name {type_}, which the provider lacks"
    for row in filter(None, table.resources.values()):
        autonames = habits["autonames"].get(row.type_)
        if autonames is None:
            autonames = [{"attribute": "name"}] if takes(row.block, "name", "string") else []
        yield from (f"{row.type_}: {problem}" for problem in check_autonames(autonames, row))
    for name in habits["replacingConfig"]:
        if name not in table.provider.config:
            yield f"the habits name the setting {name}, which the provider lacks"
    read = table.sdk.config.variables
    variables = {path: read[name] for path, name in table.config.pairing.names.items() if name in read}
    if habits["configVariables"] != variables:
        yield f"configVariables must be those that the SDK reads, {variables}"


def check_autonames(autonames: list[Any], row: Row) -> Iterator[str]:
    for autoname in autonames:
        if unknown := autoname.keys() - AUTONAME_KEYS:
            yield f"an autoname has the unknown keys {sorted(unknown)}"
        for key, kind in (("attribute", "string"), ("fifo", "boolean")):
            if key in autoname and not takes(row.block, autoname[key], kind):
                yield f"{autoname[key]} is not a {kind} that can be set"
    generated = {autoname["attribute"] for autoname in autonames}
    for name, attribute in row.block.items():
        shown = row.pairing.names.get(name)
        if shown in row.member.required:
            if name in generated:
                yield f"the SDK requires {name}, so it must not be auto-named"
        elif attribute.required and shown not in row.member.defaults:
            if name not in generated | OPTIONAL_LATER.get(row.type_ or "", set()):
                yield f"the provider requires {name} and the SDK does not, so it needs an autoname"


def takes(block: Block, name: str, kind: str) -> bool:
    match block.get(name):
        case Attribute(layers=[], leaf=leaf, settable=True):
            return leaf == kind
    return False
