"""What goes into a remote component and what comes out of it."""

import pytest

from .project import MARK, UP, name_of, urn

UNKNOWN = "04da6b54-80e4-46f7-96ec-b56ff0331ba9"


@pytest.fixture(autouse=True)
def kit(project):
    project.use("kit")


def test_secrets_and_dependencies_cross_both_ways(project):
    project.python("""
        first = Thing("first", withToken=True)
        pair = Remote("kit:index:Pair", "pair", value={"open": "plain", "closed": first.token})
        Thing("last", value=pair.arn)
        pulumi.export("value", pair.value)
        pulumi.export("arn", pair.arn)
    """)
    printed = project.run(f"{UP} --diff").text

    assert project.calls() == ["create first-1", "create pair-left-1", "create pair-right-1", "create last-1"]
    records = project.records()
    assert records["pair-left"]["urn"] == urn("pair-left", "kit:index:Pair$lab:index:Thing")
    assert records["pair-left"]["propertyDependencies"]["value"] == [urn("first")]
    assert records["pair-right"]["urn"] in records["last"]["dependencies"]
    assert not records["pair"]["custom"]
    assert project.json("stack output --json") == {"value": "[secret]", "arn": "lab:pair-right-1"}
    assert project.outputs()["value"] == {"open": "plain", "closed": f"{MARK}-token-first-1"}
    project.assert_nothing_leaks(printed)

    project.run("destroy --yes --skip-preview")
    assert project.calls() == ["delete last-1", "delete pair-right-1", "delete pair-left-1", "delete first-1"]


def test_a_preview_passes_unknowns_and_creates_nothing(project):
    project.python("""
        first = Thing("first")
        pair = Remote("kit:index:Pair", "pair", value=first.arn)
        known = Remote("kit:index:Pair", "known", value="given")
        Thing("last", value=pair.arn)
    """)
    steps = project.planned()

    for name in ("pair-left", "last"):
        assert steps[name]["newState"]["inputs"]["value"] == UNKNOWN
    assert steps["known-left"]["newState"]["inputs"]["value"] == "given"
    assert project.objects() == []


@pytest.mark.long
def test_nested_components_finish_with_one_worker(project):
    project.python("""
        for name in "ab":
            pulumi.export(name, Remote("kit:index:Nest", name, depth=2, value=name * 2).value)
    """)
    project.run(f"{UP} --parallel 1")

    assert project.outputs() == {"a": "aa", "b": "bb"}
    chain = "kit:index:Nest$kit:index:Nest$kit:index:Pair$lab:index:Thing"
    assert project.records()["b-in-in-left"]["urn"] == urn("b-in-in-left", chain)
    assert len(project.objects()) == 4


def test_the_stacks_config_reaches_the_component(project):
    project.python("""
        names = ["value", "password", "passwordIsSecret"]
        component = Remote("kit:index:Configured", "it", outputs=names)
        for name in names:
            pulumi.export(name, getattr(component, name))
    """)
    project.run("stack init dev")
    project.run(f"config set-all --plaintext colour=teal --plaintext kit:size=large --secret password={MARK}")
    printed = project.run(UP).text

    assert project.outputs() == {"value": ["demo", "dev", "teal", "large"], "password": MARK, "passwordIsSecret": True}
    project.assert_nothing_leaks(printed)


@pytest.mark.long
def test_references_to_resources_go_in_and_come_out(project):
    project.python("""
        reader = Remote("kit:index:Reader", "reader", target=Thing("mine"))
        pair = Remote("kit:index:Pair", "pair", outputs=["left"], value=7)
        pulumi.export("in", reader.value)
        pulumi.export("out", pair.left.apply(lambda left: [left.id, left.value]))
    """)
    project.run("up --yes")

    assert project.outputs() == {"in": "lab:mine-1", "out": ["pair-left-1", 7]}
    reference = project.records()["pair"]["outputs"]["left"]
    assert (name_of(reference["urn"]), reference["id"]) == ("pair-left", "pair-left-1")


def test_yaml_passes_a_resource_as_a_reference(project):
    project.yaml("""
        resources:
          mine: {type: lab:Thing}
          reader: {type: kit:Reader, properties: {target: "${mine}"}}
        outputs:
          value: ${reader.value}
    """)
    project.run(UP)
    assert project.outputs() == {"value": "lab:mine-1"}


METHOD = """
    pair = Remote("kit:index:Pair", "pair", value=1)
    args = {"value": Thing("first", withToken=True).token} if V == 1 else {}
    result = pulumi.runtime.call("kit:index:Pair/extend", {"__self__": pair} | args, pair)
    pulumi.export("value", result["value"])
"""


@pytest.mark.long
def test_a_method_can_make_resources(project):
    printed = project.python(METHOD).run("up --yes").text

    records = project.records()
    assert records["extra"]["parent"] == records["pair"]["urn"]
    assert records["extra"]["dependencies"] == [urn("first")]
    assert project.outputs() == {"value": f"{MARK}-token-first-1"}
    project.assert_nothing_leaks(printed)


def test_what_an_executables_method_derives_from_a_secret_stays_secret(project):
    del project.packages["kit"]
    project.python_plugin("kit", project.folder / "kit")
    project.python("""
        pair = Remote("kit:index:Pair", "pair", value=1)
        for name, value in {"plain": "abc", "secret": pulumi.Output.secret("s3cr3t")}.items():
            pulumi.export(name, pulumi.runtime.call("kit:index:Pair/reverse", {"value": value}, pair)["value"])
    """).run(UP)
    assert project.json("stack output --json") == {"plain": "cba", "secret": "[secret]"}


@pytest.mark.long
def test_a_method_can_reject_its_arguments(project):
    project.python(METHOD).fails(UP, "there is nothing to extend it with", V=2)


@pytest.mark.long
def test_an_error_in_the_component_is_shown_once_and_deletes_nothing(project):
    project.python("""
        Thing("after", value=Remote("kit:index:Fragile", "it", value=1).arn)
    """)
    project.run(UP)
    before = project.objects()
    text = project.fails(UP, "kit:index:Fragile", "__main__.py", V=2)

    assert text.count("the kit fell apart") == 1, text
    assert project.objects() == before == ["after-1", "it-left-1", "it-right-1"]
    assert {"after", "it", "it-left", "it-right"} <= project.records().keys()


def test_rejected_inputs_are_each_named(project):
    project.python('Remote("kit:index:Picky", "it", port=80, zone="moon")')
    lines = project.fails(UP, "these inputs will not do").splitlines()

    for name, reason in [("port", "must be above 1023"), ("zone", "is not one of ours")]:
        assert len([line for line in lines if name in line and reason in line]) == 1, lines
