"""An interactive update is held to the preview that was confirmed."""

import pytest

from tests.cli.conftest import Screen

from .project import UP

LATE = 'Thing("a").arn.apply(lambda arn: [Thing("late", value=arn), Thing("later")])'


@pytest.mark.long
@pytest.mark.parametrize("command", ["up", "up --all -s dev"])
@pytest.mark.parametrize(("answer", "code", "objects"), [("yes", 0, ["a-1", "late-1", "later-1"]), ("no", 8, ["a-1"])])
def test_it_asks_again_for_what_the_preview_lacked(project, command, answer, code, objects):
    screen = Screen(project.python(LATE), command)
    assert "late" not in screen.wait_for(r"perform this update\?")
    screen.type("yes")
    text = screen.wait_for("perform this update too")
    assert "`late" in text and "beyond the preview" in text and project.objects() == ["a-1"]
    # The two need not come in one question.
    screen.type(answer)
    screen.type(answer)
    screen.wait_for("Duration")
    assert screen.process.wait(60) == code and project.objects() == objects


def test_an_edit_during_the_question_is_not_applied_unasked(project):
    project.python('Thing("a", value=1); Thing("b")').run(UP)
    screen = Screen(project.python('Thing("a", value=2); Thing("b")'), "up")
    screen.wait_for("perform this update")
    project.python('Thing("a", value=2)')
    screen.type("yes")
    assert "`b` would be deleted" in screen.wait_for("perform this update too")
    screen.type("no")
    assert screen.process.wait(60) == 8 and project.objects() == ["a-1", "b-1"]


@pytest.mark.long
def test_generated_names_are_those_that_were_shown(project):
    screen = Screen(project.python('Thing("a", autoName=True)'), "up --diff")
    shown = screen.wait_for("perform this update")
    screen.type("yes")
    assert "too" not in screen.wait_for("Duration") and screen.process.wait(60) == 0
    assert project.records()["a"]["inputs"]["label"] in shown


def test_yes_asks_nothing(project):
    project.python(LATE).run("up --yes")
    assert len(project.objects()) == 3
