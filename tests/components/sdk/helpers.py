"""What the tests' programs and packages share, beside the lab SDK."""

import json
import os

import pulumi
from lab import Opts, Thing
from lab_provider.cloud import Cloud


class Remote(pulumi.ComponentResource):
    """A component of some package, as a generated SDK would register it."""

    def __init__(self, type, name, opts=None, outputs=("value", "arn"), **inputs):
        super().__init__(type, name, dict.fromkeys(outputs) | inputs, opts, remote=True)


class LabModule(pulumi.runtime.ResourceModule):
    """Turns a reference into a Thing, whose outputs the SDK then asks the engine for."""

    def version(self):
        return None

    def construct(self, name, typ, urn):
        return Thing(name, Opts(urn=urn))


pulumi.runtime.register_resource_module("lab", "index", LabModule())


def note(value):
    with open(os.environ["NOTES"], "a") as file:
        file.write(json.dumps(value) + "\n")


def noting_hooks(*moments, **options):
    """Hooks that note their moment, their resource and the objects that exist just then."""

    def hook(moment):
        def run(args):
            note([moment, args.name, Cloud().ids()])

        return pulumi.ResourceHook(moment, run, pulumi.ResourceHookOptions(**options))

    moments = moments or [f"{when}_{op}" for op in ("create", "update", "delete") for when in ("before", "after")]
    return pulumi.ResourceHookBinding(**{moment: [hook(moment)] for moment in moments})
