"""The run after a failure, or after a change of provider."""

import http.client
import json
from contextlib import closing

import pytest

from .project import DESTROY, REFRESH, UNCHANGED, UP, resource, thing
from .servers.aws import STACK_CONFIG
from .servers.web import serving


def half_create(project, fake):
    fake.fault = "partial"
    project.declare(a=thing(size=1)).fails(UP, "never became ready")


def test_a_half_created_object_that_cannot_be_read_can_be_deleted(project, installed):
    half_create(project, installed)
    installed.fault = "read-fails"
    project.fails(UP, "access denied", "its last change failed")
    project.run(DESTROY)
    assert installed.objects() == {}


def test_a_half_created_object_that_does_not_show_is_deleted_and_made_again(project, installed):
    half_create(project, installed)
    installed.fault = "read-late"
    project.run(UP)
    assert installed.changes() == ["create", "delete", "create"]
    assert installed.only_object()["id"] == project.resources()["a"]["id"]


@pytest.mark.long
def test_an_upload_that_failed_is_tried_again(project, moto):
    def refuse_uploads(method, path, headers, body):
        if method == "PUT":
            return 403, {}, b"<Error><Code>AccessDenied</Code><Message>no</Message></Error>"
        with closing(http.client.HTTPConnection("127.0.0.1", moto.port)) as connection:
            connection.request(method, path, body, headers)
            answer = connection.getresponse()
            framing = ("content-length", "transfer-encoding", "connection")
            return answer.status, {k: v for k, v in answer.getheaders() if k.lower() not in framing}, answer.read()

    def declare(content):
        return project.declare(page=resource("aws:s3:BucketObjectv2", bucket="site", source=content))

    s3 = moto.client("s3")
    s3.create_bucket(Bucket="site")
    declare({"fn::stringAsset": "one"}).configure(STACK_CONFIG).run(UP)
    with serving(refuse_uploads) as host:
        declare({"fn::secret": {"fn::stringAsset": "two"}}).fails(UP, "AccessDenied", AWS_ENDPOINT_URL=f"http://{host}")
    project.run(UP)
    assert s3.get_object(Bucket="site", Key="page")["Body"].read() == b"two"
    project.run(UNCHANGED)


def test_a_refresh_keeps_what_it_read_when_there_is_no_way_back(project, installed):
    project.declare(a=thing(size=1)).run(UP)
    installed.edit(installed.only_object()["id"], size=5)
    installed.fault = "no-shrink"
    assert "1 updated" in project.run(REFRESH).text
    project.declare(a=thing(size=5)).run(UNCHANGED)


def test_a_new_version_reads_once_before_it_plans(project, fake):
    fake.install(legacy=True)
    project.declare(a=thing(size=1)).run(UP)
    fake.install("1.1.0", schema_version=2, legacy=True)
    project.run(f"{UP} --expect-no-changes")
    fake.forget_calls()
    project.run(UNCHANGED)
    assert fake.calls("read") == []


def test_an_alias_cannot_give_an_object_another_type(project, installed):
    project.declare(a=thing(name="n")).run(UP)
    alias = {"aliases": [project.resources()["a"]["urn"]]}
    project.declare(a=resource("fake:NameTag", alias, name="n")).fails(UP, "was made as fake_thing")
    project.run(DESTROY)
    assert installed.objects() == {}


@pytest.mark.long
def test_what_a_failed_create_left_undone_is_tried_again(project, moto):
    # moto makes the API, and then refuses a body in this version.
    body = {"swagger": "2.0", "info": {"title": "shop", "version": "1"}, "paths": {"/orders": {"get": {}}}}
    project.declare(api=resource("aws:apigateway:RestApi", name="shop", body=json.dumps(body)))
    project.configure(STACK_CONFIG).fails(UP, "specification")
    project.run(REFRESH)
    project.fails(UP, "specification")
    assert [each["name"] for each in moto.client("apigateway").get_rest_apis()["items"]] == ["shop"]
    assert project.planned() == [("update", "api")]


def test_an_update_asks_again_only_about_what_its_preview_would_change(project, installed):
    project.declare(same=thing(name="same", size=1), grown=thing(name="grown", size=1)).run(UP)
    project.declare(same=thing(name="same", size=1), grown=thing(name="grown", size=2))
    installed.forget_calls()
    project.run("up --yes")
    assert (len(installed.calls("plan")), installed.changes()) == (3, ["update"])
