"""Edits on which a guess would delete an object or leave one behind."""

import json
import re
import shlex
from pathlib import Path

import pytest

from .conftest import UP, urn

PROVIDERS = """
    import os, pathlib, time
    from pulumi import dynamic

    class Logins(dynamic.ResourceProvider):
        def create(self, props):
            pathlib.Path(f"{props['name']}@{props['server']}").touch()
            return dynamic.CreateResult(props["name"], props)

        def delete(self, id, props):
            os.remove(f"{id}@{props['server']}")

    class Items(dynamic.ResourceProvider):
        def create(self, props):
            pathlib.Path(f"{props['key']}@{props['bucket']}").write_text(props["text"])
            return dynamic.CreateResult(f"{props['bucket']}/{props['key']}", props)

        def diff(self, id, old, new):
            changed = [key for key in ("key", "text") if old[key] != new[key]]
            return dynamic.DiffResult(bool(changed), [key for key in changed if key == "key"], None, True)

        def update(self, id, old, new):
            return dynamic.UpdateResult(self.create(new).outs)

        def delete(self, id, props):
            time.sleep(0.5 if props["key"] == "b" else 0)
            os.remove(f"{props['key']}@{props['bucket']}")

    class Resource(dynamic.Resource):
        pass

    def login(name, user, server):
        Resource(Logins(), name, {"name": user, "server": server})

    def item(name, key, text, opts=None):
        Resource(Items(), name, {"bucket": "data", "key": key, "text": text}, opts)
"""


def declare(project, *lines):
    return project.python(PROVIDERS + "".join(f"    {line}\n" for line in lines))


def objects(project):
    return sorted(path.name for path in project.folder.glob("*@*"))


@pytest.mark.long
def test_one_login_on_three_servers_is_three_objects(project):
    logins = [f"login('{server}', 'alice', '{server}')" for server in "abcd"]
    declare(project, *logins).run(UP)
    declare(project, *logins[:3], "login('e', 'bob', 'd')").run(UP)
    assert objects(project) == ["alice@a", "alice@b", "alice@c", "bob@d"]
    project.run("destroy --yes --skip-preview")
    assert objects(project) == []


def test_a_distinct_that_matches_nothing_is_a_slip(project):
    def program(name, options):
        properties = {"create": f"touch {name}@here", "triggers": [name]}
        resource = {"type": "purlin:exec:Command", "properties": properties, "options": options}
        return project.yaml(f"resources: {json.dumps({name: resource})}")

    old, new = (urn(name, "purlin:exec:Command") for name in ("login", "renamed"))
    program("login", {}).run(UP)
    program("renamed", {"aliases": [old]})
    for command in (UP, "preview", "destroy --yes", f"{UP} --all -s dev"):
        for slip in (f"{old}n", "'**::loginn'"):
            project.fails(f"{command} --distinct {slip}", "matches no resource", f"did you mean '{old}'")
    assert objects(project) == ["login@here"]
    project.run("preview --all -s dev --distinct '**::login'")
    project.run(f"{UP} --distinct {new}")


@pytest.mark.long
def test_a_login_that_may_have_moved_or_not_waits_for_the_users_word(project):
    declare(project, "login('a', 'alice', 'a')").run(UP)
    text = declare(project, "login('b', 'alice', 'b')").fails(UP, "may be the same object", "pulumi.Alias")
    assert objects(project) == ["alice@a"]
    project.run(f"{UP} {re.search(r'--distinct .*', text)[0]}")
    assert objects(project) == ["alice@b"]

    project.write("Purlin.yaml", "identity: {'pulumi-python:dynamic:Resource': {names: [server, name]}}")
    declare(project, "login('c', 'alice', 'c')").run(UP)
    assert objects(project) == ["alice@c"]


def test_a_rename_with_an_edit_stops_before_the_first_change_and_its_advice_works(project):
    declare(project, "item('old', 'a', 'one')").run(UP)
    text = declare(project, "item('new', 'a', 'two')", "Thing('other')").fails(UP, "may be the same object")
    assert project.read("a@data") == "one" and project.objects() == []
    project.run(shlex.join(shlex.split(re.search(r"first run: purlin (.*)", text)[1])))
    project.run(UP)
    assert project.read("a@data") == "two"


@pytest.mark.long
def test_keys_that_shift_among_delete_first_items_all_exist(project):
    declare(project, "item('first', 'a', 'one')", "item('second', 'b', 'two')").run(UP)
    declare(project, "item('first', 'b', 'one')", "item('second', 'c', 'two')").run("up --yes")
    assert {name: project.read(name) for name in objects(project)} == {"b@data": "one", "c@data": "two"}


@pytest.mark.ci_cases("kubernetes*")
@pytest.mark.parametrize("token", ["kubernetes:core/v1:NamespacePatch", "acme:index:Labels"])
def test_dropping_one_of_two_patches_removes_its_label(project, token):
    project.python_plugin(token.split(":")[0], Path(__file__).with_name("patch_provider.py"))

    def patches(*labels):
        inputs = "{'metadata': {'name': 'shop', 'labels': {label: 'yes'}}}"
        return project.python(f"for label in {labels}: pulumi.CustomResource('{token}', label, {inputs})")

    patches("team", "tier").run(f"{UP} --parallel 1")
    assert "same object" not in patches("team").run(UP).text
    assert json.loads(project.read("shop")) == {"team": "yes"}


def test_a_logged_error_withholds_the_last_deletes_and_then_fails_the_run(project):
    project.python("Thing('a'); Thing('b')").run(UP)
    project.python("Thing('a'); Thing('c'); pulumi.log.error('no b today')")
    for command in ("preview", UP, f"{UP} --continue-on-error"):
        project.fails(command, "no b today", "`b` is not deleted")
    assert project.objects() == ["a-1", "b-1", "c-1"]
    project.python("Thing('a'); Thing('b'); Thing('c'); pulumi.log.error('nothing is missing')").run(UP)


@pytest.mark.long
def test_a_new_item_does_not_get_the_ignored_value_of_another(project):
    def rules(*items):
        ingress = [{"port": port, "cidrBlocks": [block]} for port, block in items]
        return project.python(f"Thing('sg', Opts(ignore_changes=['ingress[*].cidrBlocks']), ingress={ingress})")

    rules((80, "0.0.0.0/0")).run(UP)
    rules((5432, "10.0.0.0/16"), (80, "1.2.3.4/32")).run(UP)
    stored = project.records()["sg"]["outputs"]["ingress"]
    assert stored == [{"port": 5432, "cidrBlocks": ["10.0.0.0/16"]}, {"port": 80, "cidrBlocks": ["0.0.0.0/0"]}]
    project.run("preview --expect-no-changes")
