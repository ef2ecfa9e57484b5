"""Programs that use pulumi_aws unchanged, deployed to moto."""

import io
import json
import re
import zipfile

import pytest

from .project import DESTROY, HERE, MARK, UNCHANGED, UP
from .servers.aws import STACK_CONFIG


@pytest.fixture
def load(project, moto):
    return lambda name: project.copy(HERE / "programs" / name).configure(STACK_CONFIG)


def deploy(project):
    project.run("preview --diff")
    project.run(UP)
    return project.outputs()


def check_unchanged_and_destroy(project, *secrets):
    project.run(UNCHANGED)
    project.assert_hidden(*secrets)
    project.move_to_another_machine()
    project.run(UNCHANGED)
    project.run(DESTROY)
    assert project.resources() == {}
    project.assert_hidden(*secrets)


@pytest.mark.long
@pytest.mark.waits
def test_a_database(project, moto, load):
    outputs, rds, ssm = deploy(load("database")), moto.client("rds"), moto.client("ssm")
    (database,) = rds.describe_db_instances()["DBInstances"]
    assert re.fullmatch("orders[0-9a-f]{7}", database["DBInstanceIdentifier"])
    assert (database["Engine"], database["AllocatedStorage"], len(outputs["password"])) == ("postgres", 20, 24)
    address, port = database["Endpoint"]["Address"], database["Endpoint"]["Port"]
    assert (outputs["url"], outputs["port"]) == (f"postgres://shop:{outputs['password']}@{address}:{port}/orders", port)
    assert ssm.get_parameter(Name=outputs["parameter"], WithDecryption=True)["Parameter"]["Value"] == outputs["url"]
    assert project.json("stack output --json")["url"] == "[secret]"

    check_unchanged_and_destroy(project, outputs["password"])
    assert rds.describe_db_instances()["DBInstances"] == [] and ssm.describe_parameters()["Parameters"] == []


@pytest.mark.long
def test_a_static_site(project, moto, load):
    outputs, s3 = deploy(load("site")), moto.client("s3")
    bucket = outputs["bucket"]

    def fetch(key):
        found = s3.get_object(Bucket=bucket, Key=key)
        return found["ContentType"], found["Body"].read()

    assert moto.buckets() == {bucket} and outputs["url"].startswith(f"http://{bucket}.s3-website")
    assert fetch("index.html") == ("text/html", project.read("www/index.html").encode())
    assert fetch("style.css") == ("text/css", project.read("www/style.css").encode())
    assert fetch("404.html") == ("text/html", b"<h1>Not here</h1>")
    archive = zipfile.ZipFile(io.BytesIO(fetch("site.zip")[1]))
    assert sorted(archive.namelist()) == ["NOTICE", "www/index.html", "www/style.css"]
    assert archive.read("www/style.css").decode() == project.read("www/style.css")
    website = s3.get_bucket_website(Bucket=bucket)
    assert website["IndexDocument"]["Suffix"] == outputs["index"] == "index.html"
    assert website["RoutingRules"][0]["Redirect"] == {"ReplaceKeyPrefixWith": "new/"}
    assert f"arn:aws:s3:::{bucket}/*" in s3.get_bucket_policy(Bucket=bucket)["Policy"]

    project.edit("www/style.css", "teal", "navy")
    assert project.planned() == [("update", "download"), ("update", "style.css")]
    project.run(UP)
    assert b"navy" in fetch("style.css")[1]

    check_unchanged_and_destroy(project)
    assert moto.buckets() == set()


@pytest.mark.long
def test_a_network_with_a_server(project, moto, load):
    home, west = moto.client("ec2"), moto.client("ec2", "us-west-2")
    shared = home.create_vpc(CidrBlock="10.99.0.0/16")["Vpc"]["VpcId"]
    outputs = deploy(load("network").configure({"network:sharedVpc": shared}))

    def instance():
        return west.describe_instances(InstanceIds=[outputs["instance"]])["Reservations"][0]["Instances"][0]

    def tags(described):
        return {tag["Key"]: tag["Value"] for tag in described["Tags"]}

    server = instance()
    assert (server["State"]["Name"], server["InstanceType"]) == ("running", "t3.micro")
    assert (server["ImageId"], server["PrivateIpAddress"]) == (outputs["image"], outputs["address"])
    assert west.describe_images(ImageIds=[outputs["image"]])["Images"][0]["Name"].startswith("amzn2-ami-hvm-")
    assert tags(server) == {"Name": "server", "cost_centre": "web"}
    assert server["MetadataOptions"]["HttpTokens"] == outputs["tokens"]
    volume = server["BlockDeviceMappings"][0]["Ebs"]["VolumeId"]
    assert west.describe_volumes(VolumeIds=[volume])["Volumes"][0]["Size"] == outputs["volumeSize"]
    (vpc,) = west.describe_vpcs(VpcIds=[server["VpcId"]])["Vpcs"]
    assert vpc["CidrBlock"] == "10.8.0.0/16" and tags(vpc) == outputs["tags"] == {"Name": "main", "cost_centre": "web"}
    (group,) = west.describe_security_groups(GroupIds=[server["SecurityGroups"][0]["GroupId"]])["SecurityGroups"]
    assert re.fullmatch("web-[0-9a-f]{7}", group["GroupName"]) and group["Description"] == "Managed by Pulumi"
    assert {rule["FromPort"] for rule in group["IpPermissions"]} == {80, 443}
    assert outputs["sharedRange"] == "10.99.0.0/16" and home.describe_instances()["Reservations"] == []

    check_unchanged_and_destroy(project)
    assert instance()["State"]["Name"] == "terminated"
    assert vpc["VpcId"] not in [each["VpcId"] for each in west.describe_vpcs()["Vpcs"]]
    assert shared in [each["VpcId"] for each in home.describe_vpcs()["Vpcs"]]


@pytest.mark.long
@pytest.mark.managed_policies
def test_functions_with_a_role(project, moto, load):
    load("function").run(f"config set --secret apiKey {MARK}")
    outputs, functions, iam, sns = deploy(project), moto.client("lambda"), moto.client("iam"), moto.client("sns")

    def described(name):
        return functions.get_function_configuration(FunctionName=outputs[name])

    greeter, inline, role = described("greeter"), described("inline"), moto.roles()[outputs["role"]]
    assert re.fullmatch("greeter-[0-9a-f]{7}", greeter["FunctionName"])
    assert (greeter["Role"], greeter["Timeout"], inline["Handler"]) == (role["Arn"], 20, "index.main")
    assert (
        greeter["Environment"]["Variables"] == outputs["variables"] == {"TOPIC_ARN": outputs["topic"], "api_key": MARK}
    )
    assert role["AssumeRolePolicyDocument"]["Statement"][0]["Principal"] == {"Service": "lambda.amazonaws.com"}
    (attached,) = iam.list_attached_role_policies(RoleName=outputs["role"])["AttachedPolicies"]
    assert attached["PolicyName"] == "AWSLambdaBasicExecutionRole"
    (name,) = iam.list_role_policies(RoleName=outputs["role"])["PolicyNames"]
    policy = iam.get_role_policy(RoleName=outputs["role"], PolicyName=name)["PolicyDocument"]
    assert policy["Statement"] == [{"Effect": "Allow", "Action": "sns:Publish", "Resource": outputs["topic"]}]
    (permission,) = json.loads(functions.get_policy(FunctionName=outputs["greeter"])["Policy"])["Statement"]
    assert re.fullmatch("from-topic-[0-9a-f]{7}", permission["Sid"])
    (subscription,) = sns.list_subscriptions_by_topic(TopicArn=outputs["topic"])["Subscriptions"]
    assert subscription["Endpoint"] == greeter["FunctionArn"]

    project.edit("app/lib/words.py", "hello", "howdy")
    assert project.planned() == [("update", "greeter")]
    project.run(UP)
    assert described("greeter")["CodeSha256"] != greeter["CodeSha256"]
    assert described("inline")["CodeSha256"] == inline["CodeSha256"]

    check_unchanged_and_destroy(project, MARK)
    assert functions.list_functions()["Functions"] == [] and moto.roles() == {} and sns.list_topics()["Topics"] == []
