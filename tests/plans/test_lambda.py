"""examples/signed-lambda, on moto."""

import base64
import json
import shutil
import zipfile

import pytest

from tests.terraform.servers.aws import STACK_CONFIG

from .project import REPOSITORY, SAVE, UP

APPLY = "up --yes --plan ../plan.json --manifest dist"


def build(project, answer):
    (project.folder / "dist").mkdir(exist_ok=True)
    with zipfile.ZipFile(project.folder / "dist/handler.zip", "w") as archive:
        archive.writestr("handler.py", f"def main(event, context):\n    return {answer}\n")
    project.run(f"artifact add dist/handler.zip --manifest dist/shop.yaml --release shop --version {answer}")


def flipped(content, place):
    return content[:place] + bytes([content[place] ^ 1]) + content[place + 1 :]


@pytest.mark.long
def test_signed_in_one_checkout_and_applied_in_another(project, moto):
    def account():
        functions = moto.client("lambda").list_functions()["Functions"]
        return {each["FunctionName"]: each["CodeSha256"] for each in functions}, sorted(moto.roles())

    def refused(path, change, message):
        original, before = path.read_bytes(), account()
        path.write_bytes(change(original))
        project.refuses(APPLY, message)
        assert account() == before
        path.write_bytes(original)

    project.copy(REPOSITORY / "examples/signed-lambda").configure(STACK_CONFIG)
    project.settings(signers={"ci": project.key("ci")}, stacks={"dev": {"requirePlan": {"signatures": 1}}})
    build(project, 1)
    project.run(f"{SAVE} --manifest dist")
    project.sign("ci")
    first, planned = project.plan_file, project.steps()["handler"]["inputs"]
    project.move_to_another_machine()
    shutil.move(first, project.plan_file)
    shutil.rmtree(project.root / "my project")
    project.env |= {"AWS_ACCESS_KEY_ID": "rotated", "AWS_SECRET_ACCESS_KEY": "rotated"}

    plan, dist = project.plan_file, project.folder / "dist"
    refused(dist / "handler.zip", lambda old: flipped(old, 45), "wrong digest")
    refused(plan, lambda old: flipped(old, len(old) // 2), "changed since it was signed")
    refused(plan, lambda old: flipped(old, old.index(b'"sig":"') + 20), "changed since it was signed")
    refused(plan, lambda old: base64.b64decode(json.loads(old)["payload"]), "needs 1 signature")
    edit = project.folder / "Pulumi.yaml", lambda old: old.replace(b"128", b"256")
    refused(*edit, "`handler` would get `256` for `memorySize`, but the plan has `128`")
    release = shutil.copytree(dist, project.root / "release")
    build(project, 2)
    project.refuses(APPLY, "the artifact handler has the digest")
    shutil.copytree(release, dist, dirs_exist_ok=True)
    assert account() == ({}, [])

    project.run(APPLY)
    deployed, _ = account()
    assert list(deployed) == [planned["name"]] == [project.outputs()["function"]]
    project.run("preview --manifest dist --expect-no-changes")

    build(project, 2)
    project.run(f"{SAVE} --manifest dist")
    project.sign("ci")
    project.settings().run(f"{UP} --manifest ../../release")
    project.refuses(APPLY, "has changed since the plan was made")
    assert account()[0] == deployed
    project.run(f"{SAVE} --manifest dist")
    project.run(APPLY)
    assert account()[0].keys() == deployed.keys() and account()[0] != deployed
