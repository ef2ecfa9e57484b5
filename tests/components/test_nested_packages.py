"""Packages that come by way of something else: another package, a language plugin, or a repository's tags."""

from .project import REPOSITORY, UP
from .test_packages import BANNER, repository

__all__ = ["repository"]


def test_a_package_brings_its_own_packages(project):
    (project.root / "bin/pulumi-resource-lab").unlink()
    outer = project.copy_package("declared")
    project.copy_package("sourced", outer / "provider")
    with (outer / "PulumiPlugin.yaml").open("a") as file:
        file.write("packages: {lab: ./provider}\n")
    project.packages["declared"] = "./declared"
    project.yaml("resources: {blog: {type: declared:Site, properties: {title: blog}}}").run(UP)
    assert project.objects() == ["blog-link-1", "blog-page-1"]
    project.run("destroy --yes --skip-preview")
    assert project.objects() == []


def test_a_package_runs_through_its_language_plugin(project):
    project.env["PATH"] += f":{REPOSITORY / '.tools/bin'}"
    project.use("inferred").yaml(BANNER).run(UP, PURLIN_LANGUAGE_PLUGINS="python")
    assert project.outputs() == {"text": "hello Ada"}


def test_a_repository_without_a_revision_gives_its_highest_release(project, repository):
    tags = repository / ".git/refs/tags"
    for tag in ["v1.10.0", "v2.0.0-beta.1"]:
        (tags / tag).write_text((tags / ("v1.1.0" if "beta" in tag else "v1.0.0")).read_text())
    project.packages["inferred"] = f"{repository.as_uri()}/sub"
    project.yaml(BANNER).run(UP)
    assert project.outputs() == {"text": "hello Ada"}
