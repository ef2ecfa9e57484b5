"""A rename without an alias, on a provider whose create is an upsert."""

import re
import shlex

import pytest

from .conftest import UP

PROGRAM = """
    import os, pathlib
    from pulumi import dynamic

    class Keys(dynamic.ResourceProvider):
        def create(self, props):
            pathlib.Path(props["key"]).write_text(props["text"])
            return dynamic.CreateResult(props["key"], props)

        def delete(self, id, props):
            os.remove(id)

    class Key(dynamic.Resource):
        def __init__(self, name, key, opts=None):
            super().__init__(Keys(), name, {"key": key, "text": "hello"}, opts)
"""


def declare(project, *lines):
    project.python(PROGRAM + "".join(f"    {line}\n" for line in lines))
    return project


@pytest.mark.long
def test_the_upsert_rename_leaves_the_object_alive(project):
    declare(project, 'Key("old", "motd")', 'Key("spare", "other")').run(UP)
    text = declare(project, 'Key("new", "motd")').run(UP).text
    assert project.read("motd") == "hello" and not (project.folder / "other").exists()
    assert 'aliases=[pulumi.Alias(name="old")]' in text and "old" not in project.records()
    project.run("destroy --yes --skip-preview")
    assert not (project.folder / "motd").exists()


@pytest.mark.long
def test_each_piece_of_advice_in_a_preview_avoids_the_delete(project):
    project.python('Thing("old", value=1)').run(UP)
    text = project.python('Thing("new", value=1)').run("preview").text
    assert "looks like a rename" in text
    alias, command = re.search(r"the option (.*)\n.*first run: purlin (.*)", text).groups()
    project.python(f'Thing("new", Opts({alias}), value=1)').run("preview --expect-no-changes")
    project.run(shlex.join(shlex.split(command)))
    project.python('Thing("new", value=1)').run("preview --expect-no-changes")


def test_the_advice_for_yaml_is_yaml(project):
    project.yaml("resources: {old: {type: 'lab:Thing'}}").run(UP)
    text = project.yaml("resources: {new: {type: 'lab:Thing'}}").run("preview").text
    alias = re.search(r"the option (.*)", text)[1]
    project.yaml(f"resources: {{new: {{type: 'lab:Thing', options: {{{alias}}}}}}}").run("preview --expect-no-changes")
