"""A revision's number means the same values for good."""

import shutil
from pathlib import Path

import pytest

from .project import UP

SAMPLE = Path(__file__).with_name("samples") / "environments-v2"


def fill(project, name, *words):
    project.define(name, {"values": {"pulumiConfig": {"word": words[0]}}})
    for word in words[1:]:
        project.run(f"env set {name} pulumiConfig.word {word}")


def word(project, reference):
    return project.values(reference)["pulumiConfig"]["word"]


@pytest.mark.parametrize("comeback", ["init", "clone", "import"])
def test_a_pin_does_not_pass_to_an_environment_of_the_same_name(project, comeback):
    fill(project, "shop/prod", "one", "pinned")
    project.define("shop/app", "imports: [shop/prod@2]")
    project.yaml("config: {word: {type: string}}\noutputs: {word: '${word}'}\n").run("stack init dev")
    project.run("config env add shop/prod@2 --yes")
    project.run(UP)
    project.run("env rm shop/prod --yes --force")

    if comeback == "init":
        fill(project, "shop/prod", "other", "values")
    elif comeback == "clone":
        fill(project, "shop/dev", "other", "values")
        project.run("env clone shop/dev prod --preserve-history")
    else:
        for value in ("other", "values"):
            printed = f'{{"word": {{"type": "string", "value": "{value}"}}}}'
            project.run("env import shop/prod --under pulumiConfig --terraform-output -", stdin=printed)

    assert project.revisions("shop/prod") == [5, 4] and word(project, "shop/prod@4") == "other"
    for command in (UP, "env open shop/app", "env version rollback shop/prod@2", "env version tag shop/prod@old @2"):
        project.fails(command, "shop/prod has no revision 2, since it was removed and made again")
    project.fails("env open shop/prod@6", "its revisions are 4 to 5")
    assert project.outputs() == {"word": "pinned"}


def test_tags_are_cloned_to_the_new_numbers_and_the_removed_ones_stay_away(project):
    fill(project, "shop/prod", "one")
    project.run("env version tag shop/prod@old")
    project.run("env rm shop/prod --yes")
    fill(project, "shop/dev", "tagged", "latest")
    project.run("env version tag shop/dev@stable @1")
    project.run("env clone shop/dev prod --preserve-history --preserve-rev-tags")
    tags = project.json("env version tag ls shop/prod --json")["tags"]
    assert [(tag["name"], tag["revision"]) for tag in tags] == [("latest", 4), ("stable", 3)]
    assert word(project, "shop/prod@stable") == "tagged"


def test_a_plan_notices_an_environment_that_was_made_again(project):
    fill(project, "shop/prod", "same")
    project.yaml().run("stack init dev")
    project.run("config env add shop/prod --yes")
    project.run("preview --save-plan ../plan.json")
    project.run("env rm shop/prod --yes --force")
    fill(project, "shop/prod", "same")
    assert "the environment shop/prod" in project.run("up --yes --plan ../plan.json").text


def test_numbers_that_version_1_counted_again_stay_and_later_ones_are_new(project):
    shutil.copytree(SAMPLE, project.backend, dirs_exist_ok=True)
    assert project.revisions("shop/prod") == [7, 2, 1] and project.revisions("shop/dev") == [3]
    expected = {"prod@2": "recounted", "prod@stable": "recounted", "prod@7": "later", "dev@3": "again"}
    assert {name: project.values(f"shop/{name}")["word"] for name in expected} == expected
    project.fails("env open shop/prod@3", "removed and made again")

    # Without its last file, this is as version 1 left it.
    (project.backend / ".purlin/environments/shop/prod/00000007.json").unlink()
    assert project.revisions("shop/prod") == [2, 1]
    project.run("env set shop/prod word next")
    assert project.revisions("shop/prod") == [7, 2, 1] and project.values("shop/prod@2") == {"word": "recounted"}
