"""Packs with `runtime: cel` in real deployments. What a rule decides is tested in crates/policy/tests."""

import json

import pytest

from .project import APPLY, MARK, PACK, SAVE, SMALL, UP, rule, thing


def test_all_violations_come_together_and_before_any_change(project):
    project.rules(SMALL, rule("has(inputs.zone)", "zoned", enforcementLevel="advisory"))
    project.declare(a=thing(value=1), b=thing(value=20, zone="${a.arn}"), c=thing(value=30.5, zone="${b.arn}")).stacks(
        "dev"
    )
    project.refuses(f"{UP} {PACK}", "b has 20", "c has 30.5", "[advisory] zoned", "2 mandatory policy violations")
    assert "b has 20" in project.run(f"preview {PACK} --format markdown", 1).stdout
    project.run(f"preview {PACK} --event-log events", 1)
    events = [each.get("policyEvent") for each in map(json.loads, project.read("events").splitlines())]
    assert sorted(each["enforcementLevel"] for each in events if each) == ["advisory", "mandatory", "mandatory"]


def test_the_log_has_the_events_of_a_skipped_preview_only_if_it_fails(project):
    def kinds():
        return [key for each in map(json.loads, project.read("events").splitlines()) for key in each]

    project.rules(SMALL).declare(a=thing(value=1)).run(f"{UP} {PACK} --event-log events")
    assert kinds().count("summaryEvent") == 1 and '"planning":true' not in project.read("events")
    project.declare(a=thing(value=20)).run(f"{UP} {PACK} --event-log events", 1)
    assert (kinds().count("summaryEvent"), kinds().count("policyEvent")) == (1, 1)


@pytest.mark.long
def test_what_breaks_a_rule_can_be_deleted_but_not_kept(project):
    project.declare(a=thing(value=20), b=thing(value=1)).run(UP)
    project.rules(SMALL).refuses(f"{UP} {PACK}", "a has 20")
    project.declare(b=thing(value=1)).run(f"{UP} {PACK}")


@pytest.mark.long
@pytest.mark.parametrize("order", ["", ", deleteFirst=True"])
def test_no_database_is_replaced_in_prod(project, order):
    when = "stack.tags.?env.orValue('') == 'prod'"
    message = "${operation.changed}: ${operation.old.size} to ${operation.new.size}"
    project.rules(rule("operation.kind != 'replace'", when=when, message=message))
    project.python(f'Thing("db", size=V, replaceOn=["size"]{order})').run(UP)
    project.run(f"{UP} {PACK}", V=2)
    project.run("stack tag set env prod")
    project.refuses(f"{UP} {PACK}", "size: 2 to 3", "1 mandatory", V=3)


@pytest.mark.long
def test_at_most_five_deletes(project):
    project.rules(rule("operations.filter(o, o.kind == 'delete').size() <= 5", type=None))
    project.python('[Thing(f"t{n}") for n in range(V)]').run(UP, V=11)
    project.refuses(f"{UP} {PACK}", "(pulumi:pulumi:Stack: demo-dev)", V=5)
    project.refuses(f"destroy --yes {PACK}", "1 mandatory")
    project.run(f"{UP} {PACK}", V=6)
    assert len(project.objects()) == 6


def test_an_unknown_is_undecided_and_then_enforced_before_its_step(project):
    project.rules(rule("!has(inputs.value) || !inputs.value.startsWith('lab:')"))
    project.declare(a=thing(), b=thing(value="${a.arn}"), c=thing(zone="${b.arn}"))
    assert project.findings() == [("undecided", "rule", "b")]
    project.fails(f"{UP} {PACK} --continue-on-error", "[mandatory] rule  (lab:index:Thing: b)")
    assert project.objects() == ["a-1"]


@pytest.mark.long
def test_a_plan_needs_the_pack_that_it_left_undecided(project):
    project.rules(rule("!has(inputs.value) || !inputs.value.startsWith('lab:')"))
    project.declare(a=thing(), b=thing(value="${a.arn}"))
    assert "with the same --policy-pack" in project.run(f"{SAVE} {PACK}").text
    project.refuses(APPLY, "leaves the rule `rule` undecided")
    project.fails(f"{APPLY} {PACK}", "[mandatory] rule  (lab:index:Thing: b)")


@pytest.mark.long
def test_the_preview_says_what_is_deleted_while_a_rule_is_undecided(project):
    project.rules(rule("!has(inputs.value) || inputs.value != ''"))
    project.python("""
        a = Thing("a", size=V, replaceOn=["size"], deleteFirst=True)
        Thing("b", value=a.arn, replaceOn=["value"])
    """)
    assert "deleted before" not in project.run(f"{UP} {PACK}").text
    assert "The old object is deleted before that" in project.run(f"preview {PACK}", V=2).text


def test_no_message_or_error_has_a_secret(project):
    project.rules(
        rule("inputs.value.size() > 20", "long", message="${inputs.value.upperAscii()}"),
        rule("inputs.value.upperAscii() - 1 > 0"),
        rule("{'a': true}[inputs.value.upperAscii()]", "key"),
    )
    text = project.declare(a=thing(value={"fn::secret": MARK})).fails(f"preview {PACK}", "3 mandatory")
    assert MARK not in text.lower()


def test_a_mistake_in_a_rule_is_shown_at_its_line(project):
    project.rules(SMALL, rule("inputs.value <")).declare(a=thing(value=1)).stacks("dev")
    project.refuses(f"{UP} {PACK}", "not valid CEL", "PulumiPolicy.yaml:")


def test_examples_that_fail(project):
    project.starter("cel").run("policy test ../pack")
    project.edit("../pack/tests/examples.yaml", "length: 8", "length: 80")
    project.fails(
        "policy test ../pack", "FAIL a short password", "it should be violated, but passes", "3 passed, 1 failed"
    )
    (result,) = project.json("policy test -C ../pack --format sarif", code=1)["runs"][0]["results"]
    place = {"artifactLocation": {"uri": "tests/examples.yaml"}, "region": {"startLine": 6}}
    assert (result["ruleId"], result["locations"][0]["physicalLocation"]) == ("pack/long-passwords", place)


def test_analyzing_a_stack_an_export_and_a_plan(project):
    project.declare(kept=thing(value=20), mended=thing(value=30), gone=thing(value=1)).run(UP)
    project.rules(SMALL, rule("operation.kind != 'delete'", "keep")).write(
        "export.json", project.run("stack export").stdout
    )
    for flag in ("", "--file export.json"):
        assert project.findings(f"policy analyze {PACK} {flag}", 1) == [
            ("violated", "small", "kept"),
            ("violated", "small", "mended"),
        ]

    project.declare(
        kept=thing(value=20), mended=thing(value=3), new=thing(value="${first.id}"), first=thing(value=1)
    ).run(SAVE)
    expected = [("undecided", "small", "new"), ("violated", "keep", "gone"), ("violated", "small", "kept")]
    assert project.findings(code=1) == project.findings(f"policy analyze {PACK} --plan ../plan.json", 1) == expected
    project.run(APPLY)
    (run,) = project.json(f"policy analyze {PACK} --plan ../plan.json --format sarif", code=1)["runs"]
    assert sorted(each["level"] for each in run["results"]) == ["error", "error", "none"]
    project.fails("policy analyze", "no policy pack applies", code=2)


def test_a_shared_resource_that_is_taken_over_is_judged_by_its_new_inputs(project):
    project.python("Thing('db', value=50 if pulumi.get_stack() == 'dev' else 5)").rules(SMALL).stacks("dev").run(UP)
    assert "taken over" in project.sharing("db").run(f"{UP} -s shared {PACK}").text
    assert project.cloud("db-1")["value"] == 5
