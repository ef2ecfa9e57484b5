"""What follows from a change: redeployments, scheduled work and webhooks."""

from datetime import datetime, timedelta, timezone

import pytest

from tests.cli.conftest import MARK, UP, urn, wait_until
from tests.terraform.servers.purlin import OPEN

from .conftest import on_both_databases
from .project import REMOTE
from .receiver import receiving


@pytest.fixture
def receiver(server):
    with receiving(server) as receiver:
        yield receiver


def reading(project, environment, *names):
    """Its output `size` is the environment's."""
    project.run(f"env init {environment} -f -", stdin="values: {pulumiConfig: {size: 1}}")
    project.init(*names, config={"size": {"type": "integer"}}, outputs={"size": "${size}"})
    project.run(f"config env add {environment} --yes")
    return project


def following(project, upstream):
    reference = {"type": "pulumi:pulumi:StackReference", "properties": {"name": f"organization/{upstream}/dev"}}
    return project.program(resources={"up": reference}, outputs={"size": "${up.outputs.size}"})


def settled(server):
    """As (stack, cause, status). A deployment queues those that follow from it before it ends."""
    wait_until(lambda: not OPEN & {each["status"] for each in server.items("/api/deployments")})
    return [(each["stack"], each["cause"], each["status"]) for each in server.items("/api/deployments")[::-1]]


@on_both_databases
def test_a_changed_environment_redeploys_its_dependant_and_is_told_to_a_webhook(project, server):
    reading(project, "shared/sizes").run(REMOTE)
    editor = server.user("eli", "deploy environment:shared/*")
    with receiving(server) as receiver:
        project.run("env set shared/sizes pulumiConfig.size 2", **editor.env)
        deployment = server.reaches(2, "succeeded")
        assert (deployment["cause"], deployment["author"], project.outputs()) == (
            "environment",
            "user:eli",
            {"size": 2},
        )
        (changed,), (updated,), (ended,) = map(
            receiver.awaits, ["environment.changed", "update.succeeded", "deployment.ended"]
        )
    assert (changed["object"], changed["actor"], changed["data"]["revision"]) == (
        "environment:shared/sizes",
        "user:eli",
        2,
    )
    assert (updated["url"], ended["data"]["id"]) == (f"{server.url}/stacks/demo/dev/updates/2", 2)
    _, headers, body = receiver.requests[0]
    assert receiver.is_signed(headers, body) and not receiver.is_signed(headers, body.replace(b"eli", b"eve"))
    assert receiver.secret not in server.stored() and MARK not in server.stored()


@pytest.mark.long
@on_both_databases
def test_changes_during_a_deployment_queue_one_more(project, server):
    reading(project, "sizes", "a").submit_until("a")
    project.run("env set sizes pulumiConfig.size 2")
    project.let_go("a")
    assert (len(settled(server)), project.outputs()) == (2, {"size": 2})

    project.chain("a", "b", config={"size": {"type": "integer"}}, outputs={"size": "${size}"}).submit_until("b")
    for size in (3, 4, 5):
        project.run(f"env set sizes pulumiConfig.size {size}")
    project.let_go("b")
    assert [cause for _, cause, _ in settled(server)[2:]] == ["request", "environment"]
    assert (project.outputs(), project.made()) == ({"size": 5}, ["a", "b"])


@pytest.mark.long
def test_a_changed_output_goes_down_the_chain_and_an_unchanged_one_does_not(project, project_on, server):
    reading(project, "sizes").run(REMOTE)
    middle, last = project_on(server, "middle").init(), project_on(server, "last").init()
    following(middle, "demo").run(REMOTE)
    following(last, "middle").run(REMOTE)
    project.run("env set sizes pulumiConfig.size 2")
    causes = [("demo/dev", "environment"), ("middle/dev", "upstream"), ("last/dev", "upstream")]
    assert (settled(server)[3:], last.outputs()) == ([(*each, "succeeded") for each in causes], {"size": 2})
    project.run("env set sizes unrelated true")
    assert settled(server)[6:] == [("demo/dev", "environment", "succeeded")]
    project.fails("destroy --remote --yes", "middle/dev still reads the outputs of demo/dev")
    project.run("destroy --yes --force")
    assert settled(server)[7:] == [("demo/dev", "request", "failed")]


@pytest.mark.long
def test_stacks_that_read_each_other_do_not_loop(project_on, server):
    one, other = (project_on(server, name).init(outputs={"size": "x"}) for name in ("one", "other"))
    for project in (one, other):
        project.run(REMOTE)
    for project, upstream in ((one, "other"), (other, "one")):
        following(project, upstream)
        project.write("Pulumi.yaml", project.read("Pulumi.yaml").replace("size}", "size}+"))
        project.run(REMOTE)
    assert settled(server)[3:] == [("other/dev", "request", "succeeded"), ("one/dev", "upstream", "succeeded")]


@pytest.mark.long
def test_a_redeployment_is_never_a_rollback_and_can_be_turned_off(project, server):
    reading(project, "sizes", "a").run(REMOTE)
    project.chain("a", "b").run(UP)
    project.run("env set sizes pulumiConfig.size 2")
    assert len(settled(server)) == 1
    project.run(REMOTE)
    server.call(f"PUT {project.api}/schedule", {"redeploy": False})
    project.run("env set sizes pulumiConfig.size 3")
    assert len(settled(server)) == 2


@pytest.mark.long
def test_a_redeployment_waits_for_approval_unless_it_changes_nothing(project, server, receiver):
    reading(project, "sizes").run(REMOTE)
    project.protect(deploymentsOnly=True, requireApproval=True).run("env set sizes unrelated true")
    server.reaches(2, "skipped")
    project.run("env set sizes pulumiConfig.size 2")
    assert receiver.awaits("deployment.awaitingApproval")[0]["data"]["id"] == 3
    server.refused("POST /api/deployments/3/approve", 403, "other than its author")
    assert project.outputs() == {"size": 1}


@on_both_databases
def test_drift_is_found_on_a_schedule_and_told_once(project, server, receiver):
    path = project.marks / "kept"
    file = {"type": "purlin:fs:File", "properties": {"path": str(path), "content": "as deployed"}}
    project.init().program(resources={"file": file}).run(REMOTE)
    server.call(f"PUT {project.api}/schedule", {"driftSeconds": 1})
    wait_until(lambda: server.call(f"GET {project.api}")["drifted"] is False)
    path.write_text("by hand")
    assert receiver.awaits("drift.detected")[0]["object"] == "stack:demo/dev"
    wait_until(lambda: sum(each["reason"] == "the stack has drifted" for each in project.deployments()) >= 2)
    server.call(f"PUT {project.api}/schedule", {"driftSeconds": None})
    assert "Drifted" in server.request("GET /").text and path.read_text() == "by hand"
    sent = [each["event"]["type"] for each in server.items(f"{receiver.api}/deliveries")]
    assert (sent.count("drift.detected"), len(project.json("stack history --json"))) == (1, 1)


@pytest.mark.long
@on_both_databases
def test_a_stack_is_destroyed_when_its_time_is_up(project, server):
    path = project.marks / "kept"
    project.init().program(
        resources={"file": {"type": "purlin:fs:File", "properties": {"path": str(path), "content": ""}}}
    )
    project.run(UP)
    now = datetime.now(timezone.utc)
    server.refused(f"PUT {project.api}/schedule", 400, "has passed", {"expires": now.isoformat()})
    assert path.exists()
    server.call(
        f"PUT {project.api}/schedule", {"expires": (datetime.now(timezone.utc) + timedelta(seconds=3)).isoformat()}
    )
    wait_until(project.deployments)
    assert (settled(server), path.exists()) == ([("demo/dev", "expiry", "succeeded")], False)
    assert server.call(f"GET {project.api}")["schedule"]["expires"] is None


@pytest.mark.long
def test_violations_and_failures_are_told_within_a_webhooks_scope(project, project_on, server):
    project.init("danger").enable_pack("!inputs.create.contains('danger')")
    with receiving(server, scope="project:demo", events=["policy.violated", "update.failed"]) as receiver:
        project_on(server, "other").init("danger").fails(REMOTE, "no-danger")
        project.fails(REMOTE, "no-danger")
        project.program(resources={"a": {"type": "purlin:exec:Command", "properties": {"create": "exit 3"}}}).fails(UP)
        (violated,), (failed,) = receiver.awaits("policy.violated"), receiver.awaits("update.failed")
        assert len(server.items(f"{receiver.api}/deliveries")) == 2
    assert (violated["data"]["blocked"], violated["data"]["violations"][0]["rule"]) == (True, "no-danger")
    assert violated["object"] == failed["object"] == "stack:demo/dev"


@pytest.mark.long
@on_both_databases
def test_a_delivery_is_tried_again_logged_and_redelivered(server, receiver):
    receiver.statuses = [302, 204]
    first = server.call(f"POST {receiver.api}/ping")
    wait_until(lambda: server.items(f"{receiver.api}/deliveries")[0]["status"] == "delivered")
    (delivery,) = server.items(f"{receiver.api}/deliveries")
    assert [attempt["status"] for attempt in delivery["attempts"]] == [302, 204]
    server.call(f"POST /api/deliveries/{first['id']}/redeliver")
    events = receiver.awaits("ping", 3)
    ids = [headers["webhook-id"] for _, headers, _ in receiver.requests]
    assert events[0] == events[2] and ids[0] == ids[1] != ids[2]
    assert {path for path, *_ in receiver.requests} == {"/s3cr3t-path"}
    assert MARK not in server.request("GET /api/webhooks").text + server.request("GET /webhooks/1").text


@pytest.mark.long
def test_slack_gets_a_users_text_as_text(server):
    with receiving(server, format="slack", name="<!channel> & <b|c>") as receiver:
        server.call(f"POST {receiver.api}/ping")
        (message,) = receiver.awaits()
    assert message["text"] == "A test of the webhook &lt;!channel&gt; &amp; &lt;b|c&gt;"
    assert message["blocks"][0]["text"]["type"] == "plain_text"


def test_an_internal_address_is_refused_unless_it_is_allowed(new_server):
    server = new_server("--allow-webhook-host", "127.0.0.1")
    with server.running(), receiving(server) as receiver:
        server.process.terminate()
        server.process.wait()
        server.flags = []
        with server.running():
            port = server.port
            for host in ("127.0.0.1", "localhost", "2130706433", "0x7f.1", "[::ffff:127.0.0.1]"):
                hook = {"name": "hook", "url": f"http://{host}:{port}/"}
                server.refused("POST /api/webhooks", 400, "is an internal address", hook)
            server.refused("POST /api/webhooks", 400, "https://", {"name": "hook", "url": "file:///tmp/hook"})
            server.call(f"POST {receiver.api}/ping")
            wait_until(lambda: server.items(f"{receiver.api}/deliveries")[0]["attempts"])
            assert "internal address" in server.items(f"{receiver.api}/deliveries")[0]["attempts"][0]["error"]
        assert receiver.requests == []


@pytest.mark.long
def test_a_stack_whose_deployment_failed_can_still_be_destroyed(project, server):
    failing = {"type": "purlin:exec:Command", "properties": {"create": "exit 3"}, "options": {"dependsOn": ["${a}"]}}
    project.init().program(resources={"a": project.command("a"), "b": failing}).fails(REMOTE)
    server.reaches(server.call(f"POST {project.api}/deployments", {"operation": "destroy"})["id"], "succeeded")
    assert server.call(f"GET {project.api}")["resources"] == 0


@pytest.mark.long
@pytest.mark.parametrize(
    "edit", ["state rename --yes {urn} renamed", "state delete --yes {urn}", "state taint {urn} --yes"]
)
def test_a_redeployment_never_undoes_an_edit_of_the_state(project, server, edit):
    reading(project, "sizes", "a").run(REMOTE)
    project.run("refresh --yes")
    project.run("env set sizes pulumiConfig.size 2")
    assert len(settled(server)) == 2
    project.run(edit.format(urn=urn("a", "purlin:exec:Command")))
    project.run("env set sizes pulumiConfig.size 3")
    assert (len(settled(server)), project.made()) == (2, ["a"])


@pytest.mark.long
@on_both_databases
def test_nobody_approves_what_their_own_change_has_queued(project, server):
    dana, eli = (server.user(name, "deploy *", "approve *") for name in ("dana", "eli"))
    reading(project, "sizes").run(REMOTE)
    project.protect(requireApproval=True).protect(deploymentsOnly=True)
    for number, editor in ((2, dana), (3, eli)):
        project.run(f"env set sizes pulumiConfig.size {number}", **editor.env)
        server.reaches(number, "awaitingApproval")
    assert server.deployment(2)["status"] == "superseded"
    soon = datetime.now(timezone.utc) + timedelta(seconds=3)
    dana.call(f"PUT {project.api}/schedule", {"expires": soon.isoformat()})
    eli.call(f"PUT {project.api}/schedule", {"redeploy": False})
    wait_until(lambda: len(project.deployments()) == 4)
    assert server.reaches(4, "awaitingApproval")["author"] == "user:dana"
    for number, editor in ((3, dana), (3, eli), (4, dana)):
        editor.refused(f"POST /api/deployments/{number}/approve", 403, "other than its author")
