"""Against a fake of Cloud KMS and of Google's token servers, written from their REST references."""

import base64
import itertools
import json
import os
import time
from urllib.parse import parse_qsl, urlsplit

import pytest
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric.padding import PKCS1v15
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from tests.terraform.servers.web import serving

from .fakes import RSA_KEY, from_base64url, lowered, reply
from .project import MARK, UP

NAME = "projects/shop/locations/global/keyRings/team/cryptoKeys/stacks"
URL = f"gcpkms://{NAME}"
SCOPE = "https://www.googleapis.com/auth/cloud-platform"
DEPLOYER = "/v1/projects/-/serviceAccounts/deployer@example.com:generateAccessToken"


def issue(kind):
    issued = "urn:ietf:params:oauth:token-type:access_token"
    return reply(access_token=f"{MARK}-good-{kind}", token_type="Bearer", expires_in=3600, issued_token_type=issued)


class Google:
    """A token says how it was got."""

    def __init__(self):
        self.key, self.url, self.bearer = AESGCM(os.urandom(32)), None, None

    def __call__(self, method, path, headers, body):
        headers = lowered(headers)
        token = headers.get("authorization", "").removeprefix("Bearer ")
        match method, urlsplit(path).path:
            case "POST", "/token":
                return self.grant(json.loads(body) if body.startswith(b"{") else dict(parse_qsl(body.decode())))
            case "GET", "/subject" if token == f"{MARK}-job":
                return reply(value=f"{MARK}-subject")
            case "POST", called if called == DEPLOYER and json.loads(body)["scope"] == [SCOPE]:
                return reply(accessToken=f"{token}-impersonating", expireTime="2100-01-01T00:00:00Z")
            case "GET", "/computeMetadata/v1/instance/service-accounts/default/token":
                assert headers["metadata-flavor"] == "Google"
                return 200, {"Metadata-Flavor": "Google"}, issue("instance")[2]
        if token.count(".") == 2:
            token = self.verify(token)
        if not token.startswith(f"{MARK}-good"):
            return reply(401, error={"message": f"{token} is not valid", "status": "UNAUTHENTICATED"})
        self.bearer = token.removeprefix(f"{MARK}-good-")
        return self.crypt(
            path, {name: base64.b64decode(text, validate=True) for name, text in json.loads(body).items()}
        )

    def verify(self, token):
        """A service account signs its own token."""
        signed, signature = token.rsplit(".", 1)
        RSA_KEY.public_key().verify(from_base64url(signature), signed.encode(), PKCS1v15(), hashes.SHA256())
        header, claims = (json.loads(from_base64url(part)) for part in signed.split("."))
        assert header["alg"] == "RS256" and claims["iat"] <= time.time() < claims["exp"]
        assert (claims["iss"], claims["scope"]) == ("ci@example.com", SCOPE)
        return f"{MARK}-good-self-signed"

    def grant(self, form):
        kind = form["grant_type"].rsplit(":", 1)[-1]
        if kind == "token-exchange":
            assert (form["subject_token"].strip(), form["audience"]) == (f"{MARK}-subject", "pool")
            # A token that only serves to impersonate needs no more than the scope of IAM.
            kind += {SCOPE: "", "https://www.googleapis.com/auth/iam": "-for-iam"}[form["scope"]]
        elif form["refresh_token"] != f"{MARK}-refresh":
            return reply(400, error="invalid_grant", error_description="Token has been expired or revoked.")
        return issue(kind)

    def crypt(self, path, asked):
        extra, nonce = asked.get("additionalAuthenticatedData"), os.urandom(12)
        if path == f"/v1/{NAME}:encrypt":
            sealed = nonce + self.key.encrypt(nonce, asked["plaintext"], extra)
            return reply(ciphertext=base64.b64encode(sealed).decode())
        if path != f"/v1/{NAME}:decrypt":
            return reply(404, error={"message": "CryptoKey not found."})
        try:
            plaintext = self.key.decrypt(asked["ciphertext"][:12], asked["ciphertext"][12:], extra)
        except InvalidTag:
            return reply(400, error={"message": "Decryption failed: the ciphertext is invalid."})
        return reply(plaintext=base64.b64encode(plaintext).decode())

    def user(self, refresh_token=f"{MARK}-refresh"):
        client = {"client_id": "gcloud", "client_secret": MARK, "token_uri": f"{self.url}/token"}
        return {"type": "authorized_user", "refresh_token": refresh_token} | client


@pytest.fixture
def google(project):
    google = Google()
    with serving(google) as host:
        google.url = f"http://{host}"
        project.env["CLOUDSDK_API_ENDPOINT_OVERRIDES_CLOUDKMS"] = f"{google.url}/"
        project.env["NO_PROXY"] = "127.0.0.1"
        yield google


def test_each_kind_of_credentials_opens_the_stack(project, google):
    project.deploy_with(URL, GOOGLE_OAUTH_ACCESS_TOKEN=f"{MARK}-good-variable")
    assert project.stored_provider()["state"] == {"url": URL, "encryptedkey": project.setting("encryptedkey")}
    project.assert_nothing_leaks()

    def bearer(**env):
        project.assert_opens(**env)
        return google.bearer

    def file(credentials, path=project.root / "credentials.json"):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(credentials))
        return path

    assert bearer(GCE_METADATA_HOST=google.url.removeprefix("http://")) == "instance"
    file(google.user(), project.root / "home/.config/gcloud/application_default_credentials.json")
    assert bearer() == "refresh_token"

    pem = RSA_KEY.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    account = {"type": "service_account", "client_email": "ci@example.com", "private_key": pem.decode()}
    account |= {"private_key_id": "1", "project_id": "shop"}
    assert bearer(GOOGLE_CREDENTIALS=json.dumps(account), GOOGLE_OAUTH_ACCESS_TOKEN="unused") == "self-signed"
    assert bearer(GOOGLE_APPLICATION_CREDENTIALS=file(account)) == "self-signed"

    deployer = {"service_account_impersonation_url": google.url + DEPLOYER}
    impersonated = {"type": "impersonated_service_account", "source_credentials": google.user()} | deployer
    assert bearer(GOOGLE_CREDENTIALS=file(impersonated)) == "refresh_token-impersonating"

    external = {"type": "external_account", "audience": "pool", "subject_token_type": "jwt"}
    external["token_url"] = f"{google.url}/token"
    (project.root / "subject").write_text(f"{MARK}-subject\n")
    source = {"file": str(project.root / "subject")}
    assert bearer(GOOGLE_APPLICATION_CREDENTIALS=file(external | {"credential_source": source})) == "token-exchange"
    source = {"url": f"{google.url}/subject", "headers": {"Authorization": f"Bearer {MARK}-job"}}
    source["format"] = {"type": "json", "subject_token_field_name": "value"}
    external |= deployer | {"credential_source": source}
    assert bearer(GOOGLE_APPLICATION_CREDENTIALS=file(external)) == "token-exchange-for-iam-impersonating"


def test_faults_are_explained(project, google):
    good = {"GOOGLE_OAUTH_ACCESS_TOKEN": f"{MARK}-good"}
    project.yaml().fails(f"stack init dev --secrets-provider {URL}-missing", "CryptoKey not found", **good)
    project.deploy_with(f"{URL}?additional_authenticated_data=c2hvcA==", **good)
    keyless = {
        "type": "service_account",
        "client_email": "a",
        "private_key": MARK,
        "private_key_id": "1",
        "project_id": "",
    }
    project.assert_nothing_leaks(
        project.fails(UP, "found no Google credentials", "gcloud auth application-default login"),
        project.fails(UP, "401", "from GOOGLE_OAUTH_ACCESS_TOKEN may decrypt", GOOGLE_OAUTH_ACCESS_TOKEN=MARK),
        project.fails(UP, "expired or revoked", GOOGLE_CREDENTIALS=json.dumps(google.user(MARK))),
        project.fails(UP, "private key", GOOGLE_CREDENTIALS=json.dumps(keyless)),
        project.fails(UP, "GOOGLE_CREDENTIALS: they are malformed", GOOGLE_CREDENTIALS=f'{{"type": "{MARK}"}}'),
        project.fails(UP, "file that GOOGLE_APPLICATION_CREDENTIALS names", GOOGLE_APPLICATION_CREDENTIALS=MARK),
    )
    project.replace_setting("secretsprovider", URL)
    project.fails("config get key", "Decryption failed", **good)


def test_a_pod_waits_for_its_metadata_server(project, google):
    def late(method, path, headers, body):
        return google(method, path, headers, body) if next(tries) >= 3 else (404, {}, b"")

    project.deploy_with(URL, GOOGLE_OAUTH_ACCESS_TOKEN=f"{MARK}-good-variable")
    tries = itertools.count()
    with serving(late) as host:
        project.fails("stack output --show-secrets", "found no Google credentials", GCE_METADATA_HOST=host)
        project.assert_opens(GCE_METADATA_HOST=host, KUBERNETES_SERVICE_HOST="127.0.0.1")
    assert google.bearer == "instance"
