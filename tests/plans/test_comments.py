"""`purlin comment`."""

import time

import pytest

from .project import MARK, thing
from .services import STRANGER

MARKER = "<!-- purlin: update/organization/demo/dev -->"


@pytest.fixture(params=["github", "gitlab"])
def service(request, project):
    service = request.getfixturevalue(request.param)
    project.env |= service.variables()
    project.write("comment.md", f"{MARKER}\nnews")
    return service


def test_a_later_run_updates_its_comment(project, service):
    for value in ("one", "two"):
        text = project.declare(a=thing(value=value)).run("preview --format markdown").stdout
        project.run("comment", stdin=text)
        assert service.bodies() == [text] and value in text
    project.stacks("prod").run("comment", stdin=project.run("preview --format markdown").stdout)
    project.run("comment comment.md --key other")
    assert len(service.comments) == 3 and service.bodies()[0] == text


def test_it_pages_and_leaves_strangers_comments_alone(project, service):
    service.add(f"{MARKER}\nforged", STRANGER)
    for number in range(230):
        service.add(f"remark {number}", STRANGER)
    ours = service.add(f"{MARKER}\nold")
    assert "Updated" in project.run("comment comment.md").text
    assert ours["body"].endswith("news") and service.bodies()[0].endswith("forged") and len(service.comments) == 232


def test_an_apps_token_cannot_ask_who_it_is(project, github):
    github.pages["/user"] = lambda _: (403, {"message": "Resource not accessible by integration"}, {})
    github.add(f"{MARKER}\nforged", STRANGER)
    github.add(f"{MARKER}\nold")["user"]["type"] = "Bot"
    project.run("comment", stdin=f"{MARKER}\nnews", **github.variables())
    assert [body.split()[-1] for body in github.bodies()] == ["forged", "news"]


@pytest.mark.long
def test_it_waits_out_a_rate_limit(project, service):
    used_up = {"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": str(int(time.time()) + 1)}
    service.faults = [("GET", (403, {"message": "API rate limit exceeded"}, used_up), False)]
    service.faults += [("POST", (429, b"Retry later", {"Retry-After": "1"}), False)]
    assert project.run("comment comment.md").text.count("waiting") == 2 and len(service.comments) == 1

    service.faults = [("GET", (429, {}, {"Retry-After": "3600"}), False)]
    project.fails("comment comment.md", "3600s", "try again later")


@pytest.mark.ci_cases("github-False")
@pytest.mark.parametrize("lands", [False, True])
def test_a_post_without_a_clear_answer_is_not_doubled(project, service, lands):
    service.faults = [("GET", (503, b"", {}), False), ("POST", (502, b"Bad gateway", {}), lands)]
    project.run("comment comment.md")
    assert len(service.comments) == 1 and not service.faults


def test_errors_say_what_to_do(project, service):
    wrong = dict.fromkeys(["GITHUB_TOKEN", "GITLAB_TOKEN"], f"{MARK}-wrong")
    assert MARK not in project.fails("comment comment.md", "401", "check the token", **wrong)
    project.fails("comment comment.md", "_TOKEN", code=2, GITHUB_TOKEN=None, GITLAB_TOKEN=None)
    project.fails("comment comment.md --pr 13", "404", "pull request's number")
    project.fails("comment comment.md --repo ../admin", "not a repository", code=2)
    project.fails("comment", "nothing to post", code=2)
    service.faults = [("POST", (403, {"message": "Forbidden"}, {}), False), ("GET", (200, {}, {}), False)]
    project.fails("comment comment.md", "did not answer with a list")
    project.fails("comment comment.md", "403", "pull-requests: write")
    assert service.comments == []


def test_outside_ci_and_past_the_limit(project, gitlab):
    flags = f"--service gitlab --repo acme/shop --pr 12 --api-url {gitlab.url}/api/v4"
    project.run(f"comment {flags}", stdin="line\n" * 20_000, GITLAB_TOKEN=gitlab.variables()["GITLAB_TOKEN"])
    (body,) = gitlab.bodies()
    assert len(body) <= 65_536 and "cut short" in body
