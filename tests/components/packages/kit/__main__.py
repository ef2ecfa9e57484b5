"""Components on the SDK's plain provider interface. Each function makes one's children and gives its outputs."""

import json
import sys

import pulumi
from helpers import Remote
from lab import Opts, Thing, V
from pulumi.provider import CallResult, CheckFailure, ConstructResult, Provider, main


def pair(name, inputs, inside):
    left = Thing(f"{name}-left", inside, value=inputs.get("value"))
    right = Thing(f"{name}-right", inside, value=left.arn)
    return {"value": left.value, "arn": right.arn, "left": left}


def nest(name, inputs, inside):
    depth = int(inputs["depth"])
    kind = "Nest" if depth > 1 else "Pair"
    inner = Remote(f"kit:index:{kind}", f"{name}-in", inside, depth=depth - 1, value=inputs["value"])
    return {"value": inner.value, "arn": inner.arn}


def reader(name, inputs, inside):
    arn = pulumi.Output.from_input(inputs["target"]).apply(lambda target: target.arn)
    return {"value": Thing(f"{name}-copy", inside, value=arn).value}


def configured(name, inputs, inside):
    config = pulumi.Config()
    return {
        "value": [pulumi.get_project(), pulumi.get_stack(), config.require("colour"), pulumi.Config("kit").get("size")],
        "password": config.require_secret("password"),
        "passwordIsSecret": pulumi.runtime.is_config_secret("demo:password"),
    }


def fragile(name, inputs, inside):
    if V == 2:
        raise ValueError("the kit " + "fell apart")
    return pair(name, inputs, inside)


def picky(name, inputs, inside):
    errors = [
        {"property_path": "port", "reason": "must be above 1023"},
        {"property_path": "zone", "reason": "is not one of ours"},
    ]
    raise pulumi.InputPropertiesError("these inputs will not do", errors)


COMPONENTS = {f"kit:index:{make.__name__.title()}": make for make in (pair, nest, reader, configured, fragile, picky)}
PROPERTIES = {key: {"$ref": "pulumi.json#/Any"} for key in ("value", "arn", "depth", "target", "left", "port", "zone")}
RESOURCE = {"isComponent": True, "inputProperties": PROPERTIES, "properties": PROPERTIES}
SCHEMA = {"name": "kit", "version": "1.0.0", "resources": dict.fromkeys(COMPONENTS, RESOURCE)}


class Kit(Provider):
    def construct(self, name, resource_type, inputs, options=None):
        component = pulumi.ComponentResource(resource_type, name, None, options)
        outputs = COMPONENTS[resource_type](name, inputs, Opts(parent=component))
        component.register_outputs(outputs)
        return ConstructResult(component.urn, outputs)

    def call(self, token, args):
        """Pair's methods. `extend` gives it one more child."""
        if token.endswith("/reverse"):
            return CallResult({"value": pulumi.Output.from_input(args["value"]).apply(lambda text: text[::-1])})
        if "value" not in args:
            return CallResult({}, [CheckFailure("value", "there is nothing to extend it with")])
        extra = Thing("extra", Opts(parent=args["__self__"]), value=args["value"])
        return CallResult({"value": extra.value})


class KitModule(pulumi.runtime.ResourceModule):
    def version(self):
        return None

    def construct(self, name, typ, urn):
        return pulumi.ComponentResource(typ, name, None, Opts(urn=urn))


pulumi.runtime.register_resource_module("kit", "index", KitModule())
main(Kit("1.0.0", json.dumps(SCHEMA)), sys.argv[1:])
