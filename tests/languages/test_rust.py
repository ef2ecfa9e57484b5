"""The Rust SDK against the engine. sdk/trials has most of the programs, and the tests that need no engine."""

import re

import pytest

from tests.terraform.servers.aws import STACK_CONFIG

from .project import DESTROY, MARK, PURLIN, REPOSITORY, SDK, UNCHANGED, UP


@pytest.fixture
def trial(project):
    def choose(name):
        project.env["TRIAL"] = name
        return project.runtime("rust", binary=str(PURLIN.with_name("purlin-sdk-trials")))

    return choose


def by_name(project):
    return {record["urn"].split("::")[-1]: record for record in project.deployment()["resources"]}


def test_the_example_deploys_and_is_then_unchanged(project):
    project.rust_example(REPOSITORY / "examples/rust").run("up --yes")
    assert project.read("out/about.html") == "<h1>about</h1>\n" and len(project.resources()) >= 5
    password = project.outputs()["adminPassword"]
    assert project.read("out/.users") == f"admin:{password}\n"
    assert "cargo" not in project.run(UNCHANGED).text
    project.assert_hidden(password)


@pytest.mark.long
def test_a_bucket_and_a_lambda_with_generated_bindings(project, moto):
    project.rust_example(REPOSITORY / "examples/rust-lambda").configure(STACK_CONFIG).fails("preview", "purlin install")
    project.run("install")
    project.run("up --yes")
    bucket, function = project.outputs()["bucket"], project.outputs()["function"]
    settings = moto.client("lambda").get_function(FunctionName=function)["Configuration"]
    assert (moto.buckets(), settings["Environment"]["Variables"]) == ({bucket}, {"BUCKET": bucket})
    project.run(UNCHANGED)
    project.execute("cargo", "clippy", "--no-deps", "--", "--deny", "warnings")
    project.run(DESTROY)
    assert moto.buckets() == set() and moto.roles() == {}


def test_what_does_not_compile_is_shown_as_cargo_shows_it(project):
    program = """
        use purlin::builtin::fs::{File, FileArgs};

        fn main() -> std::process::ExitCode {
            purlin::run(|ctx| {
                let file = File::new(ctx, "a", FileArgs::new().content("no path"));
                File::new(ctx, "b", FileArgs::new().path(file.size()));
                File::new(ctx, "c", FileArgs::new().path(file.content()));
                println!("{}", file.path());
                Ok(())
            })
        }
    """
    text = project.rust("mistaken", program).fails(UP, "`cargo build` failed", "error[E0277]", "--> src/main.rs:5:")
    assert re.search(r"the required input `(\S+::)?path` is missing", text), text
    for phrase in (
        "this input takes `std::string::String`, and not `i64`",
        "Presence == Always",
        "implement `std::fmt::Display`",
    ):
        assert phrase in text, text
    assert "Compiling" not in text and project.resources() == {}


def test_the_sdk_that_the_binary_carries_is_whole_and_its_builtin_is_current(project):
    def files(folder):
        return {str(path.relative_to(folder)): path.read_text() for path in folder.rglob("*.rs")}

    project.runtime("rust").write("Cargo.toml", '# Mine.\n[package]\nname = "a"\n')
    project.run("package add purlin")
    assert project.read("Cargo.toml").startswith("# Mine.\n")
    assert files(project.folder / "sdks/purlin-sdk") == files(SDK)
    generated = files(project.folder / "sdks/purlin/src")
    generated["mod.rs"] = generated.pop("lib.rs")
    assert generated == files(SDK / "src/builtin"), "copy what `purlin package add purlin` writes"


def test_options_reach_the_state(trial):
    (project := trial("options")).run("up --yes")
    records = by_name(project)
    inner, outer = records["inner"], records["outer"]
    assert (inner["parent"], inner["retainOnDelete"]) == (records["group"]["urn"], True)
    assert inner["provider"].startswith(records["east"]["urn"]) and "::default" in outer["provider"]
    assert records["group"]["outputs"] == {"arn": inner["outputs"]["arn"]}
    expected = {
        "dependencies": [inner["urn"]],
        "protect": True,
        "deletedWith": inner["urn"],
        "replaceWith": [inner["urn"]],
        "replacementTrigger": "first",
        "ignoreChanges": ["value"],
        "replaceOnChanges": ["size"],
        "additionalSecretOutputs": ["arn"],
        "customTimeouts": {"create": 90},
    }
    assert {key: outer.get(key) for key in expected} == expected


def test_registrations_do_not_wait_for_each_other(trial):
    (project := trial("together")).run(UP)
    assert sorted(project.resources()) == ["a", "b"]


@pytest.mark.long
def test_unknowns_secrets_dependencies_and_another_stack(trial):
    (project := trial("values")).run("stack init dev")
    project.fails("preview", "the setting `word` is missing", "purlin config set --secret word")
    project.run(f"config set --secret word {MARK}")
    assert [name for _, name in project.planned()] == ["file", "first", "second"]
    text = project.run(UP).text
    assert "[secret]" in text and "Output(..) in dev" in text
    records = by_name(project)
    assert records["second"]["propertyDependencies"] == {"value": [records["first"]["urn"]]}
    shouted = {"region": "home", "text": records["first"]["outputs"]["arn"].upper()}
    assert records["second"]["inputs"]["value"] == {"nested": [1, shouted]}
    assert project.outputs() == {"word": MARK, "size": 5 << 20, "late": records["late"]["id"]}
    project.run(UNCHANGED)

    trial("reader").run("stack init other")
    project.run(UP)
    assert project.json("stack output --json") == {"word": "[secret]", "size": 5 << 20, "absent": True}
    assert project.outputs()["word"] == MARK
    project.assert_hidden(MARK)


def test_hooks_and_transforms(trial):
    (project := trial("callbacks")).run(UP)
    record = by_name(project)["a"]
    assert (record["inputs"]["value"], record["ignoreChanges"]) == (42, ["colour", "size"])
    assert project.read("a.note") == "42 null" and "flaky" in by_name(project)
    project.run(f"{DESTROY} --run-program")
    assert project.read("a.note") == "null 42" and project.objects() == []


def test_a_hook_that_panics_fails_its_step(trial):
    (project := trial("panicking hook")).fails(UP, "no region", "check", "the program's function panicked")
    assert project.objects() == []


@pytest.mark.long
def test_an_alias_keeps_the_object(trial):
    (project := trial("whole")).run(UP)
    project.run(f"{DESTROY} --target '**::b'")
    trial("renamed").run(UP)
    assert project.objects() == ["a-1"] and by_name(project)["b"]["id"] == "a-1"


def test_a_program_that_ends_badly_deletes_nothing(trial):
    (project := trial("whole")).run(UP)
    objects = project.objects()
    for how in ("returns", "fails", "panics", "exits"):
        text = trial(how).fails(UP)
        assert text.count("ended before it was done" if how == "exits" else "no region") == 1, text
        assert project.objects() == objects and len(objects) == 2
    trial("continues").fails(f"{UP} --continue-on-error", "nothing is deleted")
    assert project.objects() == objects
