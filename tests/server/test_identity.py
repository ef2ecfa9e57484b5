"""Tokens, teams, CI jobs and the audit log."""

import base64
import json
import time

import pytest
from cryptography.hazmat.primitives.asymmetric import padding, rsa
from cryptography.hazmat.primitives.hashes import SHA256

from tests.cli.conftest import UP, wait_until
from tests.terraform.servers.web import serving

from .conftest import on_both_databases


def encoded(part):
    return base64.urlsafe_b64encode(part if isinstance(part, bytes) else json.dumps(part).encode()).decode().rstrip("=")


class CiSystem:
    """It describes itself as GitHub Actions does, with keys and no place to sign in at."""

    def __init__(self):
        self.key, self.url = rsa.generate_private_key(65537, 2048), None

    def answer(self, _, path, *__):
        modulus = encoded(self.key.public_key().public_numbers().n.to_bytes(256))
        keys = {"keys": [{"kty": "RSA", "kid": "1", "use": "sig", "alg": "RS256", "n": modulus, "e": "AQAB"}]}
        return (
            200,
            {},
            json.dumps(keys if path == "/keys" else {"issuer": self.url, "jwks_uri": f"{self.url}/keys"}).encode(),
        )

    def token(self, key=None, **changes):
        now = int(time.time())
        claims = {"iss": self.url, "aud": "purlin", "sub": "repo:example/shop:main", "iat": now, "exp": now + 300}
        text = f"{encoded({'alg': 'RS256', 'kid': '1'})}.{encoded(claims | {'environment': 'prod'} | changes)}"
        return f"{text}.{encoded((key or self.key).sign(text.encode(), padding.PKCS1v15(), SHA256()))}"


@pytest.fixture
def ci(server):
    system = CiSystem()
    with serving(system.answer) as host:
        system.url = f"http://{host}"
        server.call("PUT /api/teams/ci", {})
        server.grant("team:ci", "deploy project:demo", "readSecrets project:demo")
        terms = {"issuer": system.url, "audience": "purlin", "team": "ci"}
        server.refused("POST /api/trusts", 400, "every customer", terms | {"subject": "*"})
        server.call("POST /api/trusts", terms | {"subject": "repo:example/shop:*", "claims": {"environment": "prod"}})
        yield system


@on_both_databases
def test_a_ci_job_exchanges_its_token_for_a_short_lived_one(project, server, ci):
    project.env["PURLIN_ACCESS_TOKEN"] = None
    (project.root / "oidc").write_text(token := ci.token())
    project.run(f"login {server.url} --oidc-token file://{project.root}/oidc")
    project.init("a").run(UP)
    assert ("team:ci", "stack.updated", "stack:demo/dev") in server.audit("stack.updated")
    assert server.query("SELECT count(*) FROM tokens WHERE kind = 'ci' AND expires - created <= 3601000") in (
        [(1,)],
        ["1"],
    )
    assert token not in server.stored()


def test_a_ci_token_that_does_not_fit_is_refused(server, ci):
    now, (_, claims, _) = int(time.time()), ci.token().split(".")
    changes = [{"sub": "repo:other/shop:main"}, {"aud": "other"}, {"environment": "dev"}, {"iss": "http://127.0.0.1:1"}]
    changes += [{"exp": now - 600}, {"nbf": now + 600}, {"key": rsa.generate_private_key(65537, 2048)}]
    for token in [*(ci.token(**change) for change in changes), f"{encoded({'alg': 'none'})}.{claims}.", "a.b"]:
        server.caller().refused("POST /api/token-exchange", 401, "is not accepted", {"token": token})
    assert server.caller().call("POST /api/token-exchange", {"token": ci.token()})["subject"] == "team:ci"


@on_both_databases
def test_a_token_ends_with_its_time_its_revocation_or_its_owner(server):
    dana, other = server.user("dana"), server.user("other")
    brief, revoked = (dana.call("POST /api/tokens", {"name": "a", "seconds": seconds}) for seconds in (1, 600))
    assert other.request(f"DELETE /api/tokens/{revoked['id']}").status == 404
    assert server.caller(revoked["token"]).call("GET /api/me")["subject"] == "user:dana"
    assert revoked["token"] not in json.dumps(dana.items("/api/tokens")) + server.stored()
    dana.call(f"DELETE /api/tokens/{revoked['id']}")
    server.caller(revoked["token"]).refused("GET /api/me", 401, "revoked")
    wait_until(lambda: server.caller(brief["token"]).request("GET /api/me").status == 401)
    server.call("PUT /api/users/dana", {"disabled": True})
    server.call("PUT /api/users/dana", {})
    dana.refused("GET /api/me", 401, "not valid")


@on_both_databases
def test_a_teams_roles_come_and_go_with_its_members(project, server):
    project.init().run("stack init prod")
    dana = server.user("dana")
    server.call("PUT /api/teams/web", {"members": ["dana"]})
    server.grant("team:web", "read stack:demo/d*")
    robot = server.caller(server.call("POST /api/tokens", {"name": "robot", "subject": "team:web"})["token"])
    assert [each["name"] for each in dana.items("/api/stacks") + robot.items("/api/stacks")] == ["demo/dev"] * 2
    assert server.call("PUT /api/teams/web", {"groups": ["web"]})["members"] == ["dana"]
    server.call("PUT /api/teams/web", {"members": []})
    dana.refused(f"GET {project.api}", 403, "lacks the role `read` on stack:demo/dev")
    server.call("DELETE /api/teams/web")
    server.call("PUT /api/teams/web", {"members": ["dana"]})
    dana.refused(f"GET {project.api}", 403, "lacks the role")
    robot.refused("GET /api/me", 401, "not valid")


@on_both_databases
def test_lists_come_in_pages_and_the_audit_log_is_exported_whole(server):
    names = [f"demo/s{number:02}" for number in range(7)]
    for name in names:
        server.call(f"POST /api/stacks/{name}")
    assert len(server.call("GET /api/stacks?limit=3")["items"]) == 3
    assert [each["name"] for each in server.items("/api/stacks?limit=3")] == names
    server.query(
        "WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 2500) "
        "INSERT INTO audit (at, actor, via, address, action, object, detail) "
        "SELECT i, 'a', '', '', 'filler', '', '' FROM n"
    )
    exported = [json.loads(line) for line in server.request("GET /api/audit/export?q=filler").text.splitlines()]
    assert len({each["id"] for each in exported}) == len(exported) == 2501 and exported[0]["action"] == "audit.exported"
    created = [("user:admin", "stack.created", f"stack:{name}") for name in names]
    assert server.audit("stack.created") == created
