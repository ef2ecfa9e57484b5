"""`purlin console` answers only to the token in the address that it prints."""

import re
from pathlib import Path

import pytest

from tests.cli.conftest import PURLIN, UP, Project
from tests.terraform.servers.process import running
from tests.terraform.servers.purlin import Caller

ROUTES = re.findall(r"\b(GET|POST|PUT|DELETE) +(/\S*)", Path(__file__).with_name("routes.txt").read_text())


@pytest.fixture
def start(tmp_path, cleanup):
    project = Project(tmp_path, tmp_path / "bytecode").yaml()
    project.run("stack init dev")
    project.run(UP)

    def start(name="log"):
        log, env = tmp_path / name, {name: project.env[name] for name in ("PULUMI_HOME", "PULUMI_BACKEND_URL")}
        cleanup.enter_context(running([PURLIN, "console"], log, lambda: "\n" in log.read_text(), env))
        url, token = re.search(r"(http://\S+)/\?token=(\S{40,})", log.read_text()).groups()
        return Caller(url), token

    return start


def cookie_of(console, token):
    return console.request(f"GET /?token={token}").headers["set-cookie"].split(";")[0]


def test_nothing_is_served_without_the_token(start):
    console, token = start()
    assert len(ROUTES) > 50
    for method, path in ROUTES:
        path = re.sub(r"{\w+}", "1", path.replace("{project}/{name}", "demo/dev"))
        console.refused(f"{method} {path}", 401, "the whole address that `purlin console` printed")
    name = cookie_of(console, token).split("=")[0]
    for wrong in ("", token[:-1], f"{token}x"):
        console.refused(f"GET /?token={wrong}", 401, "needs its token")
        console.refused("GET /", 401, "needs its token", Cookie=f"{name}={wrong}")


def test_the_token_is_exchanged_for_a_cookie_and_left_nowhere(start, tmp_path):
    console, token = start()
    answer = console.request(f"GET /search?q=demo&token={token}")
    assert (answer.status, answer.headers["location"]) == (303, "/search?q=demo")
    assert answer.headers.get_all("referrer-policy") == ["no-referrer"] and token not in str(answer.headers)
    assert answer.headers["set-cookie"].endswith("; HttpOnly; SameSite=Lax")
    assert "demo/dev" in console.request("GET /", Cookie=cookie_of(console, token)).text
    assert console.request(f"GET //elsewhere.example?token={token}").headers["location"] == "/elsewhere.example"
    assert (tmp_path / "log").read_text().count(token) == 1


def test_another_sites_name_is_refused_even_with_the_token(start):
    console, token = start()
    for host in ("elsewhere.example", "127.0.0.1.elsewhere.example:80", ""):
        console.refused(f"GET /?token={token}", 403, "answers only at", Host=host)
        console.refused("GET /", 403, "answers only at", Host=host, Cookie=cookie_of(console, token))


def test_two_consoles_share_neither_token_nor_cookie(start):
    (first, token), (second, other_token) = start("first"), start("second")
    cookie, other_cookie = cookie_of(first, token), cookie_of(second, other_token)
    assert cookie.split("=")[0] != other_cookie.split("=")[0]
    assert [second.request(f"GET /?token={token}").status, second.request("GET /", Cookie=cookie).status] == [401, 401]
    assert [each.request("GET /", Cookie=f"{cookie}; {other_cookie}").status for each in (first, second)] == [200, 200]
