"""Generated names, and the order of a replacement, which depends on who chose the name."""

import json
import re

import pytest

from .project import DESTROY, UNCHANGED, UP, resource, thing
from .servers.aws import STACK_CONFIG

HEX = "[0-9a-f]"
TRUST = json.dumps(
    {
        "Version": "2012-10-17",
        "Statement": [{"Effect": "Allow", "Action": "sts:AssumeRole", "Principal": {"Service": "ec2.amazonaws.com"}}],
    }
)


def role(**properties):
    return resource("aws:iam:Role", assumeRolePolicy=TRUST, **properties)


def test_a_generated_name_is_kept_until_a_replacement(project, installed):
    project.declare(myThing=thing(size=1)).run(UP)
    name = installed.only_object()["name"]
    assert re.fullmatch(f"myThing-{HEX}{{7}}", name)
    project.declare(myThing=thing(size=2)).run(UP)
    assert installed.only_object()["name"] == name
    project.declare(myThing=thing(size=2, kind="other")).run(UP)
    assert re.fullmatch(f"myThing-{HEX}{{7}}", installed.only_object()["name"])
    assert installed.only_object()["name"] != name
    assert installed.changes() == ["create", "update", "create", "delete"]


def test_a_resource_that_names_itself_is_deleted_first(project, installed):
    project.declare(a=thing(name="fixed", kind="x")).run(UP)
    project.declare(a=thing(name="fixed", kind="y")).run(UP)
    assert installed.changes() == ["create", "delete", "create"] and installed.only_object()["name"] == "fixed"


def test_a_name_prefix_leaves_naming_to_the_provider(project, installed):
    project.declare(a=thing(namePrefix="pre")).run(UP)
    assert installed.calls("create")[0]["config"]["name"] is None
    assert installed.only_object()["name"].startswith("pre.")
    project.run(UNCHANGED)


def for_fake(setting):
    return {"providers": {"fake": setting}}


@pytest.mark.long
@pytest.mark.parametrize(
    ("setting", "of_thing", "of_tag"),
    [
        ({"mode": "default"}, f"one-{HEX}{{7}}", f"two-{HEX}{{7}}"),
        ({"mode": "verbatim"}, "one", "two"),
        ({"pattern": "${project}-${name}-${hex(4)}"}, f"demo-one-{HEX}{{4}}", f"demo-two-{HEX}{{4}}"),
        ({"mode": "verbatim"} | for_fake({"pattern": "${stack}-${name}"}), "dev-one", "dev-two"),
        ({"mode": "verbatim", "providers": {"other": {"pattern": "x-${name}"}}}, "one", "two"),
        (
            for_fake({"mode": "verbatim", "resources": {"fake:index/nameTag:NameTag": {"pattern": "tag-${name}"}}}),
            "one",
            "tag-two",
        ),
    ],
    ids=["default", "verbatim", "pattern", "provider", "other-provider", "type"],
)
def test_the_autonaming_setting(project, installed, setting, of_thing, of_tag):
    project.declare(one=thing(), two=resource("fake:NameTag")).configure({"pulumi:autonaming": setting}).run(UP)
    one, two = (installed.get(project.resources()[name]["id"])["name"] for name in ("one", "two"))
    assert re.fullmatch(of_thing, one) and re.fullmatch(of_tag, two)
    project.run(UNCHANGED)


def test_a_new_setting_renames_nothing(project, installed):
    project.declare(a=thing()).run(UP)
    project.configure({"pulumi:autonaming": {"mode": "verbatim"}}).run("up --yes --expect-no-changes")
    assert re.fullmatch(f"a-{HEX}{{7}}", installed.only_object()["name"])


def test_a_verbatim_name_is_deleted_first(project, installed):
    project.declare(a=thing(kind="x")).configure({"pulumi:autonaming": {"mode": "verbatim"}}).run(UP)
    project.declare(a=thing(kind="y")).run(UP)
    assert installed.changes() == ["create", "delete", "create"] and installed.only_object()["name"] == "a"


def test_autonaming_can_be_disabled(project, installed):
    project.declare(a=resource("fake:NameTag")).configure({"pulumi:autonaming": {"mode": "disabled"}})
    project.fails(UP, "name")
    assert installed.changes() == []
    project.declare(a=resource("fake:NameTag", name="chosen")).run(UP)
    assert list(installed.objects()) == ["chosen"]


@pytest.mark.long
def test_names_fit_the_limits_of_aws_types(project, moto):
    long = "Long" * 20
    declared = {long: role(), f"{long}Bucket": resource("aws:s3:Bucket"), "prefixed": role(namePrefix="pre-")}
    project.declare(**declared).configure(STACK_CONFIG).run(UP)
    (bucket,), (truncated, prefixed) = moto.buckets(), sorted(moto.roles())
    assert re.fullmatch(f"{long[:56]}-{HEX}{{7}}", truncated) and prefixed.startswith("pre-")
    assert re.fullmatch(f"{long.lower()[:55]}-{HEX}{{7}}", bucket)

    project.declare(**declared | {long: role(description="changed")}).run(UP)
    assert moto.buckets() == {bucket} and sorted(moto.roles()) == [truncated, prefixed]
    assert moto.client("iam").get_role(RoleName=truncated)["Role"]["Description"] == "changed"


@pytest.mark.long
@pytest.mark.managed_policies
def test_aws_types_that_must_be_deleted_first(project, moto):
    policy = "arn:aws:iam::aws:policy/AmazonS3ReadOnlyAccess"
    attachment = resource("aws:iam:RolePolicyAttachment", role="${worker.name}", policyArn=policy)
    project.declare(worker=role(), named=role(name="fixed", path="/old/"), attachment=attachment)
    project.configure(STACK_CONFIG).run(UP)
    records = project.resources()

    # Created first, the second role would collide with the first, and the attachment would end up detached.
    project.declare(worker=role(), named=role(name="fixed", path="/new/"), attachment=attachment)
    replace = f"--replace {records['attachment']['urn']}"
    assert "2 replaced" in project.run(f"{UP} {replace}").text
    assert moto.roles()["fixed"]["Path"] == "/new/"
    attached = moto.client("iam").list_attached_role_policies(RoleName=records["worker"]["id"])["AttachedPolicies"]
    assert [each["PolicyArn"] for each in attached] == [policy]
    project.run(DESTROY)
    assert moto.roles() == {}
