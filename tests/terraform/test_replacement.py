"""Replacements in which a create would only find the old object, and its delete then leave nothing."""

import pytest

from .project import UNCHANGED, UP, resource
from .servers.aws import STACK_CONFIG
from .servers.postgres import PASSWORD


def replace_all(project, *names):
    records = project.resources()
    return project.run(" ".join([UP, *(f"--replace {records[name]['urn']}" for name in names)])).text


@pytest.mark.long
def test_relations_and_settings_survive_their_replacement(project, moto):
    iam, sns, queue = moto.client("iam"), moto.client("sns"), "arn:aws:sqs:us-east-1:123456789012:jobs"
    create_first = {"deleteBeforeReplace": False}
    project.declare(
        user=resource("aws:iam:User"),
        group=resource("aws:iam:Group"),
        members=resource("aws:iam:GroupMembership", group="${group.name}", users=["${user.name}"]),
        rules=resource("aws:iam:AccountPasswordPolicy", minimumPasswordLength=14),
        encryption=resource("aws:ebs:EncryptionByDefault"),
        topic=resource("aws:sns:Topic", create_first, name="orders"),
        feed=resource("aws:sns:TopicSubscription", topic="${topic.arn}", protocol="sqs", endpoint=queue),
    ).configure(STACK_CONFIG).run(UP)

    assert "4 replaced" in replace_all(project, "members", "rules", "encryption", "feed")
    assert "the same object" in replace_all(project, "topic")
    assert len(iam.get_group(GroupName=project.resources()["group"]["id"])["Users"]) == 1
    assert iam.get_account_password_policy()["PasswordPolicy"]["MinimumPasswordLength"] == 14
    assert moto.client("ec2").get_ebs_encryption_by_default()["EbsEncryptionByDefault"]
    assert len(sns.list_topics()["Topics"]) == len(sns.list_subscriptions()["Subscriptions"]) == 1


def test_a_grant_survives_a_change_that_replaces_it(project, postgres):
    project.use_real_providers().env["PGPASSWORD"] = PASSWORD
    postgres.query("create role ann; create role staff")
    for is_admin in (False, True):
        grant = resource("postgresql:GrantRole", role="ann", grantRole="staff", withAdminOption=is_admin)
        project.declare(grant=grant).configure(postgres.stack_config).run(UP)
    assert postgres.query("select admin_option from pg_auth_members where roleid = 'staff'::regrole") == ["t"]


@pytest.mark.long
def test_a_change_of_region_replaces_only_what_moves(project, moto):
    def topics(region):
        return [each["TopicArn"].split(":")[-1] for each in moto.client("sns", region).list_topics()["Topics"]]

    project.declare(
        user=resource("aws:iam:User"),
        pinned=resource("aws:sns:Topic", name="pinned", region="us-east-1"),
        follows=resource("aws:sns:Topic", name="follows"),
    ).configure(STACK_CONFIG).run(UP)
    assert {name for _, name in project.configure({"aws:region": "us-west-2"}).planned()} == {"follows"}
    project.run(UP)
    assert (topics("us-east-1"), topics("us-west-2")) == (["pinned"], ["follows"])
    project.run(UNCHANGED)


@pytest.mark.long
def test_an_id_that_changes_in_an_update_is_passed_on(project, moto):
    for name in ("ann", "bob"):
        project.declare({"id": "${user.id}"}, user=resource("aws:iam:User", name=name)).configure(STACK_CONFIG).run(UP)
        assert project.outputs() == {"id": name}
