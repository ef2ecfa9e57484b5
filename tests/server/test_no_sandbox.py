"""Where deployments cannot be isolated, only administrators may have one run."""

import sys
from pathlib import Path

import pytest

from tests.cli.conftest import UP, wait_until

from .project import REMOTE
from .test_events import reading

WITHOUT = [sys.executable, Path(__file__).with_name("without_call.py")]
WITHOUT_LANDLOCK = [*WITHOUT, "landlock_create_ruleset"]
WHY = "is not an administrator"


@pytest.fixture
def server(new_server):
    """It is not started yet."""
    server = new_server()
    server.launcher = WITHOUT_LANDLOCK
    return server


def test_a_container_that_blocks_the_supervisor_has_no_sandbox_for_others(server, project_on):
    server.launcher = [*WITHOUT, "pidfd_getfd"]
    with server.running():
        project = project_on(server).init("a")
        project.fails(REMOTE, WHY, "--cap-add SYS_PTRACE", **server.user("dana", "deploy stack:demo/dev").env)
        project.run(REMOTE)
        assert project.made() == ["a"]


def test_others_are_told_why_and_what_the_operator_can_do(server, project_on):
    with server.running():
        assert "Only administrators may run deployments" in server.output.read_text()
        project, dana = project_on(server).init("a"), server.user("dana", "administer project:demo")
        for command in ("preview --remote", REMOTE, "refresh --remote --yes", "destroy --remote --yes"):
            project.fails(
                command, f"user:dana {WHY}", "Landlock", "--job-wrapper", "--allow-unsandboxed-jobs", **dana.env
            )
        server.call(f"PUT {project.api}/schedule", {"redeploy": False})
        for schedule in ({"driftSeconds": 60}, {"expires": "2099-01-01T00:00:00Z"}, {"redeploy": True}):
            dana.refused(f"PUT {project.api}/schedule", 403, WHY, schedule)
        dana.call(f"PUT {project.api}/schedule", {"driftSeconds": None})
        assert project.deployments() == []

        server.reaches(number := project.protect(requireApproval=True).submit(), "awaitingApproval")
        dana.refused(f"POST /api/deployments/{number}/approve", 403, WHY)
        server.user("riley", "administer *").call(f"POST /api/deployments/{number}/approve")
        server.reaches(number, "succeeded")
        assert project.made() == ["a"]


@pytest.mark.long
def test_what_the_server_queues_runs_only_if_administrators_alone_are_behind_it(server, project_on):
    with server.running():
        project = reading(project_on(server), "shared/sizes")
        project.run(REMOTE)
        project.run("env set shared/sizes pulumiConfig.size 2")
        server.reaches(2, "succeeded")
        eli = server.user("eli", "deploy *", "readSecrets *")
        project.run("env set shared/sizes pulumiConfig.size 3", **eli.env)
        assert f"user:eli {WHY}" in server.reaches(3, "failed")["reason"]
        # What eli wrote is still in the environment.
        project.run("env set shared/sizes pulumiConfig.other 1")
        assert f"user:eli {WHY}" in server.reaches(4, "failed")["reason"]
        assert project.outputs() == {"size": 2}

        other = project_on(server, "other").init()
        other.run(UP, **eli.env)
        server.call(f"PUT {other.api}/schedule", {"driftSeconds": 3600})
        wait_until(other.deployments)
        assert f"user:eli {WHY}" in server.reaches(5, "failed")["reason"]


@pytest.mark.long
@pytest.mark.parametrize("database", ["postgres"])
def test_a_worker_refuses_what_a_server_has_accepted(new_server, project_on):
    with new_server("--jobs", "0").running() as server:
        project, dana = project_on(server).init("a").protect(requireApproval=True), server.user("dana", "deploy *")
        with server.worker("sandboxed"):
            server.reaches(planned := project.submit(**dana.env), "awaitingApproval")
        server.launcher = WITHOUT_LANDLOCK
        with server.worker("bare"):
            server.call(f"POST /api/deployments/{planned}/approve")
            queued = project.submit(**dana.env)
            dana.call(f"PUT {project.api}/schedule", {"driftSeconds": 3600})
            wait_until(lambda: len(project.deployments()) == 3)
            for number in (planned, queued, queued + 1):
                assert f"user:dana {WHY}" in server.reaches(number, "failed")["reason"]
            server.reaches(project.submit("preview --remote"), "succeeded")
        assert project.made() == []


@pytest.mark.long
@pytest.mark.parametrize("choice", ["--allow-unsandboxed-jobs", "--job-wrapper=env"])
def test_the_operator_can_choose_otherwise(server, project_on, choice):
    server.flags, server.writable = [choice], []
    with server.running():
        project = project_on(server).init("a")
        project.run(REMOTE, **server.user("dana", "deploy *").env)
        assert project.made() == ["a"]
