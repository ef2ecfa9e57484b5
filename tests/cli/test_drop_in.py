"""Commands and habits that Pulumi's users and their scripts count on."""

import json

import pytest

from .conftest import UP, Screen, urn

THINGS = "resources: {a: {type: 'lab:Thing', properties: {value: 1}}, b: {type: 'lab:Thing'}}"


def test_output_json_is_one_line_that_sums_the_run_up(project):
    result = project.yaml(THINGS).run("up --yes --output json")
    (summary,) = map(json.loads, result.stdout.splitlines())
    root = urn("demo-dev", "pulumi:pulumi:Stack")
    assert (summary["result"], summary["summary"]) == ("succeeded", {"create": 3}) and summary["duration"] > 0
    assert {"urn": urn("a"), "type": "lab:index:Thing", "name": "a", "op": "create", "parent": root} in summary[
        "resources"
    ]
    assert "resources" not in project.json("preview --output json")
    assert len(project.json("preview --output json --show-sames")["resources"]) == 3
    project.run("state protect --all --yes")
    failed = project.run("destroy --yes --output json", code=1)
    assert json.loads(failed.stdout)["result"] == "failed" and "protected" in failed.stderr
    project.fails("up --yes --output json --json", "--json", code=2)


@pytest.mark.parametrize(("variable", "ending"), [("GZIP", ".gz"), ("ZSTD", ".zst")])
def test_a_checkpoint_takes_the_compression_that_is_asked_for(project, variable, ending):
    def checkpoints():
        return [path.name for path in project.checkpoint.parent.iterdir() if not path.name.endswith(".bak")]

    project.yaml(THINGS).run(UP)
    project.run(UP, **{f"PULUMI_DIY_BACKEND_{variable}": "true"})
    assert checkpoints() == [f"dev.json{ending}"]
    project.run("preview --expect-no-changes")
    assert checkpoints() == [f"dev.json{ending}"]
    project.run(f"{UP} --expect-no-changes")
    assert checkpoints() == ["dev.json"] and {"a", "b"} <= set(project.records())


def test_a_required_version_stops_only_what_runs_the_project(project):
    project.yaml("requiredPulumiVersion: <1.0.0\n" + THINGS).run("stack init dev")
    project.run("config set key value")
    for command in (UP, "preview", "destroy --yes", "install"):
        project.fails(command, "this needs Pulumi <1.0.0", "Pulumi.yaml")
    assert project.objects() == []


@pytest.mark.passphrase
def test_a_lost_salt_is_restored_from_the_state(project):
    project.yaml(THINGS).run(UP)
    salt = project.read("Pulumi.dev.yaml").strip()
    project.write("Pulumi.dev.yaml", "secretsprovider: passphrase\n")
    project.run("preview")
    assert salt not in project.read("Pulumi.dev.yaml")
    project.run("destroy --yes --skip-preview")
    assert salt in project.read("Pulumi.dev.yaml")


def test_the_shim_and_the_state_commands_print_what_pulumi_does(project):
    project.run(f"shim {project.root / 'shim'}")
    assert project.run("--version", cli=project.root / "shim/pulumi").stdout == "3.277.0\n"
    project.yaml(THINGS).run(UP)
    for command, printed in [
        ("protect --all", "All resources protected"),
        (f"unprotect {urn('a')} {urn('b')}", "2 resources unprotected"),
        (f"rename {urn('a')} c", "Resource renamed"),
        (f"delete {urn('c')}", "Resource deleted"),
    ]:
        assert project.run(f"state {command}").stdout == f"{printed}\n"


def test_menus_offer_the_stacks_and_the_resources(project):
    project.yaml(THINGS).run(UP)
    project.run("stack init prod")
    screen = Screen(project, "stack select")
    assert "2  prod" in screen.wait_for(r"Which stack\? \[1-2\]")
    screen.type("7")
    screen.wait_for(r"(?s)Which stack.*Which stack")
    screen.type("1")
    assert screen.process.wait() == 0 and project.run("stack --show-name").stdout == "dev\n"

    screen = Screen(project, "state rename --yes")
    screen.wait_for(r"Which resource\? \[1-3\]")
    screen.type(urn("b"))
    screen.wait_for("New name:")
    screen.type("c")
    assert screen.process.wait() == 0 and "c" in project.records()
    for command in ("protect", "delete", "get", "rename"):
        project.fails(f"state {command}", "no resource is named", code=2)


def test_up_deploys_a_template_and_later_starts_from_its_settings(project):
    project.write(
        "web/Pulumi.yaml",
        """
        name: ${PROJECT}
        runtime: yaml
        template: {config: {size: {default: small}}}
        config: {size: {type: string}}
        resources: {a: {type: 'lab:Thing', properties: {value: '${size}'}}}
        outputs: {size: '${a.value}'}
        """,
    )
    project.run("up web --yes --config size=large")
    project.fails("up web --yes", "already exists", "--stack")
    project.run("up web --yes --stack dev --expect-no-changes")
    assert project.json("stack output --json --stack organization/web/dev") == {"size": "large"}
    assert [path.name for path in project.folder.rglob("*")] == ["web", "Pulumi.yaml"]


def test_plugin_run_passes_on_arguments_input_and_the_exit_code(project):
    tool = project.root / "home/.pulumi/plugins/tool-echo-v1.2.0/pulumi-tool-echo"
    tool.parent.mkdir(parents=True)
    tool.write_text('#!/bin/sh\necho "$@" "$(cat)"\nexit 3\n')
    tool.chmod(0o755)
    for name in ("echo", "echo@1.2.0", tool):
        assert project.run(f"plugin run {name} -- --flag word", code=3, stdin="typed").stdout == "--flag word typed\n"
    project.fails("plugin run echo@2.0.0", "purlin plugin install tool echo")


def test_package_commands_describe_a_package_outside_a_project(project):
    assert "lab:index:Thing" in project.json("package get-schema lab")["resources"]
    schema = project.json("package get-schema purlin")
    assert schema["resources"]["purlin:fs:File"]["inputProperties"]["path"]["type"] == "string"
    assert "Modules: exec, fs" in project.run("package info purlin").stdout
    assert "purlin:fs:Directory" in project.run("package info purlin --module fs").stdout
    assert "string, required" in project.run("package info purlin --resource File").stdout
    project.fails("package info purlin --module fss", "did you mean `fs`")

    # What get-schema prints is a source in turn.
    project.write("schema.json", json.dumps(schema))
    project.run("package gen-sdk schema.json --language python --out out")
    assert (project.folder / "out/python/pyproject.toml").exists() and not (project.folder / "out/nodejs").exists()
    project.fails("package gen-sdk lab --language dotnet", "nodejs, python", code=2)


def test_package_remove_undoes_add(project):
    project.python("").write("requirements.txt", "pulumi\n")
    before = project.read("Pulumi.yaml")
    project.run(f"package add --generate-only {project.root / 'bin/pulumi-resource-lab'}")
    assert "lab" in project.read("Pulumi.yaml") and "sdks/lab" in project.read("requirements.txt")
    project.run("package remove lab")
    assert project.read("Pulumi.yaml").startswith(before) and "lab" not in project.read("Pulumi.yaml")
    assert project.read("requirements.txt") == "pulumi\n" and not (project.folder / "sdks/lab").exists()
    project.fails("package remove lab", "no package `lab`")
    project.write("sdks/mine/code.py", "")
    project.fails("package remove mine", "purlin has not generated it")


def install_sdk(project, version):
    """Also moves the plugin into the cache, in two versions."""
    metadata = {"resource": True, "name": "lab", "version": version, "server": "https://example.com/lab"}
    project.write("sdk/pulumi_lab/pulumi-plugin.json", json.dumps(metadata))
    project.env["PYTHONPATH"] += f":{project.folder / 'sdk'}"
    cache_plugin(project, "1.0.0", "2.0.0")


def cache_plugin(project, *versions):
    ambient = project.root / "bin/pulumi-resource-lab"
    for version in versions:
        cached = project.root / f"home/.pulumi/plugins/resource-lab-v{version}/pulumi-resource-lab"
        cached.parent.mkdir(parents=True)
        cached.write_text(ambient.read_text().replace("exec", f"echo {version} >> '{project.root}/started'; exec"))
        cached.chmod(0o755)
    ambient.unlink()


def test_a_request_without_a_version_gets_that_of_the_installed_sdk(project):
    install_sdk(project.python('Thing("a"); Thing("b", Opts(provider=Provider("own")))'), "1.0.0")
    project.run(UP)
    providers = [each["inputs"] for each in project.records().values() if each["type"] == "pulumi:providers:lab"]
    assert providers == [{"version": "1.0.0", "__internal": {"pluginDownloadURL": "https://example.com/lab"}}] * 2
    assert set((project.root / "started").read_text().split()) == {"1.0.0"}


def test_about_lists_plugins_and_dependencies(project):
    install_sdk(project.python(""), "1.0.0")
    about, whole = project.json("about --json"), project.json("about --json --transitive")
    assert {"name": "lab", "kind": "resource", "version": "1.0.0"} in about["plugins"]
    names = [{each["name"] for each in listing["dependencies"]} for listing in (about, whole)]
    assert "pulumi" in names[0] and "grpcio" in names[1] - names[0]
    assert "lab 1.0.0 resource" in project.run("about").stdout


def test_the_first_update_pins_a_plugin_that_the_program_gives_no_version(project):
    cache_plugin(project.yaml(THINGS), "1.0.0", "2.0.0")
    newer = project.root / "home/.pulumi/plugins/resource-lab-v2.0.0"
    newer.rename(project.root / "hidden")
    project.run("preview")
    assert not (project.folder / "Purlin.lock").exists()
    project.run(UP)
    assert json.loads(project.read("Purlin.lock"))["plugins"] == {"lab": {"version": "1.0.0"}}
    (project.root / "hidden").rename(newer)
    project.run("stack init prod")
    project.run(UP)
    assert set((project.root / "started").read_text().split()) == {"1.0.0"}


def test_an_exported_resource_is_no_change(project):
    project.python('a = Thing("a"); pulumi.export("thing", a); pulumi.export("all", [{"first": a}])').run(UP)
    printed = project.run("preview --diff --expect-no-changes").text
    assert "@isPulumiResource" not in printed and "unknown" not in printed and "~" not in printed


def test_a_link_to_a_folder_in_an_archive_is_named(project):
    project.write("code/main.txt", "main")
    project.write("shared/more.txt", "more")
    project.python('Thing("a", code=pulumi.AssetArchive({"app": pulumi.FileArchive("./code")}))').run(UP)
    (project.folder / "code/lib").symlink_to("../shared")
    assert "code/lib is a link to a folder" in project.run("preview --expect-no-changes").text


def test_config_larger_than_a_variable_reaches_python_and_its_dynamic_providers(project):
    project.python("""
        import subprocess, threading
        from pulumi import dynamic
        class Measuring(dynamic.ResourceProvider):
            def create(self, props):
                return dynamic.CreateResult("id", {"size": len(pulumi.Config().require("large"))})
        class Measured(dynamic.Resource): ...
        subprocess.run(["true"], check=True)
        thread = threading.Thread(target=lambda: print("in a thread:", len(pulumi.Config("demo").require("large"))))
        thread.start(), thread.join()
        measured = Measured(Measuring(), "a", {"size": None})
        pulumi.export("sizes", [len(pulumi.Config().require("large")), measured.size])
    """).run("stack init dev")
    project.run("config set large", stdin="é" * 150_000)
    assert "in a thread: 150000" in project.run(UP).text
    assert project.outputs() == {"sizes": [150_000, 150_000]}


def test_an_ignored_input_that_becomes_secret_is_encrypted_and_replaces_nothing(project):
    program = 'Thing("a", Opts(ignore_changes=["value"], replace_on_changes=["value"]), value=%s)'
    project.python(program % '"s3cr3t-value"').run(UP)
    project.python(program % 'pulumi.Output.secret("s3cr3t-value")').run(f"{UP} --expect-no-changes")
    assert "s3cr3t" not in json.dumps(project.records()["a"])
