"""Against moto's KMS and STS. moto takes any signature, so botocore's signer checks purlin's."""

import base64
import json
import re
import sys
import uuid

import pytest
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

from tests.terraform.servers.web import serving

from .fakes import lowered, reply
from .project import MARK, PULUMI, PURLIN, UP

ROLE = "arn:aws:iam::123456789012:role/deployer"
NO_KEYS = {"AWS_ACCESS_KEY_ID": None, "AWS_SECRET_ACCESS_KEY": None}


@pytest.fixture
def key(moto):
    kms = moto.client("kms")
    key = kms.create_key()["KeyMetadata"] | {"Alias": f"alias/{uuid.uuid4()}"}
    kms.create_alias(AliasName=key["Alias"], TargetKeyId=key["KeyId"])
    return key


@pytest.mark.ci_cases("purlin-first")
@pytest.mark.parametrize(
    "form, first, second",
    [
        ("awskms://{Alias}?region=us-east-1&endpoint={endpoint}", PULUMI, PURLIN),
        ("awskms:///{Arn}?region=us-east-1&awssdk=v2&context_team=a%20b&endpoint={endpoint}", PURLIN, PULUMI),
    ],
    ids=["pulumi-first", "purlin-first"],
)
def test_pulumi_and_purlin_take_turns(project, moto, key, form, first, second):
    project.take_turns(form.format(endpoint=moto.url, **key), first, second)


def test_an_arn_gives_the_region_and_the_context_is_bound_to_the_key(project, moto, key):
    project.deploy_with(f"awskms:///{key['Arn']}?context_team=shop").assert_opens()
    wrapped = base64.b64decode(project.setting("encryptedkey"))
    assert (
        len(moto.client("kms").decrypt(CiphertextBlob=wrapped, EncryptionContext={"team": "shop"})["Plaintext"]) == 32
    )
    project.replace_setting("secretsprovider", f"awskms:///{key['Arn']}?context_team=other")
    project.fails("config get key", "InvalidCiphertextException")


@pytest.mark.long
def test_faults_are_explained_and_change_nothing(project, moto, key, nowhere):
    project.yaml().fails("stack init dev --secrets-provider awskms://alias/none?region=us-east-1", "NotFound")
    project.env["AWS_REGION"] = "us-east-1"
    before = project.deploy_with(f"awskms://{key['KeyId']}").stored()
    project.assert_nothing_leaks(
        project.fails(UP, "found no AWS credentials", **NO_KEYS),
        project.fails(UP, "no valid AWS region", AWS_REGION=None),
        project.fails(UP, "control character", AWS_SESSION_TOKEN=f"{MARK}\n{MARK}"),
        project.fails(UP, f"cannot reach http://{nowhere}", AWS_ENDPOINT_URL_KMS=f"http://{nowhere}"),
    )
    assert project.stored() == before


class Recorder:
    """A KMS whose ciphertext is the plaintext, and which throttles its first call."""

    def __init__(self):
        self.calls = []

    def __call__(self, method, path, headers, body):
        self.calls.append((path, lowered(headers), body))
        if len(self.calls) == 1:
            return reply(400, __type="ThrottlingException")
        asked = json.loads(body)
        return reply(CiphertextBlob=asked.get("Plaintext"), Plaintext=asked.get("CiphertextBlob"))

    def signer(self):
        """The key id and the region of the last call."""
        return re.search(r"Credential=(\w+)/\d+/([\w-]+)/kms/", self.calls[-1][1]["authorization"]).groups()


@pytest.fixture
def recorder(project, moto):
    recorder = Recorder()
    with serving(recorder) as host:
        project.yaml().env["AWS_ENDPOINT_URL_KMS"] = f"http://{host}"
        yield recorder


def test_calls_are_signed_as_botocore_signs_them(project, recorder):
    project.run("stack init dev --secrets-provider awskms://alias/a?region=eu-west-1", AWS_SESSION_TOKEN="session")
    assert [headers["x-amz-target"].split(".")[1] for _, headers, _ in recorder.calls] == ["Encrypt"] * 2 + ["Decrypt"]
    for path, headers, body in recorder.calls:
        names, signature = re.search(r"SignedHeaders=(\S+), Signature=(\w+)", headers["authorization"]).groups()
        signed = {name: headers[name] for name in names.split(";")}
        assert {"host", "x-amz-target", "x-amz-security-token"} <= set(signed)
        request = AWSRequest("POST", f"http://{headers['host']}{path}", signed, body)
        request.context["timestamp"] = headers["x-amz-date"]
        auth = SigV4Auth(Credentials("testing", "testing", "session"), "kms", "eu-west-1")
        assert signature == auth.signature(auth.string_to_sign(request, auth.canonical_request(request)), request)


def test_profiles_roles_and_processes_give_credentials(project, recorder):
    printed = {"Version": 1, "AccessKeyId": "PROCESS", "SecretAccessKey": "x"}
    (project.root / "keys.py").write_text(f"print({json.dumps(printed)!r})")
    (project.root / "home/.aws").mkdir()
    (project.root / "home/.aws/config").write_text(
        "[profile ops]\naws_access_key_id = OPS\naws_secret_access_key = x\nregion = eu-north-1\n"
        f"[profile process]\ncredential_process = {sys.executable} {project.root / 'keys.py'}\nregion = eu-west-2\n"
        f"[profile chained]\nrole_arn = {ROLE}\nsource_profile = ops\nregion = eu-west-3\n"
    )

    def signer(stack, options, **env):
        project.run(f"stack init {stack} --secrets-provider awskms://alias/a?{options}", **env)
        return recorder.signer()

    assert signer("named", "profile=ops") == ("OPS", "eu-north-1")
    assert signer("variable", "", AWS_PROFILE="process", **NO_KEYS) == ("PROCESS", "eu-west-2")
    assert signer("chained", "profile=chained")[0].startswith("ASIA")
    assert signer("role", f"region=us-east-1&role={ROLE}")[0].startswith("ASIA")
    project.fails("stack init typo --secrets-provider awskms://alias/a?profile=opps&region=us-east-1", "`opps`")
