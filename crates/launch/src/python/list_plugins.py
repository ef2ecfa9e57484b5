"""Prints a line of JSON for each installed SDK: its pulumi-plugin.json, its package's name, and its version."""

import json
from importlib import metadata

for distribution in metadata.distributions():
    for file in distribution.files or []:
        if file.name == "pulumi-plugin.json" and len(file.parts) == 2:
            name = file.parts[0].removeprefix("pulumi_").replace("_", "-")
            print(json.dumps([json.loads(file.read_text()), name, distribution.version]))
