"""The provider's types, and their form on the wire."""

import json
from dataclasses import dataclass

NESTING = {"single": 1, "list": 2, "set": 3, "map": 4}


@dataclass
class Field:
    """An attribute, or with `fields` a block or an attribute of nested type."""

    type: object = "string"
    flags: str = "optional"
    fields: dict | None = None
    nesting: str = "single"
    block: bool = False
    max_items: int = 0

    def has(self, flag):
        return flag in self.flags.split()

    def value_type(self):
        if self.fields is None:
            return self.type
        return object_type(self.fields) if self.nesting == "single" else [self.nesting, object_type(self.fields)]


PROVIDER = {
    "zone": Field(),
    "retries": Field("number"),
    "verbose": Field("bool"),
    "api_key": Field(flags="optional sensitive"),
}
IDENTITY = {"key": Field()}
DATA_SOURCES = {
    "echo": {
        "input_text": Field(flags="required"),
        "upper_text": Field(flags="computed"),
        "zone": Field(flags="computed"),
        "token": Field(flags="computed sensitive"),
    }
}


def resources(protocol, schema_version):
    thing = {
        "id": Field(flags="computed"),
        "name": Field(flags="optional computed"),
        "name_prefix": Field(),
        "kind": Field(),
        "note": Field(),
        "size": Field("number"),
        "enabled": Field("bool"),
        "tags": Field(["map", "string"]),
        "password": Field(flags="optional sensitive"),
        "passcode_wo": Field(flags="optional write_only"),
        "token": Field(flags="computed sensitive"),
        "stamp": Field(flags="computed"),
        # The one difference between the versions.
        "address" if schema_version else "location": Field(flags="computed"),
        "timeouts": Field(block=True, fields={"create": Field(), "update": Field(), "delete": Field()}),
        "limit": Field(block=True, nesting="list", max_items=1, fields={"cpu_count": Field("number")}),
        "rule": Field(block=True, nesting="list", fields=_entry("port", "number")),
        "member": Field(block=True, nesting="set", fields=_entry("user_name")),
    }
    if protocol == 6:
        thing |= {
            "owner": Field(fields=_entry("user_name") | {"pin": Field(flags="optional sensitive")}),
            "route": Field(nesting="list", fields=_entry("url_path")),
            "peer": Field(nesting="set", fields=_entry("host_name")),
            "volumes": Field(nesting="map", fields=_entry("mount_path")),
        }
    return {"thing": thing, "name_tag": {"name": Field(flags="required"), "note": Field()}}


def _entry(key, type_="string"):
    return {key: Field(type_, "required"), "entry_id": Field(flags="optional computed")}


def object_type(fields):
    return ["object", {name: field.value_type() for name, field in fields.items()}]


def visit(value, fields):
    """Yields (object, attribute name, field) at every depth. The caller may assign to the attribute."""
    if not isinstance(value, dict):
        return
    for name, field in fields.items():
        yield value, name, field
        inner = value[name]
        if field.fields and isinstance(inner, dict | list):
            for each in [inner] if field.nesting == "single" else inner.values() if field.nesting == "map" else inner:
                yield from visit(each, field.fields)


def schema_message(fields, protocol, version=0):
    return {1: version, 2: _block(fields, protocol)}


def _block(fields, protocol):
    return {
        2: [_attribute(name, field, protocol) for name, field in fields.items() if not field.block],
        3: [
            {1: name, 2: _block(field.fields, protocol), 3: NESTING[field.nesting], 5: field.max_items}
            for name, field in fields.items()
            if field.block
        ],
    }


def _attribute(name, field, protocol):
    flags = {"required": 4, "optional": 5, "computed": 6, "sensitive": 7, "write_only": 10 if protocol == 5 else 11}
    message = {1: name} | {flags[flag]: True for flag in field.flags.split()}
    if field.fields is None:
        return message | {2: json.dumps(field.type)}
    inner = [_attribute(*each, protocol) for each in field.fields.items()]
    return message | {10: {1: inner, 3: NESTING[field.nesting]}}
