import json
import shutil
import sys
import tempfile
from pathlib import Path

import pytest

from .conftest import MARK, UP, urn

FILES = """
    resources:
      folder: {type: purlin:fs:Directory, properties: {path: out, mode: 0750}}
      file: {type: purlin:fs:File, properties: {path: "${folder.path}/a.txt", content: wanted, mode: "0640"}}
"""


def test_drift_in_files_is_found_and_undone(project):
    project.yaml(FILES).run(UP)
    file = project.folder / "out/a.txt"
    file.write_text("meddled")
    file.chmod(0o666)
    project.fails("refresh --yes --diff --expect-no-changes", '"wanted" => "meddled"', '"0640" => "0666"', code=7)
    assert "1 updated" in project.run(UP).stdout
    assert (file.read_text(), file.stat().st_mode & 0o777, file.parent.stat().st_mode & 0o777) == (
        "wanted",
        0o640,
        0o750,
    )
    file.unlink()
    assert "1 created" in project.run(f"{UP} --refresh").stdout
    assert "1 replaced" in project.run(f"{UP} --replace {urn('file', 'purlin:fs:File')}").stdout
    project.yaml(FILES.replace("path: out", "path: moved")).run(UP)
    assert project.read("moved/a.txt") == "wanted" and not file.parent.exists()


def test_what_the_stack_did_not_make_is_not_destroyed(project):
    project.write("a.txt", "theirs")
    project.yaml("resources: {file: {type: purlin:fs:File, properties: {path: a.txt, content: ours}}}")
    project.fails(UP, "exists already", "import: a.txt")
    assert project.read("a.txt") == "theirs"

    project.yaml(FILES).run(UP)
    project.write("out/stranger", "")
    project.fails("destroy --yes", "out is not empty")
    project.yaml(FILES.replace("mode: 0750", "forceDestroy: true")).run(UP)
    project.run("destroy --yes")
    assert not (project.folder / "out").exists()


def test_imported_resources_match_the_generated_yaml(project):
    project.write("etc/a.txt", "costs ${5}\n")
    project.yaml().run("stack init dev")
    project.run("import --yes purlin:fs:Directory folder etc --out code.yaml")
    code = project.run("import --yes purlin:fs:File file etc/a.txt").stdout.split("resources:\n")[-1]
    code += project.run("import --yes purlin:random:Password key env:OLD", OLD=MARK).stdout.split("resources:\n")[-1]
    project.yaml(project.read("code.yaml") + code + "outputs: {key: '${key.result}'}")
    project.run("up --yes --expect-no-changes")
    assert project.outputs() == {"key": MARK}
    project.assert_nothing_leaks()
    project.fails("destroy --yes", "it is protected")
    project.fails("import --yes purlin:fs:File other nowhere", "does not exist")


PROTECTED = """
    resources:
      folder: {type: purlin:fs:Directory, properties: {path: %s}, options: {protect: true, deleteBeforeReplace: %s}}
      file: {type: purlin:fs:File, properties: {path: "${folder.path}/a", content: x}, options: {protect: true}}
"""


@pytest.mark.parametrize("delete_first", ["false", "true"])
def test_ignore_protect_holds_for_one_run(project, delete_first):
    project.yaml(PROTECTED % ("old", delete_first)).run(UP)
    project.yaml(PROTECTED % ("new", delete_first)).fails(UP, "it is protected")
    project.run("preview --ignore-protect")
    project.run(f"{UP} --ignore-protect")
    assert project.read("new/a") == "x" and not (project.folder / "old").exists()
    records = project.records()
    assert records["folder"]["protect"] and records["file"]["protect"]
    project.fails("destroy --yes", "it is protected")
    project.run("destroy --yes --ignore-protect")
    assert not (project.folder / "new").exists()


def test_ignore_protect_reaches_no_plan_server_or_other_stack(project):
    project.yaml(PROTECTED % ("out", "false")).run(UP)
    for command in ["up --all", "up --remote", "destroy --all", "destroy --remote", "destroy --exclude-protected"]:
        project.fails(f"{command} --yes --ignore-protect", "cannot be used with", code=2)
    project.run("preview --all --stack dev --save-plan all.json")
    project.fails("up --yes --plan all.json --ignore-protect", "is for one stack", code=2)
    project.run("destroy --exclude-protected --save-plan sparing.json")
    project.fails("destroy --yes --plan sparing.json --ignore-protect", "made with --exclude-protected", code=2)

    project.yaml().run("preview --ignore-protect --save-plan plan.json")
    project.fails("up --yes --plan plan.json", "it is protected")
    assert project.read("out/a") == "x"
    project.run("up --yes --plan plan.json --ignore-protect")
    assert not (project.folder / "out").exists()


def test_imported_resources_match_the_generated_python(project):
    project.write("a.txt", 'say "hi"\n')
    project.python("").run("stack init dev")
    project.run("import --yes purlin:fs:File my-file a.txt --out __main__.py")
    assert "2 unchanged" in project.run("up --yes --expect-no-changes").stdout


def test_a_command_runs_at_each_stage(project):
    program = """
        resources:
          task:
            type: purlin:exec:Command
            properties:
              create: echo create $N >> log; touch made; cat
              update: echo update $N from $PURLIN_COMMAND_STDOUT >> log
              delete: echo delete $N >> log
              exists: test -f made
              stdin: fed
              environment: {N: %s}
              triggers: [%s]
    """
    for values in [(1, 1), (1, 1), (2, 1), (3, 2)]:
        project.yaml(program % values).run("up --yes")
    (project.folder / "made").unlink()
    project.run("up --yes --refresh")
    project.run("destroy --yes")
    assert project.read("log").splitlines() == [
        *["create 1", "update 2 from fed", "delete 2", "create 3", "create 3", "delete 3"]
    ]


def test_a_command_can_be_imported_time_out_and_fail_without_leaking(project):
    command = "resources: {task: {type: purlin:exec:Command, properties: %s, options: %s}}"
    project.yaml(command % ("{create: touch ran}", "{import: by-hand}")).run("up --yes")
    assert project.records()["task"]["id"] == "by-hand" and not (project.folder / "ran").exists()
    project.yaml(command % ("{create: sleep 600}", "{customTimeouts: {update: 100ms}}"))
    project.fails(UP, "timed out")
    project.yaml(command % ("{create: 'echo no $K; exit 3', environment: {K: {fn::secret: s3cr3t}}}", "{}"))
    project.assert_nothing_leaks(project.fails(UP, "exit status: 3", "no [secret]"))


def test_a_password_changes_only_when_it_must(project):
    def deploy(properties):
        project.yaml(
            f"resources: {{p: {{type: purlin:random:Password, properties: {properties}}}}}\n"
            f"outputs:\n  p: ${{p.result}}"
        )
        project.run("up --yes")
        return project.outputs()["p"]

    first = deploy("{}")
    assert len(first) == 32 and first.isalnum() and deploy("{length: 32}") == first
    assert deploy("{keepers: {v: 2}}") != first
    assert deploy("{length: 6, lower: false, upper: false}").isdigit()


def test_renaming_by_import_or_respelling_a_path_keeps_the_file(project):
    file = "resources: {{{}: {{type: purlin:fs:File, properties: {{path: '{}', content: x}}, options: {{{}}}}}}}"
    project.yaml(file.format("a", "f.txt", "")).run(UP)
    project.yaml(file.format("b", "./f.txt", "import: ./f.txt"))
    assert "the object is retained" in project.run("up --yes").stdout
    project.yaml(file.format("b", project.folder / "f.txt", "")).run(UP)
    assert project.read("f.txt") == "x" and project.records()["b"]["id"] == "f.txt"


def test_paths_start_from_the_project_wherever_the_program_is(project):
    project.yaml(FILES).run(UP)
    project.write("infra/Main.yaml", FILES)
    project.write("infra/out/a.txt", "someone else's")
    project.yaml("main: infra").run("preview --expect-no-changes")
    project.run("destroy --yes")
    assert project.read("infra/out/a.txt") == "someone else's" and not (project.folder / "out").exists()


def test_a_folder_can_move_into_itself_and_claim_what_a_file_implied(project):
    forced = FILES.replace("mode: 0750", "forceDestroy: true")
    project.yaml(forced).run(UP)
    project.yaml(forced.replace("path: out", "path: out/v2")).run(UP)
    assert project.read("out/v2/a.txt") == "wanted"
    project.yaml("""
        resources:
          early: {type: purlin:fs:File, properties: {path: new/a, content: x}}
          late: {type: purlin:fs:Directory, properties: {path: new}, options: {dependsOn: ["${early}"]}}
    """).run(UP)


OWNED = """
    resources:
      env: {type: purlin:fs:File, properties: {path: .env, content: %s}}
      data: {type: purlin:fs:Directory, properties: {path: %s, forceDestroy: true}}
"""


def check_out_again(project, files=()):
    """Goes to a new folder with the same program and settings, and returns the one that was left."""
    first, project.folder = project.folder, Path(tempfile.mkdtemp(dir=project.root))
    for file in first.glob("Pulumi*.yaml"):
        shutil.copy(file, project.folder)
    project.run("stack select dev")
    for name in files:
        project.write(name, "theirs")
    return first


def forget_ownership(project):
    """Leaves the records as purlin 0.1.0 stored them."""
    checkpoint = json.loads(project.checkpoint.read_text())
    for record in checkpoint["checkpoint"]["latest"]["resources"]:
        record.get("outputs", {}).pop("__ownership", None)
    project.checkpoint.write_text(json.dumps(checkpoint))


@pytest.mark.parametrize("is_old", [False, True])
@pytest.mark.parametrize("before", ["", "refresh --yes"])
def test_a_second_checkout_keeps_its_own_files(project, is_old, before):
    project.yaml(OWNED % ("ours", "data")).run(UP)
    if is_old:
        forget_ownership(project)
    first = check_out_again(project, [".env", "data/db"])
    if before:
        assert ".env cannot be shown to be the file" in project.run(before).text
        assert "theirs" not in project.checkpoint.read_text()
    project.yaml(OWNED % ("changed", "data, mode: '0700'")).fails(f"{UP} --continue-on-error", "is not overwritten")
    text = project.run("destroy --yes").text
    assert f"{project.folder}/.env cannot" in text and f"{project.folder}/data cannot" in text
    assert (project.read(".env"), project.read("data/db"), (first / ".env").read_text()) == ("theirs", "theirs", "ours")


def test_a_replacement_in_a_second_checkout_keeps_its_own_files(project):
    project.yaml(OWNED % ("ours", "data")).run(UP)
    check_out_again(project, [".env", "data/db"])
    project.yaml(OWNED.replace(".env", "new.env") % ("ours", "data/v2")).run(UP)
    assert [project.read(name) for name in (".env", "data/db", "new.env")] == ["theirs", "theirs", "ours"]


@pytest.mark.parametrize("is_old", [False, True])
def test_what_purlin_wrote_is_still_its_own_after_a_move_and_an_edit(project, is_old):
    project.yaml(OWNED % ("ours", "data")).run(UP)
    if is_old:
        forget_ownership(project)
        project.run("up --yes --expect-no-changes")
    project.folder = project.folder.rename(project.root / "moved")
    project.write("data/db", "rows")
    project.write("saved by an editor", "edited")
    (project.folder / "saved by an editor").rename(project.folder / ".env")
    assert "left alone" not in project.run("destroy --yes --stack dev").text
    assert not (project.folder / ".env").exists() and not (project.folder / "data").exists()


def test_checkouts_can_take_turns(project):
    project.yaml(OWNED % ("one", "data")).run(UP)
    first = check_out_again(project)
    project.yaml(OWNED % ("two", "data")).run(UP)
    check_out_again(project)
    project.write(".env", "two")
    project.yaml(OWNED % ("three", "data")).run(UP)
    project.folder = first
    project.yaml(OWNED % ("four", "data")).run(UP)
    assert project.read(".env") == "four"
    check_out_again(project)
    project.write(".env", "four")
    assert f"{first}/.env, where purlin last wrote it" in project.run("destroy --yes").text
    assert not (project.folder / ".env").exists()


def test_the_stored_proof_of_ownership_opens_and_a_later_one_is_refused(project):
    sample = (Path(__file__).parent / "samples/ownership.v1.json").read_text()
    project.yaml().run("stack init dev")
    project.write(".env", "theirs")
    project.write("state.json", sample.replace('"version": 1', '"version": 2'))
    project.run("stack import --file state.json")
    project.fails("destroy --yes", "a later version of purlin")
    project.write("state.json", sample)
    project.run("stack import --file state.json")
    assert "is left alone" in project.run("destroy --yes").text and project.read(".env") == "theirs"


IN_HOME = """
    resources:
      folder: {type: purlin:fs:Directory, properties: {path: "%s/x", forceDestroy: true}}
      file: {type: purlin:fs:File, properties: {path: "${folder.path}/a", content: ours}}
      task: {type: purlin:exec:Command, properties: {dir: "${folder.path}", create: touch ran, delete: rm ran}}
"""


def test_a_tilde_is_the_home_folder(project):
    home = project.root / "home"
    project.yaml(IN_HOME % "~").run(UP)
    assert (home / "x/a").read_text() == "ours" and (home / "x/ran").exists() and not (project.folder / "~").exists()
    project.run("up --yes --refresh --expect-no-changes")
    project.run("stack export --file=~/state.json")
    assert (home / "state.json").exists() and not (project.folder / "~").exists()
    project.run("destroy --yes")
    assert not (home / "x").exists()
    project.fails(UP, "HOME does not name one", HOME=None)
    project.yaml(IN_HOME % "~alice").fails(UP, "another user's home")


@pytest.mark.parametrize("command", ["destroy --yes", UP])
def test_records_under_a_literal_tilde_never_touch_what_is_in_the_home_folder(project, command):
    project.yaml(IN_HOME % "./~").run(UP)
    forget_ownership(project)
    project.checkpoint.write_text(project.checkpoint.read_text().replace('"./~', '"~'))
    project.yaml(IN_HOME % "~")
    home = project.root / "home"
    if command == UP:
        project.write("~/x/data", "theirs")
        assert "./~/x is left alone" in project.run(UP).text
        assert (home / "x/a").read_text() == "ours" and (home / "x/ran").exists()
        assert project.read("~/x/data") == "theirs" and not (project.folder / "~/x/a").exists()
    else:
        for name in ("a", "ran"):
            project.write(home / "x" / name, "ours")
        project.run(command)
        assert sorted(file.name for file in (home / "x").iterdir()) == ["a", "ran"]
        assert not (project.folder / "~/x").exists()


@pytest.mark.parametrize("link", [Path.symlink_to, Path.hardlink_to])
def test_nothing_is_written_through_a_link(project, link):
    file, target = project.folder / ".env", project.root / "target"
    target.write_text("theirs")
    target.chmod(0o644)
    project.yaml(OWNED % ("one", "data")).run(UP)
    for command in (UP, f"{UP} --refresh", "destroy --yes"):
        file.unlink()
        link(file, target)
        project.yaml(OWNED % ("two, mode: '0600'", "data")).run(command)
        assert (target.read_text(), target.stat().st_mode & 0o777) == ("theirs", 0o644)
        assert not file.is_symlink() and (command.startswith("destroy") or file.read_text() == "two")


def test_a_folder_that_became_a_link_is_left_alone(project):
    program = FILES.replace("mode: 0750", "forceDestroy: true, mode: '%s'")
    project.yaml(program % "0750").run(UP)
    shutil.rmtree(project.folder / "out")
    project.write("target/a.txt", "theirs")
    (project.folder / "target").chmod(0o755)
    (project.folder / "out").symlink_to("target")
    project.fails("import --yes purlin:fs:Directory other out", "is a link to target")
    project.yaml(program % "0700").fails(f"{UP} --refresh", "out is a link")
    assert "out is a link" in project.run("destroy --yes").text
    assert project.read("out/a.txt") == "theirs" and (project.folder / "target").stat().st_mode & 0o777 == 0o755


SHELL_SPY = 'cat /proc/$$/cmdline >> seen; env >> seen; echo "%s $0 $(cat)" >> log; exit %d'
PYTHON_SPY = (
    "import os, sys\n"
    "print(open('/proc/self/cmdline').read(), os.environ, file=open('seen', 'a'), flush=True)\n"
    "print('%s', sys.argv[0], sys.stdin.read(), file=open('log', 'a'), flush=True); sys.exit(%d)"
)
PERL_SPY = (
    "system(qq(cat /proc/$$/cmdline >> seen; env >> seen)); open(L, '>>log'); print L '%s ', $0, ' ', <STDIN>, qq(\\n);"
    "exit %d"
)


@pytest.mark.parametrize(
    ("interpreter", "spy", "name"),
    [
        (None, SHELL_SPY, "/bin/sh"),
        (["env", "bash", "-euo", "pipefail", "-c"], SHELL_SPY, "bash"),
        ([sys.executable, "-c"], PYTHON_SPY, "-c"),
        (["perl", "-e"], PERL_SPY, "-e"),
    ],
    ids=["sh", "bash", "python", "perl"],
)
def test_a_secret_in_a_command_is_in_no_argument(project, interpreter, spy, name):
    def declare(stdin, code=0):
        texts = {key: {"fn::secret": spy % (MARK, code)} for key in ("create", "update", "delete", "exists")}
        properties = json.dumps(texts | {"stdin": stdin, "interpreter": interpreter}).replace("$", "$$")
        return project.yaml(f"resources: {{task: {{type: purlin:exec:Command, properties: {properties}}}}}")

    declare("one", 3).fails(UP, "exit status: 3")
    declare("one").run(UP)
    declare("two").run(f"{UP} --refresh")
    project.run("destroy --yes")
    assert project.read("log").splitlines() == [f"{MARK} {name} {stdin}" for stdin in ["one"] * 3 + ["two"] * 2]
    assert "PATH" in project.read("seen")
    project.assert_nothing_leaks(project.read("seen"))


def test_a_secret_that_cannot_be_kept_out_of_the_arguments_is_refused(project):
    command = "resources: {task: {type: purlin:exec:Command, properties: {create: {fn::secret: %s}, interpreter: %s}}}"
    project.yaml(command % (MARK, "[touch]")).fails("preview", "`create` holds a secret", "`environment` or `stdin`")
    project.yaml(command % (f"touch {MARK}", "[env, -i, /bin/sh, -c]")).fails(UP, "did not reach the shell")


def test_a_folder_whose_path_was_mistyped_is_taken_back(project):
    program = """
        resources:
          data: {type: purlin:fs:Directory, properties: {path: %s, forceDestroy: true}}
          check: {type: purlin:exec:Command, properties: {create: "test ${data.path} = data"}}
    """
    project.yaml(program % "data").run(UP)
    project.write("data/db", "rows")
    project.yaml(program % "dtaa").fails(UP, "command failed")
    project.yaml(program % "data").run(UP)
    assert project.read("data/db") == "rows" and not (project.folder / "dtaa").exists()
    project.run("destroy --yes")
    assert not (project.folder / "data").exists()


def test_a_folder_does_not_take_a_retained_file(project):
    project.yaml("""
        resources:
          data: {type: purlin:fs:Directory, properties: {path: data, forceDestroy: true}}
          rows:
            type: purlin:fs:File
            properties: {path: "${data.path}/rows", content: rows}
            options: {retainOnDelete: true}
    """).run(UP)
    project.fails("destroy --yes", "`rows` is in it and stays", "state delete")
    assert project.read("data/rows") == "rows"


def test_a_renamed_command_that_loses_its_delete_stops_too(project):
    program = "resources: {%s: {type: 'purlin:exec:Command', properties: {create: mkdir -p db%s}}}"
    project.yaml(program % ("old", ", delete: rm -r db")).run(UP)
    project.yaml(program % ("new", "")).fails("up --yes", "they run the same command")
    assert (project.folder / "db").exists()


def test_a_secret_in_the_interpreter_is_refused(project):
    properties = f"{{create: 'true', interpreter: [env, {{'fn::secret': 'A={MARK}'}}, sh, -c]}}"
    project.yaml(f"resources: {{task: {{type: 'purlin:exec:Command', properties: {properties}}}}}")
    assert MARK not in project.fails(UP, "`interpreter` has a secret")


def test_renaming_a_command_stops_before_it_undoes_itself(project):
    program = "resources: {%s: {type: purlin:exec:Command, properties: {create: mkdir -p db, delete: rm -r db}%s}}"
    project.yaml(program % ("old", "")).run(UP)
    project.write("db/rows", "rows")
    project.yaml(program % ("new", "")).fails("up --yes", "alias")
    for edit in ("environment: {DEBUG: '1'}", "stdin: text", "interpreter: [bash, -c]"):
        project.yaml((program % ("new", "")).replace("create:", f"{edit}, create:")).fails(UP, "alias")
    project.yaml(program % ("new", f", options: {{aliases: ['{urn('old', 'purlin:exec:Command')}']}}")).run(UP)
    assert project.read("db/rows") == "rows"


@pytest.mark.parametrize("path", ["out/a", "./out/../out/deep/a", "{folder}/out/a", "link/a"])
def test_a_dropped_folder_does_not_take_a_file_that_stays(project, path):
    folder = "  folder: {type: purlin:fs:Directory, properties: {path: out, forceDestroy: true}}\n"
    path = path.format(folder=project.folder)
    file = f"  file: {{type: purlin:fs:File, properties: {{path: {path}, content: x}}, options: {{protect: true}}}}\n"
    project.yaml(f"resources:\n{folder}").run(UP)
    (project.folder / "link").symlink_to("out")
    project.yaml(f"resources:\n{folder}{file}").run(UP)
    project.yaml(f"resources:\n{file}").fails(UP, "`file`")
    assert project.read(path) == "x"
