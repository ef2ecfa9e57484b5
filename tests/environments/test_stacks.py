import json

import pytest

from .project import MARK, UP

PROGRAM = """
    import os
    config = pulumi.Config()
    pulumi.CustomResource("lab:index:Thing", "thing", {})
    print(os.environ["TOKEN"])
    pulumi.export("seen", [config.require_object("db"), config.require("size"), open(os.environ["CERT"]).read()])
"""
BASE = f"""
    values:
      token: {{fn::secret: {MARK}-token}}
      environmentVariables: {{TOKEN: "${{token}}"}}
      files: {{CERT: certificate}}
      pulumiConfig:
        size: 1.10
        db: {{host: base, port: 5432}}
        password: ${{token}}
"""


def test_settings_variables_and_files_reach_the_program_and_its_providers(project):
    project.define("team/base", BASE)
    seen = project.python(PROGRAM).spy_on_provider("TOKEN")
    project.write("Pulumi.yaml", "name: demo\nruntime: python\nconfig: {size: {default: 9}}\n")
    project.run("stack init dev")
    project.run("config set --path db.host own")
    project.fails("config env add team/base", "--yes", code=2)
    project.fails("config env add team/nope --yes", "does not exist")
    project.run("config env add team/base --yes")
    assert project.json("config env ls --json") == ["team/base"]

    assert "[secret]" in project.run(UP).text
    assert project.outputs()["seen"] == [{"host": "own", "port": 5432}, "1.10", "certificate"]
    assert seen.read_text() == f"{MARK}-token" and not list(project.temporary.iterdir())
    assert project.json("config --json")["demo:password"] == {"secret": True}
    (update,) = project.json("stack history --json")
    assert json.loads(update["environment"]["stack.environments"]) == [{"id": "team/base", "revision": 1, "serial": 1}]
    assert "team/base@1" in project.run("stack history").stdout
    project.assert_hidden(MARK)
    assert project.run("config get password").stdout == f"{MARK}-token\n"

    seen.unlink()
    project.run(f"-C {project.root} destroy --yes -s organization/demo/dev")
    assert seen.read_text() == f"{MARK}-token"
    project.run("config env rm team/base --yes")
    assert "environment" not in project.read("Pulumi.dev.yaml")


@pytest.mark.long
def test_a_definition_inside_the_stack_file_reaches_commands_and_terraform_providers(project, moto):
    credentials = {name: project.env.pop(name) for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY")}
    project.define("aws", {"values": {"environmentVariables": credentials | {"AWS_REGION": "eu-west-1"}}})
    project.use_real_providers().yaml("""
        variables: {where: {fn::invoke: {function: "aws:getRegion", return: region}}}
        resources: {echo: {type: "purlin:exec:Command", properties: {create: "printf $WORD"}}}
        outputs: {seen: ["${where}", "${echo.stdout}"]}
    """)
    values = {"environmentVariables": {"WORD": "hello", "HIDDEN": {"fn::secret": MARK}}}
    project.write("Pulumi.dev.yaml", json.dumps({"environment": {"imports": ["aws"], "values": values}}))
    project.run(UP)
    assert project.outputs()["seen"] == ["eu-west-1", "hello"]
    assert not any(MARK in path.read_text() for path in project.backend.rglob("*.json"))


def test_a_write_that_would_break_a_consumer_names_it(project):
    project.define("base", "values: {a: 1, b: 1, c: 1, d: 1, free: 1, pulumiConfig: {zone: z}}")
    project.define("refers", "imports: [base]\nvalues: {x: '${a}'}")
    project.define("states", "imports: [{base: {needs: {properties: {b: {type: number}}}}}]")
    project.define("pinned", "imports: [{base@1: {needs: [free]}}]")
    project.define("further", "imports: [refers]\ncontract: [c]")
    project.yaml("config: {zone: {type: string}}\n")
    project.write("Pulumi.dev.yaml", "environment:\n  - further: {needs: [d]}\n")
    project.run(UP)
    for command, consumer, reason in [
        ("rm base a", "environment default/refers", "unknown property `a`"),
        ("set base b text", "environment default/states", "`b` must be of type number"),
        ("rm base c", "environment default/further", "`c` is missing"),
        ("rm base d", "stack organization/demo/dev", "`d` is missing"),
        ("rm base pulumiConfig.zone", "stack organization/demo/dev", "needs the setting demo:zone"),
        ("rm base --yes", "environment default/pinned", "does not exist"),
    ]:
        project.fails(f"env {command}", f"would break the {consumer}", reason)
    assert project.revisions("base") == [1]

    project.run("env rm base free")
    dependents = project.json("env dependents base --json")
    assert [each["name"][8:] for each in dependents["environments"]] == ["further", "pinned", "refers", "states"]
    assert [(each["deployedRevision"], each["outdated"]) for each in dependents["stacks"]] == [(1, True)]
    project.run(UP)
    project.run("stack rename prod")
    assert "organization/demo/prod  latest   revision 2\n" in project.run("env dependents base").stdout

    project.run("env rm base d --force")
    project.fails("preview", "Pulumi.prod.yaml:2:22", "`d` is missing")
    project.run("env set base d 2")
    project.run("destroy --yes")
    project.run("env rm base d")


def test_a_stack_publishes_after_each_successful_update(project):
    program = f"""
        resources: {{pw: {{type: "purlin:random:Password"}}}}
        outputs: {{zone: z1, password: "${{pw.result}}", login: {{fn::secret: {{user: {MARK}}}}}, private: 1}}
    """
    project.yaml(program).write("Purlin.yaml", "publish: {environment: out/all, outputs: [zone, password, login]}")
    project.define("out/all", "contract: {required: [zone], properties: {zone: {type: string}}}")
    assert "warning" not in project.run("preview").text and project.revisions("out/all") == [1]
    for _ in range(2):
        project.run("up --yes")
    outputs = project.outputs()
    assert project.revisions("out/all") == [2, 1] and project.values("out/all") | {"private": 1} == outputs
    project.assert_hidden(MARK, outputs["password"])

    project.yaml(program.replace("z1", "5"))
    assert "publishing to out/all would fail" in project.run("preview").stderr
    project.fails(UP, "the update succeeded, but nothing was published", "`zone` must be of type string")
    project.yaml(program).run("stack init prod")
    project.fails(UP, "written by another producer, organization/demo/dev")
    assert project.revisions("out/all") == [2, 1]
    project.edit("Purlin.yaml", "out/all", "'out/${stack}'")
    project.run(UP)
    assert project.values("out/prod")["zone"] == "z1"


def test_an_import_replaces_only_what_its_producer_wrote(project):
    def deliver(flags="", code=0, **outputs):
        printed = json.dumps({name: {"value": value, "type": "string"} for name, value in outputs.items()})
        return project.run(f"env import out --terraform-output - {flags}", code, printed).text

    project.define("out", "values: {own: 1}")
    deliver(a="1", b="2")
    deliver("--producer other --under pulumiConfig", c="3")
    assert "no longer among the outputs: b" in deliver(a="4")
    assert project.values("out") == {"own": 1, "a": "4", "pulumiConfig": {"c": "3"}}
    assert "another producer" in deliver("--producer other", 1, a="5")
    assert "meaning of its own" in deliver(code=1, imports="x")
    for printed in ("", '"one output"', f'{{"a": "{MARK}"}}', f'{{"a": {MARK}'):
        assert MARK not in project.run("env import out --terraform-output -", 1, printed).text
    assert project.revisions("out") == [4, 3, 2, 1]
