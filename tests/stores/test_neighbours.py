"""What stacks know of each other, on every backend."""

import json

import pytest

from tests.cli.conftest import UP

from .team import CREATE, ending

DESTROY = "destroy --yes --skip-preview"


def command(name, **options):
    properties = {"create": "true", "delete": CREATE.replace("$0", name)}
    return {"type": "purlin:exec:Command", "properties": properties, "options": options}


def test_a_shared_resource_that_is_taken_during_a_destroy_stays(team):
    team.write("Purlin.yaml", "shared: {resources: [db, user]}")
    team.yaml(f"resources: {json.dumps({'db': command('db'), 'user': command('user', dependsOn=['${db}'])})}")
    team.run("stack init dev")
    team.run(f"{UP} -s shared")
    destroying = team.start_until("user", f"{DESTROY} -s shared")
    team.yaml(f"resources: {json.dumps({'db': command('db')})}").run(UP)
    team.let_go("user")
    assert "`db` is not deleted, since dev took it meanwhile" in ending(destroying, 1)
    assert team.made() == ["user"] and team.stored(PULUMI_STACK="shared") == ("db", "")


@pytest.mark.ci_cases("local")
def test_a_reader_is_found_whether_or_not_its_entry_is_current(team):
    team.yaml("outputs: {vpc: vpc-1}").run("stack init net")
    team.run(f"{UP} -s net")
    team.yaml("outputs: {own: 1}").run("stack init dev")
    team.run(UP)
    reading_nothing = team.run("stack export").stdout
    team.yaml("resources: {net: {type: pulumi:pulumi:StackReference}}").run(UP)
    reading = team.run("stack export").stdout
    team.fails(f"{DESTROY} -s net", "demo/dev still reads the outputs of demo/net")

    team.yaml("outputs: {own: 1}").run(UP)
    team.run("stack import", stdin=reading)
    team.fails(f"{DESTROY} -s net", "demo/dev still reads")
    team.run("stack import", stdin=reading_nothing)
    team.run(f"{DESTROY} -s net")
