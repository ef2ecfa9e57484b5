"""A program that uses @pulumi/aws unchanged, deployed to moto."""

import pytest

from tests.terraform.servers.aws import STACK_CONFIG

from .project import DESTROY, HERE, MARK, NODE_PACKAGES, UNCHANGED


@pytest.mark.long
def test_a_bucket_a_role_and_a_secret(project, moto):
    packages = (*NODE_PACKAGES, "@pulumi/aws")
    project.copy(HERE / "programs/aws").package_json(*packages).node_modules(*packages).configure(STACK_CONFIG)
    # dev/lint checks the types, which takes long with an SDK of this size.
    project.env["PULUMI_NODEJS_TRANSPILE_ONLY"] = "true"
    project.run(f"config set --secret token {MARK}")
    project.run("up --yes")

    outputs, s3, iam, ssm = project.outputs(), moto.client("s3"), moto.client("iam"), moto.client("ssm")
    bucket, role = outputs["bucketName"], outputs["roleName"]
    assert moto.buckets() == {bucket} and bucket.startswith("uploads-")
    assert iam.list_role_tags(RoleName=role)["Tags"] == [{"Key": "team", "Value": "web"}]
    assert s3.get_bucket_versioning(Bucket=bucket)["Status"] == "Enabled"
    assert s3.get_object(Bucket=bucket, Key="welcome.txt")["Body"].read() == b"hello"
    (trust,) = moto.roles()[role]["AssumeRolePolicyDocument"]["Statement"]
    assert trust["Principal"] == {"Service": "lambda.amazonaws.com"}
    (allowed,) = iam.get_role_policy(RoleName=role, PolicyName="reading")["PolicyDocument"]["Statement"]
    assert allowed["Resource"] == f"arn:aws:s3:::{bucket}/*"
    assert ssm.get_parameter(Name=outputs["parameterName"], WithDecryption=True)["Parameter"]["Value"] == MARK

    project.run(UNCHANGED)
    project.assert_hidden(MARK)
    project.run(DESTROY)
    assert moto.buckets() == set() and moto.roles() == {}
