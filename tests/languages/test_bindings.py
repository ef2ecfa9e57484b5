"""`purlin package add`: what it generates passes each language's checker, and deploys."""

import json
import shutil
import sys

import pytest
import yaml

from .project import HERE, MARK, REPOSITORY, UNCHANGED, UP, tool

ODD = HERE / "programs/odd"
MYPY = [sys.executable, "-m", "mypy", "--strict"]
TSC = ["node", tool("npm/node_modules/typescript/bin/tsc"), "--noEmit"]
SAMPLE = "--module s3,iam,lambda,sqs,wafv2"


def in_python(project, program, *packages):
    """The packages are used where they are, and come before any official SDK of that name."""
    project.runtime("python").write("__main__.py", program)
    for package in packages:
        project.run(f"package add --generate-only {package}")
    paths = ":".join(map(str, (project.folder / "sdks").iterdir()))
    project.env |= {"PYTHONPATH": f"{paths}:{project.env['PYTHONPATH']}", "MYPYPATH": paths}
    project.env["MYPY_CACHE_DIR"] = project.root / "mypy"
    return project


def in_typescript(project, program, *packages):
    project.typescript(program)
    for package in packages:
        project.run(f"package add --generate-only {package}")
    for folder in (project.folder / "sdks").iterdir():
        (project.folder / "node_modules/@pulumi" / folder.name).symlink_to(folder)
    return project


def check_typescript(project):
    """Declarations are passed over as a library's, so they are checked as source."""
    for path in (copy := shutil.copytree(project.folder / "sdks", project.folder / "checked")).rglob("*.d.ts"):
        path.rename(path.with_name(path.name.replace(".d.ts", ".ts")))
    project.execute(*TSC)
    shutil.rmtree(copy)
    project.env["PULUMI_NODEJS_TRANSPILE_ONLY"] = "true"


@pytest.mark.long
def test_python_deploys_a_provider_that_has_no_sdk(project):
    program = """
        import pulumi
        import pulumi_time as time

        start = time.Offset("start", base_rfc3339="2030-01-01T00:00:00Z", offset_days=1, triggers={"snake_key": "a"})
        end = time.Offset("end", time.OffsetArgs(base_rfc3339=start.rfc3339, offset_years=1))
        pulumi.export("year", end.year)
        pulumi.export("triggers", start.triggers)
    """
    project.without_python_sdk().use_real_providers().runtime("python", virtualenv="venv").write("__main__.py", program)
    project.write("requirements.txt", "pulumi")
    project.run("package add terraform-provider hashicorp/time")
    assert project.read("requirements.txt") == "pulumi\n./sdks/time\n"
    project.execute(*MYPY, "--python-executable", "venv/bin/python", "__main__.py")
    project.run("up --yes")
    assert project.outputs() == {"year": 2031, "triggers": {"snake_key": "a"}}
    project.run(UNCHANGED)


@pytest.mark.long
def test_typescript_deploys_a_provider_that_has_no_sdk(project):
    program = """
        import * as time from "@pulumi/time";

        const start = new time.Offset("start", { baseRfc3339: "2030-01-01T00:00:00Z", offsetDays: 1 });
        const end = new time.Offset("end", { baseRfc3339: start.rfc3339, offsetYears: 1 });
        export const year: pulumi.Output<number> = end.year;
    """
    project.use_real_providers().typescript(program)
    shutil.rmtree(project.folder / "node_modules")
    project.run("package add time")
    assert json.loads(project.read("package.json"))["dependencies"]["@pulumi/time"] == "file:sdks/time"
    check_typescript(project)
    project.run("up --yes")
    assert project.outputs() == {"year": 2031}
    shutil.rmtree(project.folder / "sdks")
    assert "Generated sdks/time" in project.run("install").text
    project.run(UNCHANGED)


@pytest.mark.long
def test_a_sample_of_aws_and_kubernetes_passes_cargo_check(project):
    program = """
        use purlin_aws::s3::inputs::BucketCorsConfigurationCorsRuleArgs as Rule;

        fn main() {
            _ = purlin_aws::s3::BucketCorsConfigurationArgs::new().cors_rules([Rule::new().allowed_methods(["GET"])]);
        }
    """
    project.use_real_providers().rust("sample", program).run(f"package add aws {SAMPLE}")
    project.run("package add kubernetes")
    with pytest.raises(
        AssertionError, match=r"(?s)the required input `\S*allowed_origins` is missing.*1 previous error"
    ):
        project.execute("cargo", "check")
    project.edit("src/main.rs", '["GET"])', '["GET"]).allowed_origins(["*"])')
    project.execute("cargo", "check")
    project.fails("package add aws --module s33", "has no module `s33`", "`s3`")


@pytest.mark.long
def test_python_for_aws_has_the_official_sdks_names(project):
    program = """
        import pulumi_aws as aws

        rule = aws.s3.BucketCorsConfigurationCorsRuleArgs(allowed_methods=["GET"], allowed_origins=["*"])
        aws.s3.BucketCorsConfiguration("a", bucket="a", cors_rules=[rule])
        aws.s3.BucketCorsConfiguration("d", bucket="a", cors_rules=[{"allowed_methods": [], "allowed_origins": []}])
        aws.lambda_.Function("b", role=1)  # type: ignore[call-overload]
        aws.s3.BucketPolicy("c", policy="{}")  # type: ignore[call-overload]
    """
    names = """
import importlib, inspect, json, pulumi_aws as aws
samples = [aws.s3.Bucket, aws.iam.Role, aws.lambda_.Function, aws.sqs.Queue]
modules = [importlib.import_module(own.__module__.rpartition(".")[0]) for own in samples]
found = {f"{own.__name__}.{name}": each for own in modules for name, each in vars(own).items()}
classes = {name: each for name, each in found.items() if name.endswith("Args")}
print(json.dumps({name: sorted(inspect.signature(each).parameters) for name, each in classes.items()}))
"""
    official = json.loads(project.execute(sys.executable, "-c", names))
    in_python(project.use_real_providers(), program, "aws --module s3,iam,lambda,sqs").execute(*MYPY, "__main__.py")
    own = json.loads(project.execute(sys.executable, "-c", names))
    # The official SDK is of a later provider, which has more.
    assert len(own) > 300 and len(set(own) - set(official)) < len(own) / 20, sorted(set(own) - set(official))
    # Terraform's provider takes these two, and Pulumi's patched one does not.
    strays = {name: set(own[name]) - {*official[name], "tags_all", "timeouts"} for name in set(own) & set(official)}
    assert {name: keys for name, keys in strays.items() if keys} == {}


@pytest.mark.long
def test_typescript_for_aws_passes_tsc(project):
    program = """
        import * as aws from "@pulumi/aws";

        const rule: aws.types.input.s3.BucketCorsConfigurationCorsRule = { allowedMethods: [], allowedOrigins: [] };
        new aws.s3.BucketCorsConfiguration("a", { bucket: aws.getCallerIdentityOutput().accountId, corsRules: [rule] });
        // @ts-expect-error
        new aws.lambda.Function("b", { role: 1 });
        // @ts-expect-error
        new aws.s3.BucketPolicy("c", { policy: "{}" });
    """
    check_typescript(in_typescript(project.use_real_providers(), program, f"aws {SAMPLE}", "kubernetes"))


@pytest.mark.ci_cases("python")
@pytest.mark.parametrize("language", ["rust", "python", "typescript"])
def test_an_odd_schema_gives_one_state_in_every_language(project, language):
    if language == "rust":
        project.rust("odd", (ODD / "main.rs").read_text()).run(f"package add {ODD}/schema.json")
        project.execute("cargo", "clippy", "--", "--deny", "warnings")
    elif language == "python":
        program = """
            import pulumi
            import pulumi_lab as lab
            from pulumi_lab.shapes.v1 import TreeArgs

            tree = TreeArgs(leaf_name="a", left_tree={"leaf_name": "b"}, items={"snake_key": {"leaf_name": "c"}})
            opts = pulumi.ResourceOptions(provider=lab.Provider("east", region="east"))
            thing = lab.Thing("a", value=tree, colour=lab.Colour.DARK_RED, pass_word="s3cr3t", opts=opts)
            left = thing.value.apply(lambda own: own.left_tree.leaf_name if own.left_tree else "")
            pulumi.export("left", lab.shout_output(text=left).text)
            pulumi.export("isRed", thing.colour.apply(lambda own: own == lab.Colour.DARK_RED))
            assert lab.shout(text="a", trees=[{"leaf_name": "a"}]).text == "A" and lab.lambda_.String.get is not None
        """
        in_python(project, program, ODD / "schema.json").execute(*MYPY, "__main__.py")
    else:
        program = """
            import * as lab from "@pulumi/lab";

            const value = { leafName: "a", leftTree: { leafName: "b" }, items: { snake_key: { leafName: "c" } } };
            const provider = new lab.Provider("east", { region: "east" });
            const thing = new lab.Thing("a", { value, colour: lab.Colour.DarkRed, passWord: "s3cr3t" }, { provider });
            const text = thing.value.apply((own) => own.leftTree?.leafName ?? "");
            export const left = lab.shoutOutput({ text }).text;
            export const isRed = thing.colour.apply((own) => own === lab.Colour.DarkRed);
        """
        check_typescript(in_typescript(project, program, ODD / "schema.json"))
    project.run("up --yes")
    record = project.revealed("a")
    assert json.loads(record["inputs"].pop("passWord")["plaintext"]) == MARK and "::east::" in record["provider"]
    tree = {"leafName": "a", "leftTree": {"leafName": "b"}, "items": {"snake_key": {"leafName": "c"}}}
    # The provider's check adds the tier.
    assert record["inputs"] == {"value": tree, "colour": "dark-red", "apiVersion": "v1", "retries": 3, "tier": "basic"}
    assert project.outputs() == {"left": "B", "isRed": True}
    assert [path.name for path in (project.folder / "sdks").iterdir()] == ["lab"]
    project.assert_hidden(MARK)


@pytest.mark.long
def test_a_component_in_python_is_used_from_rust(project):
    program = """
        use purlin_microservice::{Service, ServiceArgs};

        fn main() -> std::process::ExitCode {
            purlin::run(|ctx| {
                let service = Service::new(ctx, "api", ServiceArgs::new().command("./serve").port(8080));
                ctx.export("url", service.url());
                ctx.export("token", service.token());
                Ok(())
            })
        }
    """
    shutil.copytree(REPOSITORY / "examples/microservice/component", project.root / "component")
    project.rust("consumer", program).run("package add ../component")
    assert yaml.safe_load(project.read("Pulumi.yaml"))["packages"] == {"microservice": "../component"}
    project.run("up --yes")
    outputs = project.json("stack output --json")
    assert outputs["url"].endswith(":8080") and outputs["token"] == "[secret]"
    project.run(UNCHANGED)


@pytest.mark.long
@pytest.mark.parametrize("language", ["rust", "python", "typescript"])
def test_a_package_that_a_plugin_makes_of_parameters(project, language):
    shutil.copytree(REPOSITORY / "tests/components/packages/base", project.folder / "base")
    project.env["PYTHONPATH"] += f":{REPOSITORY / 'tests/components/sdk'}"
    project.env["NOTES"], source = project.root / "notes", "./base sweets mint"
    if language == "rust":
        item = 'purlin_sweets::Item::new(ctx, "a", purlin_sweets::ItemArgs::new())'
        program = f'fn main() {{ _ = purlin::run(|ctx| Ok(ctx.export("flavour", {item}.flavour()))); }}'
        project.rust("parameterised", program).run(f"package add {source}")
    elif language == "python":
        in_python(project, 'import pulumi, pulumi_sweets as s\npulumi.export("flavour", s.Item("a").flavour)', source)
    else:
        program = 'import { Item } from "@pulumi/sweets";\nexport const flavour = new Item("a").flavour;'
        in_typescript(project, program, source).env["PULUMI_NODEJS_TRANSPILE_ONLY"] = "true"
    project.run(UP)
    assert project.outputs() == {"flavour": "mint"} and '"flavour=mint"' in (project.root / "notes").read_text()


def test_nothing_of_the_users_is_overwritten(project):
    project.runtime("python").write("sdks/lab/mine.py", "kept")
    project.fails("package add lab", "purlin has not generated it")
    project.write("bad.json", '{"name": "..", "resources": {}}')
    project.fails("package add ./bad.json", "is not a package name")
    project.fails("package add nothing", "pulumi-resource-nothing is missing")
    assert project.read("sdks/lab/mine.py") == "kept" and not (project.folder / "requirements.txt").exists()
    project.runtime("go").fails("package add lab", "generates no bindings for the runtime `go`", code=2)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    ("runtime", "name", "before", "added", "after"),
    [
        ("python", "requirements.txt", "# café\r\npulumi  >=3\n", "./sdks/widgets\r\n", ""),
        ("python", "pyproject.toml", "[project]\r\nname='café'", "", ""),
        (
            "nodejs",
            "package.json",
            '{\r\n\t"files" : ["caf\\u00e9"],\r\n\t"dependencies": {\r\n\t\t"a": "1"',
            ',\r\n\t\t"@pulumi/widgets": "file:sdks/widgets"',
            "\r\n\t}\r\n}",
        ),
        (
            "rust",
            "Cargo.toml",
            "[package]\r\nname='a' # café\n\r\n[dependencies]\r\npurlin-sdk={path='sdks/purlin-sdk'}\r\n",
            'purlin-widgets = { path = "sdks/widgets" }\r\n',
            "\r\n[workspace]",
        ),
    ],
    ids=["requirements", "pyproject", "node", "cargo"],
)
def test_the_file_of_dependencies_keeps_its_bytes(project, encoding, runtime, name, before, added, after):
    project.runtime(runtime).write("schema.json", '{"name": "widgets", "resources": {"widgets:index:Widget": {}}}')
    (project.folder / name).write_bytes((before + after).encode(encoding))
    edited = "utf-8" if added and encoding == "utf-16" else encoding
    for _ in range(2):
        project.run("package add --generate-only ./schema.json")
        assert (project.folder / name).read_bytes() == (before + added + after).encode(edited)
