"""Every route of the server's own table, with every role and with none. routes.txt says what each should need."""

import re
from pathlib import Path
from urllib.parse import quote

import jsonschema
import pytest
import yaml

from tests.cli.conftest import MARK, urn

from .conftest import on_both_databases
from .project import REMOTE

ROLES = ["read", "readSecrets", "deploy", "approve", "managePolicy", "administer"]
HERE, ELSEWHERE, EVERYWHERE = "project:demo", "project:other", "*"
LINES = (Path(__file__).parent / "routes.txt").read_text().splitlines()
NEEDS = {" ".join(words[:2]): words[2:] for words in map(str.split, LINES) if words and words[0] != "#"}
# Only the stack and the environment have it.
NEEDLE = "needle"


def routes_of(description):
    operations = [(method, path) for path, methods in description["paths"].items() for method in methods]
    pages = [(page["method"], page["path"]) for page in description["x-pages"]]
    return [f"{method.upper()} {path}" for method, path in operations + pages]


def allows(need, role, scope):
    if len(need) == 1:
        return True
    scopes = {"*": [EVERYWHERE], "here": [EVERYWHERE, HERE], "somewhere": [EVERYWHERE, HERE, ELSEWHERE]}[need[1]]
    return scope in scopes and (need[0] in (role, "read") or role == "administer")


def request_for(route, key):
    """One that names what is there, unless it would use that up."""
    lock = ".pulumi/locks/organization/demo/dev/x.json"
    special = {
        "GET /api/files/{key}": ("GET /api/files/.pulumi/stacks/demo/dev.json", None),
        "PUT /api/files/{key}": (f"PUT /api/files/{lock}", "{}"),
        "POST /api/file-deletions": (route, {"keys": [lock]}),
        "GET /api/folders/{key}": ("GET /api/folders/.pulumi/history/demo/dev", None),
        "POST /api/keys/wrap": (route, {"key": "A" * 43 + "="}),
        "POST /api/keys/unwrap": (route, {"encryptedKey": key}),
        "GET /assets/{name}": ("GET /assets/console.css", None),
    }
    number = "1" if re.search("/(deployments|updates)/", route) else "999"
    line = route.replace("{project}/{name}", "demo/dev").replace("{name}", "somebody").replace("{id}", number)
    line += f"?urn={quote(urn('demo-dev', 'pulumi:pulumi:Stack'))}" * line.endswith("/resource")
    return special.get(route, (line, {"packs": [], "findings": []} if line.endswith("dev/policy-results") else None))


def filled(project):
    """Returns the stack's key, which is wrapped."""
    project.init_with_secret(NEEDLE).enable_pack("true")
    project.run("env init demo/dev -f -", stdin=f"values: {{{NEEDLE}: {{fn::secret: {MARK}}}}}")
    project.run(f"{REMOTE} --message {NEEDLE}")
    return yaml.safe_load(project.read("Pulumi.dev.yaml"))["encryptedkey"]


@on_both_databases
def test_every_route_with_every_role_and_with_none(project, server):
    routes, key = routes_of(server.call("GET /api/openapi.json")), filled(project)
    assert sorted(routes) == sorted(NEEDS)
    holders = [(role, scope) for role in ROLES for scope in (HERE, ELSEWHERE, EVERYWHERE)]
    callers = {held: server.user(f"u{number}", " ".join(held)) for number, held in enumerate(holders)}
    callers[None, None] = server.user("roleless")
    tables = ["files", "users", "teams", "grants", "stack_rules", "deployments", "policy_results", "key_holders"]
    tables += ["last_sources"]
    before, wrong = [server.query(f"SELECT * FROM {table}") for table in tables], []

    for allowed in (False, True):
        for route in routes:
            for (role, scope), caller in callers.items():
                if allows(NEEDS[route], role, scope) != allowed or NEEDS[route] == ["anyone"]:
                    continue
                answer = caller.request(*request_for(route, key))
                fine = [200, 204, 303, 400, 404, 409] if allowed else [403]
                hidden = [NEEDLE] * (not allows(["read", "here"], role, scope))
                hidden += [MARK] * (not allowed or NEEDS[route][0] != "readSecrets")
                if answer.status not in fine or any(word in answer.text for word in hidden):
                    wrong.append((route, role, scope, answer.status))
                elif (
                    allowed
                    and route.startswith("GET")
                    and answer.status != 200
                    and "999" not in request_for(route, key)[0]
                ):
                    wrong.append((route, role, scope, answer.status))
        assert allowed or [server.query(f"SELECT * FROM {table}") for table in tables] == before
    assert wrong == []


def test_without_a_valid_credential_nothing_else_is_looked_at(project, server):
    key, revoked = filled(project), server.call("POST /api/tokens", {"name": "gone"})
    server.call(f"DELETE /api/tokens/{revoked['id']}")
    routes = routes_of(server.call("GET /api/openapi.json"))
    for token in (None, "pur_unknown", revoked["token"]):
        for route in [*routes, "GET /api/nothing", "PATCH /api/stacks", "GET /nothing"]:
            line, body = request_for(route, key)
            if NEEDS.get(route) == ["anyone"]:
                answer = server.caller(token).request(line, body)
                assert answer.status in (200, 400, 401, 404), route
                assert answer.status != 401 or route == "POST /sign-in"
                continue
            # Neither what is missing nor what is malformed is told apart from the rest.
            for sent in [(line, body), (line.replace("demo/dev", "no/%3Cs").replace("/1", "/x"), "{")]:
                answer = server.caller(token).request(*sent)
                assert (answer.status, answer.headers["www-authenticate"]) == (401, "Bearer"), route
                assert NEEDLE not in answer.text


@pytest.mark.long
def test_answers_are_as_the_description_has_them(project, server):
    key, description = filled(project), server.call("GET /api/openapi.json")
    webhook = server.call("POST /api/webhooks", {"name": "hook", "url": "http://127.0.0.1:1"})
    server.call(f"POST /api/webhooks/{webhook['id']}/ping")
    server.call("PUT /api/teams/ci", {})
    server.call("POST /api/trusts", {"issuer": "http://127.0.0.1:1", "audience": "a", "subject": "s", "team": "ci"})
    checked = 0
    for path, methods in description["paths"].items():
        content = methods.get("get", {}).get("responses", {}).get("200", {}).get("content", {})
        if "application/json" in content:
            answer = server.call(request_for(f"GET {path}", key)[0].replace("999", "1"))
            jsonschema.validate(
                answer, content["application/json"]["schema"] | {"components": description["components"]}
            )
            assert answer.get("items") != [], path
            checked += 1
    assert checked >= 20
