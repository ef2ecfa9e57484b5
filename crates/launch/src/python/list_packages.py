"""Prints a line of JSON for each installed package: its name, its version, and whether another one needs it."""

import json
import re
from importlib import metadata


def canonical(requirement: str) -> str:
    return re.sub(r"[-_.]+", "-", re.split(r"[^\w.-]", requirement)[0]).lower()


installed = list(metadata.distributions())
needed = {canonical(each) for package in installed for each in package.requires or [] if "extra ==" not in each}
for package in installed:
    name = package.metadata["Name"] or ""
    print(json.dumps([name, package.version, canonical(name) in needed and name != "pulumi"]))
