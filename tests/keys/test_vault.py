"""Against a real Vault. A stand-in plays the faults that Vault cannot be made to have."""

import json

import pytest

from tests.terraform.servers.web import serving

from .fakes import lowered, reply
from .project import MARK, PROGRAM, PULUMI, PURLIN, UP, change_to

URL = "hashivault://stacks"


@pytest.mark.ci_cases("pulumi-first")
@pytest.mark.parametrize("first, second", [(PULUMI, PURLIN), (PURLIN, PULUMI)], ids=["pulumi-first", "purlin-first"])
def test_pulumi_and_purlin_take_turns(project, vault, first, second):
    project.take_turns(URL, first, second)


@pytest.mark.long
def test_each_opens_a_stack_that_the_other_moved_to_another_provider(project, vault):
    project.env["PULUMI_CONFIG_PASSPHRASE"] = "test"
    project.python('pulumi.export("key", pulumi.Config().require_secret("key"))').start_with("passphrase")
    project.run(change_to(URL), cli=PULUMI)
    project.assert_opens(PULUMI_CONFIG_PASSPHRASE=None)
    project.run(change_to("passphrase"))
    assert not project.setting("secretsprovider") and not project.setting("encryptedkey")
    project.assert_opens(PULUMI, VAULT_TOKEN=None)
    project.run(change_to(URL))
    project.assert_opens(PULUMI, PULUMI_CONFIG_PASSPHRASE=None)


def test_another_engine_a_rotated_key_and_the_variables_that_win(project, vault, nowhere):
    project.env |= {"VAULT_SERVER_URL": vault.env["VAULT_ADDR"], "VAULT_SERVER_TOKEN": vault.env["VAULT_TOKEN"]}
    project.env |= {"VAULT_ADDR": f"http://{nowhere}", "VAULT_TOKEN": "wrong"}
    project.deploy_with("hashivault://shop?engine=team/transit")
    vault.post("team/transit/keys/shop/rotate")
    project.assert_opens()


@pytest.mark.long
def test_faults_are_explained_and_change_nothing(project, vault, nowhere):
    token = vault.token("transit/*")
    before = project.deploy_with(URL, VAULT_TOKEN=token).stored()
    vault.post("auth/token/revoke", token=token)
    said = [
        project.fails(UP, f"key with {URL}", "403", "permission denied", "token in VAULT_TOKEN", VAULT_TOKEN=token),
        project.fails(UP, "set VAULT_TOKEN", VAULT_TOKEN=None),
        project.fails(UP, "cannot be sent", VAULT_TOKEN=f"{MARK}\n{MARK}"),
        project.fails(UP, "set VAULT_ADDR", VAULT_ADDR=None),
        project.fails(UP, "VAULT_ADDR is not an http", VAULT_ADDR="vault:8200"),
        project.fails(UP, f"cannot reach http://{nowhere}", VAULT_ADDR=f"http://me:{MARK}@{nowhere}"),
        project.fails(UP, "certificate", VAULT_CACERT=None),
        project.fails(change_to("hashivault://stacks?engine=missing"), "404"),
    ]
    assert project.stored() == before and token not in "".join(said)
    project.assert_nothing_leaks(*said)
    project.assert_opens(VAULT_CACERT=None, VAULT_SKIP_VERIFY="true")

    vault.post("transit/keys/other")
    project.replace_setting("secretsprovider", "hashivault://other")
    project.fails("config get key", "hashivault://other", "message authentication failed")
    project.replace_setting("encryptedkey", "not base64!")
    project.fails("config get key", "`encryptedkey` is malformed")


def test_a_key_that_one_may_encrypt_but_not_decrypt_with_is_refused(project, vault):
    token = vault.token("transit/encrypt/stacks")
    project.yaml().fails(f"stack init dev --secrets-provider {URL}", "you could not open", VAULT_TOKEN=token)
    assert project.json("stack ls --json") == [] and not project.settings.exists()


@pytest.mark.long
def test_a_stack_reference_opens_the_other_key_and_fails_if_the_service_is_down(project, vault, nowhere):
    project.deploy_with(URL).env["PULUMI_CONFIG_PASSPHRASE"] = "test"
    project.yaml("""
        resources:
          other: {type: pulumi:pulumi:StackReference, properties: {name: dev}}
        outputs:
          key: ${other.outputs["key"]}
    """)
    project.run("stack init reader")
    project.run(UP)
    project.fails(UP, "cannot open the key", VAULT_ADDR=f"http://{nowhere}")
    assert project.outputs() == {"key": MARK}


class StandIn:
    """Wraps a key by putting a prefix on it, after it has given each of `faults` once."""

    def __init__(self):
        self.calls, self.faults = [], []

    def __call__(self, method, path, headers, body):
        self.calls.append((path, lowered(headers)))
        if self.faults:
            return self.faults.pop(0)
        asked = json.loads(body)
        if "plaintext" in asked:
            return reply(data={"ciphertext": f"vault:v1:{asked['plaintext']}"})
        return reply(data={"plaintext": asked["ciphertext"].removeprefix("vault:v1:")})


@pytest.fixture
def stand_in(project):
    stand_in = StandIn()
    with serving(stand_in) as host:
        project.env |= {"VAULT_ADDR": f"http://{host}", "VAULT_TOKEN": f"{MARK}-token"}
        project.deploy_with(URL)
        yield stand_in


def test_the_key_is_unwrapped_once_and_only_by_commands_that_need_it(project, stand_in):
    project.run(f"config set --secret second {MARK}")
    commands = dict.fromkeys(["up --yes", "config --show-secrets", "stack history --json --show-secrets"], 1)
    commands |= dict.fromkeys(["config", "config set a b", "stack", "stack output", "stack export", "stack ls"], 0)
    for command, expected in commands.items():
        stand_in.calls.clear()
        project.run(command, VAULT_NAMESPACE="team/a")
        seen = [(path, headers["x-vault-namespace"]) for path, headers in stand_in.calls]
        assert seen == [("/v1/transit/decrypt/stacks", "team/a")] * expected, command


def test_transient_faults_are_retried_and_a_standby_is_followed(project, stand_in):
    stand_in.faults = [reply(503, errors=["sealed"]), reply(429), (307, {"Location": "/active"}, b"")]
    assert project.run("config get key").stdout == f"{MARK}\n"
    assert stand_in.calls[-1][0] == "/active" and stand_in.calls[-1][1]["x-vault-token"] == f"{MARK}-token"


@pytest.mark.long
def test_odd_answers_are_errors_that_hold_no_token(project, stand_in):
    stand_in.faults = [reply(503, errors=["Vault is sealed"])] * 100
    assert MARK not in project.fails("config get key", "503 Service Unavailable: Vault is sealed")
    assert len(stand_in.faults) == 95
    for answers, phrase in [
        ([reply(403, errors=[f"bad token {MARK}-token"])], "bad token [secret]"),
        ([(200, {}, f"<html>{MARK}</html>".encode())], "no valid `data/plaintext`"),
        ([reply(data={"plaintext": "c2hvcnQ="})], "malformed"),
    ]:
        stand_in.faults = answers
        assert MARK not in project.fails("config get key", phrase) and not stand_in.faults


def test_a_settings_file_that_only_names_a_provider_gets_a_key(project, vault):
    project.yaml(PROGRAM).write("Pulumi.dev.yaml", f"secretsprovider: {URL}\n")
    project.run("stack init dev")
    project.run(f"config set --secret key {MARK}")
    project.run(UP)
    assert project.stored_provider()["state"] == {"url": URL, "encryptedkey": project.setting("encryptedkey")}
    project.replace_setting("encryptedkey", "")
    project.fails("config get key", "has secrets but no `encryptedkey`")
