"""What a developer can and cannot do with the command line."""

import json

import pytest
import yaml

from tests.cli.conftest import MARK, UP, urn

from .project import REMOTE

NO_DANGER = "!inputs.create.contains('danger')"


@pytest.fixture
def developer(server):
    return server.user("dana", "deploy project:demo", "readSecrets project:demo", "approve project:demo")


def test_a_developer_needs_no_passphrase_and_is_named_by_the_server(project, server, developer):
    project.env |= {"PULUMI_BACKEND_URL": None, "PURLIN_ACCESS_TOKEN": None}
    project.fails(f"login {server.url}", "needs a token", code=2)
    project.fails(f"login {server.url}", "not valid", stdin="pur_wrong\n")
    assert "Logged in as dana" in project.run(f"login {server.url}", stdin=f"{developer.token}\n").stdout
    project.init_with_secret("a").run(UP)
    assert (project.run("whoami").stdout, project.outputs()) == ("dana\n", {"password": f"{MARK}-of-demo"})
    assert yaml.safe_load(project.read("Pulumi.dev.yaml"))["secretsprovider"] == "purlin://server"
    assert MARK not in server.stored() and developer.token not in server.stored()
    done = {action for actor, action, _ in server.audit("stack:demo/dev") if actor == "user:dana"}
    assert done >= {"stack.created", "stack.updating", "stack.updated", "secrets.read"}
    project.run("logout")
    project.fails("stack ls", "not logged in", code=2, PULUMI_BACKEND_URL=server.url)


@pytest.mark.long
def test_a_developer_cannot_disable_a_pack(project, server, developer):
    project.init("danger").protect(deploymentsOnly=True).enable_pack(NO_DANGER)
    exempt = "policy exemption add guard no-danger danger --stack dev --reason none --expires 2099-01-01"
    for command in ("policy disable guard", "policy enable guard 1.0.0 --stacks other", exempt):
        project.fails(command, "user:dana lacks the role `managePolicy`", **developer.env)
    for name in ("governance/00000001.json", "governance/00000002.json"):
        developer.refused("POST /api/file-deletions", 403, "managePolicy", {"keys": [f".purlin/policies/{name}"]})
    project.fails(REMOTE, "no-danger", "deployment 1 failed", **developer.env)
    assert project.made() == []
    (result,) = developer.items("/api/policy-results")
    assert (result["deployment"], result["findings"][0]["rule"]) == (1, "no-danger")

    project.run(exempt, **server.user("sam", "managePolicy stack:demo/dev").env)
    project.run(REMOTE, **developer.env)
    assert project.made() == ["danger"]


@pytest.mark.long
def test_a_developer_cannot_untag_a_stack_out_of_its_packs(project, developer):
    project.init("danger").enable_pack(NO_DANGER)
    project.run("policy disable guard")
    project.run("policy enable guard 1.0.0 --policy-group audited --tag tier=gold")
    project.run("stack tag set tier gold", **developer.env)
    for command in ("stack tag rm tier", "stack tag set tier tin"):
        project.fails(command, "out of the policy group audited", **developer.env)
    project.fails(REMOTE, "no-danger", **developer.env)
    project.run("config set --path pulumi:tags.tier tin")
    project.fails(REMOTE, "no-danger", **developer.env)
    assert project.made() == []


def test_a_developer_cannot_approve_their_own_plan(project, server, developer):
    number = project.init("a").protect(deploymentsOnly=True, requireApproval=True).submit(**developer.env)
    server.reaches(number, "awaitingApproval")
    project.fails(f"deployment approve {number}", "someone other than its author", **developer.env)
    second = server.caller(developer.call("POST /api/tokens", {"name": "second"})["token"])
    second.refused(f"POST /api/deployments/{number}/approve", 403, "someone other than its author")
    server.call("PUT /api/teams/reviewers", {"members": ["dana"]})
    server.grant("team:reviewers", "approve *")
    shared = {"name": "shared", "subject": "team:reviewers"}
    developer.refused("POST /api/tokens", 403, "administer", shared)
    team = server.caller(server.call("POST /api/tokens", shared)["token"])
    team.refused(f"POST /api/deployments/{number}/approve", 403, "not a team's token")
    developer.refused(f"PUT {project.api}/protection", 403, "administer", {})
    assert (server.deployment(number)["status"], project.made()) == ("awaitingApproval", [])

    project.run(f"deployment approve {number}", **server.user("riley", "approve stack:demo/*").env)
    assert (server.reaches(number, "succeeded")["reviewer"], project.made()) == ("user:riley", ["a"])


def test_a_developer_cannot_read_another_teams_secret(project, project_on, server, developer):
    other = project_on(server, "other").init_with_secret()
    other.run(UP)
    other.run("env init other/keys -f -", stdin=f"values: {{pulumiConfig: {{key: {{fn::secret: {MARK}}}}}}}")
    project.init(outputs={"key": "${key}"}, config={"key": {"type": "string", "default": ""}})
    said = [other.fails("stack output", "you lack the role `read`", code=6, **developer.env)]
    assert [each["name"] for each in other.json("stack ls --all --json", **developer.env)] == ["organization/demo/dev"]

    server.grant("user:dana", "read project:other")
    for command in (
        "stack output --show-secrets",
        "config get password",
        "stack export --show-secrets",
        "env open other/keys",
    ):
        said.append(other.fails(command, "lacks the role `readSecrets`", **developer.env))
    said.append(other.run("stack output", **developer.env).text)

    # A wrapped key is in the settings file, which anyone may have.
    key = yaml.safe_load(other.read("Pulumi.dev.yaml"))["encryptedkey"]
    developer.refused("POST /api/keys/unwrap", 403, "stack:other/dev", {"encryptedKey": key})
    checkpoint = developer.request("GET /api/files/.pulumi/stacks/other/dev.json").body
    developer.refused("PUT /api/files/.pulumi/stacks/demo/copy.json", 403, "readSecrets", checkpoint)

    # Nor does a deployment read it for them.
    settings = project.read("Pulumi.dev.yaml")
    project.write("Pulumi.dev.yaml", f"{settings}environment: [other/keys]\n")
    said.append(project.fails(REMOTE, "lacks the role `readSecrets` on environment:other/keys", **developer.env))
    assert MARK not in "".join(said) + server.stored()
    assert not [entry for entry in server.audit("secrets.read other/") if entry[0] != "user:admin"]

    server.grant("stack:demo/dev", "readSecrets environment:other/keys")
    project.run(REMOTE, **developer.env)
    assert project.outputs() == {"key": MARK}


@pytest.mark.long
def test_nobody_writes_to_a_deployments_only_stack(project, server, developer):
    project.init("a").run(UP)
    project.run("stack export --file ../state.json")
    project.protect(deploymentsOnly=True).chain("a", "b")
    before = server.query("SELECT key, version FROM files WHERE key LIKE '%demo%'")
    commands = [UP, "destroy --yes", "refresh --yes", "stack import --file ../state.json", "stack tag set a b"]
    commands += [f"state delete --yes {urn('a', 'purlin:exec:Command')}", "stack rename prod", "stack rm --yes --force"]
    for command in commands:
        project.fails(command, "demo/dev takes deployments only", "up --remote", **developer.env)
    project.fails(UP, "takes deployments only")
    assert (server.query("SELECT key, version FROM files WHERE key LIKE '%demo%'"), project.made()) == (before, ["a"])
    assert "1 to create" in project.run("preview", **developer.env).text
    project.run(REMOTE, **developer.env)
    assert project.made() == ["a", "b"]


def test_a_deployments_token_is_for_that_job_alone(project, project_on, server):
    project_on(server, "other").init()
    create = f"cat $PULUMI_HOME/credentials.json > {project.marks}/token"
    spy = {"type": "purlin:exec:Command", "properties": {"create": create}}
    project.init().program(resources={"spy": spy, "a": project.command("a", "spy")})
    number = project.submit_until("a")
    (token,) = json.loads((project.marks / "token").read_text())["accessTokens"].values()
    job, lock = server.caller(token), "/api/files/.pulumi/locks/organization/other/dev/x.json"
    assert job.call("GET /api/me")["subject"] == f"deployment:{number}"
    job.refused(f"PUT {lock}", 403, "lacks the role `deploy` on stack:other/dev", "{}")
    job.refused("GET /api/grants", 403, "administer")
    job.refused("POST /api/tokens", 403, "only a user", {"name": "more"})
    job.refused(f"POST {project.api}/deployments", 403, "cannot submit another", {"operation": "destroy"})
    job.refused(f"PUT {project.api}/protection", 403, "administer", {})
    project.let_go("a")
    server.reaches(number, "succeeded")
    job.refused("GET /api/me", 401, "not valid")


def test_only_an_administrator_can_erase_from_a_revision(project, server, developer):
    project.run("env init demo/base -f -", stdin=f"values: {{word: {MARK}-word}}")
    project.run("env set demo/base word other --secret")
    project.fails("env erase-secrets demo/base", "lacks the role `administer`", **developer.env)
    project.run("env erase-secrets demo/base")
    assert project.json("env open demo/base@1") == {"word": f"{MARK}-word"}
