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
