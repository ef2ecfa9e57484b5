"""Sensitive and write-only attributes."""

import json

import pytest

from .project import DESTROY, MARK, REFRESH, UNCHANGED, UP, holds, resource, thing
from .servers.aws import STACK_CONFIG


def is_encrypted(value):
    return isinstance(value, dict) and "ciphertext" in value


def test_sensitive_attributes_are_secrets(project, either):
    outputs = {"token": "${a.token}", "password": "${a.password}", "stamp": "${a.stamp}"}
    tokens = []
    for password in (f"{MARK}-first", f"{MARK}-second"):
        project.declare(outputs, a=thing(password=password))
        project.run("preview --json")
        project.run("up --yes --diff")
        made = either.only_object()
        assert made["password"] == password
        assert project.outputs() == {name: made[name] for name in outputs}
        tokens.append(made["token"])
    project.run("refresh --yes --diff")
    project.run("stack output")
    stored = project.resources()["a"]["outputs"]
    assert is_encrypted(stored["token"]) and is_encrypted(stored["password"]) and stored["stamp"] == made["stamp"]
    project.assert_hidden(MARK, *tokens)


def test_a_sensitive_attribute_inside_a_nested_type(project, installed):
    project.declare({"pin": "${a.owner.pin}"}, a=thing(owner={"userName": "ann", "pin": MARK})).run("up --yes --diff")
    assert project.outputs() == {"pin": MARK} and installed.only_object()["owner"]["pin"] == MARK
    project.assert_hidden(MARK)


def test_a_secret_given_to_a_plain_attribute_stays_secret(project, either):
    secret = {"fn::secret": MARK}
    declared = thing(note=secret, tags={"key": secret}, members=[{"userName": secret}, {"userName": "abe"}])
    project.declare({"note": "${a.note}"}, a=declared).run("up --yes --diff")
    assert either.only_object()["note"] == MARK
    project.run("refresh --yes --diff")
    project.run(UNCHANGED)
    project.assert_hidden(MARK)


def test_a_sensitive_result_of_a_data_source_is_secret(project, installed):
    variables = {"echo": {"fn::invoke": {"function": "fake:getEcho", "arguments": {"inputText": "x"}}}}
    project.declare({"token": "${echo.token}"}, variables).run(UP)
    project.assert_hidden(project.outputs()["token"])


def test_secret_provider_config(project, installed):
    project.declare(a=thing()).run("stack init dev")
    project.run(f"config set --secret fake:apiKey {MARK}")
    project.run("up --yes --diff")
    assert installed.calls("configure")[-1]["config"]["api_key"] == MARK
    project.assert_hidden(MARK)


def test_write_only_attributes_reach_the_provider_and_nothing_else(project, either):
    for size in (1, 2):
        project.declare(a=thing(size=size, passcodeWo=f"{MARK}-{size}"))
        project.run("preview --json")
        project.run("preview --diff")
        project.run("up --yes --json")
        project.run(UNCHANGED)
        # It is not merely encrypted.
        assert not holds(project.run("stack export --show-secrets").stdout.encode(), MARK)
    create, update = either.calls("create", "update")
    assert (create["config"]["passcode_wo"], update["config"]["passcode_wo"]) == (f"{MARK}-1", f"{MARK}-2")
    assert MARK not in json.dumps([update["prior"], update["planned"]])
    project.declare(a=thing(size=2, passcodeWo=f"{MARK}-3")).run(UNCHANGED)
    project.run(REFRESH)
    project.run(DESTROY)
    project.assert_hidden(MARK)


def test_a_secret_that_a_failed_update_set_stays_secret_in_a_refresh(project, installed):
    project.declare(a=thing(size=1)).run(UP)
    installed.fault = "partial"
    project.declare(a=thing(size=1, note={"fn::secret": MARK})).fails(UP, "never became ready")
    installed.fault = ""
    project.run(f"{REFRESH} --diff")
    assert is_encrypted(project.resources()["a"]["outputs"]["note"])
    project.assert_hidden(MARK)


def test_inputs_are_concealed_where_the_provider_checks_nothing(project, installed):
    project.python("""
        def thing(name, inputs, **options):
            return pulumi.CustomResource("fake:index/thing:Thing", name, inputs, pulumi.ResourceOptions(**options))

        near = thing("near", {"stamp": None})
        far = pulumi.ProviderResource("fake", "far", {"zone": near.stamp})
        thing("b", {"passcodeWo": "only-written", "password": "s3cr3t"}, provider=far)
        thing("found", {"passcodeWo": "only-written"}, id=near.id)
    """)
    project.run("preview --diff")
    project.run(UP)
    project.assert_hidden(MARK, "only-written")
    assert "only-written" not in project.run("stack export --show-secrets").stdout


@pytest.mark.long
def test_secrets_that_real_providers_pass_on(project, moto):
    project.declare(
        {"tags": "${queue.tagsAll}"},
        queue=resource("aws:sns:Topic"),
        order=resource("random:RandomShuffle", inputs={"fn::secret": ["q71x", "q72x"]}),
    ).configure(STACK_CONFIG)
    project.run("""config set --secret aws:defaultTags '{"tags": {"owner": "s3cr3t"}}'""")
    project.run(UP)
    assert project.outputs() == {"tags": {"owner": MARK}}
    project.run("import random:RandomPassword old imported-s3cr3t --yes")
    project.assert_hidden(MARK, '"q71x"')


def test_the_id_that_a_password_is_imported_by_is_a_secret(project, moto):
    project.declare(password=resource("random:RandomPassword", {"import": "imported-s3cr3t"}, length=15))
    project.run(f"up --yes --json --event-log {project.backend / 'events.json'}")
    project.run(UNCHANGED)
    assert is_encrypted(project.records()["password"]["purlinImportID"])
    project.assert_hidden(MARK)
