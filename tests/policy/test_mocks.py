"""`purlin test --mock`."""

import pytest

from .project import MARK, REPOSITORY, reference, thing

SCRIPT = """
    config: {size: 3}
    resources:
      - {type: lab:Thing, name: db, id: db-7, outputs: {arn: given, token: {fn::secret: s3cr3t}}}
    functions:
      - {function: lab:shout, returns: {text: LOUD}}
    assertions:
      - name: wired
        type: lab:Thing
        when: resource.name == "app"
        condition: inputs.value == ["given", "db-7", "LOUD", "3"]
      - name: two
        condition: size(resources) == 2 && outputs.arn == "arn:mock:mock:::app"
"""
PROGRAMS = {
    "yaml": lambda project: project.yaml("""
        config: {size: {type: string}}
        variables:
          loud: {fn::invoke: {function: lab:shout, arguments: {text: a}, return: text}}
        resources:
          db: {type: lab:Thing}
          app: {type: lab:Thing, properties: {value: ["${db.arn}", "${db.id}", "${loud}", "${size}"]}}
        outputs:
          arn: ${app.arn}
    """),
    "python": lambda project: project.python("""
        hook = pulumi.ResourceHook("after", lambda _: open("hooked", "w"))
        db = Thing("db", Opts(hooks=pulumi.ResourceHookBinding(after_create=[hook])))
        value = [db.arn, db.id, shout("a")["text"], pulumi.Config().require("size")]
        pulumi.export("arn", Thing("app", value=value).arn)
    """),
    "node": lambda project: project.javascript("""
        const db = new pulumi.CustomResource("lab:index:Thing", "db", { arn: undefined });
        const loud = pulumi.runtime.invoke("lab:index:shout", { text: "a" }).then((result) => result.text);
        const value = [db.arn, db.id, loud, new pulumi.Config().require("size")];
        exports.arn = new pulumi.CustomResource("lab:index:Thing", "app", { arn: undefined, value }).arn;
    """),
}


@pytest.mark.ci_cases("*-yaml", "True-python")
@pytest.mark.parametrize("language", PROGRAMS)
@pytest.mark.parametrize("has_plugin", [True, False])
@pytest.mark.passphrase
def test_any_language_runs_with_no_call_to_a_provider(project, language, has_plugin):
    PROGRAMS[language](project).write("Purlin.test.yaml", SCRIPT)
    if not has_plugin:
        (project.root / "bin/pulumi-resource-lab").unlink()
    text = project.run("test --mock", PULUMI_CONFIG_PASSPHRASE=None).text
    assert "ok   wired" in text and "ok   two" in text and MARK not in text
    assert not (project.root / "cloud/calls.jsonl").exists() and not (project.folder / "hooked").exists()
    assert project.stack_names() == []


def test_every_assertion_that_fails_is_reported(project):
    command = {"type": "purlin:exec:Command", "properties": {"create": "touch ran"}}
    project.declare(a=thing(value=1), b=thing(value=2), command=command).write(
        "other.yaml",
        """
        resources: [{name: nobody}]
        assertions:
          - {name: ones, type: lab:Thing, condition: inputs.value == 1, message: "it is ${inputs.value}"}
          - {name: widgets, type: lab:Widget, condition: "true"}
          - {name: fine, condition: "true"}
        """,
    )
    phrases = (
        "b (lab:index:Thing): it is 2",
        "no resource of its type",
        "ok   fine",
        "fits no resource",
        "2 checks failed",
    )
    project.fails("test --mock other.yaml --junit junit.xml", *phrases)
    assert 'tests="4" failures="2"' in project.read("junit.xml") and not (project.folder / "ran").exists()


def test_components_from_source_run_and_other_stacks_are_mocked(project):
    packages = {"declared": str(REPOSITORY / "tests/components/packages/declared")}
    site = {"type": "declared:Site", "properties": {"title": "${net.outputs.name}"}}
    project.declare(net=reference("network"), site=site, outputs={"heading": "${site.heading}"})
    project.write("Pulumi.yaml", project.read("Pulumi.yaml") + f"packages: {packages}")
    project.write(
        "Purlin.test.yaml",
        """
        resources: [{name: net, outputs: {outputs: {name: shop}}}]
        assertions:
          - {name: children, condition: "resources.exists(r, r.name == 'site-page') && outputs.heading == 'hello shop'"}
        """,
    )
    project.run('test --mock -- sh -c \'test "$heading" = "hello shop"\'')
