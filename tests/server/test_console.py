"""The console, in a real browser."""

import re

import pytest
from playwright.sync_api import expect

from tests.cli.conftest import MARK, PURLIN, UP, wait_until
from tests.cli.conftest import Project as LocalProject
from tests.terraform.servers.process import running, tool

from .browser import browsing, look_at, with_provider
from .project import REMOTE
from .receiver import receiving

expect.set_options(timeout=60_000)
ON_GITHUB = {
    "PATH": f"{tool('workflows/bin')}:/usr/bin:/bin",
    "GITHUB_ACTIONS": "true",
    "GITHUB_REPOSITORY": "example/shop",
    "GITHUB_SERVER_URL": "https://github.com",
    "GITHUB_EVENT_NAME": "pull_request",
    "GITHUB_REF": "refs/pull/42/merge",
    "GITHUB_RUN_ID": "7",
}
MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture
def browser():
    with browsing() as browser:
        yield browser


@pytest.fixture
def office(new_server):
    """Its teams are the provider's groups."""
    with with_provider(new_server("--oidc-admin-group", "operators", "--allow-webhook-host", "127.0.0.1")) as server:
        for team, role in (("developers", "deploy"), ("developers", "readSecrets"), ("reviewers", "approve")):
            server.call(f"PUT /api/teams/{team}", {"groups": [team]})
            server.grant(f"team:{team}", f"{role} project:shop")
        yield server


def shop(project, replicas, *commands):
    def file(name, content, *needs):
        properties = {"path": name, "content": content}
        return {"type": "purlin:fs:File", "properties": properties, "options": {"dependsOn": list(needs)}}

    resources = {
        "database": file(str(project.marks / "database"), "engine = postgres\n"),
        "service": file(str(project.marks / "service"), f"replicas = {replicas}\nport = 8080\n", "${database}"),
    }
    resources |= {name: project.command(name, "service") for name in commands}
    config, outputs = (
        {"password": {"type": "string", "secret": True}},
        {"password": "${password}", "replicas": replicas},
    )
    return project.program(resources=resources, config=config, outputs=outputs)


def follow(page, name, role="link"):
    with page.expect_navigation():
        page.get_by_role(role, name=name).first.click()


@pytest.mark.long
def test_a_plan_is_submitted_by_one_person_and_approved_by_another(browser, office, project_on):
    dana = browser.as_person(office, "dana", "/tokens")
    dana.get_by_label("Name", exact=True).fill("laptop")
    follow(dana, "Create token", "button")
    project = project_on(office, "shop")
    project.env |= ON_GITHUB | {"PURLIN_ACCESS_TOKEN": dana.locator(".secret").inner_text()}
    shop(project, 2).run("stack init dev")
    project.run(f"config set --secret password {MARK}")
    project.run(REMOTE)
    shop(project.protect(deploymentsOnly=True, requireApproval=True), 3, "migrate").commit("Scale the service")
    project.git("remote add origin https://github.com/example/shop.git")
    project.hold("migrate")
    office.reaches(project.submit(), "awaitingApproval")

    dana.goto("/")
    follow(dana, "Review")
    expect(dana.locator("#standing")).to_contain_text("You cannot approve it")
    expect(dana.get_by_role("button", name="Approve")).to_have_count(0)

    riley = browser.as_person(office, "riley", "/deployments/2")
    expect(riley.locator("#plan")).to_contain_text(re.compile("migrate.*replicas = 2.*replicas = 3", re.S))
    look_at(riley, "deployment-awaiting")
    follow(riley, "Approve", "button")
    # Neither page is loaded again.
    for page in (riley, dana):
        expect(page.locator("#standing")).to_have_attribute("data-status", "applying")
        expect(page.locator("#log")).to_contain_text(re.compile(r"service\s+updated"))
    look_at(riley, "deployment-applying")
    project.let_go("migrate")
    expect(riley.locator("#standing")).to_have_attribute("data-status", "succeeded")
    expect(riley.locator("#log")).to_contain_text("1 updated")
    assert project.made() == ["migrate"]

    follow(riley, "See the stack's timeline")
    look_at(riley, "timeline")
    links = {
        link.inner_text(): link.get_attribute("href") for link in riley.locator(".timeline li").first.locator("a").all()
    }
    commit = project.git("rev-parse HEAD")
    assert links[commit[:7]] == f"https://github.com/example/shop/commit/{commit}"
    assert links["Pull request 42"] == "https://github.com/example/shop/pull/42"
    follow(riley, "Version 2: Scale the service")
    expect(riley.locator("#diff")).to_contain_text(re.compile("replicas = 2.*replicas = 3", re.S))
    expect(riley.locator("main")).to_contain_text("Approved by riley@example.com")
    look_at(riley, "update")

    follow(riley, "Sign out", "button")
    riley.goto("/deployments/2")
    expect(riley.get_by_role("heading")).to_have_text("Sign in")
    look_at(riley, "sign-in")


@pytest.mark.long
def test_groups_decide_what_a_person_may_do(browser, office):
    stranger = browser.as_person(office, "sam")
    expect(stranger.locator("main")).to_contain_text("You have no role yet")
    look_at(stranger, "no-role")
    assert stranger.goto("/audit").status == 403
    look_at(stranger, "refused")
    assert browser.as_person(office, "ada", "/audit").get_by_text("sam@example.com").count() > 0
    expect(browser.as_person(office, "unverified").locator("main")).to_contain_text("has not verified")
    office.call("PUT /api/users/sam@example.com", {"disabled": True})
    assert stranger.goto("/").status == 401
    expect(browser.as_person(office, "sam").locator("main")).to_contain_text("disabled")
    office.caller().refused("GET /sign-in/callback?code=a&state=b", 400, "did not begin that sign-in")


@pytest.mark.long
def test_every_page_empty_and_full(browser, server, project_on):
    page = browser.with_token(server)
    lists = ["", "search", "deployments", "environments", "policy", "teams", "webhooks"]
    for path in lists:
        page.goto(f"/{path}")
        expect(page.locator(".empty h2")).to_be_visible()
        look_at(page, f"empty-{path or 'stacks'}")

    project = project_on(server, "shop")
    with receiving(server, name="Team chat"):
        project.run("env init shop/dev -f -", stdin=f"values: {{pulumiConfig: {{password: {{fn::secret: {MARK}}}}}}}")
        project.run("env set shop/dev region eu-west-1")
        shop(project, 2, "migrate").run("stack init dev")
        project.run("config env add shop/dev --yes")
        project.enable_pack("!inputs.create.contains('danger')")
        project.run(f"{REMOTE} --message 'Open the shop'")
        project_on(server, "billing").init("danger").fails(REMOTE, "no-danger")
        (project.marks / "service").write_text("by hand")
        server.reaches(server.call(f"POST {project.api}/deployments", {"operation": "drift"})["id"], "succeeded")
        wait_until(lambda: {each["status"] for each in server.items("/api/webhooks/1/deliveries")} == {"delivered"})
    server.call("PUT /api/teams/platform", {"groups": ["platform-engineers"]})

    stack = "stacks/shop/dev"
    others = [stack, f"{stack}/graph", f"{stack}/settings", "environments/shop/dev", "deployments/2", "webhooks/1"]
    for path in [*lists, *others, "teams/roles", "teams/users", "tokens", "audit"]:
        assert page.goto(f"/{path}").status == 200
        assert page.locator(".empty").count() == 0 and MARK not in page.content(), path
        look_at(page, path.replace("/", "-") or "stacks")
    page.goto("/")
    expect(page.get_by_role("row", name="shop/dev")).to_contain_text("Drifted")
    page.goto("/search?q=file+serv")
    follow(page, "service")
    expect(page.locator("main")).to_contain_text("replicas = 2")
    look_at(page, "resource")

    for path in (stack, "environments/shop/dev"):
        reads = len(server.audit("secrets.read"))
        page.goto(f"/{path}")
        follow(page, "Reveal secrets", "button")
        assert MARK in page.content() and len(server.audit("secrets.read")) > reads
    reader = browser.with_token(server.user("robin", "read *"))
    reader.goto(f"/{stack}")
    assert "[secret]" in reader.content() and "Reveal secrets" not in reader.content()


@pytest.mark.long
def test_an_administrators_forms(browser, server, project):
    project.init()
    page = browser.with_token(server)
    page.on("dialog", lambda question: question.accept())

    def send(path, button, **fields):
        page.goto(path)
        for name, value in fields.items():
            field = page.locator(f"main [name={name}]").first
            field.check() if value is True else field.select_option(value) if name == "role" else field.fill(value)
        follow(page, button, "button")

    send("/teams/users", "Add user", name="dana")
    send("/teams", "Create team", name="platform", groups="a, b", members="dana")
    send("/teams/roles", "Grant", subject="team:platform", role="deploy", scope="project:demo")
    send("/tokens", "Create token", name="robot", subject="team:platform")
    robot = server.caller(page.locator(".secret").inner_text())
    assert [each["name"] for each in robot.items("/api/stacks")] == ["demo/dev"]
    assert server.items("/api/teams") == [{"name": "platform", "groups": ["a", "b"], "members": ["dana"]}]
    send("/stacks/demo/dev/settings", "Save protection", deployments_only=True)
    send("/stacks/demo/dev/settings", "Save schedule", expires="2099-01-01T12:30")
    stack = server.call(f"GET {project.api}")
    assert stack["protection"] == {"deploymentsOnly": True, "requireApproval": False}
    assert stack["schedule"] == {"redeploy": True, "driftSeconds": None, "expires": "2099-01-01T12:30:00.000Z"}
    send("/webhooks", "Create webhook", name="chat", url="http://127.0.0.1:1/hook")
    expect(page.locator(".secret")).to_contain_text("whsec_")
    send("/webhooks/1", "Send a test")
    send("/webhooks/1", "Redeliver")
    assert len(server.items("/api/webhooks/1/deliveries")) == 2
    send("/webhooks/1", "Remove")
    send("/teams/roles", "Remove deploy from team:platform")
    robot.refused("GET /api/stacks", 403, "lacks the role")
    assert server.items("/api/webhooks") == []
    send("/tokens", "Revoke robot")
    robot.refused("GET /api/me", 401, "not valid")


@pytest.mark.long
def test_the_keyboard_is_enough(browser, server, project):
    project.init("a").run(UP)
    page, keys = (page := browser.with_token(server)), page.keyboard
    keys.press("Tab")
    expect(page.get_by_role("link", name="Skip to content")).to_be_in_viewport()
    keys.press("/")
    keys.type("demo\n")
    page.wait_for_url("**/?q=demo")
    for key in ("Tab", "Enter", "Tab", "Tab", "Tab", "Enter"):
        keys.press(key)
    page.wait_for_url("**/stacks/demo/dev")
    light = page.evaluate("getComputedStyle(document.body).backgroundColor")
    page.locator("#theme").press("Enter")
    page.reload()
    expect(page.locator("body")).not_to_have_css("background-color", light)


def test_users_text_stays_text(browser, server, project):
    echo = {"type": "purlin:exec:Command", "name": MARKUP, "properties": {"create": f"echo '{MARKUP}' >&2; exit 1"}}
    file = {
        "type": "purlin:fs:File",
        "name": MARKUP,
        "properties": {"path": str(project.marks / "a"), "content": MARKUP},
    }
    project.init().program(resources={"file": file}, outputs={MARKUP: MARKUP}).run(f"{REMOTE} --message '{MARKUP}'")
    project.run(f"stack tag set note '{MARKUP}'")
    project.run("env init demo/dev -f -", stdin=f"values: {{a: '{MARKUP}'}}")
    project.program(resources={"file": file, "echo": echo}).fails(REMOTE)
    facts = {"git.head": MARKUP, "ci.build.url": "javascript:alert(1)", "vcs.kind": MARKUP}
    server.reaches(
        server.call(f"POST {project.api}/deployments", {"operation": "refresh", "facts": facts})["id"], "succeeded"
    )
    server.call("POST /api/tokens", {"name": MARKUP})
    page, stack = browser.with_token(server), "stacks/demo/dev"
    paths = [stack, f"{stack}/graph", f"{stack}/updates", f"{stack}/updates/1", "search", "environments/demo/dev"]
    for path in [*paths, "deployments", "deployments/1", "deployments/2", "tokens", "audit"]:
        page.goto(f"/{path}")
        assert "<img src=x" in page.locator("main").text_content() and page.locator("main img").count() == 0, path
        assert page.locator("[href^=javascript]").count() == 0
    assert "<img" not in server.call("GET /deployments/2/live?after=0")["html"]


@pytest.mark.long
def test_the_local_console_reads_any_backend_and_changes_nothing(browser, tmp_path):
    project = LocalProject(tmp_path, tmp_path / "bytecode")
    project.yaml(f"outputs: {{key: {{fn::secret: {MARK}}}, size: 1}}").run("stack init dev")
    project.run(UP)
    log, env = tmp_path / "log", {name: project.env[name] for name in ("PULUMI_HOME", "PULUMI_BACKEND_URL")}
    with running([PURLIN, "console", "--port", "0"], log, lambda: "is at" in log.read_text(), env):
        page = browser.window(address := re.search(r"http://\S+", log.read_text())[0])
        assert page.goto("/").status == 401
        page.goto(address)
        assert "token" not in page.url + page.evaluate("document.referrer + document.cookie")
        follow(page, "demo/dev")
        assert "[secret]" in page.content() and page.locator("form[method=post]").count() == 0
        look_at(page, "local")
        project.yaml("outputs: {size: 2}").run(UP)
        project.run("stack init prod")
        wait_until(lambda: "demo/prod" in page.request.get("/").text())
        follow(page, "Timeline")
        follow(page, "Version 2")
        expect(page.locator("#diff")).to_contain_text("size")
        for path in ("/search", "/environments", "/policy", "/stacks/demo/dev/graph"):
            assert page.goto(path).status == 200
        for path in ("/stacks/demo/dev", "/api/file-deletions", "/api/stacks/demo/dev/secrets"):
            assert page.request.post(path).status in (403, 404, 405)
        assert page.request.get("/api/files/.pulumi/stacks/demo/dev.json").status == 404
        assert page.request.get("/", headers={"Host": "elsewhere.example"}).status == 403
