"""Pairs the properties of one SDK member with the attributes of its Terraform type, at every depth."""

from collections import Counter
from dataclasses import dataclass, field

from .exceptions import PLURALS, RENAMES, UNEXPOSED
from .rule import camel, default_name, plural
from .schema import Attribute, Block
from .sdk import Member, Shape

Deviation = dict[str, str | bool]
# A property has a shape as an input and another as an output.
Properties = dict[str, list[Shape]]

SCALARS = {"string", "number", "boolean"}


@dataclass
class Pairing:
    """`names` and `deviations` are keyed by Terraform path. `absent` holds the SDK's paths that have no attribute."""

    type_: str
    names: dict[str, str] = field(default_factory=dict)
    deviations: dict[str, Deviation] = field(default_factory=dict)
    absent: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)

    def complain(self, path: str, message: str) -> None:
        self.problems.append(f"{self.type_}: {path}: {message}")


def pair(type_: str, member: Member, block: Block) -> Pairing:
    pairing = Pairing(type_)
    pair_block(pairing, "", merge([member.inputs, member.outputs]), block)
    for name, attribute in block.items():
        if pairing.names.get(name) in member.secrets and not attribute.sensitive:
            pairing.deviations.setdefault(name, {})["secret"] = True
    return pairing


def pair_block(pairing: Pairing, prefix: str, properties: Properties, block: Block) -> None:
    claimed = claim(pairing, prefix, properties, block)
    pairing.absent += [prefix + name for name in properties if name not in claimed.values()]
    shown = []
    for name, attribute in block.items():
        path = prefix + name
        if name not in claimed:
            # An attribute left over may be a property left over under another name, so each needs a reason.
            if path not in ("id", "timeouts") and name not in UNEXPOSED.get(pairing.type_, ()):
                candidates = sorted(properties.keys() - claimed.values())
                pairing.complain(path, f"no property claims it; those without an attribute are {candidates}")
            shown.append(default_name(name, block, attribute.at_most_one))
            continue
        single, deviation, leaves = compare(pairing, path, properties[claimed[name]], attribute)
        if claimed[name] != default_name(name, block, single):
            deviation = {"name": claimed[name], **deviation}
        if deviation:
            pairing.deviations[path] = deviation
        pairing.names[path] = claimed[name]
        shown.append(claimed[name])
        if attribute.leaf == "object":
            pair_block(pairing, f"{path}.", merge([leaf.properties for leaf in leaves]), attribute.children)
    for name, count in Counter(shown).items():
        if count > 1:
            pairing.complain(prefix + name, f"{count} attributes have this name")


def claim(pairing: Pairing, prefix: str, properties: Properties, block: Block) -> dict[str, str]:
    """Gives each attribute its property: by exception, else under its own name, else under its plural."""
    renames = RENAMES.get(pairing.type_, {})
    claimed = {name: renames[prefix + name] for name in block if renames.get(prefix + name) in properties}
    lists = [name for name, attribute in block.items() if attribute.is_list]
    for names, spell in ((list(block), str), (lists, plural), (lists, odd_plural)):
        free = properties.keys() - claimed.values()
        claimed |= {name: camel(spell(name)) for name in names if name not in claimed and camel(spell(name)) in free}
    return claimed


def odd_plural(name: str) -> str:
    head, underscore, last = name.rpartition("_")
    return head + underscore + PLURALS.get(last, last)


def compare(
    pairing: Pairing, path: str, shapes: list[Shape], attribute: Attribute
) -> tuple[bool, Deviation, list[Shape]]:
    """Whether the SDK shows a list as one value, how it departs from the rule, and the shapes inside its containers."""
    layers, leaves = zip(*map(peel, shapes), strict=True)
    single = attribute.is_list and layers[0] == attribute.layers[1:]
    if any(each != attribute.layers[single:] for each in layers):
        pairing.complain(path, f"the provider has the containers {attribute.layers} and the SDK {list(layers)}")
    deviation: Deviation = {} if single == attribute.at_most_one else {"single": single}
    kinds = {leaf.kind for leaf in leaves}
    kind = kinds.pop() if len(kinds) == 1 else "document" if kinds == {"document", "string"} else "several kinds"
    if kind == attribute.leaf:
        pass
    elif {kind, attribute.leaf} <= SCALARS:
        deviation["scalar"] = kind
    elif (kind, attribute.leaf) == ("document", "string"):
        deviation["document"] = True
    elif kind in ("asset", "archive") and attribute.leaf == "string":
        deviation["asset"] = "file" if kind == "asset" else "zip"
    else:
        pairing.complain(path, f"the provider has {attribute.leaf} and the SDK {kind}")
    return single, deviation, list(leaves)


def peel(shape: Shape) -> tuple[list[str], Shape]:
    layers = []
    while shape.items:
        layers.append(shape.kind)
        shape = shape.items
    return layers, shape


def merge(views: list[dict[str, Shape]]) -> Properties:
    properties: Properties = {}
    for view in views:
        for name, shape in view.items():
            properties.setdefault(name, []).append(shape)
    return properties
