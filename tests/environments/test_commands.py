import json
import shlex
import shutil
from pathlib import Path

import pytest
import yaml

from .project import MARK

SAMPLE = Path(__file__).with_name("samples") / "environments-v1"


def test_numbers_and_secret_numbers_are_exported_as_text(project):
    project.define("dev", "values: {environmentVariables: {N: 3, PI: 3.14, V: 1.10, ON: true, K: '${k}'}, k: 0}")
    project.run("env set dev --secret k 1234")
    assert project.run("env run dev -i -- printenv N PI V ON K").stdout.split() == ["3", "3.14", "1.10", "true", "1234"]
    assert project.values("dev")["k"] == "1234"


@pytest.mark.parametrize(
    ("arguments", "value"),
    [
        (["12"], 12),
        (["-1.5"], -1.5),
        (["012345"], "012345"),
        (["null"], None),
        (["[a, {b: 1}]"], ["a", {"b": 1}]),
        (['"12"'], "12"),
        ([""], ""),
        (["red # not a comment"], "red # not a comment"),
        (["#fff"], "#fff"),
        (["${other}-x"], "o-x"),
        (["--string", "${other} $$ [a"], "${other} $$ [a"),
        (["--secret", "a: b #c ${other}"], "a: b #c ${other}"),
        (["--secret", '"quoted"'], "quoted"),
    ],
)
def test_set_reads_yaml_and_loses_no_text(project, arguments, value):
    project.define("dev", "values: {other: o}")
    project.run(f"env set dev a.b {shlex.join(arguments)}")
    assert project.values("dev")["a"]["b"] == value


def test_edits_keep_the_rest_of_the_definition(project):
    project.define("base", "values: {}")
    project.define("dev", f"# top\nvalues:\n  z: 1   # last\n  pw:\n    fn::secret: {MARK} # mine\n  a: [x]\n")
    before = project.run("env get dev --definition").stdout
    assert "# mine" in before
    project.run("env set --env dev z 2")
    project.run("env rm dev a")
    project.run("env set dev imports[0] base")
    after = before.replace("z: 1", "z: 2").replace("  a: [x]\n", "imports:\n  - base\n")
    assert project.run("env get dev --definition").stdout == after
    project.fails("env rm dev a", "does not define")
    project.fails("env set dev pw.x 1", "into a secret")
    project.fails("env set dev token aB3dE5gH7jK9mN1pQ", "looks like a secret", code=2)
    project.assert_hidden(MARK)


@pytest.mark.passphrase
def test_get_says_where_a_value_comes_from(project):
    project.define("team/base", f"values:\n  db: {{host: h, port: 1, pw: {{fn::secret: {MARK}}}}}\n")
    project.define("team/dev", "imports: [team/base]\nvalues:\n  db:\n    port: 2\n")
    assert "# Defined at\n- team/dev:4:11\n- team/base:" in project.run("env get team/dev db.port").stdout
    whole = project.run("env get team/dev").stdout
    assert "- db.host: team/base:" in whole and "db.port" not in whole and '"pw": "[secret]"' in whole
    assert project.json("env get team/dev db.pw --value json --show-secrets") == MARK
    detailed = project.json("env get team/dev db --value detailed")["value"]
    assert detailed["pw"]["secret"] and detailed["port"]["trace"]["base"]["value"] == 1
    project.fails("env get team/dev db.prot", "did you mean `port`")
    project.fails("env get team/dve", "did you mean `team/dev`")
    project.run("env get team/dev", PULUMI_CONFIG_PASSPHRASE="wrong")
    project.fails("env open team/dev", "team/base: incorrect passphrase", PULUMI_CONFIG_PASSPHRASE="wrong")
    project.assert_hidden(MARK)


def test_open_prints_every_format(project):
    project.define("dev", "values: {list: [a, 1], environmentVariables: {B: b, A: 1}, files: {F: content}}")
    assert yaml.safe_load(project.run("env open dev -f yaml").stdout) == project.values("dev")
    assert project.run("env open dev list -f string").stdout == '"a","1"\n'
    assert project.json("env open dev list[0] -f detailed")["trace"]["def"]["environment"] == "default/dev"
    assert not list(project.temporary.iterdir())
    a, b, file = project.run("env open dev -f dotenv").stdout.splitlines()
    assert (a, b) == ('A="1"', 'B="b"') and Path(json.loads(file[2:])).read_text() == "content"
    assert project.run("env open dev -f shell").stdout.startswith('export A="1"\n')
    project.fails("env open dev list -f shell", "take no path", code=2)
    project.run("""env set dev 'environmentVariables["a;b"]' 1""")
    project.fails("env open dev -f shell", "cannot be a variable's name")


def test_revisions_are_tagged_compared_and_rolled_back(project):
    project.define("a/dev", {"values": {"n": 1, "pw": {"fn::secret": MARK}}})
    assert "Nothing changed" in project.define("a/dev", {"values": {"n": 1, "pw": {"fn::secret": MARK}}}, "edit")
    project.run("env version tag a/dev@stable")
    project.define("a/pinned", "imports: [a/dev@stable]")
    project.run("env set a/dev n 2")
    assert [project.values(name)["n"] for name in ("a/dev", "a/dev@1", "a/pinned")] == [2, 1, 1]
    assert '-  "n": 1,\n+  "n": 2,' in project.run("env diff a/dev@stable").stdout
    assert project.run("env diff a/dev@1 @2 --path n -f string").stdout.endswith("-1\n+2\n")
    project.run("env version tag a/dev@stable @2")
    project.run("env version rollback a/dev@1")
    assert [project.values(name)["n"] for name in ("a/dev", "a/pinned")] == [1, 2]
    tags = project.json("env version tag ls a/dev --output json")["tags"]
    assert [(tag["name"], tag["revision"]) for tag in tags] == [("latest", 3), ("stable", 2)]
    assert "revision 2 (tag: stable)\nAuthor: tester" in project.run("env version history a/dev --utc").stdout
    project.fails("env set a/dev@1 n 5", "a revision never changes", code=2)
    project.fails("env open a/dev@4", "its revisions are 1 to 3")
    project.fails("env version tag rm a/dev@stable", "would break the environment a/pinned")

    project.run("env clone a/dev short")
    project.run("env clone a/dev b/long --preserve-history --preserve-rev-tags")
    assert project.revisions("a/short") == [1] and project.values("b/long@stable") == {"n": 2, "pw": MARK}
    project.fails("env clone a/dev short", "already exists")
    assert project.run("env ls -p a").stdout.split() == ["a/dev", "a/pinned", "a/short"]
    project.assert_hidden(MARK)


def test_a_removed_environment_starts_afresh(project):
    project.define("dev", "values: {n: 1}")
    project.run("env version tag dev@old")
    project.fails("env rm dev", "--yes", code=2)
    project.run("env rm dev --yes")
    assert project.json("env ls --json") == {"environments": []}
    project.run("env init dev")
    assert project.values("dev@3") == {} and project.revisions("dev") == [3]
    project.fails("env open dev@old", "no tag")


def test_a_refused_definition_stores_nothing_and_quotes_no_secret(project):
    for line in ("a: ${nope}", "a: [", "fn::secert: x"):
        project.write("bad.yaml", f"values: {{pw: {{fn::secret: {MARK}}}, {line}}}\n")
        assert MARK not in project.fails("env init dev -f bad.yaml", "bad.yaml:")
    project.define("other", {"values": {"pw": {"fn::secret": MARK}}})
    copied = project.run("env get other --definition").stdout
    assert "not made with this environment's key" in project.define("dev", copied, code=1)
    assert "empty" in project.define("other", "\n", "edit", code=8)
    assert project.run("env ls").stdout == "default/other\n"


def test_an_editor_works_on_a_private_copy_and_overwrites_nobody(project):
    project.define("dev", {"values": {"n": 1, "pw": {"fn::secret": MARK}}})
    project.run(f"""env edit dev --show-secrets --editor 'sed -i s/{MARK}/{MARK}-new/'""")
    assert project.values("dev")["pw"] == f"{MARK}-new"
    project.use_tofu().script("slow", "os.system('purlin env set dev theirs 1'); open(sys.argv[1], 'a').write(' # x')")
    project.fails("env edit dev", "changed default/dev while you were editing", EDITOR="slow")
    assert project.values("dev")["theirs"] == 1 and not list(project.temporary.iterdir())


@pytest.mark.passphrase
def test_a_new_key_leaves_old_revisions_readable(project):
    project.define("dev", {"values": {"pw": {"fn::secret": MARK}}})
    project.run("env set dev pw --secret second")
    project.run(f"env change-secrets-provider dev age://{project.run('age-recipient').stdout.strip()}")
    project.run("env version rollback dev@1")
    assert project.values("dev", PULUMI_CONFIG_PASSPHRASE="wrong") == {"pw": MARK}
    assert project.values("dev@2") == {"pw": "second"}


def test_the_stored_formats_of_version_1_open(project):
    shutil.copytree(SAMPLE, project.backend, dirs_exist_ok=True)
    assert project.values("shop/prod") == {"zone": "Z1", "password": "sample-secret", "pulumiConfig": {"zone": "Z1"}}
    assert project.revisions("platform/dns") == [2, 1] and project.run("env ls").stdout.count("\n") == 2
    (stack,) = project.json("env dependents platform/dns --json")["stacks"]
    assert (stack["deployedRevision"], stack["outdated"]) == (1, True)
    project.run("env import platform/dns --terraform-output - --force", stdin="{}")
    assert project.values("platform/dns") == {}

    newest = max((project.backend / ".purlin/environments/shop/prod").glob("*.json"))
    newest.write_text(newest.read_text().replace('"version": 1', '"version": 3'))
    project.fails("env open shop/prod", "use a newer purlin")


def test_an_import_says_what_it_overwrites_and_does_not_empty_an_environment(project):
    project.define("dev", "values: {zone: by hand}")
    command, printed = "env import dev --terraform-output -", '{"zone": {"type": "string", "value": "Z"}}'
    assert "overwrites zone" in project.run(command, stdin=printed).text
    assert "overwrites" not in project.run(command, stdin=printed.replace("Z", "Y")).text
    assert "no outputs at all" in project.run(command, 1, stdin="{}").text and project.values("dev") == {"zone": "Y"}


@pytest.mark.passphrase
def test_a_secret_that_could_not_be_checked_is_remarked_on(project):
    project.define("dev", "contract: {properties: {pw: {minLength: 8}}}\nvalues: {short: {fn::secret: abc}}")
    project.fails("env set dev pw '${short}'", "pw")
    assert "not held to a contract" in project.run("env set dev pw '${short}'", PULUMI_CONFIG_PASSPHRASE=None).text


@pytest.mark.parametrize("words", [f"k --secret={MARK}", f"k --secret two {MARK}", f"k --secret --{MARK}"])
def test_a_wrong_command_line_does_not_echo_a_secret(project, words):
    assert MARK not in project.run(f"env set dev {words}", 2).text
