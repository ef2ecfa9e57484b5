"""What passes between purlin and a provider that behaves, over both protocols."""

import re

import pytest

from .project import DESTROY, REFRESH, UNCHANGED, UP, resource, thing

BLOCKS = {
    "limit": {"cpuCount": 2},
    "rules": [{"port": 80}, {"port": 443, "entryId": "https"}],
    "members": [{"userName": "zoe"}, {"userName": "abe"}],
}
NESTED = {
    "owner": {"userName": "ann"},
    "routes": [{"urlPath": "/b"}, {"urlPath": "/a"}],
    "peers": [{"hostName": "two"}, {"hostName": "one"}],
    "volumes": {"scratch_disk": {"mountPath": "/scratch"}, "logDisk": {"mountPath": "/log"}},
}


def seconds(duration):
    assert re.fullmatch(r"([\d.]+[hms])+", duration)
    return sum(float(n) * {"h": 3600, "m": 60, "s": 1}[unit] for n, unit in re.findall(r"([\d.]+)([hms])", duration))


@pytest.mark.ci_cases("protocol-5", "protocol-6")
def test_create_update_replace_and_delete(project, either):
    outputs = {"id": "${a.id}", "stamp": "${a.stamp}"}
    project.declare(outputs, a=thing(size=1, kind="x"))
    assert project.planned() == [("create", "a")] and either.changes() == []
    project.run(UP)
    created = either.only_object()
    assert project.outputs() == {"id": created["id"], "stamp": created["stamp"]}
    assert project.resources()["a"]["type"] == "fake:index/thing:Thing"
    project.run(UNCHANGED)

    assert project.declare(outputs, a=thing(size=2, kind="x")).planned() == [("update", "a")]
    project.run(UP)
    updated = either.only_object()
    assert (
        updated == created | {"size": 2, "stamp": project.outputs()["stamp"]} and updated["stamp"] != created["stamp"]
    )

    project.declare(outputs, a=thing(size=2, kind="y")).run(UP)
    replaced = either.only_object()
    assert (replaced["kind"], replaced["id"]) == ("y", project.outputs()["id"]) and replaced["id"] != created["id"]

    project.run(DESTROY)
    assert either.objects() == {} and project.resources() == {}
    assert either.changes() == ["create", "update", "create", "delete", "delete"]


def test_names_and_shapes_follow_the_rules(project, either):
    outputs = {"limit": "${a.limit}", "rules": "${a.rules}", "tags": "${a.tags}"}
    tags = {"snake_case": "1", "camelCase": "2"}
    project.declare(outputs, a=thing(tags=tags, enabled=False, size=1.5, **BLOCKS)).run(UP)
    made = either.only_object()
    assert (made["tags"], made["enabled"], made["size"], made["limit"]) == (tags, False, 1.5, [{"cpu_count": 2}])
    assert type(made["limit"][0]["cpu_count"]) is int
    assert {member["user_name"] for member in made["member"]} == {"zoe", "abe"}
    rules = [{"port": 80, "entryId": made["rule"][0]["entry_id"]}, {"port": 443, "entryId": "https"}]
    assert project.outputs() == {"limit": {"cpuCount": 2}, "rules": rules, "tags": tags}


def test_an_update_keeps_what_the_provider_computed_inside_blocks(project, either):
    project.declare(a=thing(size=1, **BLOCKS)).run(UP)
    before = either.only_object()
    reordered = BLOCKS | {"members": BLOCKS["members"][::-1]}
    project.declare(a=thing(size=1, **reordered)).run(UNCHANGED)
    project.declare(a=thing(size=2, **reordered)).run(UP)
    after = either.only_object()
    assert after["size"] == 2 and after["rule"] == before["rule"]
    assert len(after["member"]) == 2 and all(member in after["member"] for member in before["member"])


def test_attributes_of_nested_type(project, installed):
    outputs = {name: f"${{a.{name}}}" for name in NESTED}
    project.declare(outputs, a=thing(size=1, **NESTED)).run(UP)
    made, shown = installed.only_object(), project.outputs()
    assert (made["owner"]["user_name"], [route["url_path"] for route in made["route"]]) == ("ann", ["/b", "/a"])
    assert shown["owner"]["entryId"] == made["owner"]["entry_id"]
    assert shown["routes"][1] == {"urlPath": "/a", "entryId": made["route"][1]["entry_id"]}
    assert {peer["hostName"] for peer in shown["peers"]} == {"one", "two"}
    assert {key: each["mountPath"] for key, each in shown["volumes"].items()} == {
        key: each["mountPath"] for key, each in NESTED["volumes"].items()
    }
    project.run(UNCHANGED)
    project.declare(outputs, a=thing(size=2, **NESTED)).run(UP)
    updated = installed.only_object()
    assert all(updated[name] == made[name] for name in ("owner", "route", "volumes"))
    assert all(peer in updated["peer"] for peer in made["peer"])


@pytest.mark.long
def test_an_unknown_input_reaches_the_plan_as_unknown(project, either):
    project.declare(a=thing(), b=thing(kind="user", note="${a.stamp}", tags={"of": "${a.id}"}))
    assert project.planned() == [("create", "a"), ("create", "b")]
    notes = {call["config"]["note"] for call in either.calls("plan") if call["config"]["kind"] == "user"}
    assert notes == {"<unknown>"}
    project.run(UP)
    a, b = (either.get(project.resources()[name]["id"]) for name in "ab")
    assert (b["note"], b["tags"]) == (a["stamp"], {"of": a["id"]})


def test_a_type_without_an_id(project, either):
    project.declare(tag=resource("fake:NameTag", name="blue", note="first")).run(UP)
    record = project.resources()["tag"]
    assert (record["type"], record["id"]) == ("fake:index/nameTag:NameTag", "blue")
    project.run(DESTROY)
    assert either.changes() == ["create", "delete"] and either.objects() == {}


def test_private_bytes_and_identity_are_echoed(project, either):
    project.declare(a=thing(size=1)).run(UP)
    identity = {"key": either.only_object()["id"]}
    (created,) = either.calls("create")
    assert created["private"] in [plan["new_private"] for plan in either.calls("plan")]

    either.forget_calls()
    project.run(REFRESH)
    project.declare(a=thing(size=2)).run(UP)
    for name in ("read", "plan"):
        echoed = [(call["private"], call["identity"]) for call in either.calls(name)]
        assert echoed and all(each == (created["new_private"], identity) for each in echoed)
    (updated,) = either.calls("update")
    assert updated["private"] in [plan["new_private"] for plan in either.calls("plan")]
    assert updated["identity"] == identity

    either.forget_calls()
    project.run(DESTROY)
    plan, (deleted,) = either.calls("plan")[-1], either.calls("delete")
    assert (plan["private"], deleted["private"]) == (updated["new_private"], plan["new_private"])


@pytest.mark.parametrize("protocol", [5, 6])
def test_an_older_state_is_upgraded(project, fake, protocol):
    fake.install("1.0.0", protocol=protocol)
    project.declare(a=thing(size=1)).run(UP)
    location = fake.only_object()["location"]

    fake.install("2.0.0", protocol=protocol, schema_version=1)
    fake.forget_calls()
    project.declare({"address": "${a.address}"}, a=thing(size=2)).run(UP)
    first = fake.calls("upgrade")[0]
    assert (first["version"], first["state"]["location"]) == (0, location)
    assert project.outputs() == {"address": location} and fake.changes() == ["update"]

    fake.forget_calls()
    project.run(UNCHANGED)
    assert fake.calls("plan") and all(call["version"] == 1 for call in fake.calls("upgrade"))


def test_a_state_newer_than_the_provider_is_refused(project, fake):
    newer = fake.install("2.0.0", schema_version=1)
    project.declare(a=thing(size=1)).run(UP)
    before = project.resources()
    newer.unlink()
    fake.install("1.0.0")
    project.declare(a=thing(size=2))
    for command in (UP, REFRESH, DESTROY):
        project.fails(command, "newer")
    assert fake.changes() == ["create"] and project.resources() == before


@pytest.mark.long
def test_custom_timeouts_reach_the_timeouts_block(project, either):
    options = {"customTimeouts": {"create": "1m30s", "update": "2h", "delete": "45s"}}
    project.declare(a=thing(options, size=1)).run(UP)
    project.run(UNCHANGED)
    project.declare(a=thing(options, size=2)).run(UP)
    project.run(DESTROY)
    create, update, delete = either.calls("create", "update", "delete")
    assert seconds(create["planned"]["timeouts"]["create"]) == 90
    assert seconds(update["planned"]["timeouts"]["update"]) == 7200
    assert seconds(delete["prior"]["timeouts"]["delete"]) == 45


def test_ignored_changes(project, either):
    options = {"ignoreChanges": ["note", "kind", "tags.owner"]}
    project.declare(a=thing(options, size=1, note="a", kind="a", tags={"owner": "a", "team": "a"})).run(UP)
    project.declare(a=thing(options, size=1, note="b", kind="b", tags={"owner": "b", "team": "a"})).run(UNCHANGED)
    project.declare(a=thing(options, size=2, note="b", kind="b", tags={"owner": "b", "team": "b"})).run(UP)
    made = either.only_object()
    assert (made["size"], made["note"], made["kind"], made["tags"]) == (2, "a", "a", {"owner": "a", "team": "b"})
    assert either.changes() == ["create", "update"]


def test_config_is_converted_by_the_schema(project, either):
    project.declare(a=thing()).configure({"fake:zone": "7", "fake:retries": "3", "fake:verbose": "true"}).run(UP)
    assert either.calls("configure")[-1]["config"] == {"zone": "7", "retries": 3, "verbose": True, "api_key": None}


def test_unknown_provider_config_is_never_planned_with(project, either):
    options = {"provider": "${far}"}
    variables = {
        "echo": {"fn::invoke": {"function": "fake:getEcho", "arguments": {"inputText": "x"}, "options": options}}
    }
    far = resource("pulumi:providers:fake", zone="${a.stamp}")
    project.declare({"zone": "${echo.zone}"}, variables, a=thing(), far=far, b=thing(options, kind="far"))
    assert project.planned() == [("create", "a"), ("create", "b")]
    assert {call["config"]["kind"] for call in either.calls("plan")} == {None} and either.calls("data") == []
    project.run(UP)
    a, b = (either.get(project.resources()[name]["id"]) for name in "ab")
    assert b["location"].startswith(a["stamp"]) and project.outputs() == {"zone": a["stamp"]}

    # Now the resource exists, and its provider's config becomes unknown again.
    project.declare(a=thing(size=1), far=far, b=thing(options, kind="far"))
    assert ("update", "a") in project.planned() and either.calls("unconfigured") == []


def test_a_data_source_is_an_invoke(project, either):
    variables = {"echo": {"fn::invoke": {"function": "fake:getEcho", "arguments": {"inputText": "hello"}}}}
    project.declare({"zone": "${echo.zone}"}, variables, a=thing(note="${echo.upperText}"))
    project.configure({"fake:zone": "west"}).run(UP)
    assert either.only_object()["note"] == "HELLO" and project.outputs() == {"zone": "west"}


def test_warnings_are_shown(project, either):
    assert "the antique kind is deprecated" in project.declare(a=thing(kind="antique")).run(UP).text


def test_a_preview_does_not_look_up_what_is_yet_to_be_created(project, installed):
    echo = {"fn::invoke": {"function": "fake:getEcho", "arguments": {"inputText": "${a.name}"}, "return": "upperText"}}
    project.declare({"loud": echo}, a=thing(name="known")).run("preview")
    assert installed.calls("data") == []
    project.run(UP)
    assert project.outputs() == {"loud": "KNOWN"}
