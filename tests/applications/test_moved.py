"""A resource whose code has moved to another project, and the index by which that project is found."""

import json
import os
import shutil

import pytest

from .project import DESTROY, UP, thing, wait_until

OLD, NEW = "-C old -s dev", "-C new -s dev"


@pytest.fixture
def project(project):
    project.member("old", db=thing(), cache=thing()).member("new", web=thing())
    for where in (OLD, NEW):
        project.run(f"stack init {where}")
        project.run(f"{UP} {where}")
    project.member("new", web=thing(), db=thing({"import": "db-1"}))
    return project


def entry(project, name):
    return project.backend / f".purlin/index/{name}/dev.json"


def assert_let_go(project, command=UP):
    text = project.member("old", {"left": 1}).run(f"{command} {OLD}").text
    assert "db-1" in project.objects() and "cache-1" not in project.objects(), text
    assert "db-1" not in project.run(f"stack export {OLD}").stdout


@pytest.mark.parametrize("command", ["up --yes", DESTROY])
def test_it_is_let_go(project, command):
    project.run(f"{UP} {NEW}")
    assert_let_go(project, command)
    project.run(f"{DESTROY} {NEW}")
    assert project.objects() == []


@pytest.mark.long
def test_it_is_let_go_within_one_run_over_both(project):
    # `first` has the index read before the new home has the object.
    project.member("first", gone=thing()).run(f"{UP} -C first")
    project.member("first").member("old")
    order = [{"dir": "first"}, {"dir": "new", "needs": ["first"]}, {"dir": "old", "needs": ["new"]}]
    project.settings(projects=order).run(f"{UP} --all -s dev")
    assert project.objects() == ["db-1", "web-1"]


@pytest.mark.long
@pytest.mark.parametrize("how", ["missing", "outdated", "garbled"])
def test_an_entry_that_cannot_be_trusted_is_mended(project, how):
    before = entry(project, "new").read_text()
    project.run(f"{UP} {NEW}")
    current = entry(project, "new").read_text()
    if how == "missing":
        shutil.rmtree(project.backend / ".purlin/index")
    else:
        entry(project, "new").write_text(before if how == "outdated" else "{")
    stored = project.stored()
    project.run(f"destroy --preview-only {OLD}")
    assert project.stored() == stored
    assert_let_go(project)
    assert entry(project, "new").read_text() == current


@pytest.mark.long
def test_the_new_home_may_have_been_renamed(project):
    project.run(f"{UP} {NEW}")
    project.run(f"stack rename prod {NEW}")
    assert not entry(project, "new").exists()
    assert_let_go(project)


@pytest.mark.long
def test_the_new_home_may_have_been_killed(project):
    wait = {"create": "touch begun; while [ -e held ]; do sleep 0.02; done"}
    slow = {"type": "purlin:exec:Command", "properties": wait, "options": {"dependsOn": ["${db}"]}}
    project.member("new", db=thing({"import": "db-1"}), slow=slow).write("new/held", "")
    running = project.start(f"{UP} {NEW}")
    wait_until((project.folder / "new/begun").exists)
    running.kill()
    running.wait()
    (project.folder / "new/held").unlink()
    assert_let_go(project)


@pytest.mark.long
def test_a_home_that_has_been_removed_keeps_nothing(project):
    project.run(f"{UP} {NEW}")
    project.run(f"stack rm --yes --force {NEW}")
    project.run(f"{DESTROY} {OLD}")
    assert project.objects() == ["web-1"]


@pytest.mark.long
def test_the_state_of_a_stack_with_other_objects_is_not_read(project):
    # A reader of this state would refuse its version. The store cannot tell that the file has changed.
    state = project.backend / ".pulumi/stacks/new/dev.json"
    times = state.stat()
    state.write_text(state.read_text().replace('"version": 3', '"version": 9', 1))
    project.fails(f"{DESTROY} {OLD}", "cannot tell what new/dev has")
    os.utime(state, ns=(times.st_atime_ns, times.st_mtime_ns))
    project.run(f"{DESTROY} {OLD}")
    assert project.objects() == ["web-1"]


@pytest.mark.long
def test_a_damaged_state_stops_only_the_deletes_that_it_may_concern(project):
    project.run(f"{UP} {NEW}")
    (project.backend / ".pulumi/stacks/new/dev.json").write_text("{")
    project.member("old", db=thing()).run(f"{UP} {OLD}")
    project.fails(f"{DESTROY} {OLD}", "new/dev may manage an object")
    entry(project, "new").unlink()
    project.fails(f"{DESTROY} {OLD}", "cannot tell what new/dev has")
    assert project.objects() == ["db-1", "web-1"]


def test_a_command_that_has_moved_stops_its_old_project_and_a_namesake_does_not(project):
    def making(folder):
        scripts = {"create": 'mkdir -p "$DB"', "delete": 'rm -r "$DB"', "environment": {"DB": str(folder)}}
        return {"type": "purlin:exec:Command", "properties": scripts}

    data = project.root / "data"
    for name, where in (("old", OLD), ("new", NEW)):
        project.member(name, moved=making(data), own=making("db")).run(f"{UP} {where}")
    project.member("old", moved=making(data)).run(f"{UP} {OLD}")
    project.member("old", {"left": 1})
    for command in (UP, DESTROY):
        project.fails(f"{command} {OLD}", "`moved` in the stack new/dev may be the same object", "state delete")
    assert data.exists() and [path.parent.name for path in project.folder.glob("*/db")] == ["new"]


@pytest.mark.long
def test_a_command_that_has_moved_with_its_script_stops_its_old_project(project):
    scripts = {"create": "sh up.sh", "delete": "sh ./down.sh"}
    for name, where in (("old", OLD), ("new", NEW)):
        project.write(f"{name}/up.sh", "mkdir -p ../data")
        project.write(f"{name}/down.sh", "rm -r ../data")
        project.member(name, moved={"type": "purlin:exec:Command", "properties": scripts}).run(f"{UP} {where}")
    project.member("old", {"left": 1}).fails(f"{UP} {OLD}", "`moved` in the stack new/dev may be the same object")
    assert (project.folder / "data").exists()


@pytest.mark.long
def test_a_folder_does_not_take_the_file_of_another_project(project):
    data = project.root / "data"
    folder = {"type": "purlin:fs:Directory", "properties": {"path": str(data), "forceDestroy": True}}
    file = {"type": "purlin:fs:File", "properties": {"path": str(data / "rows"), "content": "rows"}}
    project.member("old", folder=folder).run(f"{UP} {OLD}")
    project.member("new", rows=file).run(f"{UP} {NEW}")
    project.fails(f"{DESTROY} {OLD}", "`rows` in the stack new/dev is in it and stays")
    assert (data / "rows").read_text() == "rows"
    project.run(f"{DESTROY} {NEW}")
    project.run(f"{DESTROY} {OLD}")
    assert not data.exists()


def test_an_entry_names_no_object(project):
    stored = json.loads(entry(project, "old").read_text())
    assert set(stored) == {"version", "revision", "writtenBy", "reads", "objects"}
    assert len(bytes.fromhex(stored["objects"])) == 3 * 4
