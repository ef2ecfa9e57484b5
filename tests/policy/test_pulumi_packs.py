"""Packs on Pulumi's SDKs."""

import json

import pytest

from tests.cli.conftest import PULUMI
from tests.terraform.servers.process import tool

from .project import MARK, PACK, UP, thing

LEVELS = """
    def small(args, report):
        if args.resource_type == "lab:index:Thing" and args.props["value"] > args.get_config()["most"]:
            report(f"{args.name} has {args.props['value']:g}")

    def few(args, report):
        if len([each for each in args.resources if each.resource_type == "lab:index:Thing"]) > 2:
            report("there are too many")

    schema = PolicyConfigSchema({"most": {"type": "integer", "default": 9}})
    PolicyPack("pack", enforcement_level=EnforcementLevel.MANDATORY, policies=[
        ResourceValidationPolicy("small", "Things are small.", small, config_schema=schema),
        StackValidationPolicy("few", "Things are few.", few),
    ])
"""
REMEDY = """
    def mend(args):
        if args.resource_type == "lab:index:Thing" and args.props["tier"] == "basic":
            args.props["tier"] = "gold"
            return args.props

    def check(args, report):
        if args.resource_type == "lab:index:Thing" and args.props["tier"] != "gold":
            report("it is not gold")

    gold = ResourceValidationPolicy("gold", "All is gold.", check, EnforcementLevel.REMEDIATE, remediate=mend)
    PolicyPack("pack", [gold])
"""


@pytest.mark.long
def test_levels_and_configuration(project):
    def configured(**config):
        project.write("config.json", json.dumps(config))
        return f"{PACK} --policy-pack-config config.json"

    project.python_pack(LEVELS).declare(a=thing(value=1), b=thing(value=20), c=thing(value=30)).stacks("dev")
    project.refuses(f"{UP} {PACK}", "pack@v1.0.0", "b has 20", "c has 30", "there are too many", "3 mandatory")
    assert project.findings(f"preview {configured(few='disabled', small={'most': 25})}", 1) == [
        ("violated", "small", "c")
    ]
    project.refuses(f"{UP} {configured(small={'most': 'many'})}", "`small`", "most", "integer")
    text = project.run(f"{UP} {configured(all='advisory', smal='mandatory')}").text
    assert "[advisory] few" in text and "names `smal`" in text and len(project.objects()) == 3
    assert [each[1] for each in project.findings(f"policy analyze {PACK}", 1)] == ["few", "small", "small"]
    project.run(f"destroy --yes {PACK}")


def test_a_remediation_sees_defaults_and_keeps_secrets(project):
    program = 'Thing("a", value=pulumi.Output.secret("s3cr3t"), file=pulumi.StringAsset("x"))'
    project.python_pack(REMEDY).python(program)
    lines = project.run(f"{UP} {PACK} --json").stdout.splitlines()
    (event,) = (each["policyRemediationEvent"] for each in map(json.loads, lines) if "policyRemediationEvent" in each)
    assert (event["before"]["tier"], event["after"]["tier"], project.records()["a"]["outputs"]["tier"]) == (
        "basic",
        "gold",
        "gold",
    )
    project.run(f"preview {PACK} --expect-no-changes")
    project.assert_hidden(MARK)
    project.python(f'{program}; Thing("b", tier="tin")').refuses(
        f"{UP} {PACK}", "[mandatory] gold", "[remediated] gold"
    )


@pytest.mark.long
def test_an_unknown_is_checked_before_its_step(project):
    project.python_pack(LEVELS).python('Thing("b", value=Thing("a", value=1).revision.apply(lambda n: n * 50))')
    assert project.findings() == [("undecided", "small", "b")]
    project.fails(f"{UP} {PACK}", "b has 50")
    assert project.objects() == ["a-1"]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("raise RuntimeError('broken')", "failed to start"),
        ("PolicyPack('pack', [ResourceValidationPolicy('a', 'b', lambda *_: 1 / 0)])", "division by zero"),
        ("import os; PolicyPack('pack', [StackValidationPolicy('a', 'b', lambda *_: os._exit(3))])", "crashed"),
    ],
)
def test_a_pack_that_crashes_fails_the_run(project, source, message):
    project.python_pack(source).declare(a=thing()).stacks("dev").refuses(f"{UP} {PACK} --continue-on-error", message)
    assert "passed" not in project.fails(f"preview {PACK}", message)


@pytest.mark.long
@pytest.mark.passphrase
def test_a_pack_sees_what_it_sees_under_pulumi(project):
    project.python_pack("""
        import json, pulumi

        def note(args, report):
            if args.name == "b":
                opts, provider = args.opts, args.provider
                seen = [args.urn, dict(args.props), provider.name, provider.props["region"], str(opts.protect)]
                seen += [opts.delete_before_replace, list(opts.ignore_changes)]
                seen += [pulumi.get_stack(), pulumi.Config().get("key")]
                print(json.dumps(seen, sort_keys=True), file=open("seen", "w"))

        PolicyPack("pack", [ResourceValidationPolicy("note", "Notes.", note)])
    """)
    options = 'provider=Provider("east", region="east"), protect=True, delete_before_replace=True, ignore_changes=["x"]'
    project.python(f'Thing("b", Opts({options}), value=1)').stacks("dev").run("config set key word")
    seen = []
    for cli in ({}, {"cli": PULUMI, "PATH": f"{project.env['PATH']}:{PULUMI.parent}"}):
        project.run(f"preview {PACK}", **cli)
        seen.append(project.read("../pack/seen"))
        (project.root / "pack/seen").unlink()
    assert seen[0] == seen[1] and "word" in seen[0]


@pytest.mark.long
def test_typescript_remediates_and_validates_a_stack(project):
    project.starter("typescript").write(
        "../pack/index.ts",
        """
        import { PolicyPack } from "@pulumi/policy";
        new PolicyPack("pack", { enforcementLevel: "mandatory", policies: [
          { name: "zoned", description: "Zones.", enforcementLevel: "remediate",
            configSchema: { properties: { zone: { type: "string", default: "a" } } },
            remediateResource: (args) =>
              args.type === "lab:index:Thing" ? { ...args.props, zone: args.getConfig<any>().zone } : undefined },
          { name: "free", description: "Not tied.", validateStack: (args, report) => {
            for (const each of args.resources)
              if (each.dependencies.length > 0) report(args.stackTags.get("team") ?? "", each.urn);
          } },
        ] });
        """,
    )
    project.declare(a=thing()).run(f"{UP} {PACK}")
    assert project.records()["a"]["outputs"]["zone"] == "a"
    project.run("stack tag set team payments")
    project.declare(a=thing(), b=thing(value="${a.arn}")).refuses(
        f"{UP} {PACK}", "free  (lab:index:Thing: b)", "payments"
    )


@pytest.mark.long
@pytest.mark.parametrize("template", ["python", "typescript"])
def test_a_published_pack_is_installed_where_it_runs(project, template):
    project.env["PIP_FIND_LINKS"] = tool("policy/wheels").as_uri()
    project.without_python_sdk().starter(template).publish()
    project.run("policy enable pack latest")
    project.declare(a={"type": "purlin:random:Password"})
    first, second = (project.run("preview").text for _ in range(2))
    assert (
        "Running" in first and "Running" not in second and "pack@v0.1.0 (group default-policy-group): passed" in second
    )
