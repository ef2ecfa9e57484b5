"""A package whose schema the SDK works out from its annotations."""

from typing import TypedDict

import pulumi
from lab import Opts, Thing
from pulumi.provider.experimental import component_provider_host

GREETING = "hello"


class BannerArgs(TypedDict):
    first_name: pulumi.Input[str]


class Banner(pulumi.ComponentResource):
    full_text: pulumi.Output[str]

    def __init__(self, name: str, args: BannerArgs, opts: Opts | None = None) -> None:
        super().__init__("inferred:index:Banner", name, None, opts)
        text = pulumi.Output.concat(GREETING, " ", args["first_name"])
        self.full_text = Thing(f"{name}-text", Opts(parent=self), value=text).value
        self.register_outputs({"fullText": self.full_text})


component_provider_host([Banner], "inferred")
