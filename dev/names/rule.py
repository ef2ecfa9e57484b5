"""The naming rule. The tables hold only departures from it, so crates/terraform must apply the very same one."""

from .schema import Block


def default_name(name: str, siblings: Block, single: bool) -> str:
    if siblings[name].is_list and not single and plural(name) not in siblings:
        return camel(plural(name))
    return camel(name)


def camel(name: str) -> str:
    first, *rest = name.split("_")
    return first + "".join(part[:1].upper() + part[1:] for part in rest)


def plural(name: str) -> str:
    if name.endswith(("ss", "status", "alias", "x", "ch", "sh")):
        return name + "es"
    if name.endswith(("data", "s")):
        return name
    if name.endswith("y") and name[-2:-1] not in "aeiou":
        return name[:-1] + "ies"
    return name + "s"
