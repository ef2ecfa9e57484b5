"""Stacks of the shapes that could cost more than their size: each function returns what it measured, by name."""

from __future__ import annotations

import json
import tempfile
from pathlib import Path

from .process import Result
from .project import TOOLS, Cli, Project, PythonProject, expect
from .workload import expect_output, write_yaml

TIMEOUT = 900
COMPONENT = """
import json
import pulumi

count = json.load(open("workload.json"))["count"]
group = pulumi.ComponentResource("bench:index:Group", "group")
for index in range(count):
    pulumi.CustomResource("noop:index:Item", f"inside{index}", {}, pulumi.ResourceOptions(parent=group))
for index in range(count):
    pulumi.CustomResource("noop:index:Item", f"after{index}", {}, pulumi.ResourceOptions(depends_on=[group]))
"""


def component(cli: Cli, count: int) -> dict[str, Result]:
    """The SDK turns each dependency on the component into one on every child."""
    with tempfile.TemporaryDirectory() as root:
        project = PythonProject(cli, Path(root), TIMEOUT, TOOLS / "python", count)
        (project.folder / "__main__.py").write_text(COMPONENT)
        results = {"`up`": project.call("up", "--yes"), "`graph`": project.call("graph", "--stack", "dev")}
        results["`destroy`"] = project.call("destroy", "--yes")
        expect_output(results["`destroy`"], rf"\b{2 * count + 2} deleted")
        return results


def equal_files(cli: Cli, count: int) -> dict[str, Result]:
    """The provider's id of a file is the digest of its content."""
    with tempfile.TemporaryDirectory() as root:
        project = Project(cli, Path(root), TIMEOUT)
        project.env["PURLIN_PLUGIN_PATH"] = str(TOOLS / "conda/plugins")
        file = "  f{0}: {{type: 'local:File', properties: {{filename: out/{0}, content: same}}}}\n"
        write_yaml(project, "".join(map(file.format, range(count))))
        project.call("stack", "init", "dev")
        project.call("up", "--yes", "--skip-preview")
        result = project.call("destroy", "--yes")
        expect(not any((project.folder / "out").iterdir()), "files are left")
        return {"`destroy`": result}


def reviews(cli: Cli, count: int) -> dict[str, Result]:
    """Of the Python program, whose resources have about 1 KB each."""
    with tempfile.TemporaryDirectory() as root:
        project, plan = PythonProject(cli, Path(root), TIMEOUT, TOOLS / "python", count), Path(root, "plan.json")
        results = {"A saved plan": project.call("preview", "--save-plan", str(plan))}
        expect(plan.stat().st_size > 100 * count, "the plan lacks steps")
        return results | {"Markdown": project.call("preview", "--format", "markdown")}


def unchanged(cli: Cli, count: int) -> Result:
    with tempfile.TemporaryDirectory() as root:
        project = PythonProject(cli, Path(root), TIMEOUT, TOOLS / "python", count)
        project.call("up", "--yes", "--skip-preview", PULUMI_EXPERIMENTAL="true", PULUMI_SKIP_CHECKPOINTS="true")
        result = project.call("up", "--yes")
        expect_output(result, rf"\b{count + 1} unchanged")
        return result


def listings(cli: Cli, count: int) -> dict[str, Result]:
    """Of five stacks with so many resources each."""
    with tempfile.TemporaryDirectory() as root:
        project = Project(cli, Path(root), TIMEOUT)
        write_yaml(project, "".join(f"  r{index}: {{type: 'purlin:random:Password'}}\n" for index in range(count)))
        for number in range(5):
            project.call("stack", "init", f"s{number}")
            project.call("up", "--yes", "--skip-preview")
        # Reading the project's file is no part of this.
        write_yaml(project, "  {}\n")
        results = {"`stack ls`": project.call("stack", "ls", "--json"), "`status`": project.call("status")}
        counts = {each["resourceCount"] for each in json.loads(results["`stack ls`"].stdout)}
        expect(counts == {count + 2}, f"the stacks have {counts} resources")
        return results
