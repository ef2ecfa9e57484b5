"""examples/aws-buckets, from its first deployment to its last."""

import re

import pytest
import yaml

from .project import DESTROY, REFRESH, REPOSITORY, UNCHANGED, UP
from .servers.aws import STACK_CONFIG
from .servers.meeting import buckets_must_meet


@pytest.fixture(autouse=True)
def example(project, moto):
    project.copy(REPOSITORY / "examples/aws-buckets").configure(STACK_CONFIG)


def is_public(moto, bucket):
    grants = moto.client("s3").get_bucket_acl(Bucket=bucket)["Grants"]
    return any(each["Grantee"].get("URI", "").endswith("/AllUsers") and each["Permission"] == "READ" for each in grants)


@pytest.mark.long
def test_the_life_of_the_example(project, moto):
    s3 = moto.client("s3")
    assert "forceDestroy: false" in project.run("preview --diff").text
    with buckets_must_meet(moto, 2) as endpoint:
        project.run(UP, AWS_ENDPOINT_URL=endpoint)
    app, web = sorted(moto.buckets())
    assert re.fullmatch("webbucket-[0-9a-f]{7}", web) and re.fullmatch("appbucket-[0-9a-f]{7}", app)
    assert project.outputs() == {"web": web, "app": app} and not is_public(moto, web)
    assert project.resources()["webBucket"]["type"] == "aws:s3/bucket:Bucket"
    project.run(UNCHANGED)
    project.run("refresh --yes --expect-no-changes")

    # The object would not survive a replacement.
    s3.put_object(Bucket=web, Key="witness", Body=b"still here")
    declaration = "  webBucket:\n    type: aws:s3:Bucket\n"
    project.edit("Pulumi.yaml", declaration, declaration + "    properties:\n      acl: public-read\n")
    assert project.planned() == [("update", "webBucket")]
    project.run(UP)
    assert moto.buckets() == {web, app} and is_public(moto, web) and not is_public(moto, app)
    assert s3.get_object(Bucket=web, Key="witness")["Body"].read() == b"still here"
    s3.delete_object(Bucket=web, Key="witness")

    project.edit("Pulumi.yaml", "appBucket", "dataBucket")
    assert project.planned() == [("create", "dataBucket"), ("delete", "appBucket")]
    project.run(UP)
    data = project.outputs()["app"]
    assert re.fullmatch("databucket-[0-9a-f]{7}", data) and moto.buckets() == {web, data}

    s3.delete_bucket(Bucket=data)
    project.run(REFRESH)
    assert list(project.resources()) == ["webBucket"] and moto.buckets() == {web}
    project.run(UP)
    data = project.outputs()["app"]
    assert moto.buckets() == {web, data}

    s3.create_bucket(Bucket="made-by-hand")
    project.run("import --yes --protect=false aws:s3/bucket:Bucket adopted made-by-hand")
    assert project.resources()["adopted"]["id"] == "made-by-hand"
    declaration = "  adopted:\n    type: aws:s3:Bucket\n    properties:\n      bucket: made-by-hand\n"
    project.edit("Pulumi.yaml", "resources:\n", "resources:\n" + declaration)
    project.run("up --yes --expect-no-changes")
    assert moto.buckets() == {web, data, "made-by-hand"}

    project.run(DESTROY)
    assert moto.buckets() == set() and project.resources() == {}


@pytest.mark.long
def test_the_code_that_import_prints_for_a_bucket_matches_it(project, moto):
    s3, tags = moto.client("s3"), [{"Key": "cost_centre", "Value": "7"}]
    s3.create_bucket(Bucket="made-by-hand")
    s3.put_bucket_tagging(Bucket="made-by-hand", Tagging={"TagSet": tags})
    project.run("import --yes aws:s3/bucket:Bucket adopted made-by-hand --out code.yaml")
    code = project.read("code.yaml")
    assert yaml.safe_load(code)["resources"]["adopted"]["properties"]["tags"] == {"cost_centre": "7"}
    project.write("Pulumi.yaml", "name: aws-buckets\nruntime: yaml\n" + code)
    project.run("up --yes --expect-no-changes")
    assert s3.get_bucket_tagging(Bucket="made-by-hand")["TagSet"] == tags
