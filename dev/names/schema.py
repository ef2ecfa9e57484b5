"""Asks OpenTofu for the schemas of the providers in a local mirror."""

import json
import subprocess
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any


@dataclass
class Attribute:
    """An attribute or a block. `layers` are the lists and maps around its `leaf`, outermost first; a set is a list."""

    layers: list[str]
    leaf: str
    children: "Block" = field(default_factory=dict)
    at_most_one: bool = False
    required: bool = False
    settable: bool = True
    computed: bool = False
    sensitive: bool = False

    @property
    def is_list(self) -> bool:
        return self.layers[:1] == ["list"]


Block = dict[str, Attribute]


@dataclass
class Provider:
    version: str
    config: Block
    resources: dict[str, Block]
    data_sources: dict[str, Block]


def read_providers(tofu: Path, mirror: Path, packages: list[str]) -> dict[str, Provider]:
    wanted = {package: find_in_mirror(mirror, package) for package in packages}
    schemas = ask_tofu(tofu, mirror, wanted)
    providers = {}
    for package, requirement in wanted.items():
        schema = schemas[requirement["source"]]
        resources, data_sources = (
            {name: read_block(each["block"]) for name, each in schema.get(section, {}).items()}
            for section in ("resource_schemas", "data_source_schemas")
        )
        config = read_block(schema["provider"]["block"])
        providers[package] = Provider(requirement["version"], config, resources, data_sources)
    return providers


def find_in_mirror(mirror: Path, package: str) -> dict[str, str]:
    folders = list(mirror.glob(f"*/*/{package}/*"))
    if len(folders) != 1:
        raise FileNotFoundError(f"{mirror} must hold one version of {package}, and holds {len(folders)}")
    return {"source": folders[0].parent.relative_to(mirror).as_posix(), "version": folders[0].name}


def ask_tofu(tofu: Path, mirror: Path, wanted: dict[str, dict[str, str]]) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        # With a mirror as its only way to install, OpenTofu asks no registry.
        settings = Path(folder, "settings.tfrc")
        path = json.dumps(str(mirror.absolute()))
        settings.write_text(f"provider_installation {{\n  filesystem_mirror {{\n    path = {path}\n  }}\n}}\n")
        Path(folder, "main.tf.json").write_text(json.dumps({"terraform": {"required_providers": wanted}}))
        env = {"HOME": folder, "TF_CLI_CONFIG_FILE": str(settings), "CHECKPOINT_DISABLE": "1"}
        for command in (["init", "-input=false"], ["providers", "schema", "-json"]):
            done = subprocess.run([tofu.absolute(), *command], cwd=folder, env=env, check=True, stdout=subprocess.PIPE)
    return json.loads(done.stdout)["provider_schemas"]


def read_block(block: Any) -> Block:
    attributes = {}
    for name, each in block.get("attributes", {}).items():
        attribute = attributes[name] = read_type(each["type"]) if "type" in each else read_nested(each["nested_type"])
        attribute.required = each.get("required", False)
        attribute.settable = attribute.required or each.get("optional", False)
        attribute.computed = each.get("computed", False)
        attribute.sensitive = each.get("sensitive", False)
    for name, each in block.get("block_types", {}).items():
        attributes[name] = read_nested(each)
    return attributes


def read_nested(nested: Any) -> Attribute:
    layers = {"list": ["list"], "set": ["list"], "map": ["map"]}.get(nested["nesting_mode"], [])
    return Attribute(layers, "object", read_block(nested.get("block", nested)), nested.get("max_items") == 1)


def read_type(type_: Any) -> Attribute:
    match type_:
        case ["list" | "set" | "map" as kind, element]:
            attribute = read_type(element)
            attribute.layers.insert(0, "map" if kind == "map" else "list")
            return attribute
        case ["object", members, *_]:
            return Attribute([], "object", {name: read_type(each) for name, each in members.items()})
    return Attribute([], {"string": "string", "number": "number", "bool": "boolean", "dynamic": "any"}[type_])
