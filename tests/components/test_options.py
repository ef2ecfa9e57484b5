"""Options set on a remote component reach the children that another process makes."""

import pytest

from .project import UP, name_of, urn


@pytest.fixture(autouse=True)
def kit(project):
    project.use("kit")


def test_protect(project):
    project.python('Remote("kit:index:Pair", "pair", Opts(protect=True), value=1)').run(UP)

    records = project.records()
    assert [records[name].get("protect") for name in ("pair", "pair-left", "pair-right")] == [True] * 3
    project.fails("destroy --yes --skip-preview", "protect")
    assert project.objects() == ["pair-left-1", "pair-right-1"]


def test_providers_even_through_nesting(project):
    project.python("""
        far = Provider("far", region="far")
        Remote("kit:index:Nest", "a", Opts(providers=[far]), depth=1, value=1)
        Remote("kit:index:Pair", "b", Opts(parent=Group("group", Opts(providers=[far]))), value=1)
        Remote("kit:index:Pair", "c", value=1)
    """).run(UP)

    assert [project.live(f"{name}-left-1")["region"] for name in ("a-in", "b", "c")] == ["far", "far", "home"]


def test_providers_from_yaml(project):
    project.yaml("""
        resources:
          far: {type: "pulumi:providers:lab", properties: {region: far}}
          pair: {type: kit:Pair, properties: {value: 1}, options: {providers: ["${far}"]}}
    """).run(UP)

    assert project.live("pair-left-1")["region"] == "far"


@pytest.mark.long
def test_depends_on_in_both_directions(project):
    project.python("""
        pair = Remote("kit:index:Pair", "pair", Opts(depends_on=[Thing("first", sleepMs=500)]), value=1)
        Thing("last", Opts(depends_on=[pair]))
    """).run(UP)

    assert project.calls() == ["create first-1", "create pair-left-1", "create pair-right-1", "create last-1"]
    records = project.records()
    assert records["pair"]["dependencies"] == [urn("first")]
    assert "pair" in map(name_of, records["last"]["dependencies"])


@pytest.mark.long
def test_an_alias_carries_the_children_to_a_new_name_and_parent(project):
    project.python("""
        if V == 1:
            Remote("kit:index:Pair", "old", value=1)
        else:
            was = pulumi.Alias(name="old", parent=pulumi.ROOT_STACK_RESOURCE)
            Remote("kit:index:Pair", "new", Opts(parent=Group("group"), aliases=[was]), value=1)
    """).run(UP)
    project.calls()
    project.run(UP, V=2)

    assert project.calls() == []
    records = project.records()
    assert records["new"]["parent"] == records["group"]["urn"]
    assert records["new-left"]["urn"] == urn("new-left", "demo:index:Group$kit:index:Pair$lab:index:Thing")
    assert records["new-left"]["id"] == "old-left-1"


def test_transforms_of_the_component_and_of_the_stack(project):
    project.python("""
        def adding(key):
            def transform(args):
                if args.custom:
                    return pulumi.ResourceTransformResult({**args.props, key: args.props.get(key, "") + "x"}, args.opts)
            return transform

        pulumi.runtime.register_resource_transform(adding("byStack"))
        Remote("kit:index:Nest", "a", Opts(transforms=[adding("byOption")]), depth=1, value=1)
        Remote("kit:index:Pair", "b", value=1)
    """).run(UP)

    inside, outside = project.live("a-in-left-1"), project.live("b-left-1")
    assert (inside["byStack"], inside["byOption"]) == ("x", "x")
    assert (outside["byStack"], outside.get("byOption")) == ("x", None)


def test_hooks(project):
    project.python("""
        Remote("kit:index:Pair", "pair", Opts(hooks=noting_hooks("before_create", "after_create")), value=1)
    """).run(UP)

    assert project.notes() == [["before_create", "pair", []], ["after_create", "pair", ["pair-left-1", "pair-right-1"]]]
