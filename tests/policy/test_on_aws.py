"""The starters and examples/tested-site, on moto."""

import sys

import pytest

from tests.terraform.project import resource
from tests.terraform.servers.aws import STACK_CONFIG

from .project import PACK, REPOSITORY, UP


def program(project, source, version):
    ingress = [{"protocol": "tcp", "fromPort": 22, "toPort": 22, "cidrBlocks": [source]}]
    database = {"instanceClass": "db.t3.micro", "allocatedStorage": 5, "username": "shop", "password": "not-a-secret"}
    return project.declare(
        logs=resource("aws:s3:Bucket"),
        ssh=resource("aws:ec2:SecurityGroup", ingress=ingress),
        db=resource("aws:rds:Instance", engine="mysql", engineVersion=version, storageEncrypted=True, **database),
    ).configure(STACK_CONFIG)


@pytest.mark.long
@pytest.mark.parametrize("template", ["python", "typescript", "aws"])
def test_two_rules_stop_a_bad_program_and_pass_a_good_one(project, moto, template):
    def groups():
        return [each["GroupName"] for each in moto.client("ec2").describe_security_groups()["SecurityGroups"]]

    report = project.starter(template).json("policy test ../pack --json")
    assert report["untestedRules"] == [] and len(report["examples"]) >= 4

    violations = "[mandatory] no-open-ingress", "[mandatory] mysql-5.7-or-later", "2 mandatory policy violations"
    program(project, "0.0.0.0/0", "5.6.51").refuses(f"{UP} {PACK}", *violations)
    assert (moto.buckets(), groups(), moto.client("rds").describe_db_instances()["DBInstances"]) == (
        set(),
        ["default"],
        [],
    )

    program(project, "10.0.0.0/8", "8.0.40").run(f"preview {PACK}")
    # The provider waits for minutes on a database, even in moto.
    project.run(f"{UP} {PACK} --exclude **::db")
    assert len(moto.buckets()) == 1 and len(groups()) == 2


@pytest.mark.long
def test_the_example_has_every_kind_of_test(project, moto):
    project.copy(REPOSITORY / "examples/tested-site").configure(STACK_CONFIG)
    project.env["AWS_DEFAULT_REGION"] = "us-east-1"
    assert "Ran 1 test" in project.run("-m unittest", cli=sys.executable).stderr
    assert "ok   there is one bucket" in project.run("test --mock", AWS_ENDPOINT_URL="http://127.0.0.1:1").stdout

    check = f"-- {sys.executable} check_site.py"
    assert "deleted behind the stack's back" in project.run(f"test --chaos --seed 1 --rounds 1 {check}").text
    project.run("config set greeting Goodbye")
    project.fails(f"test {check}", "the page has another greeting", "ok   deploy", "FAIL run", "ok   destroy")
    assert moto.buckets() == set() and project.stack_names() == ["dev"]


@pytest.mark.long
def test_a_test_spares_the_accounts_password_policy(project, moto):
    def length():
        return moto.client("iam").get_account_password_policy()["PasswordPolicy"]["MinimumPasswordLength"]

    project.declare(policy=resource("aws:iam:AccountPasswordPolicy", minimumPasswordLength=14)).configure(STACK_CONFIG)
    project.run("test")
    project.run(UP)
    project.fails("test", "`policy` stands for: it exists already")
    assert length() == 14
    project.run(
        "state delete --yes 'urn:pulumi:dev::demo::aws:iam/accountPasswordPolicy:AccountPasswordPolicy::policy'"
    )
    project.fails("test", "it exists already")
    assert length() == 14


@pytest.mark.long
def test_a_test_spares_a_key_that_exists(project, moto):
    s3 = moto.client("s3")
    s3.create_bucket(Bucket="live")
    s3.put_object(Bucket="live", Key="index.html", Body=b"precious")

    def declare(key):
        return project.declare(
            fixed=resource("aws:s3:Bucket", bucket="fixed"),
            inside=resource("aws:s3:BucketObjectv2", bucket="${fixed.bucket}", key="index.html", content="test"),
            tags=resource("aws:s3:BucketPublicAccessBlock", bucket="${fixed.bucket}", blockPublicAcls=True),
            page=resource("aws:s3:BucketObjectv2", bucket="live", key=key, content="${fixed.bucket}"),
        ).configure(STACK_CONFIG)

    declare("index.html").fails("test", "`page` stands for: it exists already")
    declare("other.html").run("test")
    assert [each["Key"] for each in s3.list_objects_v2(Bucket="live")["Contents"]] == ["index.html"]
    assert s3.get_object(Bucket="live", Key="index.html")["Body"].read() == b"precious" and moto.buckets() == {"live"}


@pytest.mark.long
@pytest.mark.managed_policies
@pytest.mark.parametrize("kind", ["AccountAlias", "GroupMembership", "PolicyAttachment", "UserGroupMembership"])
def test_a_test_spares_what_only_has_something_new_in_it(project, moto, kind):
    iam = moto.client("iam")
    iam.create_account_alias(AccountAlias="live")
    iam.create_group(GroupName="staff")
    iam.create_user(UserName="ann")
    iam.add_user_to_group(GroupName="staff", UserName="ann")
    policy = "arn:aws:iam::aws:policy/ReadOnlyAccess"
    iam.attach_user_policy(UserName="ann", PolicyArn=policy)
    inputs = {
        "AccountAlias": {"accountAlias": "shop-${pulumi.stack}"},
        "GroupMembership": {"group": "staff", "users": ["${user.name}"]},
        "PolicyAttachment": {"policyArn": policy, "users": ["${user.name}"]},
        "UserGroupMembership": {"user": "ann", "groups": ["${group.name}", "staff"]},
    }
    project.declare(
        user=resource("aws:iam:User"),
        group=resource("aws:iam:Group"),
        members=resource("aws:iam:GroupMembership", group="${group.name}", users=["ann"]),
        access=resource("aws:iam:UserPolicyAttachment", user="${user.name}", policyArn=policy),
        risky=resource(f"aws:iam:{kind}", {"dependsOn": ["${members}", "${access}"]}, **inputs[kind]),
    )
    project.configure(STACK_CONFIG).fails("test", "an object that `risky` stands for")
    assert iam.list_account_aliases()["AccountAliases"] == ["live"]
    assert [each["GroupName"] for each in iam.list_groups_for_user(UserName="ann")["Groups"]] == ["staff"]
    assert len(iam.list_attached_user_policies(UserName="ann")["AttachedPolicies"]) == 1
