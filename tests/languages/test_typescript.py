"""TypeScript is compiled once and checked against slices of its libraries, and gives what a whole check gives."""

import json
import re
import shutil

import pytest

from .project import COMPILER_OPTIONS, MARK, NODE_PACKAGES, UP, tool

COMPILERS = ["typescript-5", "typescript-7"]
WHOLE = {"PURLIN_SKIP_OPTIONAL_PATCHES": "1"}
THING = 'new pulumi.CustomResource("lab:index:Thing", "a", {});'


def relink(project, package, target):
    (project.folder / "node_modules" / package).unlink(missing_ok=True)
    (project.folder / "node_modules" / package).symlink_to(target)


def own_sdk(project):
    """A copy of the SDK finds the project's packages, and a link would find those beside its target."""
    modules = project.folder / "node_modules"
    (modules / "@pulumi/pulumi").unlink()
    shutil.copytree(tool("npm/node_modules/@pulumi/pulumi"), modules / "@pulumi/pulumi", symlinks=True)
    for package in [*tool("npm/node_modules").glob("[a-z]*"), *tool("npm/node_modules").glob("@*/*")]:
        link = modules / package.relative_to(tool("npm/node_modules"))
        if not link.exists():
            link.parent.mkdir(exist_ok=True)
            link.symlink_to(package)


def use(project, compiler):
    if compiler == "typescript-7":
        own_sdk(project)
        relink(project, "typescript", tool("native-typescript/node_modules/typescript"))
    if compiler == "ts-node-10":
        own_sdk(project)
        relink(project, "ts-node", tool("ts-node/node_modules/ts-node"))
    return project


def configure(project, **options):
    project.write("tsconfig.json", json.dumps({"compilerOptions": COMPILER_OPTIONS | options}))


def library(project, declarations):
    project.write("node_modules/sizes/package.json", '{"name": "sizes", "version": "1.0.0"}')
    project.write("node_modules/sizes/index.js", "exports.size = 1;")
    project.write("node_modules/sizes/index.d.ts", declarations)


@pytest.mark.parametrize("compiler", COMPILERS)
def test_an_edit_to_an_imported_file_shows_in_values_and_in_types(project, compiler):
    program = 'import { Size, port } from "./parts";\nexport const both: number[] = [Size.Large, port];'
    use(project.typescript(program), compiler)
    project.write("parts.ts", "export const enum Size { Large = 1 }\nexport const port = 80;")
    project.run(UP)
    project.write("parts.ts", "export const enum Size { Large = 2 }\nexport const port = 81;")
    project.run(UP)
    assert project.outputs() == {"both": [2, 81]}
    project.write("parts.ts", 'export const enum Size { Large = 2 }\nexport const port = "81";')
    project.fails(UP, "index.ts(3,", "TS2322")


@pytest.mark.ci_cases("typescript-5")
@pytest.mark.parametrize("compiler", COMPILERS)
def test_an_edit_to_the_configuration_or_to_a_dependency_shows(project, compiler):
    program = 'import { size } from "sizes";\nconst twice = (n) => n * 2;\nexport const all: number = twice(1) + size;'
    use(project.typescript(program), compiler)
    library(project, "export declare const size: number;")
    project.write("base.json", json.dumps({"compilerOptions": COMPILER_OPTIONS | {"strict": False}}))
    project.write("tsconfig.json", '{"extends": "./base.json"}')
    project.run("preview")
    library(project, "export declare const size: string;")
    project.fails("preview", "TS2322")
    library(project, "export declare const size: number;")
    project.run("preview")
    project.edit("base.json", '"strict": false', '"strict": true')
    project.fails("preview", "TS7006")
    project.write("tsconfig.json", '{"extends": "./base.json", "compilerOptions": {"noImplicitAny": false}}')
    project.run("preview")


FAR_EDITS = {
    "a type two imports away": ("far.ts", "export type Far = string;"),
    "a global": ("globals.ts", "export {};\ndeclare global { type Wide = string; }"),
    "a global that goes": ("index.ts", 'export { sizes } from "./user";'),
    "a file that takes the place of a folder": ("near.ts", "export type Near = string;"),
}


@pytest.mark.ci_cases("typescript-5-a type*")
@pytest.mark.parametrize("edit", FAR_EDITS)
@pytest.mark.parametrize("compiler", ["typescript-5", "ts-node-10"])
def test_a_file_is_checked_again_when_anything_that_it_depends_on_changes(project, compiler, edit):
    use(project.typescript('import "./globals";\nexport { sizes } from "./user";'), compiler)
    project.write("globals.ts", "export {};\ndeclare global { type Wide = number; }")
    project.write("far.ts", "export type Far = number;")
    project.write("near/index.ts", 'import type { Far } from "../far";\nexport type Near = Far;')
    project.write("user.ts", 'import type { Near } from "./near";\nexport const sizes: [Near, Wide] = [1, 2];')
    for _ in range(2):
        project.write("index.ts", project.read("index.ts") + "\n// An edit that reaches no other file.")
        project.run("preview")
    project.write(*FAR_EDITS[edit])
    project.fails("preview", "user.ts(2,")


@pytest.mark.long
@pytest.mark.parametrize("compiler", COMPILERS)
def test_a_new_file_that_takes_the_place_of_a_folder_shows(project, compiler):
    use(project.typescript('import { from } from "./parts";\nexport const found: string = from;'), compiler)
    project.write("parts/index.ts", 'export const from = "folder";')
    project.run(UP)
    project.write("parts.ts", "export const from = 1;")
    project.fails(UP, "TS2322")


@pytest.mark.long
@pytest.mark.parametrize("compiler", [*COMPILERS, "ts-node-10"])
def test_a_type_error_stops_the_run_before_any_change(project, compiler):
    use(project.typescript(f"{THING}\nconst port: number = 'eighty';"), compiler)
    for command in ("up --yes", UP):
        project.fails(command, "index.ts(3,7)", "TS2322")
    assert project.objects() == []


@pytest.mark.long
@pytest.mark.parametrize("compiler", [*COMPILERS, "ts-node-10"])
def test_a_stack_trace_has_the_lines_of_the_source_also_from_the_cache(project, compiler):
    use(project.typescript('interface Gone {\n  soon: true;\n}\nthrow new Error("here");'), compiler)
    for _ in range(2):
        assert re.search(r"index\.ts:5:7", project.fails("preview", "here"))


@pytest.mark.long
@pytest.mark.parametrize("compiler", ["typescript-7", "ts-node-10"])
def test_es_modules(project, compiler):
    program = 'import { Size } from "./parts.js";\nexport const size: Size = await Promise.resolve(Size.Large);'
    use(project.typescript(program).package_json(type="module"), compiler)
    project.write("parts.ts", "export enum Size { Small, Large }")
    project.run("up --yes")
    assert project.outputs() == {"size": 1}
    project.write("parts.ts", "export enum Size { Small }")
    project.fails("preview", "TS2339")


@pytest.mark.long
@pytest.mark.parametrize("sdk", ["npm", "old-npm"])
def test_the_compiler_that_comes_with_the_sdk(project, sdk):
    project.typescript('import { port } from "./parts";\nexport const web: number = port;')
    unwanted = shutil.ignore_patterns("typescript", "aws", "@biomejs")
    shutil.rmtree(project.folder / "node_modules")
    shutil.copytree(tool(f"{sdk}/node_modules"), project.folder / "node_modules", True, unwanted)
    project.write("tsconfig.json", '{"compilerOptions": {"strict": true}}')
    project.write("parts.ts", "export const port = 80;")
    project.run("up --yes")
    project.write("parts.ts", 'export const port = "80";')
    project.fails("preview", "index.ts(3,", "TS2322")


@pytest.mark.long
def test_a_preloaded_module_sees_no_arguments_and_paths_work(project):
    project.typescript('import { port } from "@parts/web";\nexport { port };', nodeargs="-r ./paths.js")
    configure(project, baseUrl=".", paths={"@parts/*": ["parts/*"]})
    project.write("parts/web.ts", "export const port: number = 80;")
    project.write(
        "paths.js",
        """
        if (process.argv.length > 2) throw new Error(`these are not mine: ${process.argv.slice(2)}`);
        const Module = require("node:module"), usual = Module._resolveFilename;
        Module._resolveFilename = (name, ...rest) => usual(name.replace("@parts", `${__dirname}/parts`), ...rest);
        """,
    )
    project.run("up --yes")
    assert project.outputs() == {"port": 80}


@pytest.mark.long
def test_a_callback_has_the_text_that_the_sdk_alone_gives_it(project):
    project.typescript("""
        import * as os from "os";
        import { Size } from "./parts";
        const limit = Size.Large;
        const handler = async (event?: { size: number }) => (event?.size ?? 0) > limit ? os.EOL : Size.Small;
        export const text = pulumi.runtime.serializeFunction(handler).then((done) => done.text);
    """)
    project.write("parts.ts", "export const enum Size { Small = 1, Large }")
    project.run(UP, **WHOLE)
    expected = project.outputs()
    assert "os.EOL : 1" in expected["text"]
    for command in (UP, UP, "up --yes"):
        project.run(command)
        assert project.outputs() == expected


@pytest.mark.long
def test_a_callback_that_cannot_be_serialised_is_named_with_its_file(project):
    project.typescript("""
        const handler = function () { return [Math.max.bind(null), native]; };
        const native = Math.min.bind(null);
        export const text = pulumi.runtime.serializeFunction(handler).then((done) => done.text);
    """)
    assert re.search(r"function 'handler': index\.ts\(\d+,\d+\)", project.fails("preview"))


ON_AWS = {
    "a nested input": 'const a: aws.ec2.InstanceArgs = { rootBlockDevice: { volumeSize: "large" } };',
    "an unknown input": "const a: aws.s3.BucketArgs = { buckett: 1 };",
    "a nested output": "const f = (i: aws.ec2.Instance): pulumi.Output<string> => i.rootBlockDevice.volumeSize;",
    "an unknown type": "const a: aws.ec2.Instanse | null = null;",
    "a whole module": 'const a: Record<keyof typeof aws.sqs, 1> = { Queue: 1 }; const b = "Queue";',
    "a module of Node": 'import { statSync } from "node:fs"; const a: string = statSync(".").mtime;',
    "a global": 'const a: number = new URL("http://a").searchParams.get("b");',
    "a global that is asked about": "const a: number = Buffer.from([]).subarray().toString();",
    "a mixin": 'const f = (b: aws.s3.Bucket) => b.onObjectCreated("a", async (event) => void event.Records);',
    "a function": "const f = () => aws.getCallerIdentityOutput().accountId.apply((id) => id.toUpperCase());",
    "a policy": 'const a: aws.iam.PolicyDocument = { Version: "2012-10-17", Statement: [{ Effect: "Allow" }] };',
}
CORRECT = ["a mixin", "a function", "a policy"]


@pytest.mark.ci_cases("a nested input")
@pytest.mark.parametrize("case", ON_AWS)
def test_slices_give_the_verdict_of_the_whole(project, case):
    project.typescript(f'import * as aws from "@pulumi/aws";\n{ON_AWS[case]}', "@pulumi/aws")
    code = 0 if case in CORRECT else 1
    sliced, whole = (project.run("preview", code, **env).text for env in ({}, WHOLE))
    assert re.findall(r"index\.ts\(.*", sliced) == re.findall(r"index\.ts\(.*", whole)
    assert ("index.ts(3," in sliced) == bool(code)


def test_no_cache_has_a_secret_that_is_written_in_the_program(project):
    project.typescript(f'require("./plain");\nexport const word = pulumi.secret("{MARK}-typed");')
    project.write("plain.js", f'require("semver");\nexports.word = "{MARK}-plain";\nimport("./other.mjs");')
    project.write("other.mjs", f'export const word = "{MARK}-module";')
    project.node_modules("semver").run("up --yes")
    project.assert_hidden(MARK)
    assert len(list(project.home.rglob("node/compiled/*/*"))) > 100 and not list(project.home.rglob("compiled-*"))


@pytest.mark.long
def test_a_damaged_cache_and_a_home_that_cannot_be_written_cost_only_time(project):
    project.typescript("export const port: number = 80;").package_json(*NODE_PACKAGES).run(UP)
    (builds,) = project.home.rglob("purlin/builds")
    for file in [*builds.rglob("*.json"), *builds.rglob("*.cjs")]:
        file.write_text(file.read_text()[:20])
    project.run("preview --expect-no-changes")
    shutil.rmtree(builds)
    builds.write_text("not a folder")
    project.run("preview --expect-no-changes")
