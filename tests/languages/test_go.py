"""Go programs, through the official SDK."""

import pytest

from .project import DESTROY, MARK, UNCHANGED, UP

CONFIG = "github.com/pulumi/pulumi/sdk/v3/go/pulumi/config"
EXPORTS_ITS_PATH = 'path, _ := os.Executable()\nctx.Export("path", pulumi.String(path))'


def test_config_a_secret_and_a_dependency(project):
    body = """
        var sizes []int
        config.RequireObject(ctx, "sizes", &sizes)
        var a, b pulumi.CustomResourceState
        inputs := pulumi.Map{"value": config.RequireSecret(ctx, "token"), "sizes": pulumi.ToIntArray(sizes)}
        ctx.RegisterResource("lab:index:Thing", "a", inputs, &a)
        ctx.RegisterResource("lab:index:Thing", "b", pulumi.Map{"value": a.ID()}, &b)
        fmt.Println("dry run:", ctx.DryRun())
        where := []string{ctx.Organization(), ctx.Project(), ctx.Stack(), ctx.RootDirectory()}
        ctx.Export("where", pulumi.ToStringArray(where))
        ctx.Export("secret", pulumi.Bool(ctx.IsConfigSecret("demo:token")))
        ctx.Export("token", config.RequireSecret(ctx, "token"))
    """
    project.go(body, [CONFIG, "fmt"]).configure({"demo:sizes": [1, 2]}).run(f"config set --secret token {MARK}")
    files = set(project.folder.iterdir())
    text = project.run("up --yes").text
    assert "dry run: true" in text and "dry run: false" in text
    where = ["organization", "demo", "dev", str(project.folder)]
    assert project.outputs() == {"where": where, "secret": True, "token": MARK}
    a, b = project.resources().values()
    assert (a["inputs"]["sizes"], b["inputs"]["value"], b["dependencies"]) == ([1, 2], a["id"], [a["urn"]])
    project.run(UNCHANGED)
    project.assert_hidden(MARK)
    project.run(DESTROY)
    assert project.objects() == []
    assert set(project.folder.iterdir()) == files and list((project.root / "tmp").iterdir()) == []


@pytest.mark.long
def test_a_build_target_is_kept_and_a_binary_needs_no_compiler(project):
    project.go(EXPORTS_ITS_PATH, ["os"], buildTarget="built/stack").run(UP)
    assert project.outputs() == {"path": str(project.folder / "built/stack")}

    (project.folder / "built/stack").rename(project.folder / "built/shipped")
    project.write("main.go", "not Go")
    project.hide("go")
    project.runtime("go", binary="built/shipped").run(UP)
    assert project.outputs() == {"path": str(project.folder / "built/shipped")}


def test_a_missing_binary_is_named(project):
    project.runtime("go", binary="built/shipped").fails(UP, "built/shipped")


@pytest.mark.long
def test_main_names_the_folder_of_the_program(project):
    project.go('folder, _ := os.Getwd()\nctx.Export("folder", pulumi.String(folder))', ["os"])
    project.write("infra/main.go", project.read("main.go"))
    (project.folder / "main.go").unlink()
    project.runtime("go", main="infra").run(UP)
    assert project.outputs() == {"folder": str(project.folder / "infra")}


@pytest.mark.long
def test_transforms(project):
    body = """
        type arguments = pulumi.ResourceTransformArgs
        adding := func(key string) pulumi.ResourceTransform {
            return func(_ context.Context, args *arguments) *pulumi.ResourceTransformResult {
                args.Props[key] = pulumi.String(args.Name)
                return &pulumi.ResourceTransformResult{Props: args.Props, Opts: args.Opts}
            }
        }
        ctx.RegisterResourceTransform(adding("everywhere"))
        var a, b pulumi.CustomResourceState
        inputs := pulumi.Map{"tier": pulumi.String("gold")}
        own := pulumi.Transforms([]pulumi.ResourceTransform{adding("own")})
        ctx.RegisterResource("lab:index:Thing", "a", inputs, &a, own)
        ctx.RegisterResource("lab:index:Thing", "b", inputs, &b)
    """
    project.go(body, ["context"]).run(UP)
    assert {name: each["inputs"] for name, each in project.resources().items()} == {
        "a": {"tier": "gold", "everywhere": "a", "own": "a"},
        "b": {"tier": "gold", "everywhere": "b"},
    }
