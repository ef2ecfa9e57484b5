"""Edits after which two records may or may not stand for one object, on the real providers."""

import json

import boto3
import pytest

from .project import DESTROY, UNCHANGED, UP, resource
from .servers.aws import REGION, STACK_CONFIG
from .servers.kubernetes import kubernetes_server

POLICY = json.dumps({"Version": "2012-10-17", "Statement": [{"Effect": "Allow", "Action": "s3:*", "Resource": "*"}]})
ACCOUNTS = {"dev": "111111111111", "prod": "222222222222"}


def role_in(account):
    return f"arn:aws:iam::{ACCOUNTS[account]}:role/deploy"


def iam_in(moto, account):
    keys = moto.client("sts").assume_role(RoleArn=role_in(account), RoleSessionName="test")["Credentials"]
    session = boto3.Session(keys["AccessKeyId"], keys["SecretAccessKey"], keys["SessionToken"], REGION)
    return session.client("iam", endpoint_url=moto.url, config=moto.client("iam").meta.config)


def provider(**settings):
    usual = {key.removeprefix("aws:"): value == "true" or value for key, value in STACK_CONFIG.items()}
    return resource("pulumi:providers:aws", **usual, **settings)


def admin_through(name):
    return resource("aws:iam:RolePolicy", {"provider": f"${{{name}}}"}, name="admin", role="ci", policy=POLICY)


def test_one_policy_in_two_accounts_is_two_objects(project, moto):
    clients = {account: iam_in(moto, account) for account in ACCOUNTS}
    for iam in clients.values():
        iam.create_role(RoleName="ci", AssumeRolePolicyDocument="{}")

    def granted():
        return [account for account, iam in clients.items() if iam.list_role_policies(RoleName="ci")["PolicyNames"]]

    providers = {account: provider(assumeRoles=[{"roleArn": role_in(account)}]) for account in ACCOUNTS}
    project.declare(**providers, first=admin_through("dev"), second=admin_through("prod")).run(UP)
    assert granted() == ["dev", "prod"]

    project.declare(**providers, first=admin_through("dev")).run(UP)
    assert granted() == ["dev"]

    assert "1 replaced" in project.declare(**providers, first=admin_through("prod")).run(UP).text
    assert granted() == ["prod"]


@pytest.mark.long
def test_a_provider_with_other_keys_to_the_same_account_holds_the_same_object(project, moto):
    iam = moto.client("iam")
    iam.create_role(RoleName="ci", AssumeRolePolicyDocument="{}")
    providers = {key: provider(accessKey=key, secretKey="testing") for key in ("old", "new")}
    project.declare(**providers, first=admin_through("old")).run(UP)
    project.declare(**providers, second=admin_through("new")).run(UP)
    assert list(project.resources()) == ["second"]
    assert iam.list_role_policies(RoleName="ci")["PolicyNames"] == ["admin"]


@pytest.mark.long
def test_credentials_that_come_to_mean_another_account_change_nothing(project, moto):
    role = resource("aws:iam:Role", name="ci", assumeRolePolicy=POLICY)
    project.declare(role=role).configure(STACK_CONFIG).run(UP)
    keys = moto.client("sts").assume_role(RoleArn=role_in("prod"), RoleSessionName="test")["Credentials"]
    other = {
        "AWS_ACCESS_KEY_ID": keys["AccessKeyId"],
        "AWS_SECRET_ACCESS_KEY": keys["SecretAccessKey"],
        "AWS_SESSION_TOKEN": keys["SessionToken"],
    }
    project.declare(role=role, group=resource("aws:iam:Group", name="staff"))
    for command in ("refresh --yes", UP, "destroy --yes --skip-preview"):
        project.fails(command, f"is signed in to the account {ACCOUNTS['prod']}", **other)
    # Another version is another provider, with no record yet.
    project.declare(role=role, group=resource("aws:iam:Group", {"version": "6.46.0"}, name="staff"))
    for _ in range(2):
        project.fails(UP, "`default_6_46_0` is signed in to the account", **other)
    assert list(project.resources()) == ["role"]


@pytest.mark.long
def test_memberships_that_overlap_lose_no_member(project, moto):
    iam = moto.client("iam")
    iam.create_user(UserName="ann")
    for group in "abc":
        iam.create_group(GroupName=group)
    wanted = {"stays": ["a", "b"], "within": ["b"], "across": ["a", "c"]}
    declared = {key: resource("aws:iam:UserGroupMembership", user="ann", groups=of) for key, of in wanted.items()}
    project.declare(**declared).configure(STACK_CONFIG).run(UP)
    del declared["within"]
    project.declare(**declared).run(UP)
    del declared["across"]
    project.declare(**declared).fails(UP, "would also take away some of what `stays` grants")
    assert sorted(group["GroupName"] for group in iam.list_groups_for_user(UserName="ann")["Groups"]) == list("abc")


def test_a_shortened_list_of_attachments_keeps_the_one_that_stays(project, moto):
    iam = moto.client("iam")
    iam.create_group(GroupName="staff")
    arns = {name: iam.create_policy(PolicyName=name, PolicyDocument=POLICY)["Policy"]["Arn"] for name in ("one", "two")}
    for names in (["one", "two"], ["two"]):
        attachments = {
            f"a{index}": resource("aws:iam:GroupPolicyAttachment", group="staff", policyArn=arns[name])
            for index, name in enumerate(names)
        }
        project.declare(**attachments).configure(STACK_CONFIG).run(UP)
        attached = iam.list_attached_group_policies(GroupName="staff")["AttachedPolicies"]
        assert sorted(each["PolicyName"] for each in attached) == names
    assert list(project.resources()) == ["a0"]


@pytest.mark.long
def test_a_renamed_membership_that_gains_a_user_keeps_the_others(project, moto):
    iam = moto.client("iam")
    iam.create_group(GroupName="staff")
    for user in ("ann", "bob", "cy"):
        iam.create_user(UserName=user)

    def declare(name, *users):
        return project.declare(**{name: resource("aws:iam:GroupMembership", group="staff", users=users)})

    def members():
        return sorted(user["UserName"] for user in iam.get_group(GroupName="staff")["Users"])

    declare("first", "ann").configure(STACK_CONFIG).run(UP)
    assert "it grants all that this does" in declare("second", "ann", "bob").run(UP).text
    assert members() == ["ann", "bob"]
    # Deleting `second` would take bob from `third`, and forgetting it would leave ann in the group.
    declare("third", "bob", "cy").fails(UP, "may be the same object")
    assert {"ann", "bob"} <= set(members())


@pytest.mark.long
def test_an_attachment_survives_a_change_to_the_type_for_one_role(project, moto):
    iam = moto.client("iam")
    iam.create_role(RoleName="ci", AssumeRolePolicyDocument="{}")
    arn = iam.create_policy(PolicyName="one", PolicyDocument=POLICY)["Policy"]["Arn"]
    project.declare(old=resource("aws:iam:PolicyAttachment", roles=["ci"], policyArn=arn)).configure(STACK_CONFIG)
    project.run(UP)
    project.declare(new=resource("aws:iam:RolePolicyAttachment", role="ci", policyArn=arn)).run(UP)
    assert len(iam.list_attached_role_policies(RoleName="ci")["AttachedPolicies"]) == 1


@pytest.mark.long
def test_a_log_group_is_replaced_with_its_stream_but_not_dropped_without_it(project, moto):
    for kind in ("STANDARD", "INFREQUENT_ACCESS"):
        group = resource("aws:cloudwatch:LogGroup", name="logs", logGroupClass=kind)
        project.declare(
            group=group, stream=resource("aws:cloudwatch:LogStream", name="a", logGroupName="${group.name}")
        )
        project.configure(STACK_CONFIG).run(UP)
    project.declare(stream=resource("aws:cloudwatch:LogStream", name="a", logGroupName="logs"))
    project.fails(UP, "`stream` is in it and stays")
    assert len(moto.client("logs").describe_log_streams(logGroupName="logs")["logStreams"]) == 1


@pytest.mark.long
def test_an_object_survives_a_change_to_another_type_of_its_family(project, moto):
    s3 = moto.client("s3")
    s3.create_bucket(Bucket="site")
    for type_, key, content in [("BucketObject", "/index", "old"), ("BucketObjectv2", "index", "new")]:
        page = resource(f"aws:s3:{type_}", bucket="site", key=key, content=content)
        project.declare(page=page).configure(STACK_CONFIG).run(UP)
    assert s3.get_object(Bucket="site", Key="index")["Body"].read() == b"new"
    assert project.resources()["page"]["type"].endswith("BucketObjectv2")


@pytest.mark.parametrize("type_", ["File", "SensitiveFile"])
def test_a_file_survives_a_rename_with_new_content(project, type_):
    project.use_real_providers()
    project.declare(old=resource("local:File", filename="notes.txt", content="old")).run(UP)
    project.declare(new=resource(f"local:{type_}", filename="./notes.txt", content="new")).run(UP)
    assert project.read("notes.txt") == "new" and list(project.resources()) == ["new"]
    project.run(UNCHANGED)


@pytest.mark.long
def test_a_file_with_a_relative_path_that_moves_to_another_project_stays(project):
    def update(name, **paths):
        files = {key: resource("local:File", filename=path, content="same") for key, path in paths.items()}
        project.write(f"{name}/Pulumi.yaml", json.dumps({"name": name, "runtime": "yaml", "resources": files}))
        project.run(f"{UP} -C {name}")

    project.use_real_providers()
    update("old", moved="../data/notes", own="notes")
    update("new", moved="./../data/notes", own="notes")
    update("old")
    assert sorted(path.parent.name for path in project.folder.glob("*/notes")) == ["data", "new"]


@pytest.mark.long
def test_a_context_that_comes_to_mean_another_cluster_changes_nothing(project, kubernetes, tmp_path):
    maps = {name: resource("kubernetes:ConfigMapV1", metadata={"name": name}) for name in ("a", "b")}
    path = "/api/v1/namespaces/default/configmaps/a"
    (tmp_path / "other").mkdir()
    with kubernetes_server(tmp_path / "other") as other:
        ours, theirs = ({"KUBE_CONFIG_PATH": each.config_file} for each in (kubernetes, other))
        project.use_real_providers().declare(**maps).run(UP, **ours)
        project.fails(DESTROY, "another cluster: it finds none of the stack's objects", **theirs)
        project.run("stack init prod --no-select")
        project.run(f"{UP} -s prod", **theirs)
        for command in (DESTROY, f"{DESTROY} --refresh"):
            project.fails(command, "another cluster: its `", **theirs)
        assert kubernetes.get(path) and other.get(path)

        project.run(f"{DESTROY} -s prod", **theirs)
        project.run(DESTROY, **ours)
        assert not kubernetes.get(path) and not other.get(path)


def test_a_dropped_folder_does_not_take_a_file_that_stays(project):
    note = resource("local:File", filename="data/note", content="kept")
    folder = resource("purlin:fs:Directory", path="data", forceDestroy=True)
    project.use_real_providers().declare(folder=folder).run(UP)
    project.declare(folder=folder, note=note).run(UP)
    project.declare(note=note).fails(UP, "`note`")
    assert project.read("data/note") == "kept"


@pytest.mark.long
def test_a_new_rule_does_not_take_the_ignored_value_of_another(project, moto):
    rules = {80: "0.0.0.0/0", 5432: "10.0.0.0/16"}
    for ports in ([80], [5432, 80]):
        ingress = [{"protocol": "tcp", "fromPort": port, "toPort": port, "cidrBlocks": [rules[port]]} for port in ports]
        group = resource("aws:ec2:SecurityGroup", {"ignoreChanges": ["ingress[*].cidrBlocks"]}, ingress=ingress)
        project.declare(group=group).configure(STACK_CONFIG).run(UP)
    (found,) = moto.client("ec2").describe_security_groups(GroupIds=[project.resources()["group"]["id"]])[
        "SecurityGroups"
    ]
    opened = {rule["FromPort"]: [each["CidrIp"] for each in rule["IpRanges"]] for rule in found["IpPermissions"]}
    assert opened == {port: [cidr] for port, cidr in rules.items()}


@pytest.mark.long
def test_renaming_an_instance_and_a_bucket_with_a_generated_name_goes_through(project, moto):
    ec2 = moto.client("ec2")
    image = ec2.describe_images(Owners=["amazon"])["Images"][0]["ImageId"]
    for prefix in ("old", "new"):
        server = resource("aws:ec2:Instance", ami=image, instanceType="t3.micro")
        declared = {f"{prefix}-server": server, f"{prefix}-data": resource("aws:s3:Bucket")}
        project.declare(**declared).configure(STACK_CONFIG).run(UP)
    running = ec2.describe_instances(Filters=[{"Name": "instance-state-name", "Values": ["running"]}])["Reservations"]
    ids = {name: record["id"] for name, record in project.resources().items()}
    assert [instance["InstanceId"] for each in running for instance in each["Instances"]] == [ids["new-server"]]
    assert moto.buckets() == {ids["new-data"]}


@pytest.mark.long
def test_a_replacement_goes_in_the_order_that_its_name_allows(project, moto):
    def operations():
        steps = project.json("preview --json --show-replacement-steps")["steps"]
        return [step["op"] for step in steps if step["op"] in ("create-replacement", "delete-replaced")]

    def declare(**properties):
        return project.declare(logs=resource("aws:cloudwatch:LogGroup", **properties)).configure(STACK_CONFIG)

    declare(name="old", logGroupClass="STANDARD").run(UP)
    declare(name="new", logGroupClass="STANDARD")
    assert operations() == ["create-replacement", "delete-replaced"]
    declare(name="old", logGroupClass="INFREQUENT_ACCESS")
    assert operations() == ["delete-replaced", "create-replacement"]
