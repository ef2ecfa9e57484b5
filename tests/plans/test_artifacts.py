"""Manifests, and what a program gets of them."""

import hashlib
import json

import pytest
import yaml

from .project import APPLY, SAVE, UP, thing

API = "openapplicationmodel/v1alphav1"
DIGEST = hashlib.sha256(b"code").hexdigest()


def artifact(name="handler", **spec):
    spec = {"id": "946debe2", "filename": "lambda.tar", "sha256": DIGEST, "annotations": {"app": "lambda"}} | spec
    return {"apiVersion": API, "kind": "AppManifest", "metadata": {"name": name}, "spec": spec}


def release(*ids):
    metadata = {"name": "shop", "labels": {"version": "2026.12.1"}}
    return {
        "apiVersion": API,
        "kind": "Manifest",
        "metadata": metadata,
        "spec": {"artifacts": [{"id": id} for id in ids]},
    }


def build(project, *documents):
    project.write("dist/lambda.tar", "code")
    project.write("dist/all.yaml", yaml.safe_dump_all(documents or [artifact(), release("946debe2")]))
    return project


PROGRAMS = {
    "yaml": lambda project: project.yaml("outputs:\n  got: ${artifacts:handler}"),
    "yaml, declared": lambda project: project.yaml(
        "config:\n  artifacts:handler: {}\noutputs:\n  got: ${artifacts:handler}"
    ),
    "python": lambda project: project.python(
        'pulumi.export("got", pulumi.Config("artifacts").require_object("handler"))'
    ),
    "node": lambda project: project.javascript(
        'exports.got = new pulumi.Config("artifacts").requireObject("handler");'
    ),
}


@pytest.mark.parametrize("language", PROGRAMS)
def test_a_program_gets_it_as_a_setting(project, language):
    PROGRAMS[language](build(project)).run(f"{UP} --manifest dist")
    path = str(project.folder / "dist/lambda.tar")
    assert project.outputs()["got"] == {"path": path, "sha256": DIGEST, "annotations": {"app": "lambda"}}


@pytest.mark.parametrize(
    "text",
    [
        json.dumps([artifact(), release("946debe2")]),
        json.dumps(artifact(), indent=1) + json.dumps(release("946debe2")),
        "---\n"
        + yaml.safe_dump_all([release("946debe2"), artifact(), artifact("unlisted", id="1", filename="gone")])
        + "---\n",
    ],
)
def test_the_forms_of_a_file(project, text):
    build(project).write("dist/all.yaml", text)
    found = project.json("artifact verify dist/all.yaml --json")
    assert found["releases"] == [{"name": "shop", "version": "2026.12.1"}]
    assert [each["name"] for each in found["artifacts"]] == ["handler"]


@pytest.mark.parametrize(
    ("documents", "message"),
    [
        ([artifact(filename="gone.tar")], "the artifact handler is missing"),
        ([artifact(sha256="0" * 64)], "has the wrong digest"),
        ([artifact(anotations={})], "has no `anotations`"),
        ([artifact(sha256="abc")], "64 hexadecimal digits"),
        ([artifact(), release("946debe3")], "no AppManifest has the id 946debe3"),
        ([artifact(), artifact(id="2")], "two artifacts are called handler"),
        ([artifact() | {"kind": "AppManifets"}], "AppManifest"),
    ],
)
def test_a_bad_manifest_stops_the_run_first(project, documents, message):
    build(project, *documents).declare(a=thing()).stacks("dev")
    for command in (f"{UP} --manifest dist", "preview --manifest dist/all.yaml", "artifact verify dist"):
        project.refuses(command, message, "all.yaml")


def test_adding_replaces_the_artifact_of_that_name(project):
    add = "artifact add --manifest dist/shop.yaml --release shop"
    project.write("out/web.zip", "web")
    build(project).run(f"{add} --version 1 out/web.zip --annotation app=site --label service=web")
    project.run(f"{add} dist/lambda.tar --name handler")
    project.write("out/web.zip", "new")
    project.fails("artifact verify dist/shop.yaml", "web has the wrong digest")
    project.run(f"{add} --version 2 out/web.zip")
    found = project.json("artifact verify dist/shop.yaml --json")
    assert found["releases"] == [{"name": "shop", "version": "2"}] and len(found["artifacts"]) == 2
    web = next(yaml.safe_load_all(project.read("dist/shop.yaml")))
    assert (web["spec"]["filename"], web["spec"]["annotations"]) == ("../out/web.zip", {"app": "site"})


def test_a_release_is_promoted(project):
    build(project).declare(a=thing(value="${artifacts:handler.sha256}"))
    for stack in ("dev", "prod"):
        project.stacks(stack).run(f"{SAVE} --manifest dist")
        project.refuses(APPLY, "which no --manifest gives")
        project.run(f"{APPLY} --manifest dist")
        facts = project.json("stack history --json")[0]["environment"]
        assert (facts["release.version"], facts["artifacts.handler.sha256"]) == ("2026.12.1", DIGEST)
    assert "shop 2026.12.1" in project.run("stack history").stdout


def test_a_setting_cannot_pass_for_an_artifact(project):
    build(project).declare(a=thing()).stacks("dev").run("config set --path artifacts:handler.path other.tar")
    project.refuses(f"{UP} --manifest dist", "also comes from a manifest")
