"""Providers that misbehave, and programs that ask for what a provider lacks."""

import pytest

from .project import DESTROY, UNCHANGED, UP, resource, thing

PROVIDER = "terraform-provider-fake 1.0.0"


def test_a_result_that_contradicts_the_plan_is_reported_and_kept(project, either):
    either.fault = "broken-plan"
    project.declare(a=thing(size=1)).fails(UP, "broke its own plan", "size")
    assert project.resources()["a"]["id"] == either.only_object()["id"]
    either.fault = ""
    project.run(DESTROY)
    assert either.objects() == {}


def test_the_older_sdk_may_contradict_its_plan(project, fake):
    fake.install(protocol=5, legacy=True)
    fake.fault = "broken-plan"
    project.declare({"size": "${a.size}"}, a=thing(size=1)).run(UP)
    assert project.outputs() == {"size": 2}


def test_a_plan_that_contradicts_the_config_is_refused(project, either):
    either.fault = "invalid-plan"
    project.declare(a=thing(size=1))
    for command in ("preview", UP):
        project.fails(command, "invalid plan", "size")
    assert either.changes() == [] and project.resources() == {}


def test_a_state_that_comes_with_an_error_is_kept(project, either):
    either.fault = "partial"
    project.declare(a=thing(size=1)).fails(UP, "never became ready")
    key = either.only_object()["id"]
    assert project.resources()["a"]["id"] == key
    either.fault = ""
    project.run(UP)
    assert list(either.objects()) == [key] and either.changes().count("create") == 1
    project.run(UNCHANGED)


def test_an_update_that_half_failed_records_the_new_state(project, installed):
    project.declare(a=thing(size=1)).run(UP)
    installed.fault = "partial"
    project.declare(a=thing(size=2)).fails(UP, "never became ready")
    assert project.resources()["a"]["outputs"]["stamp"] == installed.only_object()["stamp"]


def test_a_refused_step_is_tried_again(project, installed):
    for size, command in [(1, UP), (2, UP), (2, DESTROY)]:
        before = installed.objects()
        installed.fault = "refuse"
        project.declare(a=thing(size=size)).fails(command, "over quota", "ask for more things")
        assert [record["id"] for record in project.resources().values()] == list(before)
        installed.fault = ""
        project.run(command)
        assert [each["size"] for each in installed.objects().values()] == ([size] if command == UP else [])


def test_a_panic_is_shown_and_the_state_survives(project, either):
    project.declare(a=thing(size=1)).run(UP)
    before = project.revealed("a")
    either.fault = "panic"
    project.declare(a=thing(size=2)).fails(UP, "crashed", "panic: assignment to entry in nil map")
    after = project.revealed("a")
    assert (after["id"], after["outputs"]) == (before["id"], before["outputs"])
    either.fault = ""
    project.run(UP)
    assert (either.only_object()["id"], either.only_object()["size"]) == (before["id"], 2)


@pytest.mark.ci_cases("exits", "not-grpc")
@pytest.mark.parametrize(
    ("script", "phrases"),
    [
        ("echo 'Usage: frobnicate FILE'; exec sleep 600", []),
        ("echo '1|4|unix|socket|grpc|'; exec sleep 600", []),
        ("echo '1|5|unix|socket|netrpc|'; exec sleep 600", []),
        ("echo 'cannot find libfoo' >&2; exit 3", ["cannot find libfoo"]),
        ("exec sleep 600", []),
    ],
    ids=["not-a-handshake", "old-protocol", "not-grpc", "exits", "silent"],
)
def test_a_bad_handshake(project, fake, script, phrases):
    fake.install(script=f"#!/bin/sh\n{script}\n")
    project.declare(a=thing()).fails(UP, "terraform-provider-fake", *phrases, PURLIN_PLUGIN_START_TIMEOUT=2)
    assert not project.checkpoint.exists() or project.resources() == {}


@pytest.mark.parametrize(
    ("declared", "phrase"),
    [
        (thing(colour="red"), "colour"),
        (thing(rules=[{"port": 1, "colour": "red"}]), "colour"),
        (resource("fake:Gadget"), "Gadget"),
    ],
    ids=["input", "nested-input", "type"],
)
def test_what_the_provider_lacks_is_an_error_in_yaml(project, installed, declared, phrase):
    project.declare(a=declared).fails(UP, phrase, PROVIDER)
    assert installed.changes() == []


@pytest.mark.parametrize(
    ("statement", "phrase"),
    [
        ('pulumi.CustomResource("fake:index/thing:Thing", "a", {"colour": "red"})', "colour"),
        ('pulumi.CustomResource("fake:index/gadget:Gadget", "a", {})', "Gadget"),
        ('pulumi.runtime.invoke("fake:index/getGadget:getGadget", {}).value', "getGadget"),
    ],
    ids=["input", "type", "function"],
)
def test_what_the_provider_lacks_is_an_error_in_python(project, installed, statement, phrase):
    project.python(statement).fails(UP, phrase, PROVIDER)
    assert installed.changes() == []


def test_config_that_the_provider_lacks_is_an_error(project, installed):
    project.declare(a=thing()).configure({"fake:colour": "red"}).fails(UP, "colour", PROVIDER)
    assert installed.changes() == []


def test_inputs_are_validated_before_they_are_planned(project, either):
    project.declare(a=thing(name="x", namePrefix="y")).fails(UP, "name conflicts with name_prefix")
    assert either.calls("plan", "create") == []
