"""Finds the Terraform type behind each token of an SDK."""

from collections.abc import Iterable

from .exceptions import PREFIXES, TYPES


def resolve(tokens: Iterable[str], types: Iterable[str], problems: list[str]) -> dict[str, str | None]:
    """Pairs resources with resource types, or functions with data sources. None means the provider has no such type."""
    by_squash: dict[str, str] = {}
    for type_ in types:
        if by_squash.setdefault(squash(type_), type_) != type_:
            problems.append(f"{type_} and {by_squash[squash(type_)]} differ only in underscores")
    resolved = {token: resolve_one(token, by_squash, problems) for token in sorted(tokens)}
    unclaimed = set(by_squash.values()) - set(resolved.values())
    problems.extend(f"no token claims {type_}" for type_ in sorted(unclaimed))
    return resolved


def resolve_one(token: str, by_squash: dict[str, str], problems: list[str]) -> str | None:
    package, path, name = token.split(":")
    module = path.split("/")[0]
    if exception := TYPES.get(f"{package}:{module}:{name}"):
        if squash(exception) not in by_squash:
            problems.append(f"the exception for {token} names {exception}, which the provider lacks")
        return by_squash.get(squash(exception))
    name = name.removeprefix("get")
    # Some packages repeat themselves in their names, as in RandomId.
    own = [package + name, name] if module == "index" else [package + module + name]
    prefixed = [package + prefix + name for prefix in PREFIXES.get(package, {}).get(module, [])]
    for spellings in (own, prefixed):
        found = [by_squash[squash(each)] for each in spellings if squash(each) in by_squash]
        if len(found) > 1:
            problems.append(f"{token} could be any of {', '.join(found)}")
        if found:
            return found[0]
    return None


def squash(name: str) -> str:
    return name.lower().replace("_", "")
