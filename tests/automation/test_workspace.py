"""What the Python Automation API does besides deploying."""

import json

import pytest
from pulumi import automation as auto
from pulumi.automation import ConfigValue

from tests.components.project import MARK

from .stacks import inline, local


def config_of(stack):
    return {key: (each.value, each.secret) for key, each in stack.get_all_config().items()}


def test_config(project):
    stack = local(project)
    stack.set_config("dashed", ConfigValue("--not-a-flag"))
    stack.set_config("lab:apiKey", ConfigValue(MARK, secret=True))
    stack.set_all_config({"sum": ConfigValue("1+1=2"), "empty": ConfigValue("")})
    assert config_of(stack) == {
        "demo:dashed": ("--not-a-flag", False),
        "demo:empty": ("", False),
        "demo:sum": ("1+1=2", False),
        "lab:apiKey": (MARK, True),
    }
    assert stack.get_config("lab:apiKey").value == MARK
    project.assert_nothing_leaks()

    stack.remove_config("dashed")
    stack.remove_all_config(["empty", "lab:apiKey"])
    assert stack.workspace.stack_settings("dev").config == {"demo:sum": "1+1=2"}
    with pytest.raises(auto.CommandError, match="dashed"):
        stack.get_config("dashed")


def test_config_by_path(project):
    stack = inline(project)
    stack.set_config("db.ports[0]", ConfigValue("5432"), path=True)
    stack.set_all_config({"db.user": ConfigValue("app"), "db.password": ConfigValue(MARK, secret=True)}, path=True)
    assert stack.get_config("db.user", path=True).value == "app"
    whole = stack.get_config("db")
    assert whole.secret and json.loads(whole.value) == {"ports": [5432], "user": "app", "password": MARK}

    stack.remove_config("db.password", path=True)
    stack.remove_all_config(["db.ports"], path=True)
    assert config_of(stack) == {"demo:db": ('{"user":"app"}', False)}


def test_config_as_json(project):
    stack = local(project)
    settings = {
        "demo:plain": {"value": "text", "secret": False},
        "demo:hidden": {"value": MARK, "secret": True},
        "demo:object": {"value": '{"size":3}', "objectValue": {"size": 3}, "secret": False},
    }
    stack.set_all_config_json(json.dumps(settings))

    assert config_of(stack) == {key: (each["value"], each["secret"]) for key, each in settings.items()}
    assert stack.get_config("object.size", path=True).value == "3"
    project.assert_nothing_leaks()


def test_config_comes_back_from_the_last_update(project):
    stack = inline(project)
    stack.set_all_config({"colour": ConfigValue("teal"), "password": ConfigValue(MARK, secret=True)})
    stack.up()
    stack.remove_all_config(["colour", "password"])
    stack.refresh_config()
    assert config_of(stack) == {"demo:colour": ("teal", False), "demo:password": (MARK, True)}


def test_tags(project):
    stack = inline(project)
    stack.set_tag("owner", "platform team")
    assert stack.get_tag("owner") == stack.list_tags()["owner"] == "platform team"
    stack.remove_tag("owner")
    assert "owner" not in stack.list_tags()


@pytest.mark.long
def test_selecting_listing_renaming_and_removing(project):
    stack = local(project)
    workspace = stack.workspace
    stack.set_config("colour", ConfigValue("teal"))
    stack.up()
    auto.Stack.create_or_select(auto.fully_qualified_stack_name("organization", "demo", "spare"), workspace)
    assert workspace.stack().name == "spare"
    auto.Stack.select("dev", workspace)
    listed = {each.name: each for each in workspace.list_stacks()}
    assert listed["dev"].current and not listed["spare"].current
    assert listed["dev"].resource_count == 3 and listed["dev"].last_update

    stack.rename("live")
    assert stack.preview(expect_no_changes=True).change_summary == {"same": 2}
    assert len(workspace.list_stacks(include_all=True)) == 2

    with pytest.raises(auto.CommandError, match="--force"):
        workspace.remove_stack("live")
    workspace.remove_stack("live", force=True, preserve_config=True)
    assert [each.name for each in workspace.list_stacks()] == ["spare"]
    assert "teal" in project.read("Pulumi.live.yaml")


def test_who_am_i(project):
    me = auto.LocalWorkspace().who_am_i()
    assert me.user and me.url == project.backend.as_uri()


def test_listing_and_removing_plugins(project):
    workspace = auto.LocalWorkspace()
    assert workspace.list_plugins() == []
    folder = project.root / "home/.pulumi/plugins/resource-lab-v1.2.3"
    folder.mkdir(parents=True)
    (folder / "pulumi-resource-lab").write_text("#!/bin/sh\n")

    [plugin] = workspace.list_plugins()
    assert (plugin.kind, plugin.name, plugin.version) == ("resource", "lab", "1.2.3")
    workspace.remove_plugin("lab", "1.2.3")
    assert not folder.exists()


def test_environments(project):
    stack = local(project)
    project.run("env init shop/base -f -", stdin="values: {pulumiConfig: {size: 3}}")
    stack.add_environments("shop/base")
    assert stack.list_environments() == ["shop/base"] and stack.get_config("size").value == "3"
    stack.remove_environment("shop/base")
    assert stack.list_environments() == []


@pytest.mark.long
def test_a_plan(project):
    stack, plan = local(project), str(project.root / "plan.json")
    previewed = stack.preview(plan=plan)
    assert stack.up(plan=plan).summary.resource_changes == previewed.change_summary
    with pytest.raises(auto.CommandError, match="has changed since the plan was made"):
        stack.up(plan=plan)


def test_a_policy_pack(project):
    rules = [{"name": "nothing", "type": "*", "condition": "false"}]
    project.write("../pack/PulumiPolicy.yaml", json.dumps({"name": "pack", "runtime": "cel", "rules": rules}))
    events = []
    with pytest.raises(auto.CommandError, match="mandatory policy violation"):
        local(project).up(policy_packs=[str(project.root / "pack")], on_event=events.append)
    assert {each.policy_event.policy_name for each in events if each.policy_event} == {"nothing"}
