"""JavaScript and TypeScript programs, through the official SDK."""

import json

import pytest

from .project import DESTROY, MARK, REFRESH, UNCHANGED, UP


@pytest.mark.long
def test_commonjs_with_config_and_a_secret(project):
    project.javascript("""
        const config = new pulumi.Config();
        const a = new pulumi.CustomResource("lab:index:Thing", "a", {
            value: config.requireSecret("token"), sizes: config.requireObject("sizes"), arn: undefined,
        });
        new pulumi.CustomResource("lab:index:Thing", "b", { value: a.arn });
        console.log(pulumi.runtime.isDryRun() ? "only looking" : "at work");
        exports.where = [pulumi.getOrganization(), pulumi.getProject(), pulumi.getStack(), process.cwd()];
        exports.token = a.value;
    """).configure({"demo:sizes": {"small": [1, 2]}})
    project.run(f"config set --secret token {MARK}")
    assert "only looking" in project.run("preview").text and project.objects() == []
    assert "at work" in project.run(UP).text
    assert project.outputs() == {"where": ["organization", "demo", "dev", str(project.folder)], "token": MARK}
    a, b = project.resources().values()
    assert a["inputs"]["sizes"] == {"small": [1, 2]}
    assert (b["inputs"]["value"], b["dependencies"]) == (a["outputs"]["arn"], [a["urn"]])
    project.assert_hidden(MARK)


@pytest.mark.long
def test_esm_with_top_level_await(project):
    project.runtime("nodejs", typescript=False).package_json(type="module").node_modules()
    project.write("words.js", 'export const word = "quiet";')
    project.write(
        "index.js",
        """
        import * as pulumi from "@pulumi/pulumi";
        import { word } from "./words.js";
        const { text } = await pulumi.runtime.invoke("lab:index:shout", { text: word });
        export const said = new pulumi.CustomResource("lab:index:Thing", "a", { value: text }).value;
        """,
    )
    project.run(UP)
    assert project.outputs() == {"said": "QUIET"} and project.objects() == ["a-1"]


@pytest.mark.long
def test_typescript_with_the_bundled_compiler(project):
    project.runtime("nodejs").package_json("@pulumi/pulumi").run("install")
    assert not (project.folder / "node_modules/typescript").exists()
    project.write(
        "index.ts",
        """
        import * as pulumi from "@pulumi/pulumi";
        enum Size { Small = 1, Large }
        class Thing extends pulumi.CustomResource {}
        export const id: pulumi.Output<string> = new Thing("lab:index:Thing", "a", {}).id;
        export const size: Size = Size.Large;
        """,
    )
    project.run(UP)
    assert project.outputs() == {"id": "a-1", "size": 2}


def test_typescript_with_the_compiler_of_the_project(project):
    # The bundled compiler is older than `satisfies`.
    project.typescript("export const ports = { web: 80 } satisfies Record<string, number>;").run(UP)
    assert project.outputs() == {"ports": {"web": 80}}


@pytest.mark.long
def test_main_is_a_file_or_a_folder(project):
    project.javascript('exports.from = "the root";')
    project.write("infra/stack.js", 'exports.from = "a file";')
    project.write("infra/index.js", "exports.from = process.cwd();")
    project.runtime("nodejs", main="infra/stack.js").run(UP)
    assert project.outputs() == {"from": "a file"}
    project.runtime("nodejs", main="infra/").run(UP)
    assert project.outputs() == {"from": str(project.folder / "infra")}


@pytest.mark.long
def test_the_main_of_package_json(project):
    project.javascript('exports.from = "the root";').package_json(main="built/stack.js")
    project.write("built/stack.js", 'exports.from = "built";')
    project.run(UP)
    assert project.outputs() == {"from": "built"}


@pytest.mark.long
def test_typescript_can_be_turned_off(project):
    program = 'exports.compiles = ".ts" in require.extensions;'
    project.javascript(program).run(UP)
    assert project.outputs() == {"compiles": True}
    project.javascript(program, typescript=False).run(UP)
    assert project.outputs() == {"compiles": False}


@pytest.mark.long
def test_another_tsconfig(project):
    project.typescript("const twice = (n) => 2 * n;\nexport const four = twice(2);").fails(UP, "TS7006")
    project.write("loose.json", json.dumps({"compilerOptions": {"strict": False, "skipLibCheck": True}}))
    project.runtime("nodejs", tsconfig="loose.json").run(UP)
    assert project.outputs() == {"four": 4}


@pytest.mark.long
def test_nodeargs_are_split_as_by_a_shell(project):
    project.write("set up.js", 'globalThis.prepared = "yes";')
    program = "exports.seen = [globalThis.prepared, typeof gc];"
    project.javascript(program, nodeargs='--expose-gc --require "./set up.js"').run(UP)
    assert project.outputs() == {"seen": ["yes", "function"]}


@pytest.mark.long
def test_a_dynamic_provider_through_its_life_cycle(project):
    project.javascript("""
        class Notes {
            async configure(request) { this.suffix = request.config.require("suffix"); }
            async check(olds, news) {
                const failures = news.name.includes("/") ? [{ property: "name", reason: "has a slash" }] : [];
                return { inputs: news, failures };
            }
            async diff(id, olds, news) {
                const replaces = olds.name === news.name ? [] : ["name"];
                return { changes: replaces.length > 0 || olds.text !== news.text, replaces };
            }
            async create(inputs) {
                const id = inputs.name + this.suffix;
                require("fs").writeFileSync(id, inputs.text, { flag: "wx" });
                return { id, outs: inputs };
            }
            async read(id, props) {
                return { id, props: { ...props, text: require("fs").readFileSync(id, "utf8") } };
            }
            async update(id, olds, news) {
                require("fs").writeFileSync(id, news.text);
                return { outs: news };
            }
            async delete(id) { require("fs").unlinkSync(id); }
        }
        const inputs = { name: process.env.NAME, text: pulumi.secret(process.env.TEXT) };
        exports.text = new pulumi.dynamic.Resource(new Notes(), "note", inputs).text;
    """).configure({"demo:suffix": ".note"})
    project.env |= {"NAME": "plan", "TEXT": f"{MARK} one"}

    def notes():
        return {path.stem: path.read_text() for path in project.folder.glob("*.note")}

    project.fails("preview", "has a slash", NAME="a/b")
    assert project.planned() == [("create", "note")] and notes() == {}
    project.run(UP)
    assert notes() == {"plan": f"{MARK} one"} and project.outputs() == {"text": f"{MARK} one"}
    project.run(UNCHANGED)

    project.env["TEXT"] = f"{MARK} two"
    assert project.planned() == [("update", "note")] and notes() == {"plan": f"{MARK} one"}
    project.run(UP)
    assert notes() == {"plan": f"{MARK} two"}
    project.run(UP, NAME="scheme")
    assert notes() == {"scheme": f"{MARK} two"}

    project.write("scheme.note", f"{MARK} three")
    project.run(REFRESH)
    assert json.loads(project.revealed("note")["outputs"]["text"]["plaintext"]) == f"{MARK} three"
    project.assert_hidden(MARK)
    project.run(DESTROY)
    assert notes() == {}


@pytest.mark.long
def test_transforms_of_the_stack_of_a_parent_and_of_invokes(project):
    project.javascript("""
        const adding = (extra) => ({ custom, props, opts }) =>
            custom ? { props: { ...props, ...extra }, opts } : undefined;
        pulumi.runtime.registerResourceTransform(adding({ team: "web" }));
        pulumi.runtime.registerInvokeTransform(({ args, opts }) => ({ args: { text: args.text + "!" }, opts }));
        const protecting = ({ props, opts }) => ({ props, opts: { ...opts, protect: true } });
        const transforms = [adding({ tier: "gold" }), protecting];
        const parent = new pulumi.ComponentResource("demo:index:Group", "group", {}, { transforms });
        new pulumi.CustomResource("lab:index:Thing", "inside", {}, { parent });
        new pulumi.CustomResource("lab:index:Thing", "outside", {});
        exports.said = pulumi.runtime.invoke("lab:index:shout", { text: "hi" }).then((result) => result.text);
    """).run(UP)
    inside, outside = (project.resources()[name] for name in ("inside", "outside"))
    assert (inside["inputs"], inside.get("protect")) == ({"team": "web", "tier": "gold"}, True)
    assert (outside["inputs"], outside.get("protect")) == ({"team": "web", "tier": "basic"}, None)
    assert project.outputs() == {"said": "HI!"}


def test_config_larger_than_a_variable_reaches_the_program(project):
    project.javascript("""
        require("node:child_process").execFileSync("true", { env: { ...process.env } });
        exports.size = new pulumi.Config().require("large").length;
    """).run("stack init dev")
    project.run("config set large", stdin="é" * 150_000)
    project.run(UP)
    assert project.outputs() == {"size": 150_000}
