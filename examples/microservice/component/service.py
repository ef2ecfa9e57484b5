"""The component itself: an ordinary Pulumi class."""

import shlex
from collections.abc import Mapping
from os.path import basename
from typing import Any

import pulumi
from pulumi import Input, Output, ResourceOptions

TYPE = "microservice:index:Service"
OUTPUTS = ("url", "token", "startScript")


class Builtin(pulumi.CustomResource):
    """A resource of the `purlin` package, which has no generated SDK."""

    path: Output[str]
    result: Output[str]

    def __init__(self, kind: str, name: str, parent: pulumi.Resource, **inputs: Input[Any]) -> None:
        super().__init__(f"purlin:{kind}", name, {"result": None, **inputs}, ResourceOptions(parent=parent))


class Service(pulumi.ComponentResource):
    url: Output[str]
    token: Output[str]
    startScript: Output[str]

    def __init__(self, name: str, args: Mapping[str, Input[Any]], opts: ResourceOptions | None = None) -> None:
        if opts and opts.urn:
            # A method call names a service that exists, and the engine fills in its outputs.
            super().__init__(TYPE, name, dict.fromkeys(OUTPUTS), opts)
            return
        super().__init__(TYPE, name, args, opts)

        # Numbers travel between languages as floats.
        port = Output.from_input(args["port"]).apply(int)
        folder = Builtin("fs:Directory", f"{name}-folder", self, path=f"out/{name}")
        token = Builtin("random:Password", f"{name}-token", self, length=40)
        variables = Output.all(args.get("environment", {}), {"PORT": port, "API_TOKEN": token.result})
        settings = Builtin(
            "fs:File",
            f"{name}-settings",
            self,
            path=Output.concat(folder.path, "/settings.env"),
            content=variables.apply(lambda both: env_file(both[0] | both[1])),
        )
        script = Builtin(
            "fs:File",
            f"{name}-script",
            self,
            path=Output.concat(folder.path, "/start"),
            mode="0755",
            content=Output.all(args["command"], settings.path).apply(lambda both: start_script(*both)),
        )

        # Made from the script, so that whatever uses the address waits for the whole service.
        self.url = Output.all(port, script.path).apply(lambda both: f"http://localhost:{both[0]}")
        self.token = token.result
        self.startScript = script.path
        self.register_outputs(self.state())

    def state(self) -> dict[str, Output[str]]:
        return {name: getattr(self, name) for name in OUTPUTS}

    def client_settings(self, prefix: Input[str]) -> Output[str]:
        return Output.format("{0}_URL={1}\n{0}_TOKEN={2}\n", prefix, self.url, self.token)


def env_file(variables: Mapping[str, object]) -> str:
    return "".join(f"{name}={shlex.quote(str(value))}\n" for name, value in sorted(variables.items()))


def start_script(command: str, settings: str) -> str:
    return f'#!/bin/sh\nset -a\n. "$(dirname "$0")/{basename(settings)}"\nexec {command}\n'
