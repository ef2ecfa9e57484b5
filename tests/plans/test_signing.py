"""Signatures, and what Purlin.yaml requires."""

import base64
import json

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from .project import APPLY, SAVE, UP, thing


def test_the_envelope_is_dsse_and_the_keys_are_openssls(project):
    key, pem = Ed25519PrivateKey.generate(), serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()).decode()
    project.write(
        "key.pem", key.public_key().public_bytes(pem, serialization.PublicFormat.SubjectPublicKeyInfo).decode()
    )
    project.declare(a=thing()).run(SAVE)
    bare = project.plan_file.read_bytes()
    project.fails("plan verify ../plan.json --key key.pem", "needs 1 signature")
    project.run("plan sign ../plan.json", PURLIN_SIGNING_KEY=private)

    envelope = json.loads(project.plan_file.read_text())
    kind, (signature,) = envelope["payloadType"].encode(), envelope["signatures"]
    assert base64.b64decode(envelope["payload"]) == bare
    key.public_key().verify(
        base64.b64decode(signature["sig"]), b"DSSEv1 %d %b %d %b" % (len(kind), kind, len(bare), bare)
    )
    project.run("plan verify ../plan.json --key key.pem")
    other = project.key("other")
    project.fails(f"plan verify ../plan.json --key key.pem --key {other}", "needs 2 signatures")
    project.run(f"plan verify ../plan.json --key key.pem --key {other} --signatures 1")
    project.fails("plan verify ../plan.json", "no key to verify with", code=2)


def test_a_private_key_is_never_overwritten_or_shown(project):
    project.key("key")
    private = (project.root / "key").read_text()
    assert (project.root / "key").stat().st_mode & 0o077 == 0
    project.fails(f"plan keygen {project.root / 'key'}", "exists already")
    assert (project.root / "key").read_text() == private
    body = private.splitlines()[1]
    assert body not in project.fails(f"plan sign plan.json --key={body}")
    project.declare(a=thing()).settings(signers={"ci": private}, stacks={"dev": {"requirePlan": {}}}).run(SAVE)
    assert body not in project.fails(APPLY, "not an Ed25519 public key")


def test_two_of_three_named_keys(project):
    signers = {name: project.key(name) for name in ("ci", "platform", "security", "intern")}
    signers |= {"ci-again": signers["ci"], "platform": str(project.root / "platform.pub")}
    required = {"signatures": 2, "signers": ["ci", "ci-again", "platform", "security"]}
    project.declare(a=thing()).settings(signers=signers, stacks={"prod": {"requirePlan": required}})
    project.stacks("dev").run(UP)
    project.stacks("prod").refuses(UP, "prod may be changed only by a plan", "Purlin.yaml")
    project.run(SAVE)
    project.key("stranger")
    project.sign("ci", "ci", "intern", "stranger")
    for command in (APPLY, "plan verify ../plan.json"):
        project.refuses(command, "needs 2 signatures by trusted keys, and has 1", "platform and security")
    project.sign("platform")
    assert "platform" in project.run("plan verify ../plan.json").stdout
    project.run(APPLY)
    assert "platform" in project.json("stack history --json")[0]["environment"]["plan.signers"]

    project.refuses("destroy --yes", "only by a plan")
    project.refuses(f"destroy --yes -C {project.root} -s organization/demo/prod", "only by a plan")
    project.run("refresh --yes")


def test_a_project_cannot_lift_what_its_application_requires(project):
    project.settings(projects=["app"], signers={"ci": project.key("ci")}, stacks={"dev": {"requirePlan": {}}})
    own = {"ci": project.key("forged"), "forged": str(project.root / "forged.pub")}
    project.member("app", a=thing()).settings("app", signers=own, stacks={"dev": {"requirePlan": False}})
    project.run(f"{SAVE} --all -s dev")
    project.refuses("up --all -s dev --yes", "only by a plan")
    project.sign("forged")
    project.refuses(APPLY, "has 0")
    project.sign("ci")
    project.run("plan verify ../plan.json")
    project.run(APPLY)


def test_a_nearer_file_hides_no_requirement(project):
    project.declare(a=thing()).settings("..", stacks={"dev": {"requirePlan": True}}).settings(version=1)
    project.stacks("dev").refuses(UP, "only by a plan")


@pytest.mark.long
def test_the_same_program_can_be_required(project):
    project.python('Thing("a")').settings(stacks={"dev": {"requirePlan": {"signatures": 0, "sameProgram": True}}})
    project.run(SAVE)
    project.python('Thing("a"); open("ran", "w")').refuses(APPLY, "not the one that the plan was made with")
    assert not (project.folder / "ran").exists()
    project.python('Thing("a")').run(APPLY)


@pytest.mark.parametrize(
    ("required", "message"),
    [
        ({"signature": 1}, "signatures"),
        ({"signatures": -1}, "whole number"),
        ({"signers": ["cii"]}, "`cii` is not among the `signers`"),
        ({"signatures": 2}, "only 1 key may sign"),
        ({"signatures": None}, "`signatures` has no value"),
        (None, "`true`, `false` or a mapping"),
        ("always", "`true`, `false` or a mapping"),
    ],
)
def test_a_mistake_in_the_requirement_refuses(project, required, message):
    project.declare(a=thing()).run(SAVE)
    project.settings(signers={"ci": project.key("ci")}, stacks={"dev": {"requirePlan": required}}).sign("ci")
    project.refuses(APPLY, message, "Purlin.yaml")
