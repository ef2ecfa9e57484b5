"""Prints a line of JSON for each installed SDK: its pulumi-plugin.json, its package's name, and its version."""

import glob
import json
import os
import sys


def version_of(module: str) -> str:
    # The import takes longer than all the rest, and only old SDKs need it.
    from importlib import metadata

    try:
        return metadata.version(module)
    except metadata.PackageNotFoundError:
        return ""


for folder in filter(None, sys.path):
    for path in glob.glob(os.path.join(glob.escape(folder), "*", "pulumi-plugin.json")):
        module = os.path.basename(os.path.dirname(path))
        with open(path, "rb") as file:
            plugin = json.load(file)
        name = module.removeprefix("pulumi_").replace("_", "-")
        print(json.dumps([plugin, name, plugin.get("version") or version_of(module)]))
