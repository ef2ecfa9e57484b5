"""purlin's patches to the official SDKs, on the oldest that it supports, on the newest, and on ones that do not fit."""

import pytest

from tests.components import test_dynamic_identity as dynamic
from tests.languages.project import tool

from . import test_unopened as unopened
from .project import MARK, UP, thing

SKIP = "PURLIN_SKIP_OPTIONAL_PATCHES"
READERS = {
    "python": """
        net = pulumi.StackReference("organization/net/dev")
        Thing("moving", value=net.require_output("subnet"))
        Thing("steady", value=net.get_output("zone"))
    """,
    "javascript": """
        const net = new pulumi.StackReference("organization/net/dev");
        new pulumi.CustomResource("lab:index:Thing", "moving", { value: net.requireOutput("subnet") });
        new pulumi.CustomResource("lab:index:Thing", "steady", { value: net.getOutput("zone") });
    """,
}
every_sdk = pytest.mark.parametrize("age", ["newest", pytest.param("oldest", marks=pytest.mark.long)])
both_languages = pytest.mark.parametrize("language", ["python", "javascript"])


def use_sdks(project, age):
    if age == "oldest":
        project.env["PULUMI_PYTHON_CMD"] = tool("old-python/bin/python")
        (project.folder / "node_modules/@pulumi").mkdir(parents=True)
        (project.folder / "node_modules/@pulumi/pulumi").symlink_to(tool("old-npm/node_modules/@pulumi/pulumi"))


def alter_python_sdk(project, statement):
    """Returns the variables under which every Python process started with `-c` runs the statement first."""
    project.write(
        "altered/sitecustomize.py", f"import sys\nif sys.argv[0] == '-c':\n    import pulumi\n    {statement}"
    )
    return {"PYTHONPATH": f"{project.folder / 'altered'}:{project.env['PYTHONPATH']}"}


@every_sdk
@both_languages
@pytest.mark.passphrase
def test_a_secret_that_cannot_be_decrypted_fails_even_without_the_optional_patches(project, language, age):
    use_sdks(project, age)
    recipient = project.run("age-recipient").stdout.strip()
    project.member("net", {"vpc": "vpc-1", "password": {"fn::secret": MARK}})
    project.run(f"stack init dev -C net --secrets-provider age://{recipient}")
    project.run(f"{UP} -C net")
    getattr(project, language)(unopened.PYTHON if language == "python" else unopened.NODE)
    assert "cannot apply" not in project.run(UP, USE="changed").text
    unopened.lose_key(project)
    project.fails(UP, unopened.REFUSAL, USE="chosen", **{SKIP: "1"})
    assert project.changes() == []


@pytest.mark.long
@every_sdk
@both_languages
def test_outputs_are_told_apart_unless_the_optional_patches_are_off(project, language, age):
    def net(cidr):
        return project.member("net", {"subnet": "${it.id}", "zone": "north"}, it=thing(cidr=cidr, replaceOn=["cidr"]))

    with net("a").within("app"):
        use_sdks(project, age)
        getattr(project, language)(READERS[language])
    project.settings(projects=["net", {"dir": "app", "needs": ["net"]}]).run("up --all -s dev --yes")
    assert net("b").foreseen()["app/dev"] == ["update moving"]
    project.env[SKIP] = "true"
    assert project.foreseen()["app/dev"] == ["update moving", "update steady"]


@every_sdk
def test_a_python_method_keeps_secrets(project, age):
    use_sdks(project, age)
    project.write("echo/PulumiPlugin.yaml", "runtime: python")
    plugin = """
        import sys
        from pulumi.provider import CallResult, Provider, main

        class Echo(Provider):
            def call(self, token, args):
                return CallResult({"length": args["value"].apply(len)})

        main(Echo("1.0.0", '{"name": "echo"}'), sys.argv[1:])
    """
    project.write("echo/__main__.py", plugin)
    project.python("""
        result = pulumi.runtime.call("echo:index:measure", {"value": pulumi.Output.secret("s3cr3t")})
        pulumi.export("length", result["length"])
    """).write("Pulumi.yaml", "name: demo\nruntime: python\npackages: {echo: ./echo}")
    project.run(UP)
    assert (project.json("stack output --json"), project.outputs()) == ({"length": "[secret]"}, {"length": 6})
    if age == "newest":
        altered = alter_python_sdk(project, "del pulumi.runtime.settings._load_monitor_feature_support")
        project.fails(UP, "cannot apply its patch `keep_secrets_in_methods`", "not safe to go on", **altered)


@every_sdk
@pytest.mark.parametrize("provider", ["Reading", pytest.param("Echoing", marks=pytest.mark.long)])
def test_a_dynamic_provider_says_whether_it_reads(project, provider, age):
    use_sdks(project, age)
    project.python(dynamic.PYTHON.replace("PROVIDER", provider)).run(UP, NAME="old")
    if provider == "Reading":
        dynamic.assert_renamed(project)
    else:
        project.fails(UP, "alias", NAME="new")


def test_an_optional_patch_that_does_not_fit_is_named(project):
    project.python('Thing("it")')
    altered = alter_python_sdk(project, "sys.modules['pulumi.runtime.stack'] = type(sys)('empty')")
    assert "cannot apply its patch `wait_in_batches`" in project.run(UP, **altered).text
    assert project.objects() == ["it-1"]
    assert "cannot apply" not in project.run(UP, **altered, **{SKIP: "1"}).text


def test_python_stops_if_secrets_cannot_be_protected(project):
    altered = alter_python_sdk(project, "del pulumi.StackReference.require_output")
    project.python('Thing("it")').fails(UP, "`refuse_unopened_secrets`", "not safe to go on", **altered, **{SKIP: "1"})
    assert project.objects() == []


def test_node_stops_if_secrets_cannot_be_protected(project):
    project.write("other/node_modules/@pulumi/pulumi/index.js", "exports.StackReference = class {};")
    project.write("other/index.js", 'require("@pulumi/pulumi");')
    project.javascript('require("./other"); new pulumi.CustomResource("lab:index:Thing", "it", {});')
    project.fails(UP, "`refuseUnopenedSecrets`", "not safe to go on", **{SKIP: "1"})
    assert project.objects() == []
