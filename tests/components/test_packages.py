"""Packages that run from source: in each language, from a folder and from git."""

import shutil
import subprocess

import pytest

from .project import MARK, UP, urn

BANNER = """
    resources:
      banner: {type: inferred:Banner, properties: {firstName: Ada}}
    outputs:
      text: ${banner.fullText}
"""


def test_a_python_package_with_an_inferred_schema(project):
    project.use("inferred").yaml(BANNER).run(UP)
    assert project.outputs() == {"text": "hello Ada"}
    assert project.objects() == ["banner-text-1"]

    project.yaml(BANNER.replace("firstName", "fristName")).fails("preview", "firstName")


@pytest.mark.long
def test_a_node_package_from_python(project):
    project.with_node().use("greeter").python("""
        who = Thing("who", withToken=True).token
        pulumi.export("text", Remote("greeter:index:Greeting", "hi", outputs=["text"], who=who).text)
    """)
    printed = project.run(UP).text

    assert project.outputs() == {"text": f"hello {MARK}-token-who-1"}
    assert project.records()["hi-card"]["dependencies"] == [urn("who")]
    project.assert_nothing_leaks(printed)


@pytest.mark.parametrize(
    "section", ["packages: {lab: ./sourced}", "plugins: {providers: [{name: lab, path: ./sourced}]}"]
)
def test_a_custom_provider_from_source(project, section):
    (project.root / "bin/pulumi-resource-lab").unlink()
    project.copy_package("sourced")
    for value in (1, 2):
        project.yaml(f"{section}\nresources: {{a: {{type: lab:Thing, properties: {{value: {value}}}}}}}").run(UP)
    project.run("destroy --yes --skip-preview")

    assert project.calls() == ["create a-1", "update a-1", "delete a-1"]


def test_a_package_that_cannot_start_shows_why(project):
    project.use("inferred").yaml(BANNER)
    project.write("inferred/__main__.py", "import a_module_that_is_absent")
    project.fails(UP, "inferred", "No module named 'a_module_that_is_absent'")


def test_a_missing_folder_is_named(project):
    project.packages["inferred"] = "./nowhere"
    project.yaml(BANNER).fails(UP, "nowhere")


@pytest.fixture
def repository(project):
    """Holds the package in `sub`. It says hello at v1.0.0 and howdy at v1.1.0."""
    path = project.root / "repo.git"
    source = project.copy_package("inferred", path / "sub") / "__main__.py"

    def git(*args):
        identity = ["-c", "user.name=Tester", "-c", "user.email=tester@example.com"]
        subprocess.run(["git", *identity, *args], cwd=path, env=project.env, check=True, capture_output=True)

    git("init")
    for tag, greeting in [("v1.0.0", "hello"), ("v1.1.0", "howdy")]:
        source.write_text(source.read_text().replace("hello", greeting))
        git("add", ".")
        git("commit", "--message", tag)
        git("tag", tag)
    return path


def use_tag(project, repository, tag):
    project.packages["inferred"] = f"{repository.as_uri()}/sub@{tag}"
    return project.yaml(BANNER)


def test_a_package_from_git_follows_its_tag_and_is_kept(project, repository):
    for tag, text in [("v1.0.0", "hello Ada"), ("v1.1.0", "howdy Ada")]:
        use_tag(project, repository, tag).run("install --no-plugins")
        project.run(UP)
        assert project.outputs() == {"text": text}
    assert project.calls() == ["create banner-text-1", "update banner-text-1"]

    shutil.rmtree(repository)
    project.run("preview --expect-no-changes")


def test_a_missing_tag_is_named(project, repository):
    use_tag(project, repository, "v9.9.9").fails("install --no-plugins", "v9.9.9")


@pytest.mark.long
def test_a_typescript_package_with_an_inferred_schema(project):
    project.with_node().write("badge/PulumiPlugin.yaml", "runtime: nodejs")
    project.write("badge/package.json", '{"name": "badge", "version": "1.0.0", "main": "index.ts"}')
    project.write(
        "badge/index.ts",
        """
        import * as pulumi from "@pulumi/pulumi";

        export interface BadgeArgs {
          owner: pulumi.Input<string>;
        }

        export class Badge extends pulumi.ComponentResource {
          public readonly text: pulumi.Output<string>;

          constructor(name: string, args: BadgeArgs, opts?: pulumi.ComponentResourceOptions) {
            super("badge:index:Badge", name, args, opts);
            this.text = pulumi.interpolate`I am ${args.owner}`;
          }
        }
        """,
    )
    project.packages["badge"] = "./badge"
    project.yaml(
        """
        resources: {mine: {type: badge:Badge, properties: {owner: {fn::secret: s3cr3t}}}}
        outputs: {text: "${mine.text}"}
    """.replace("s3cr3t", MARK)
    ).run(UP)
    assert project.outputs() == {"text": f"I am {MARK}"}
    project.assert_nothing_leaks()
