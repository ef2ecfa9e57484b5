import pytest

from .conftest import MARK, UP

STACK_FILE = "Pulumi.dev.yaml"


@pytest.fixture
def stack(project):
    project.yaml("outputs: {all: '${app}'}").run("stack init dev")
    return project


def test_a_value_survives_as_typed(stack):
    stack.run("config set --path app.version 012345")
    stack.run("config set --path app.build 12345")
    stack.run("config set --path app.big 12321123131")
    stack.run("""config set --path 'app.b["x.y/z"]' v""")
    assert stack.run("config get --path app.version").stdout == "012345\n"
    assert "big: 12321123131\n" in stack.read(STACK_FILE)
    stack.run(UP)
    assert stack.outputs()["all"] == {"version": "012345", "build": 12345, "big": 12321123131, "b": {"x.y/z": "v"}}
    stack.fails("config set --path 'app.[0]' v", "not a valid property path")


def test_every_digit_survives(stack):
    stack.write(STACK_FILE, "config:\n  demo:app:\n    id: 18446744073709551615\n  demo:top: 18446744073709551615\n")
    stack.run("config set --path app.other x")
    assert stack.read(STACK_FILE).count("18446744073709551615") == 2
    for key in ("top", "--path app.id"):
        assert stack.run(f"config get {key}").stdout == "18446744073709551615\n"
    assert stack.json("config get app --json")["objectValue"]["id"] == 18446744073709551615


@pytest.mark.parametrize(("encoding", "edited"), [("utf-8-sig", "utf-8-sig"), ("utf-16", "utf-8")])
def test_files_with_a_byte_order_mark_load_and_keep_their_text(stack, encoding, edited):
    stack.run("config set app café")
    for name in ("Pulumi.yaml", STACK_FILE):
        (stack.folder / name).write_bytes(stack.read(name).replace("\n", "\r\n").encode(encoding))
    before = (stack.folder / STACK_FILE).read_bytes().decode(encoding).encode(edited)
    stack.run("config set other x")
    stack.run(UP)
    assert stack.outputs() == {"all": "café"}
    assert (stack.folder / STACK_FILE).read_bytes().startswith(before)


def test_lines_may_end_in_a_bare_carriage_return(stack):
    stack.run("config set app café")
    (stack.folder / STACK_FILE).write_bytes(stack.read(STACK_FILE).replace("\n", "\r").encode())
    stack.run("config set other x")
    assert stack.run("config get app").stdout == "café\n"
    assert stack.run("config get other").stdout == "x\n"


def test_an_edit_changes_one_key_and_up_changes_none(stack):
    text = "# ours\nconfig:\n    demo:z: 'last'  # keep\n\n    # the app\n    app: old\n" + stack.read(STACK_FILE)
    stack.write(STACK_FILE, text)
    stack.run("config set app new")
    stack.run("up --yes")
    assert stack.read(STACK_FILE) == text.replace("app: old", "app: new")


def test_secrets_are_masked_and_copied_under_the_other_key(stack):
    stack.run("config set --secret token", stdin=f"{MARK}-piped\n")
    stack.run(f"config set-all --path --plaintext app.user=me --secret app.password={MARK}=x")
    assert stack.json("config --json")["demo:token"] == {"secret": True}
    stack.run("stack init prod --no-select")
    stack.run("config cp --dest prod")
    assert stack.json("config --json --show-secrets -s prod") == stack.json("config --json --show-secrets")
    assert stack.run("config get --path app.password -s prod").stdout == f"{MARK}=x\n"
    stack.run("config rm --path app.password")
    assert stack.json("config get app --json") == {
        "value": '{"user":"me"}',
        "objectValue": {"user": "me"},
        "secret": False,
    }
    stack.assert_nothing_leaks(stack.run("config").text, stack.run("preview --json").text)


def test_a_printed_multi_line_secret_is_masked(project):
    project.python("""
        import json, os, sys
        print(os.environ["PULUMI_CONFIG"])
        print(json.dumps(os.environ["PULUMI_CONFIG"]), file=sys.stderr)
        print(pulumi.Config().get("key"))
        raise ValueError(repr(pulumi.Config().get("key")))
    """)
    project.run("stack init dev")
    project.run("config set --secret key", stdin=f"{MARK} \"one\"\r\n\tzwëi {MARK}\\\n'{MARK}'")
    text = project.fails(UP, "[secret]")
    assert "one" not in text.replace("none", "") and "zw" not in text
    project.assert_nothing_leaks(text)


@pytest.mark.parametrize(
    ("declaration", "setting", "problem"),
    [
        ("{type: string}", None, "purlin config set size VALUE"),
        ("{type: integer}", "big", "demo:size must be an integer"),
        ("{type: string, secret: true}", "plain", "declared secret, but is stored in clear"),
    ],
)
def test_declarations_are_enforced(project, declaration, setting, problem):
    project.yaml(f"config:\n  size: {declaration}")
    project.fails("preview" + (f" -c size={setting}" if setting else ""), problem)


def test_edits_at_the_same_time_all_land(stack):
    for process in [stack.start(f"config set key{number} v") for number in range(6)]:
        assert process.wait(60) == 0
    assert len(stack.json("config --json")) == 6


def test_a_secret_in_clear_is_refused_and_what_might_be_one_gets_a_warning(stack):
    assert "8f3a" not in stack.fails("config set apiToken 8f3aK29dLq0zXv7B", "looks like a secret", code=2)
    assert stack.json("config --json") == {}
    assert "looks like a secret" in stack.run("config set secretName database-password").stderr
    assert stack.run("config set --plaintext apiToken 8f3aK29dLq0zXv7B").stderr == ""


def test_a_quoted_key_may_hold_an_equals_sign(project):
    project.yaml().run("stack init dev")
    project.run("""config set-all --plaintext '"a=b"=c=d'""")
    assert project.json("config --json") == {"demo:a=b": {"value": "c=d", "secret": False}}


@pytest.mark.parametrize("command", ["refresh", "destroy"])
def test_refresh_and_destroy_save_their_settings(project, command):
    project.yaml().run("stack init dev")
    project.run(f"{command} --yes --config db.port=5 --config-path")
    assert project.run("config get --path db.port").stdout == "5\n"
