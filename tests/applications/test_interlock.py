"""A stack takes a shared resource while the shared stack deletes it. tests/stores has the case on every backend."""

import pytest

from .project import DESTROY, UP, wait_until

PROGRAM = """
    import os, time

    def pause(place):
        if not pulumi.runtime.is_dry_run() and os.path.exists(held := f"{pulumi.get_stack()}.{place}.held"):
            open(f"{pulumi.get_stack()}.{place}.begun", "w").close()
            while os.path.exists(held):
                time.sleep(0.02)

    pause("start")
    db = Thing("db", engine=int(os.environ.get("ENGINE", 1)), replaceOn=["engine"])
    if "ALONE" not in os.environ:
        Thing("app", value=db.id).id.apply(lambda _: pause("end"))
"""


@pytest.fixture
def project(project):
    project.python(PROGRAM).sharing("db").stacks("dev", "prod").run(f"{UP} -s shared")
    return project


def paused(project, stack, place, **env):
    project.write(f"{stack}.{place}.held", "")
    process = project.start(f"{UP} -s {stack}", env=env)
    wait_until(lambda: (project.folder / f"{stack}.{place}.begun").exists() or process.poll() is not None)
    assert process.poll() is None, process.communicate()
    return process


def resume(project, process, code):
    for path in project.folder.glob("*.held"):
        path.unlink()
    text = "".join(process.communicate(timeout=120))
    assert process.returncode == code, text
    return text


@pytest.mark.ci_cases("used")
@pytest.mark.parametrize("env", [{}, {"ALONE": 1}], ids=["used", "unused"])
def test_a_stack_that_comes_too_late_is_refused(project, env):
    taking = paused(project, "dev", "start", **env)
    project.run(f"{DESTROY} -s shared")
    assert "has begun to delete the shared resource `db`" in resume(project, taking, 1)
    assert project.objects() == []
    project.run("up --all -s dev --yes")
    assert project.cloud("app-1")["value"] == "db-2"


@pytest.mark.long
def test_a_replaced_object_that_has_gone_is_not_taken(project):
    taking = paused(project, "dev", "start")
    project.run(f"{UP} -s shared", ENGINE=2)
    assert "has begun to delete" in resume(project, taking, 1)
    assert project.objects() == ["db-2"]


@pytest.mark.long
def test_a_replaced_object_that_has_been_taken_stays(project):
    replacing = paused(project, "shared", "start", ENGINE=2)
    project.run(f"{UP} -s dev")
    assert "since dev took it meanwhile" in resume(project, replacing, 1)
    assert project.objects() == ["app-1", "db-1", "db-2"]
    project.run(f"{UP} -s dev")
    project.run(f"{UP} -s shared", ENGINE=2)
    assert project.objects() == ["app-1", "db-2"]


@pytest.mark.long
def test_a_killed_taker_holds_the_object_until_it_is_destroyed(project):
    taking = paused(project, "dev", "end")
    taking.kill()
    taking.wait()
    (project.folder / "dev.end.held").unlink()
    project.fails(f"{DESTROY} -s shared", "dev still uses it")
    project.run(f"{DESTROY} -s dev")
    project.run(f"{DESTROY} -s shared")
    assert project.objects() == []


@pytest.mark.long
def test_a_killed_delete_keeps_takers_out_until_the_shared_stack_runs_again(project):
    commands = {"create": "true", "delete": "touch begun; while [ -e held ]; do sleep 0.02; done"}
    project.declare(db={"type": "purlin:exec:Command", "properties": commands}).run(f"{UP} -s shared")
    project.write("held", "")
    destroying = project.start(f"{DESTROY} -s shared")
    wait_until((project.folder / "begun").exists)
    destroying.kill()
    destroying.wait()
    (project.folder / "held").unlink()
    project.fails(f"{UP} -s dev", "`db` is shared")
    project.run(f"{DESTROY} -s shared")
    project.run("up --all -s dev --yes")


@pytest.mark.long
def test_updates_that_delete_nothing_shared_go_on_side_by_side(project):
    lending = paused(project, "shared", "start")
    taking = paused(project, "dev", "start")
    project.run(f"{UP} -s prod")
    resume(project, lending, 0)
    resume(project, taking, 0)
    assert project.objects() == ["app-1", "app-2", "db-1"]
