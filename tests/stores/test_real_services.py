"""What the real services' documentation says, played by local servers and relays."""

import base64
import datetime
import hashlib
import http.client
import json
import ssl
import subprocess
import time
from contextlib import closing, contextmanager
from urllib.parse import urlsplit

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec

from tests.cli.conftest import UP
from tests.terraform.servers.postgres import postgres_server
from tests.terraform.servers.process import tool
from tests.terraform.servers.web import serving

NO_KEYS = {"AWS_ACCESS_KEY_ID": None, "AWS_SECRET_ACCESS_KEY": None}


def certificate_in(folder):
    """Makes server.crt, for 127.0.0.1, and server.key."""
    names = ["-subj", "/CN=purlin", "-addext", "subjectAltName=IP:127.0.0.1,DNS:localhost"]
    command = [tool("conda/bin/openssl"), "req", "-x509", "-newkey", "rsa:2048", "-nodes", *names]
    files = ["-addext", "basicConstraints=CA:FALSE", "-keyout", "server.key", "-out", "server.crt"]
    subprocess.run([*command, *files], cwd=folder, check=True, capture_output=True)
    return folder / "server.crt"


@contextmanager
def in_front_of(team, refusal, tls=None):
    """Puts a server before the team's store. It passes on each request for which `refusal` returns no status."""

    def answer(method, path, headers, body):
        if status := refusal(method, urlsplit(path).path, {key.lower(): value for key, value in headers.items()}):
            return status, {}, b""
        with closing(http.client.HTTPConnection("127.0.0.1", team.server.port)) as connection:
            connection.request(method, path, body, headers)
            reply = connection.getresponse()
            kept = ("etag", "last-modified", "x-goog-generation")
            return reply.status, {key: value for key, value in reply.getheaders() if key.lower() in kept}, reply.read()

    with serving(answer, tls) as host:
        team.env |= team.server.variables(team.bucket, host.rpartition(":")[2])
        yield


def test_the_prefix_option_goes_before_the_path(s3):
    s3.env["PULUMI_BACKEND_URL"] = s3.env["PULUMI_BACKEND_URL"].replace("/team?", "/inner?prefix=team/outer-&")
    s3.init("a").run(UP)
    assert "team/outer-inner/.pulumi/stacks/demo/dev.json" in s3.server.keys(s3.bucket, "")


def test_a_store_that_matches_only_unquoted_tags_is_written_under_conditions(s3):
    def refusal(method, path, headers):
        conditions.append(headers.get("if-match", ""))
        return 412 if conditions[-1].startswith('"') else None

    conditions = []
    with in_front_of(s3, refusal):
        s3.init("a", "b").run(UP)
        assert s3.stored() == ("a b", "")
    assert any(condition[:1].isalnum() for condition in conditions)


def test_writes_have_the_checksum_that_object_lock_asks_for(s3):
    def refusal(method, path, headers):
        return 400 if method == "PUT" and "x-amz-checksum-sha256" not in headers else None

    with in_front_of(s3, refusal):
        s3.chain("a").fails("stack init dev", "400")
        # It is the default on AWS's own hosts, which a test cannot be.
        s3.env["PULUMI_BACKEND_URL"] += "&request_checksum_calculation=when_supported"
        s3.init("a").run(UP)


def test_the_aws_ca_bundle_is_trusted_by_the_store_and_for_assuming_a_role(s3):
    def refusal(method, path, headers):
        roles.extend([path] * (method == "POST" and path == "/"))

    bundle, roles, tls = certificate_in(s3.root), [], ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(bundle, s3.root / "server.key")
    with in_front_of(s3, refusal, tls):
        url = s3.env["PULUMI_BACKEND_URL"] = s3.env["PULUMI_BACKEND_URL"].replace("&disableSSL=true", "")
        s3.chain("a").fails("stack ls", "certificate")
        s3.run("stack init dev", AWS_CA_BUNDLE=bundle)
        (s3.root / "config").write_text(f"[default]\nca_bundle = {bundle}\n")
        s3.run("stack ls", AWS_CONFIG_FILE=s3.root / "config")
        s3.fails("stack ls", "holds no certificate", code=2, AWS_CA_BUNDLE=s3.root / "config")
        sts = f"https://{url.split('endpoint=')[1].split('&')[0]}"
        role = f"{url}&role=arn:aws:iam::123456789012:role/deployer"
        s3.start(
            "stack ls", env={"PULUMI_BACKEND_URL": role, "AWS_CA_BUNDLE": bundle, "AWS_ENDPOINT_URL_STS": sts}
        ).wait()
    assert roles


def test_a_profile_of_aws_login_signs_in(s3):
    s3.init("a")
    session, aws = "arn:aws:iam::123456789012:user/tester", s3.root / "home/.aws"
    (aws / "login/cache").mkdir(parents=True)
    (aws / "config").write_text(f"[default]\nlogin_session = {session}\nregion = us-east-1\n")
    key = ec.generate_private_key(ec.SECP256R1()).private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption()
    )
    expiry = datetime.datetime.now(datetime.UTC) + datetime.timedelta(hours=1)
    access = {"accessKeyId": "LOGGEDIN", "secretAccessKey": "secret", "sessionToken": "token", "accountId": "1"}
    token = {
        "accessToken": access | {"expiresAt": expiry.strftime("%Y-%m-%dT%H:%M:%SZ")},
        "tokenType": "aws_sigv4",
        "refreshToken": "refresh",
        "idToken": base64.b64encode(b"identity").decode(),
        "clientId": "arn:aws:signin:::devtools/same-device",
        "dpopKey": key.decode(),
    }
    (aws / f"login/cache/{hashlib.sha256(session.encode()).hexdigest()}.json").write_text(json.dumps(token))
    signatures = []
    with in_front_of(s3, lambda method, path, headers: signatures.append(headers["authorization"]) or 403):
        s3.fails("stack ls", "403", AWS_ENDPOINT_URL_SIGNIN="http://127.0.0.1:1", **NO_KEYS)
    assert "Credential=LOGGEDIN/" in signatures[0]


@pytest.mark.long
def test_google_may_refuse_a_second_write_to_a_name_within_a_second(team_on):
    def refusal(method, path, headers):
        if method == "PUT" and time.monotonic() - written.get(path, -1) < 1:
            refused.append(path)
            return 429
        written.update({path: time.monotonic()} if method == "PUT" else {})

    team, written, refused = team_on("gcs"), {}, []
    with in_front_of(team, refusal):
        team.init("a", "b").run(UP)
        assert team.stored() == ("a b", "") and refused


@pytest.mark.long
def test_postgres_is_verified_against_the_systems_roots(team_on):
    team = team_on("local").chain("a")
    root = certificate_in(team.root)
    with postgres_server(certificate=root) as server:
        for option in ("sslmode=verify-full", "sslrootcert=system"):
            url = f"{server.url().replace('postgresql:', 'postgres:')}?{option}"
            team.fails("stack ls", "certificate", PULUMI_BACKEND_URL=url)
            team.run("stack ls", PULUMI_BACKEND_URL=url, SSL_CERT_FILE=root)
