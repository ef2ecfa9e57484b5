"""Defaults for a type, in Purlin.yaml."""

import pytest

from .project import UP

DEFAULTS = """
    defaults:
      lab:Thing: {size: 10, version: 16.10, tags: {team: web, cost: 7}}
    stacks:
      prod:
        defaults:
          lab:index:Thing: {size: 50, tags: {cost: null}}
"""


@pytest.mark.long
def test_they_lie_under_the_program_and_show_as_defaults(project):
    project.python('Thing("a", tags={"team": "db"})\nThing("b", size=1)\nWidget("w")').write("Purlin.yaml", DEFAULTS)
    text = project.stacks("prod", "dev").run("preview --diff").text
    assert "+ size: 10  (default)" in text and "+ size: 1\n" in text and "(default: tags.cost)" in text
    steps = {step["urn"].split("::")[-1]: step.get("defaults") for step in project.json("preview --json")["steps"]}
    assert (steps["a"], steps["w"]) == (["size", "tags.cost", "version"], None)

    project.run(UP)
    project.run(f"{UP} -s prod")
    dev, prod = project.cloud("a-1"), project.cloud("a-2")
    assert (dev["size"], dev["version"], dev["tags"]) == (10, "16.10", {"team": "db", "cost": 7})
    assert (prod["size"], prod["tags"], project.cloud("b-2")["tags"]) == (50, {"team": "db"}, {"team": "web"})
    assert project.cloud("b-1")["size"] == 1 and "size" not in project.cloud("w-1")

    project.edit("Purlin.yaml", "size: 10", "size: 11")
    assert "~ size: 10 => 11  (default)" in project.run("preview --diff").text
    assert project.planned() == [("update", "a")]


def test_they_can_give_what_a_schema_requires(project):
    project.yaml("resources: {f: {type: 'purlin:fs:File', properties: {content: hello}}}").fails("preview", "`path`")
    project.settings(defaults={"purlin:fs:File": {"path": "out.txt"}}).run(UP)
    assert project.read("out.txt") == "hello"


def test_an_applications_defaults_lie_under_a_projects(project):
    project.settings(projects=["app"], defaults={"lab:Thing": {"size": 1, "zone": "a"}})
    project.python_member("app", 'Thing("a", zone="purlin:default")').settings(
        "app", defaults={"lab:Thing": {"size": 2}}
    )
    project.run(f"{UP} -C app")
    assert (project.cloud("a-1")["size"], project.cloud("a-1")["zone"]) == (2, "a")


def test_a_misspelt_type_is_remarked_on(project):
    project.python('Thing("a")').settings(defaults={"lab:Thng": {"size": 1}, "aws:s3:Bucket": {"a": 1}})
    text = project.run("preview").text
    assert "did you mean `lab:Thing`" in text and "Bucket" not in text


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("defaults: {prod: {lab:Thing: {size: 1}}}", "`prod` is not a type"),
        ("defaults: {lab:Thing: 3}", "must be a mapping"),
        ("defaults: {lab:Thing: {key: {secure: abc}}}", "no secret"),
        ("stacks: {dev: {default: {}}}", "did you mean `defaults`"),
        ("shared: {resources: database}", "must be a list"),
        ("shared: {stack: a/b, resources: []}", "not a valid stack name"),
        ("shared: [database]", "must be a mapping"),
        ("variants: {full: [a]}", "needs `projects`"),
    ],
)
def test_a_mistake_is_reported_at_its_place(project, text, complaint):
    project.yaml().write("Purlin.yaml", text)
    project.fails("preview", complaint, "Purlin.yaml:1:")
