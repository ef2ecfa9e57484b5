"""Resource hooks. A note from `noting_hooks` is [moment, resource, the objects that exist]."""

import pytest

from .project import MARK, UP, urn

DESTROY = "destroy --yes --skip-preview"


def test_each_moment_of_a_life(project):
    project.python("""
        hooks = noting_hooks()
        if V < 3:
            Thing("a", Opts(hooks=hooks), value=V)
    """)
    project.run("up --yes")
    assert project.notes() == [["before_create", "a", []], ["after_create", "a", ["a-1"]]]
    assert project.records()["a"]["resourceHooks"]["BeforeDelete"] == ["before_delete"]
    assert project.json("stack export")["features"] == ["hooks"]

    project.run(UP)
    assert project.notes() == []
    project.run(UP, V=2)
    assert project.notes() == [["before_update", "a", ["a-1"]], ["after_update", "a", ["a-1"]]]
    project.run(UP, V=3)
    assert project.notes() == [["before_delete", "a", ["a-1"]], ["after_delete", "a", []]]


@pytest.mark.long
def test_what_a_hook_is_told(project):
    project.python("""
        def tell(args):
            sides = [args.old_inputs, args.new_inputs, args.old_outputs, args.new_outputs]
            note([args.urn, args.id, args.type, [(side or {}).get("value") for side in sides]])

        hooks = pulumi.ResourceHookBinding(after_create=[tell], before_update=[tell], after_update=[tell])
        Thing("a", Opts(hooks=hooks), value=V)
    """)
    project.run(UP)
    project.run(UP, V=2)

    sides = [[None, 1, None, 1], [1, 2, 1, None], [1, 2, 1, 2]]
    assert project.notes() == [[urn("a"), "a-1", "lab:index:Thing", each] for each in sides]


def test_a_hook_gets_secrets_as_secrets(project):
    project.python("""
        async def tell(args):
            token = args.new_outputs["token"]
            note([await token.is_secret(), await token.future()])

        Thing("a", Opts(hooks=pulumi.ResourceHookBinding(after_create=[tell])), withToken=True)
    """)
    printed = project.run(UP).text

    assert project.notes() == [[True, f"{MARK}-token-a-1"]]
    project.assert_nothing_leaks(printed)


def test_a_preview_runs_only_the_hooks_that_ask(project):
    project.python("""
        Thing("eager", Opts(hooks=noting_hooks("before_create", on_dry_run=True)))
        Thing("quiet", Opts(hooks=noting_hooks("after_create")))
    """).run("preview")
    assert project.notes() == [["before_create", "eager", []]]


@pytest.mark.long
def test_a_replacement_runs_create_and_delete_hooks(project):
    project.python('Thing("a", Opts(hooks=noting_hooks()), value=V, replaceOn=["value"], deleteFirst=V == 3)').run(UP)
    project.notes()

    project.run(UP, V=2)
    assert project.notes() == [
        ["before_create", "a", ["a-1"]],
        ["after_create", "a", ["a-1", "a-2"]],
        ["before_delete", "a", ["a-1", "a-2"]],
        ["after_delete", "a", ["a-2"]],
    ]
    project.run(UP, V=3)
    assert project.notes() == [
        ["before_delete", "a", ["a-2"]],
        ["after_delete", "a", []],
        ["before_create", "a", []],
        ["after_create", "a", ["a-3"]],
    ]


@pytest.mark.long
def test_a_components_hooks_surround_its_children(project):
    project.python("""
        hooks = noting_hooks()
        if V == 1:
            group = Group("group", Opts(hooks=hooks))
            group.register_outputs({"arn": Thing("a", Opts(parent=group)).arn})
    """).run(UP)
    assert project.notes() == [["before_create", "group", []], ["after_create", "group", ["a-1"]]]

    project.run(UP, V=2)
    assert project.notes() == [["before_delete", "group", []], ["after_delete", "group", []]]


OBJECTING = """
    import os

    def objection(args):
        if os.environ.get("OBJECT"):
            raise ValueError("not " + "today")

    hook = pulumi.ResourceHook("guard", objection, pulumi.ResourceHookOptions(ignore_errors=IGNORE))
    if V < 3:
        Thing("a", Opts(hooks=pulumi.ResourceHookBinding(**{moment: [hook] for moment in MOMENTS})), value=V)
"""


def objecting(project, *moments, ignore=False):
    project.python(OBJECTING.replace("MOMENTS", repr(moments)).replace("IGNORE", repr(ignore)))


@pytest.mark.long
def test_a_failing_before_hook_stops_the_step(project):
    objecting(project, "before_create", "before_update", "before_delete")
    for version, call in enumerate(["create a-1", "update a-1", "delete a-1"], start=1):
        project.fails(UP, "guard", "not today", V=version, OBJECT=1)
        assert project.calls() == []
        assert not project.deployment().get("pending_operations")
        project.run(UP, V=version)
        assert project.calls() == [call]


def test_a_failing_after_hook_fails_the_run_but_keeps_the_resource(project):
    objecting(project, "after_create")
    project.fails(UP, "guard", "not today", OBJECT=1)
    assert project.records()["a"]["id"] == "a-1"


def test_a_hook_that_ignores_errors_only_warns(project):
    objecting(project, "before_create", ignore=True)
    assert "not today" in project.run(UP, OBJECT=1).text
    assert project.objects() == ["a-1"]


def test_a_delete_hook_that_left_the_program_stops_the_delete(project):
    project.python('if V == 1: Thing("a", Opts(hooks=noting_hooks("before_delete")))').run(UP)
    project.fails(UP, "before_delete", V=2)
    assert project.objects() == ["a-1"]


@pytest.mark.long
def test_destroy_needs_the_program_for_delete_hooks(project):
    project.python('Thing("a", Opts(hooks=noting_hooks()))').run(UP)
    project.notes()

    project.fails(DESTROY, "--run-program")
    assert project.objects() == ["a-1"]
    project.run(f"{DESTROY} --run-program")
    assert project.notes() == [["before_delete", "a", ["a-1"]], ["after_delete", "a", []]]


@pytest.mark.long
def test_hooks_in_node(project):
    project.with_node().javascript("""
        const hook = (moment) => new pulumi.ResourceHook(moment, (args) => {
          require("fs").appendFileSync(process.env.NOTES, JSON.stringify([moment, args.id]) + "\\n");
        });
        const hooks = { afterCreate: [hook("created")], beforeDelete: [hook("deleting")] };
        if (!process.env.V) new pulumi.CustomResource("lab:index:Thing", "a", {}, { hooks });
    """)
    project.run(UP)
    project.run(UP, V=2)
    assert project.notes() == [["created", "a-1"], ["deleting", "a-1"]]
    assert project.objects() == []
