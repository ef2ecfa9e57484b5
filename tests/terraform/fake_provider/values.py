"""Terraform's values in msgpack, checked as strictly as a real provider checks them."""

import msgpack

# It stands for an unknown value in memory and in the record of calls.
UNKNOWN = "<unknown>"
PRIMITIVES = {"string": (str,), "number": (int, float), "bool": (bool,)}


class Refusal(Exception):
    """Becomes an error diagnostic."""


def unpack(dynamic_value, type_):
    value = msgpack.unpackb(dynamic_value.bytes(1) or b"\xc0", ext_hook=lambda *_: UNKNOWN)
    check(value, type_, "value")
    return value


def pack(value):
    def mark(each):
        if isinstance(each, dict):
            return {key: mark(item) for key, item in each.items()}
        if isinstance(each, list):
            return [mark(item) for item in each]
        return msgpack.ExtType(0, b"\0") if each == UNKNOWN else each

    return {1: msgpack.packb(mark(value))}


def check(value, type_, path):
    if value is None or value == UNKNOWN:
        return
    kind, inner = (type_, None) if isinstance(type_, str) else type_
    if type(value) not in (PRIMITIVES.get(kind) or ((list,) if kind in ("list", "set") else (dict,))):
        raise Refusal(f"{path} is not a {kind}")
    if kind == "object" and value.keys() != inner.keys():
        raise Refusal(f"{path} has missing or extra attributes: {sorted(value.keys() ^ inner.keys())}")
    if inner:
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            check(item, inner[key] if kind == "object" else inner, f"{path}.{key}")
