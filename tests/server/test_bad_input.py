"""Limits, archives, forged forms and malformed requests."""

import csv
import io
import os
import re
from urllib.parse import urlencode

import pytest

from tests.cli.conftest import UP

from .conftest import on_both_databases
from .project import REMOTE, archive

FORM = {"content_type": "application/x-www-form-urlencoded"}


@pytest.mark.long
def test_each_limit_is_named(new_server, project_on):
    with new_server("--max-upload", "1").running() as server:
        project = project_on(server).init("a")
        server.refused("POST /api/tokens", 413, "the limit of 1 MB", {"name": "x" * 2**20})
        server.refused(f"POST {project.api}/deployments", 413, "the limit of 16 MB", {"program": "x" * 2**24})
        (project.folder / "large").write_bytes(os.urandom(2**21))
        project.fails(REMOTE, "the limit of 1 MB")
        assert project.deployments() == []


@pytest.mark.long
def test_a_token_that_asks_too_often_is_told_to_wait_and_the_cli_does(new_server, project_on):
    with new_server("--rate", "10").running() as server:
        greedy = server.user("greedy", "administer *")
        refusal = next(answer for _ in range(5000) if (answer := greedy.request("GET /api/me")).status != 200)
        assert (refusal.status, refusal.headers["retry-after"]) == (429, "1") and "10 requests a second" in refusal.text
        assert server.request("GET /api/me").status == 200
        project_on(server).chain().run("stack init dev", **greedy.env)
        guesses = (server.caller().request("POST /sign-in", "token=pur_guess", **FORM) for _ in range(5000))
        assert "sign-ins a second" in next(answer for answer in guesses if answer.status != 401).text


def test_an_upload_cannot_write_outside_its_folder(project, server, tmp_path):
    project.init()
    outside = tmp_path / "outside"
    outside.mkdir()
    escapes = [
        {"../../outside/a": b""},
        {"link": str(outside), "link/a": b""},
        {"link": "../../outside", "link/a": b""},
        {"Pulumi.yaml": str(outside / "a")},
        {"deep/up": "..", "deep/up/out": "../../outside"},
        {str(outside / "a"): b""},
    ]
    for members in escapes:
        answer = server.request(f"POST {project.api}/uploads", archive(members))
        assert answer.status == 400, (members, answer.text)
    for body in (b"", b"not an archive", archive({"a": os.urandom(9000)})[:4000]):
        assert server.request(f"POST {project.api}/uploads", body).status == 400
    upload = server.call(f"POST {project.api}/uploads", archive({"a": b""}))["id"]
    for source in ({"folder": "../.."}, {"folder": str(outside)}, {"manifests": ["../a"]}):
        submission = {"source": {"upload": upload} | source}
        server.refused(f"POST {project.api}/deployments", 400, "not a path within the source", submission)
    server.refused(f"POST {project.api}/deployments", 400, "no such upload", {"source": {"upload": "../../meta.yaml"}})
    assert list(outside.iterdir()) == []


def test_a_form_from_another_site_is_refused(server):
    visitor = server.caller()
    answer = visitor.request("POST /sign-in", urlencode({"token": server.token, "next": "/tokens"}), **FORM)
    assert "HttpOnly; SameSite=Lax" in answer.headers["set-cookie"] and answer.headers["location"] == "/tokens"
    session = FORM | {"cookie": answer.headers["set-cookie"].split(";")[0]}
    page = visitor.request("GET /teams", **session)
    assert "frame-ancestors 'none'" in page.headers["content-security-policy"]
    form = f"name=intruders&csrf={re.search('name=.csrf. value=.([0-9a-f]+)', page.text)[1]}"
    forgeries = [("name=intruders", {}), (f"{form}0", {}), (form, {"sec_fetch_site": "same-site"})]
    for body, headers in [*forgeries, (form, {"origin": "http://elsewhere.example"})]:
        visitor.refused("POST /teams", 403, "did not come from this console", body, **session, **headers)
    visitor.refused("PUT /api/teams/intruders", 401, "no token", {}, **session)
    visitor.refused("POST /sign-in", 403, "did not come", f"token={server.token}", sec_fetch_site="cross-site", **FORM)
    assert server.items("/api/teams") == []
    assert visitor.request("POST /teams", form, origin=server.url, **session).status == 303
    for place in ("//elsewhere.example", "https://elsewhere.example", "/\\elsewhere.example", "/\r\nx: y"):
        answer = visitor.request("POST /sign-in", urlencode({"token": server.token, "next": place}), **FORM)
        assert answer.headers["location"] == "/"


@on_both_databases
def test_a_malformed_request_is_the_clients_fault(project, server):
    project.init("a").run(UP)
    before = project.deployment()
    deployments, files = f"POST {project.api}/deployments", "/api/files/.pulumi"
    requests = [
        *((deployments, body) for body in ("{", "[]", b"\xff", "[" * 100_000, {"operation": "explode"}, {"typo": 1})),
        *((deployments, {"program": program}) for program in ("a: [", "name: other", 7)),
        (deployments, {"source": {"git": "--upload-pack=touch"}}),
        ("POST /api/grants", {"subject": "user:nobody", "role": "read", "scope": "*"}),
        ("POST /api/grants", {"subject": "user:admin", "role": "read", "scope": "demo"}),
        ("POST /api/tokens", {"name": "a\0", "seconds": 1}),
        ("POST /api/tokens", {"name": "a", "seconds": 2**63 - 1}),
        (f"PUT {project.api}/schedule", {"driftSeconds": 2**63 - 1}),
        (f"PUT {project.api}/schedule", {"driftSeconds": -1}),
        ("PUT /api/teams/a%00", {}),
        ("PUT /api/teams/a", {"groups": ["\0"]}),
        *((f"PUT {files}/{key}", "{}") for key in ("../x", "stacks/demo/../../x.json", "stacks//dev.json", "%00")),
        (f"PUT {files}/stacks/demo/dev.json", "not a checkpoint"),
        *(
            (f"GET /api/{path}", None)
            for path in ("stacks?limit=0", "stacks?limit=x", "audit?after=x", "audit?since=x")
        ),
        *((f"GET /api/{path}", None) for path in ("deployments/x", f"deployments/{2**64}", "resources?after=%27")),
        *((f"GET /api/{path}", None) for path in ("stacks/demo/%00", "deployments?status=x")),
    ]
    answers = [(line, str(body)[:40], server.request(line, body)) for line, body in requests]
    assert [(line, body, answer.text) for line, body, answer in answers if not 400 <= answer.status < 500] == []
    assert project.deployment() == before


@on_both_databases
@pytest.mark.parametrize("words", ["%25", "_", "%27+OR+1=1--", "%5C", "%00"])
def test_searched_words_are_only_words(project, server, words):
    project.init("a").run(UP)
    assert len(server.items("/api/resources?q=COMMAND+demo")) == 1
    assert server.items(f"/api/resources?q={words}") == server.items(f"/api/stacks?q={words}") == []


def test_an_exported_cell_is_no_formula(server):
    server.call("PUT /api/teams/ci", {})
    subject = '=HYPERLINK("a","b")'
    server.call("POST /api/trusts", {"issuer": "http://127.0.0.1:1", "audience": "a", "subject": subject, "team": "ci"})
    _, row = csv.DictReader(io.StringIO(server.request("GET /api/audit/export?format=csv&q=trust.added").text))
    assert row["detail"].startswith(f"'{subject}")
