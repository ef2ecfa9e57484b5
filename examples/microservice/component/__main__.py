"""Serves the component to programs in other languages."""

import json
import sys
from pathlib import Path

import pulumi
from pulumi import Inputs, ResourceOptions
from pulumi.provider import CallResult, ConstructResult, Provider, main
from semver import Version
from service import TYPE, Service


class Package(Provider):
    def construct(
        self, name: str, resource_type: str, inputs: Inputs, options: ResourceOptions | None = None
    ) -> ConstructResult:
        if resource_type != TYPE:
            raise ValueError(f"there is no component {resource_type}")
        service = Service(name, inputs, options)
        return ConstructResult(service.urn, service.state())

    def call(self, token: str, args: Inputs) -> CallResult:
        if token != f"{TYPE}/clientSettings":
            raise ValueError(f"there is no method {token}")
        service: pulumi.Output[Service] = pulumi.Output.from_input(args["__self__"])
        return CallResult({"text": service.apply(lambda it: it.client_settings(args["prefix"]))})


class Module(pulumi.runtime.ResourceModule):
    """Turns the reference that comes with a method call back into a Service."""

    def version(self) -> Version | None:
        return None

    def construct(self, name: str, typ: str, urn: str) -> pulumi.Resource:
        return Service(name, {}, ResourceOptions(urn=urn))


schema = Path(__file__).with_name("schema.json").read_text()
pulumi.runtime.register_resource_module("microservice", "index", Module())
main(Package(json.loads(schema)["version"], schema), sys.argv[1:])
