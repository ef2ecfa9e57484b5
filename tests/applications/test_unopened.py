"""A referenced secret that the keys at hand do not open."""

import pytest

from tests.cli.conftest import PURLIN

from .project import MARK, UP, reference, thing

pytestmark = pytest.mark.passphrase
REFUSAL = "the secret output `password` of organization/net/dev cannot be decrypted"

# With USE=plain these declare `web`, with `changed` also `db`, and with `chosen` they declare `db` if the secret fits.
# With `exported` they make a stack output of what they compute from it.
PYTHON = """
    import os
    net, use = pulumi.StackReference("organization/net/dev"), os.environ["USE"]
    Thing("web", value=net.get_output("vpc"), both=[net.require_output("vpc"), net.outputs["vpc"]])
    if use == "changed":
        Thing("db", value=net.get_output("password").apply(lambda text: str(text)[::-1]), replaceOn=["value"])
    if use == "chosen":
        net.outputs.apply(lambda outputs: outputs.get("password") == "s3cr3t" and Thing("db") and None)
    if use == "exported":
        pulumi.export("fits", net.outputs.apply(lambda outputs: outputs["password"] == "s3cr3t"))
"""
NODE = """
    const [net, use] = [new pulumi.StackReference("organization/net/dev"), process.env.USE];
    class Thing extends pulumi.CustomResource {
        constructor(name, inputs = {}) { super("lab:index:Thing", name, inputs); }
    }
    const both = [net.requireOutput("vpc"), net.outputs.apply((all) => all).vpc];
    new Thing("web", { value: net.getOutput("vpc"), both });
    if (use === "changed") {
        const value = net.getOutput("password").apply((text) => [...`${text}`].reverse().join(""));
        new Thing("db", { value, replaceOn: ["value"] });
    }
    if (use === "chosen") net.requireOutput("password").apply((text) => text === "s3cr3t" && !new Thing("db"));
    if (use === "exported") exports.fits = pulumi.all([net.outputs]).apply(([all]) => all.password === "s3cr3t");
"""
GO = """
    net, _ := pulumi.NewStackReference(ctx, "organization/net/dev", nil)
    thing := func(name string, value pulumi.Input) {
        inputs := pulumi.Map{"value": value, "replaceOn": pulumi.ToStringArray([]string{"value"})}
        ctx.RegisterResource("lab:index:Thing", name, inputs, &pulumi.CustomResourceState{})
    }
    thing("web", net.GetStringOutput(pulumi.String("vpc")))
    size := net.GetStringOutput(pulumi.String("password")).ApplyT(func(text string) int { return len(text) })
    if os.Getenv("USE") == "changed" {
        thing("db", size)
    }
    ctx.Export("own", pulumi.ToSecret("unchanged"))
    if os.Getenv("USE") == "exported" {
        ctx.Export("size", size)
    }
    if os.Getenv("USE") == "chosen" {
        if found, _ := net.GetOutputDetails("password"); found.SecretValue == "s3cr3t" {
            thing("db", pulumi.Int(6))
        }
    }
"""


@pytest.fixture
def project(project):
    recipient = project.run("age-recipient").stdout.strip()
    project.member("net", {"vpc": "vpc-1", "password": {"fn::secret": MARK}})
    project.run(f"stack init dev -C net --secrets-provider age://{recipient}")
    project.run(f"{UP} -C net")
    return project


def lose_key(project):
    (project.home / ".pulumi/purlin/age.txt").unlink()
    project.changes()


def stored_outputs(project):
    records = project.json("stack export --show-secrets")["deployment"]["resources"]
    (record,) = (each for each in records if each["type"] == "pulumi:pulumi:StackReference")
    return record["outputs"]["outputs"]


@pytest.mark.long
@pytest.mark.parametrize("language", ["python", "javascript", "go", "rust"])
def test_whatever_uses_it_fails_and_plain_outputs_work(project, language):
    if language == "rust":
        project.runtime("rust", binary=str(PURLIN.with_name("purlin-sdk-trials"))).env["TRIAL"] = "unopened"
    else:
        programs = {"python": [PYTHON], "javascript": [NODE], "go": [GO, ["os"]]}
        getattr(project, language)(*programs[language])
    project.run(UP, USE="changed")
    before = stored_outputs(project)
    lose_key(project)
    project.fails("up --yes", REFUSAL, USE="changed")
    project.fails(UP, REFUSAL, USE="changed")
    project.fails(UP, REFUSAL, USE="chosen")
    if language != "rust":
        project.fails(UP, REFUSAL, USE="exported")
    assert project.changes() == [] and not {"fits", "size"} & set(project.outputs())

    if language == "go":
        # Nothing tells a Go program that drops a resource from one that is misled into it.
        project.fails(UP, "purlin destroy --target", USE="plain")
        project.run("destroy --yes --target '**::db'")
    project.run(UP, USE="plain")
    assert project.changes() == ["delete db-1"] and project.cloud("web-1")["value"] == "vpc-1"
    assert stored_outputs(project) == before and MARK in str(before)


@pytest.mark.ci_cases("${net*")
@pytest.mark.parametrize(
    "use",
    [
        "${net.outputs.password}",
        "x${all.password}",
        {"fn::toBase64": "${net.outputs.password}"},
        {"fn::toJSON": "${all}"},
        {"fn::stackReference": ["organization/net/dev", "password"]},
    ],
)
def test_in_yaml(project, use):
    plain = {"variables": {"all": "${net.outputs}"}, "net": reference("net"), "web": thing(value="${all.vpc}")}
    project.declare(**plain, db=thing(value=use, replaceOn=["value"])).run(UP)
    lose_key(project)
    project.fails(UP, REFUSAL, "Pulumi.yaml:")
    project.declare({"copy": use}, **plain).fails(UP, REFUSAL)
    assert project.changes() == []
    assert "whatever uses them fails: password" in project.declare(**plain).run(UP).text
    assert project.changes() == ["delete db-1"]


@pytest.mark.parametrize("use", ["{v: '${all.net.password}'}", "{v: 'x${all.net.password}'}", "'${all.net}'"])
def test_through_an_environment(project, use):
    def take(config):
        opened = "{fn::open::pulumi-stacks: {stacks: {net: {stack: net/dev}}}}"
        project.write("Pulumi.dev.yaml", f"environment: {{values: {{all: {opened}, pulumiConfig: {config}}}}}")
        return project

    project.yaml("config: {v: {default: none}}\nresources: {db: {type: lab:Thing, properties: {value: '${v}'}}}")
    project.run("stack init dev")
    lose_key(project)
    take("{v: '${all.net.vpc}'}").run(UP)
    take(use).fails(UP, "net/dev")
    assert project.changes() == ["create db-1"] and project.cloud("db-1")["value"] == "vpc-1"


def test_the_record_keeps_what_it_had_and_makes_nothing_up(project):
    project.declare(net=reference("net")).run(UP)
    before = stored_outputs(project)
    lose_key(project)
    project.run("refresh --yes")
    assert stored_outputs(project) == before
    project.run("destroy --yes")
    project.run(UP)
    assert stored_outputs(project) == {"vpc": "vpc-1"}


def test_a_state_that_cannot_be_read_is_not_one_without_outputs(project):
    project.declare(net=reference("net"), db=thing(value="${net.outputs.vpc}", replaceOn=["value"])).run(UP)
    project.changes()
    (project.backend / ".pulumi/stacks/net/dev.json").write_text("{")
    project.fails(f"{UP} --continue-on-error", "cannot read the state")
    assert project.changes() == []
