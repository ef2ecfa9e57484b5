"""The lab provider, with a schema that lets YAML programs use the inputs and the function of these tests."""

from lab_provider.schema import SCHEMA
from lab_provider.server import serve

for resource in SCHEMA["resources"].values():
    names = ("replaceOn", "failOnce", "invalid", "cidr", "subnet", "zone", "origin")
    resource["inputProperties"] |= dict.fromkeys(names, {"$ref": "pulumi.json#/Any"})
TEXT = {"properties": {"text": {"type": "string"}}}
SCHEMA["functions"] = {"lab:index:shout": {"inputs": TEXT, "outputs": TEXT}}
serve()
