"""Against the real Pulumi CLI, and the protocol definitions in the official SDK."""

import importlib
import re
from functools import partial

import pytest
from google.protobuf import descriptor_pool, struct_pb2  # noqa: F401
from google.protobuf.descriptor import FieldDescriptor
from pulumi.runtime.proto import engine_pb2, provider_pb2, resource_pb2, status_pb2  # noqa: F401

from .conftest import PULUMI, PURLIN, REPOSITORY, UP, wait_until

PROGRAM = """
    config = pulumi.Config()
    group = Group("group", Opts(providers=[Provider("east", region="east", apiKey=config.require_secret("key"))]))
    db = Thing("db", Opts(parent=group), value={"password": config.require_secret("key"), "v": V}, withToken=True)
    Thing("client", value=db.token, size=V, replaceOn=["size"], settings=config.get_object("db"))
    Thing("page", value=pulumi.AssetArchive({"a.txt": pulumi.StringAsset("a")}))
    pulumi.export("token", db.token)
"""


@pytest.mark.long
@pytest.mark.passphrase
def test_the_two_take_turns_on_a_stack_with_secrets(project):
    project.python(PROGRAM)
    project.env["PATH"] += f":{PULUMI.parent}"
    pulumi, purlin = partial(project.run, cli=PULUMI), partial(project.run, cli=PURLIN)
    pulumi("stack init dev")
    pulumi("config set --secret key s3cr3t-0")
    for version, (one, other) in enumerate([(pulumi, purlin), (purlin, pulumi)] * 2, start=1):
        one(f"config set --secret key s3cr3t-{version}")
        one(f"config set --path db.port {version}")
        changed = one(UP, V=version)
        assert ("created" if version == 1 else "1 replaced") in changed.stdout
        other("preview --expect-no-changes", V=version)
        assert "6 unchanged" in other(f"{UP} --expect-no-changes", V=version).stdout
        one("preview --expect-no-changes", V=version)
        assert other("stack output token --show-secrets").stdout == "s3cr3t-token-db-1\n"
        assert other("config get key").stdout == f"s3cr3t-{version}\n"
    assert len(project.json("stack history --json", cli=PULUMI)) == len(project.json("stack history --json")) == 8
    pulumi("stack import", stdin=purlin("stack export").stdout)
    purlin("preview --expect-no-changes", V=version)
    project.assert_nothing_leaks()
    pulumi("destroy --yes --skip-preview")
    assert project.objects() == [] and project.records() == {}


@pytest.mark.passphrase
def test_pulumi_opens_a_stack_that_purlin_made_and_stays_out_until_its_journal_is_folded(project):
    project.python('Thing("slow", value=Thing("quick").arn, sleepMs=V)')
    project.env["PATH"] += f":{PULUMI.parent}"
    running = project.start(UP, env={"V": 60_000})
    wait_until(lambda: project.checkpoint.exists() and "slow" in str(project.deployment().get("pending_operations")))
    project.fails(UP, "the stack is currently locked by tester@")
    running.kill()
    running.communicate()
    assert "locked" in project.run(UP, code=255, cli=PULUMI).text

    assert "recovered" in project.run("refresh --yes --clear-pending-creates").stderr
    assert "1 created" in project.run(UP, cli=PULUMI).stdout
    project.run("preview --expect-no-changes")


def declared_fields():
    """Yields the message, type, name and number of each field in purlin's .proto files, and each enum value."""
    for path in (REPOSITORY / "crates/proto/proto").glob("*.proto"):
        if "package terraform;" in path.read_text():
            continue  # Real providers check this one, in tests/terraform.
        scopes = []
        for line in path.read_text().splitlines():
            if opening := re.match(r"\s*(message|enum|oneof|service) (\w+) \{$", line):
                scopes.append(opening.groups())
            elif line.strip() == "}":
                scopes.pop()
            elif field := re.match(r"\s*(.*?) ?(\w+) = (\d+);", line):
                owner = ".".join(name for kind, name in scopes if kind != "oneof")
                yield owner, field[1], field[2], int(field[3])


def test_the_proto_files_agree_with_the_official_sdk():
    importlib.import_module("pulumi.runtime.proto.errors_pb2")
    importlib.import_module("pulumi.runtime.proto.analyzer_pb2")
    importlib.import_module("pulumi.runtime.proto.resource_status_pb2")
    pool = descriptor_pool.Default()
    packages = dict.fromkeys(["Struct", "Value", "ListValue", "Any"], "google.protobuf") | {"Status": "google.rpc"}
    scalars = {
        getattr(FieldDescriptor, f"TYPE_{name.upper()}"): name for name in "string bytes bool double int32".split()
    }

    # Pulumi declares these again wherever it uses them, or under another name, with the same fields.
    homes = dict.fromkeys(
        ["PropertyDependencies", "CustomTimeouts", "ResourceHooksBinding"], "RegisterResourceRequest."
    )
    twins = {
        "ArgumentDependencies": "PropertyDependencies",
        "ReturnDependencies": "PropertyDependencies",
        "ParametersValue": "Parameterization",
        "ResourceOptions": "TransformResourceOptions",
        "PackageDependency": "PluginDependency",
    }

    def spell(field):
        if field.message_type and field.message_type.GetOptions().map_entry:
            return f"map<string, {spell(field.message_type.fields_by_name['value'])}>"
        name = scalars.get(field.type) or (field.message_type or field.enum_type).name
        name = twins.get(name, name)
        return f"repeated {name}" if field.is_repeated else name

    fields = list(declared_fields())
    assert len(fields) > 200
    for owner, type_, name, number in fields:
        full_name = f"{packages.get(owner, 'pulumirpc')}.{homes.get(owner, '')}{owner}"
        if not type_:
            assert pool.FindEnumTypeByName(full_name).values_by_name[name].number == number
            continue
        official = pool.FindMessageTypeByName(full_name).fields_by_number[number]
        assert official.name.lower().replace("_", "") == name.replace("_", ""), (owner, name)
        # These are the same on the wire; value.proto says why it differs.
        spellings = {spell(official), re.sub(r"\bValue\b|string$", "bytes", spell(official))}
        ours = (
            type_.removeprefix("optional ")
            .split(".")[-1]
            .replace("int32", "NullValue" if owner == "Value" else "int32")
        )
        assert ours in spellings, (owner, name)
