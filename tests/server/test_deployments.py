"""From a submission to its end."""

import hashlib
import os
import signal
import sys

import pytest

from tests.cli.conftest import KIT, MARK, UP, wait_until
from tests.terraform.servers.process import children_of, tool

from .conftest import on_both_databases
from .project import REMOTE, archive


@pytest.mark.long
@on_both_databases
def test_an_uploaded_project_from_its_preview_to_its_destruction(project, server):
    project.init_with_secret("a", "b")
    assert "2 to create" not in (text := project.run("preview --remote").text) and "3 to create" in text
    assert project.made() == []
    deployment = project.json(f"{REMOTE} --json --message first")
    assert (deployment["status"], deployment["changes"], project.made()) == ("succeeded", {"create": 3}, ["a", "b"])
    assert project.outputs() == {"password": f"{MARK}-of-demo"}
    (update,) = project.json("stack history --json")
    assert (update["message"], update["environment"]["deployment.id"]) == ("first", "2")
    plan = server.request("GET /api/deployments/2/plan").body
    assert deployment["planDigest"].endswith(hashlib.sha256(plan).hexdigest())
    assert "3 created" in (log := project.run("deployment logs 2").stdout) and "plan is saved" not in log
    assert "purlin:exec:Command" in project.run("deployment show 2").stdout

    project.run("refresh --remote --yes")
    project.run("destroy --remote --yes")
    listed = [(each["operation"], each["status"]) for each in project.json("deployment ls --json")]
    assert listed == [(operation, "succeeded") for operation in ("destroy", "refresh", "update", "preview")]
    assert project.json("api GET stacks")["items"][0]["resources"] == 0
    assert MARK not in server.stored() and "purlin:exec:Command" not in server.request("GET /api/resources").text


def test_a_git_commit_is_pinned_when_it_is_planned(new_server, project_on):
    with new_server("--allow-git", "file:///*", PATH=f"{tool('workflows/bin')}:/usr/bin:/bin").running() as server:
        project = project_on(server).init("a").protect(requireApproval=True)
        commit, url = project.commit("One"), project.root / "repository"
        project.git(f"clone --bare . {url}")
        number = project.submit(f"up --yes --remote {url.as_uri()} --remote-git-branch main")
        assert server.reaches(number, "awaitingApproval")["source"]["revision"] == commit
        project.chain("a", "sneaked").commit("Two")
        project.git(f"push {url} main")
        server.user("riley", "approve *").call(f"POST /api/deployments/{number}/approve")
        server.reaches(number, "succeeded")
        assert project.made() == ["a"]
        assert project.json("stack history --json")[0]["environment"]["git.head"] == commit

        project.fails(f"up --yes --remote {url.as_uri()} --remote-git-commit nope", "nope", "failed")
        project.fails(f"up --yes --remote {url.as_uri()} --remote-git-repo-dir gone", 'the source has no "gone"')
        project.fails("up --yes --remote https://127.0.0.1:1/a", "does not deploy from", "--allow-git")
        assert MARK not in project.fails(f"up --yes --remote https://me:{MARK}@127.0.0.1:1/a", "has credentials")


def test_a_tool_submits_a_generated_program_with_its_manifests(project, server):
    server.call(f"POST {project.api}")
    upload = server.call(f"POST {project.api}/uploads", archive({"web.zip": b"built"}))["id"]
    artifact = {"id": "1", "filename": "web.zip", "sha256": hashlib.sha256(b"built").hexdigest()}
    manifest = {"apiVersion": "openapplicationmodel/v1alphav1", "kind": "AppManifest", "metadata": {"name": "web"}}
    outputs = {"size": "${size}", "web": {"fn::readFile": "${artifacts:web.path}"}}
    submission = {
        "program": {"name": "demo", "runtime": "yaml", "config": {"size": {"type": "integer"}}, "outputs": outputs},
        "settings": "config: {demo:size: 3}",
        "manifests": [manifest | {"spec": artifact}],
        "source": {"upload": upload},
        "requestId": "release-1",
    }
    first, again = (server.call(f"POST {project.api}/deployments", submission)["id"] for _ in range(2))
    server.reaches(first, "succeeded")
    assert (again, server.call(f"GET {project.api}")["outputs"]) == (first, {"size": 3, "web": "built"})
    submission |= {"manifests": [manifest | {"spec": artifact | {"sha256": "0" * 64}}], "requestId": "release-2"}
    assert (
        "web.zip"
        in server.reaches(server.call(f"POST {project.api}/deployments", submission)["id"], "failed")["reason"]
    )


@pytest.mark.long
def test_a_python_program_gets_only_the_variables_that_are_passed_on(new_server, project_on, tmp_path):
    passed = {"LAB_CLOUD": str(tmp_path / "demo/cloud"), "PYTHONPATH": f"{KIT / 'sdk'}:{KIT / 'provider'}"}
    passed |= {"PULUMI_PYTHON_CMD": sys.executable, "PATH": f"{tmp_path / 'demo/bin'}:/usr/bin:/bin"}
    (wrapper := tmp_path / "wrapper").write_text('export WRAPPED="$PURLIN_JOB_DIR"; exec "$@"')
    flags = ["--job-env", "LAB_*", "--job-env", "PYTHONPATH", "--job-env", "PULUMI_PYTHON_CMD"]
    flags += ["--job-dir", tmp_path / "jobs", "--job-wrapper", f"sh {wrapper}"]
    with new_server(*flags, writable=[], CLOUD_KEY=MARK, PURLIN_MASTER_KEY="1" * 64, **passed).running() as server:
        project = project_on(server).python("""
            import os
            Thing("a", value=1)
            seen = {name: name in os.environ for name in ("CLOUD_KEY", "PURLIN_MASTER_KEY", "PURLIN_ACCESS_TOKEN")}
            inside = all(path.startswith(os.environ["WRAPPED"]) for path in (os.getcwd(), os.environ["HOME"]))
            pulumi.export("seen", seen | {"inside": inside})
        """)
        project.run("stack init dev")
        project.run(REMOTE)
        assert [name for name, is_so in project.outputs()["seen"].items() if is_so] == ["inside"]
        assert project.objects() == ["a-1"]
        wait_until(lambda: not list((tmp_path / "jobs").iterdir()))


@on_both_databases
def test_exactly_the_approved_plan_is_applied(project, server):
    reviewer, source = server.user("riley", "approve *"), project.marks / "name"
    source.write_text("reviewed")
    written = {"path": str(project.marks / "written"), "content": {"fn::readFile": str(source)}}
    project.init().program(resources={"file": {"type": "purlin:fs:File", "properties": written}})
    project.protect(requireApproval=True)
    server.reaches(number := project.submit(), "awaitingApproval")
    source.write_text("swapped")
    reviewer.call(f"POST /api/deployments/{number}/approve")
    assert "plan" in server.reaches(number, "failed")["reason"]
    assert not (project.marks / "written").exists()

    waiting = [project.submit() for _ in range(4)]
    for number in waiting:
        server.reaches(number, "awaitingApproval")
    project.run(f"deployment reject {waiting[0]}", **reviewer.env)
    project.run(f"deployment cancel {waiting[1]}")
    project.run(f"deployment approve {waiting[2]}", **reviewer.env)
    server.reaches(waiting[2], "succeeded")
    ends = [server.deployment(number)["status"] for number in waiting]
    assert (ends, (project.marks / "written").read_text()) == (
        ["rejected", "cancelled", "succeeded", "superseded"],
        "swapped",
    )
    project.fails(f"deployment approve {waiting[3]}", "is not awaiting approval: it is superseded", **reviewer.env)
    project.fails(f"deployment logs --follow {waiting[0]}", "was rejected", code=8)


def test_a_plan_is_not_applied_to_a_stack_that_has_moved_on(project, server):
    number = project.init("a").protect(requireApproval=True).submit()
    server.reaches(number, "awaitingApproval")
    project.chain("direct").run(UP)
    server.user("riley", "approve *").call(f"POST /api/deployments/{number}/approve")
    server.reaches(number, "failed")
    assert project.made() == ["direct"]


@pytest.mark.long
@on_both_databases
def test_one_runs_per_stack_in_order_and_others_go_on(project, project_on, server):
    first = project.init("a").submit_until("a")
    later = [project.chain("a", *names).submit() for names in (["b"], ["b", "c"])]
    project_on(server, "other").init("x").run(REMOTE)
    assert [each["status"] for each in project.deployments()] == ["applying", "queued", "queued"]
    project.let_go("a")
    ended = [server.reaches(number, "succeeded") for number in (first, *later)]
    assert all(one["ended"] <= other["started"] for one, other in zip(ended, ended[1:], strict=False))
    assert project.made() == ["a", "b", "c"]


@pytest.mark.long
def test_the_log_streams_and_a_cancel_lets_the_running_step_finish(project, server):
    project.init("a", "b", "c").hold("b")
    following = project.start(REMOTE)
    project.has_begun("b")
    while "a created" not in " ".join((line := following.stdout.readline()).split()):
        assert line
    assert "told to stop" in project.run("deployment cancel 1").stdout
    wait_until(lambda: "nterrupt" in server.log(1))
    project.let_go("b")
    assert "deployment 1 was cancelled" in following.communicate(timeout=60)[1] and following.returncode == 8
    assert project.made() == ["a", "b"]
    project.run(REMOTE)
    assert project.made() == ["a", "b", "c"]


@pytest.mark.long
@pytest.mark.parametrize("cancels", [2, 3])
def test_more_cancels_do_not_wait_for_the_step(project, server, cancels):
    number = project.init("a", "b").submit_until("b")
    for _ in range(cancels):
        server.request(f"POST /api/deployments/{number}/cancel")
    server.reaches(number, "cancelled")
    assert project.made() == ["a"]
    project.let_go("b")
    project.run(REMOTE)
    assert project.made().count("a") == 1 and "b" in project.made()


@pytest.mark.long
def test_a_deployment_that_takes_too_long_is_stopped(new_server, project_on):
    with new_server("--job-timeout", "3s").running() as server:
        project = project_on(server).init("a", "b")
        number = project.submit_until("a")
        wait_until(lambda: "nterrupt" in server.log(number))
        project.let_go("a")
        assert "longer than the worker's limit of 3 s" in server.reaches(number, "failed")["reason"]
        assert project.made() == ["a"]


@pytest.mark.long
def test_a_failure_is_the_deployments_reason(project, server):
    project.init().program(resources={"a": {"type": "purlin:exec:Command", "properties": {"create": "exit 3"}}})
    project.fails(REMOTE, "deployment 1 failed")
    project.program(outputs={"a": "${nothing}"}).fails(REMOTE, "Pulumi.yaml:", "nothing")
    assert "nothing" in server.deployment(2)["reason"]
    assert server.call(f"GET {project.api}")["lastDeployment"] == "failed"


@pytest.mark.long
@pytest.mark.parametrize("database", ["postgres"])
@pytest.mark.parametrize("victims", ["the worker", "the worker and its run"])
def test_a_killed_workers_deployment_is_interrupted_and_never_run_again(new_server, project_on, victims):
    with new_server("--jobs", "0", PURLIN_LEASE_SECONDS="3").running() as server:
        project = project_on(server).init("a", "b", "c")
        with server.worker("first") as worker:
            number = project.submit_until("b")
            queued, (run,) = project.submit(), children_of(worker.pid)
            os.kill(worker.pid, signal.SIGSTOP)
            if victims != "the worker":
                os.killpg(run, signal.SIGKILL)
            worker.kill()
        with server.worker("second"):
            if victims == "the worker":
                project.let_go("b")
            assert "went silent while it was applied" in server.reaches(number, "interrupted")["reason"]
            (project.marks / "b.held").unlink(missing_ok=True)
            server.reaches(queued, "succeeded")
        assert (project.made().count("a"), project.made().count("c")) == (1, 1)
        assert victims != "the worker" or project.made() == ["a", "b", "c"]
        assert "Interrupted" in server.request(f"GET /deployments/{number}").text


@pytest.mark.long
@pytest.mark.parametrize("database", ["postgres"])
def test_two_workers_share_the_queue_and_a_busy_one_holds_nothing_back(new_server, project_on):
    with new_server("--jobs", "0").running() as server, server.worker("busy", "--jobs", "1"):
        slow, quick = (project_on(server, name).init("a") for name in ("slow", "quick"))
        first, second = slow.submit_until("a"), quick.submit()
        with server.worker("idle"):
            elsewhere = server.reaches(second, "succeeded")
        slow.let_go("a")
        assert server.reaches(first, "succeeded")["worker"] != elsewhere["worker"]


@pytest.mark.long
@on_both_databases
def test_a_killed_server_keeps_its_queue_and_its_waiting_plans(new_server, project_on):
    with (server := new_server()).running():
        project = project_on(server).init("a").protect(requireApproval=True)
        server.reaches(waiting := project.submit(), "awaitingApproval")
        server.process.kill()
    server.flags = ["--jobs", "0"]
    with server.running():
        assert "token" not in server.output.read_text()
        server.user("riley", "approve *").call(f"POST /api/deployments/{waiting}/approve")
        queued = project.submit("preview --remote")
        server.process.kill()
    server.flags = []
    with server.running():
        server.reaches(waiting, "succeeded")
        assert (server.reaches(queued, "succeeded")["changes"], project.made()) == ({"same": 2}, ["a"])


@pytest.mark.long
def test_a_server_that_is_told_to_stop_ends_its_deployment_first(new_server, project_on):
    with (server := new_server()).running():
        project = project_on(server).init("a", "b")
        running, queued = project.submit_until("a"), project.chain("a", "b", "c").submit()
        server.process.terminate()
        wait_until(lambda: "Stopping" in server.output.read_text())
        project.let_go("a")
        assert (server.process.wait(60), project.made()) == (0, ["a", "b"])
    with server.running():
        assert server.deployment(running)["status"] == "succeeded"
        server.reaches(queued, "succeeded")


@pytest.mark.ci_cases("there")
@pytest.mark.parametrize("git", ["there", "missing", "unused"])
def test_only_what_git_would_keep_is_uploaded(project, server, tmp_path, git):
    project.init().write(".gitignore", ".env\nPulumi.dev.yaml\n")
    project.write(".env", MARK)
    project.write("node_modules/large", "")
    if git != "unused":
        project.commit("One")
    project.write("new.txt", "")
    project.run("preview --remote", PATH=tmp_path if git == "missing" else tool("workflows/bin"))
    (tmp_path / "source.tgz").write_bytes(server.request("GET /api/deployments/1/source").body)
    names = project.run(f"-tzf {tmp_path / 'source.tgz'}", cli="tar").stdout.split()
    assert sorted(names) == [".gitignore", "Pulumi.dev.yaml", "Pulumi.yaml", "new.txt"]
    assert server.deployment(1)["message"] == ("One" if git == "there" else "")


@pytest.mark.long
def test_a_terraform_provider_comes_from_the_workers_folder_or_else_from_the_registry(new_server, project_on):
    with new_server(
        "--job-env", "PURLIN_PLUGIN_PATH", PURLIN_PLUGIN_PATH=str(tool("conda/plugins"))
    ).running() as server:
        name = {"type": "random:RandomPet", "properties": {"length": 3}}
        project = project_on(server).init().program(resources={"name": name}, outputs={"name": "${name.id}"})
        project.write("Purlin.yaml", "providers: {random: {source: hashicorp/random}}")
        project.run(REMOTE)
        assert project.outputs()["name"].count("-") == 2
        project.write("Purlin.yaml", "providers: {random: {source: hashicorp/random, version: '9.9.9'}}")
        project.fails(REMOTE, "cannot install `random`", "127.0.0.1:1")


@pytest.mark.long
def test_an_approved_plan_is_not_applied_with_another_environment(project, server):
    project.run("env init cloud -f -", stdin="values: {environmentVariables: {ACCOUNT: reviewed}}")
    project.init("a").protect(deploymentsOnly=True, requireApproval=True).run("config env add cloud --yes")
    server.reaches(number := project.submit(), "awaitingApproval")
    project.run("env set cloud environmentVariables.ACCOUNT swapped")
    server.user("riley", "approve *").call(f"POST /api/deployments/{number}/approve")
    assert "the environment default/cloud" in server.reaches(number, "failed")["reason"] and project.made() == []


@pytest.mark.long
def test_rules_follow_a_rename_and_waiting_plans_do_not_outlive_their_stack(project, server):
    server.reaches(number := project.init("a").protect(requireApproval=True).submit(), "awaitingApproval")
    schedule = server.call(f"PUT {project.api}/schedule", {"redeploy": False, "expires": "2099-01-01T00:00:00Z"})
    developer = server.user("dana", "deploy *", "readSecrets *")
    project.fails("stack rename prod", "the stack's protection", "administer", **developer.env)
    project.run("stack rename prod")
    renamed = server.call("GET /api/stacks/demo/prod")
    assert (renamed["protection"]["requireApproval"], renamed["schedule"]) == (True, schedule)
    assert server.reaches(number, "cancelled")["reason"] == "the stack was removed"


def test_a_stack_that_cannot_be_made_a_consumer_says_so(project, server):
    project.init("a").run("env init cloud")
    reader = server.user("riley", "read *")
    project.fails("config env add cloud --yes", "the settings are saved", "not known as a consumer", **reader.env)
    project.run("config env add cloud --yes")
    assert "demo/dev" in project.run("env dependents cloud").stdout
