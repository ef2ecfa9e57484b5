"""Against a fake of Key Vault and of Azure's token servers, written from their REST references."""

import base64
import json
from urllib.parse import parse_qsl, urlsplit

import pytest
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric.padding import MGF1, OAEP

from tests.terraform.servers.web import serving

from .fakes import RSA_KEY, from_base64url, lowered, reply, to_base64url
from .project import MARK, PULUMI, PURLIN, UP
from .tunnel import tunnel

HOST = "team.vault.azure.test"
AUTHORITY = "login.azure.test"
RESOURCE = "https://vault.azure.test"
URL = f"azurekeyvault://{HOST}/keys/stacks"
DIGESTS = {"RSA-OAEP": hashes.SHA1(), "RSA-OAEP-256": hashes.SHA256()}
CLI_FIELDS = '"tokenType": "Bearer", "expires_on": 4102444800'
APPLICATION = {"AZURE_TENANT_ID": "tenant", "AZURE_CLIENT_ID": "client"}


class Azure:
    """A token says how it was got."""

    def __init__(self):
        self.url, self.bearer = None, None

    def __call__(self, method, path, headers, body):
        headers, path, query = lowered(headers), urlsplit(path).path, dict(parse_qsl(urlsplit(path).query))
        match method, path:
            case "POST", "/tenant/oauth2/v2.0/token":
                return self.grant(dict(parse_qsl(body.decode())))
            case "GET", "/metadata/identity/oauth2/token" if headers["metadata"] == "true":
                return self.token(f"instance-{query['client_id']}", query["resource"])
            case "GET", "/hosted" if headers["x-identity-header"] == MARK:
                return self.token("hosted", query["resource"])
        token = headers.get("authorization", "").removeprefix("Bearer ")
        if not token.startswith(f"{MARK}-good-"):
            challenge = f'Bearer authorization="https://login.azure.test/tenant", resource="{RESOURCE}"'
            return 401, {"WWW-Authenticate": challenge}, reply(error={"message": f"{token} is not valid"})[2]
        assert method == "POST" and query["api-version"].startswith("7.")
        self.bearer = token.removeprefix(f"{MARK}-good-")
        return self.crypt([part for part in path.split("/") if part], json.loads(body))

    def token(self, kind, resource):
        assert resource == RESOURCE
        lifetime = {"expires_on": "4102444800", "expires_in": 3600}
        return reply(access_token=f"{MARK}-good-{kind}", token_type="Bearer", resource=resource, **lifetime)

    def grant(self, form):
        assert (form["grant_type"], form["client_id"]) == ("client_credentials", "client")
        is_assertion = form.get("client_assertion_type") == "urn:ietf:params:oauth:client-assertion-type:jwt-bearer"
        kind = "assertion" if is_assertion else "secret"
        if form[f"client_{kind}"] != f"{MARK} +&":
            return reply(401, error="invalid_client", error_description=f"Invalid secret {form[f'client_{kind}']}")
        return self.token(kind, form["scope"].removesuffix("/.default"))

    def crypt(self, path, asked):
        if path[:-1] not in (["keys", "stacks"], ["keys", "stacks", "v1"]):
            return reply(404, error={"code": "KeyNotFound", "message": "A key with this name was not found"})
        digest = DIGESTS[asked["alg"]]
        operation = {"encrypt": RSA_KEY.public_key().encrypt, "decrypt": RSA_KEY.decrypt}[path[-1]]
        try:
            value = operation(from_base64url(asked["value"]), OAEP(MGF1(digest), digest, None))
        except ValueError:
            return reply(400, error={"code": "BadParameter", "message": "The parameter is incorrect."})
        return reply(kid=f"https://{HOST}/keys/stacks/v1", value=to_base64url(value))

    def hosted(self):
        return {"IDENTITY_ENDPOINT": f"{self.url}/hosted", "IDENTITY_HEADER": MARK}


@pytest.fixture
def azure(project):
    azure = Azure()
    with serving(azure) as server, tunnel(HOST, server, project.root, AUTHORITY) as variables:
        azure.url = f"http://{server}"
        project.env |= variables | {"AZURE_AUTHORITY_HOST": f"https://{AUTHORITY}"}
        install_az(project, "echo \"ERROR: Please run 'az login' to setup account.\" >&2; exit 1")
        yield azure


def install_az(project, script):
    (project.root / "bin/az").write_text(f"#!/bin/sh\n{script}\n")
    (project.root / "bin/az").chmod(0o755)


@pytest.mark.long
@pytest.mark.parametrize(
    "url, first, second",
    [(URL, PULUMI, PURLIN), (f"{URL}/v1?algorithm=RSA-OAEP", PURLIN, PULUMI)],
    ids=["pulumi-first", "purlin-first"],
)
def test_pulumi_and_purlin_take_turns(project, azure, url, first, second):
    project.env |= azure.hosted()
    project.take_turns(url, first, second)


def test_each_kind_of_credentials_opens_the_stack(project, azure):
    project.deploy_with(URL, **azure.hosted())

    def bearer(**env):
        project.assert_opens(**env)
        return azure.bearer

    assert bearer(AZURE_CLIENT_SECRET=f"{MARK} +&", **APPLICATION) == "secret"
    (project.root / "federated").write_text(f"{MARK} +&\n")
    assert bearer(AZURE_FEDERATED_TOKEN_FILE=project.root / "federated", **APPLICATION) == "assertion"
    assert bearer(AZURE_POD_IDENTITY_AUTHORITY_HOST=azure.url, **APPLICATION) == "instance-client"
    install_az(project, f"""echo '{{{CLI_FIELDS}, "accessToken": "{MARK}-good-'"$*"'"}}'""")
    assert bearer() == f"account get-access-token -o json --scope {RESOURCE}/.default"
    assert bearer(AZURE_TOKEN_CREDENTIALS="dev", **azure.hosted(), **APPLICATION).endswith("--tenant tenant")


def test_a_key_without_the_inner_base64_opens(project, azure):
    project.env |= azure.hosted()
    usual = project.deploy_with(URL).setting("encryptedkey")
    bare = base64.b64encode(from_base64url(base64.b64decode(usual).decode())).decode()
    project.replace_setting("encryptedkey", bare)
    project.checkpoint.write_text(project.checkpoint.read_text().replace(usual, bare))
    assert project.stored_provider()["state"]["encryptedkey"] == bare
    project.assert_opens()


def test_faults_are_explained(project, azure):
    project.yaml().fails(f"stack init dev --secrets-provider {URL}-missing", "was not found", **azure.hosted())
    project.deploy_with(URL, **azure.hosted())
    said = [
        project.fails(UP, "cannot sign in to Azure", "Please run 'az login'"),
        project.fails(UP, "az not found", "run `az login`", PATH=project.root),
        project.fails(UP, "invalid_client", AZURE_CLIENT_SECRET=MARK, **APPLICATION),
        project.fails(UP, "AZURE_TENANT_ID is not set", AZURE_CLIENT_SECRET=MARK),
        project.fails(UP, "certificates are not supported", AZURE_CLIENT_CERTIFICATE_PATH="a.pem"),
    ]
    install_az(project, f"""echo '{{{CLI_FIELDS}, "accessToken": "{MARK}"}}'""")
    project.assert_nothing_leaks(*said, project.fails(UP, "401", "may decrypt with this key"))
    project.replace_setting("secretsprovider", f"{URL}?algorithm=RSA-OAEP")
    project.fails("config get key", "parameter is incorrect", "has been rotated", **azure.hosted())
