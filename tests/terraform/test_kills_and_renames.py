"""Kills and renames on real providers."""

import threading

import pytest

from .project import DESTROY, UNCHANGED, UP, resource
from .servers.aws import STACK_CONFIG
from .servers.relay import relay_to


@pytest.mark.long
def test_a_bucket_whose_create_was_cut_off_is_adopted_and_survives_a_rename_of_its_object(project, moto):
    s3, made = moto.client("s3"), threading.Event()
    project.declare(site=resource("aws:s3:Bucket", tags={"team": "web"})).configure(STACK_CONFIG)
    with relay_to(moto.port) as relay:

        def withhold_once_there_is_a_bucket(chunk):
            if moto.buckets():
                made.set()
            return b"" if made.is_set() else chunk

        relay.on_answer = withhold_once_there_is_a_bucket
        killed = project.start(UP, env={"AWS_ENDPOINT_URL": f"http://127.0.0.1:{relay.port}"})
        assert made.wait(180)
        killed.kill()
        killed.wait()

    def declare(name):
        page = resource("aws:s3:BucketObjectv2", bucket="${site.id}", key="index.html", content="hello")
        return project.declare(site=resource("aws:s3:Bucket", tags={"team": "web"}), **{name: page})

    assert "did make its object" in declare("page").run(UP).text
    (bucket,) = moto.buckets()
    assert s3.get_bucket_tagging(Bucket=bucket)["TagSet"] == [{"Key": "team", "Value": "web"}]
    assert not project.deployment().get("pending_operations")

    assert "holds the same object" in declare("index").run(UP).text
    assert s3.get_object(Bucket=bucket, Key="index.html")["Body"].read() == b"hello"
    project.run(DESTROY)
    assert not moto.buckets()


def test_passwords_share_an_id_and_are_deleted_all_the_same(project):
    password = resource("random:RandomPassword", length=12)
    project.use_real_providers().declare(a=password, b=password).run(UP)
    assert {each["id"] for each in project.resources().values()} == {"none"}
    text = project.declare(b=password).run(UP).text
    assert "1 deleted" in text and "same object" not in text
    project.run(UNCHANGED)
