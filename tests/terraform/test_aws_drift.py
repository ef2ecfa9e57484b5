"""Changes that the aws provider shows only to a plan that follows a read."""

import io
import json
import zipfile

import pytest

from .project import REFRESH, UNCHANGED, UP, resource
from .servers.aws import STACK_CONFIG

pytestmark = pytest.mark.long
TRUST = {
    "Statement": [{"Effect": "Allow", "Action": "sts:AssumeRole", "Principal": {"Service": "lambda.amazonaws.com"}}]
}
ROLE = resource("aws:iam:Role", name="runner", assumeRolePolicy=json.dumps(TRUST | {"Version": "2012-10-17"}))


@pytest.fixture(autouse=True)
def on_moto(project, moto):
    project.declare(role=ROLE).configure(STACK_CONFIG)


def test_default_tags_that_are_dropped_leave_the_resources(project, moto):
    def tags():
        return {tag["Key"] for tag in moto.client("iam").list_role_tags(RoleName="runner")["Tags"]}

    project.configure({"aws:defaultTags": {"tags": {"team": "web", "tier": "1"}}}).run(UP)
    project.run("config rm --path aws:defaultTags.tags.tier")
    project.run(UP)
    assert tags() == {"team"}
    project.run("config rm aws:defaultTags")
    # The provider's record gets the new settings here, and the role does not.
    project.run(f"{UP} --exclude **::role")
    assert project.planned() == [("update", "role")]
    project.run(UP)
    assert tags() == set()
    project.run(UNCHANGED)


def test_content_that_was_changed_outside_is_put_back_unless_it_is_ignored(project, moto):
    functions, s3 = moto.client("lambda"), moto.client("s3")
    code = {"fn::assetArchive": {"main.py": {"fn::stringAsset": "def run(*_): pass"}}}
    function = {"role": "${role.arn}", "runtime": "python3.12", "handler": "main.run", "code": code}
    s3.create_bucket(Bucket="pages")
    project.declare(
        role=ROLE,
        held=resource("aws:lambda:Function", name="held", **function),
        free=resource("aws:lambda:Function", {"ignoreChanges": ["code"]}, name="free", **function),
        page=resource("aws:s3:BucketObjectv2", bucket="pages", key="page", content="ours"),
    ).run(UP)

    def hashes():
        return [functions.get_function(FunctionName=name)["Configuration"]["CodeSha256"] for name in ("held", "free")]

    ours, packed = hashes(), io.BytesIO()
    project.run("refresh --yes --expect-no-changes")
    with zipfile.ZipFile(packed, "w") as archive:
        archive.writestr("main.py", "def run(*_): return 'theirs'")
    for name in ("held", "free"):
        functions.update_function_code(FunctionName=name, ZipFile=packed.getvalue())
    s3.put_object(Bucket="pages", Key="page", Body=b"theirs")
    theirs = hashes()

    project.run(REFRESH)
    assert project.planned() == [("update", "held"), ("update", "page")]
    project.run(f"{UP} --refresh")
    assert hashes() == [ours[0], theirs[1]] and s3.get_object(Bucket="pages", Key="page")["Body"].read() == b"ours"
    project.run(f"{UNCHANGED} --refresh")
