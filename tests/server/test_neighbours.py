"""Stacks that need each other, for people who may read only one of them."""

import pytest

from tests.cli.conftest import UP

from .conftest import on_both_databases
from .project import REMOTE

DESTROY = "destroy --yes --skip-preview"


@pytest.fixture
def stranger(server):
    return server.user("stranger", "deploy project:demo", "readSecrets project:demo").env


@pytest.mark.long
@on_both_databases
def test_a_reader_counts_even_for_one_who_may_not_read_it(project, project_on, server, stranger):
    project.init("a", outputs={"vpc": "vpc-1"}).run(UP)
    reference = {"type": "pulumi:pulumi:StackReference", "properties": {"name": "organization/demo/dev"}}
    app = project_on(server, "app").init().program(resources={"net": reference})
    app.run(UP)
    reads = "app/dev still reads the outputs of demo/dev"
    project.fails(DESTROY, reads, **stranger)
    project.fails("destroy --remote --yes", reads, **stranger)
    app.program().run(UP)
    project.run(DESTROY, **stranger)


@on_both_databases
def test_an_object_that_has_moved_out_of_sight_is_not_deleted(project, project_on, server, stranger, tmp_path):
    file = {"type": "purlin:fs:File", "properties": {"path": str(path := tmp_path / "moved"), "content": "rows"}}
    project.init().program(resources={"file": file}).run(UP)
    app = project_on(server, "app").init().program(resources={"file": file | {"options": {"import": str(path)}}})
    app.run(UP)
    project.program().fails(UP, "a stack that you may not read", "purlin state delete", **stranger)
    project.run(UP)
    assert path.read_text() == "rows" and "file" not in project.records()


@pytest.mark.long
def test_a_remote_destroy_can_be_forced(project, project_on, server):
    project.init(outputs={"vpc": "vpc-1"}).run(UP)
    reference = {"type": "pulumi:pulumi:StackReference", "properties": {"name": "organization/demo/dev"}}
    project_on(server, "app").init().program(resources={"net": reference}).run(UP)
    stated = server.call(
        f"POST {project.api}/deployments", {"operation": "destroy", "facts": {"deployment.force": "1"}}
    )
    project.fails(f"deployment logs --follow {stated['id']}", "still reads")
    project.run("destroy --remote --yes --force")
    assert project.records() == {}
    assert "--force" in project.run(f"deployment show {project.deployments()[-1]['id']}").stdout


@pytest.mark.long
def test_a_remote_update_takes_distinct_and_passes_it_to_no_other(project, server):
    command = {"type": "purlin:exec:Command", "properties": {"create": "true", "delete": "true"}}
    project.init().program(resources={"old": command}).run(REMOTE)
    project.program(resources={"new": command}).fails(REMOTE, "--distinct")
    project.run(f"{REMOTE} --distinct '**::old'")
    assert "old" not in project.records() and "new" in project.records()
    # It inherits the last one's source and facts, and `old` would match nothing by now.
    heir = server.call(f"POST {project.api}/deployments", {"operation": "destroy"})
    project.run(f"deployment logs --follow {heir['id']}")
    assert project.records() == {}
