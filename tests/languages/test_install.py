"""`purlin install` with each language's package managers."""

from pathlib import Path

import pytest

from .project import UP, tool
from .wheel_index import wheel_index

PROGRAM = """
    import sys
    import pulumi
    pulumi.export("prefix", sys.prefix)
    pulumi.export("password", pulumi.CustomResource("purlin:random:Password", "p", {"result": None}).result)
"""
PYPROJECT = """
    [project]
    name = "demo"
    version = "0.1.0"
    requires-python = "==3.11.*"
    dependencies = ["pulumi"]
"""


@pytest.fixture
def python(project):
    project.without_python_sdk().write("__main__.py", PROGRAM)
    return project


def deploy(project):
    """Returns the environment in which the program ran."""
    project.run(UP)
    outputs = project.outputs()
    assert len(outputs["password"]) == 32
    return Path(outputs["prefix"])


@pytest.mark.long
def test_pip_with_a_virtualenv(python):
    python.runtime("python", virtualenv="my env").write("requirements.txt", "pulumi")
    python.fails(UP, "purlin install")
    python.run("install")
    assert deploy(python) == python.folder / "my env"

    python.write("requirements.txt", "pulumi\nwheel")
    python.write("my env/kept", "by the user")
    python.run("install")
    python.execute("my env/bin/python", "-c", "import wheel")
    assert python.read("my env/kept") == "by the user"


@pytest.mark.parametrize("options", [{}, {"virtualenv": "my env"}], ids=["default", "virtualenv"])
def test_uv(python, options):
    python.runtime("python", toolchain="uv", **options).write("pyproject.toml", PYPROJECT)
    python.run("install")
    assert deploy(python) == python.folder / options.get("virtualenv", ".venv")
    assert 'name = "pulumi"' in python.read("uv.lock")


@pytest.mark.long
def test_poetry(python):
    with wheel_index(python.root / "index") as url:
        settings = f"""
    [tool.poetry]
    package-mode = false
    source = [{{ name = "local", url = "{url}", priority = "primary" }}]
    """
        python.runtime("python", toolchain="poetry").write("pyproject.toml", PYPROJECT + settings)
        python.run("install")
    assert deploy(python) == Path(python.execute(python.root / "bin/poetry", "env", "info", "--path").strip())
    assert 'name = "pulumi"' in python.read("poetry.lock")


@pytest.mark.parametrize("toolchain", ["uv", "poetry"])
def test_a_missing_toolchain_is_named(python, toolchain):
    python.runtime("python", toolchain=toolchain).write("pyproject.toml", PYPROJECT)
    python.hide(toolchain)
    python.fails("install", toolchain)


def test_a_package_that_cannot_be_found_fails_with_the_words_of_the_tool(project):
    project.runtime("nodejs").package_json(dependencies={"no-such-package": "1.0.0"})
    project.fails("install", "no-such-package")


@pytest.mark.long
def test_npm_and_the_flags(project):
    project.runtime("nodejs").package_json("@pulumi/pulumi")
    project.write("index.js", 'exports.stack = require("@pulumi/pulumi").getStack();')
    project.run("install --no-dependencies")
    assert not (project.folder / "node_modules").exists()
    project.run("install --no-plugins")
    project.run(UP)
    assert project.outputs() == {"stack": "dev"}


@pytest.mark.long
def test_go_modules(project):
    project.go('ctx.Export("stack", pulumi.String(ctx.Stack()))')
    sums = project.read("go.sum")
    (project.folder / "go.sum").unlink()
    project.run("install")
    assert set(project.read("go.sum").splitlines()) <= set(sums.splitlines())
    project.run(UP)
    assert project.outputs() == {"stack": "dev"}


def test_uv_takes_the_requirements_beside_a_pyproject_that_declares_nothing(python):
    python.runtime("python", toolchain="uv").write("pyproject.toml", "[tool.ruff]\nline-length = 120\n")
    python.write("requirements.txt", "pulumi")
    python.run("install")
    assert deploy(python) == python.folder / ".venv"


def test_a_project_without_its_sdk_is_not_called_ready(python):
    python.runtime("python", toolchain="uv").write("pyproject.toml", PYPROJECT.replace('"pulumi"', ""))
    assert "is ready" not in python.fails("install", "does not have the `pulumi` package")
    python.runtime("nodejs").package_json(dependencies={})
    assert "is ready" not in python.fails("install", "@pulumi/pulumi, is not installed")


@pytest.mark.parametrize(
    ("name", "text", "manager"),
    [
        ("pnpm-workspace.yaml", "packages: ['*']", "pnpm"),
        (".yarnrc.yml", "", "yarn"),
        ("package.json", '{"packageManager": "yarn@4.1.0"}', "yarn"),
    ],
)
def test_a_workspace_without_a_lock_file_gets_its_own_package_manager(project, name, text, manager):
    project.runtime("nodejs").package_json().write(f"../{name}", text)
    project.hide(manager)
    project.fails("install", f"`{manager}` is missing")


@pytest.mark.long
@pytest.mark.parametrize(
    ("runtime", "manager"), [("nodejs", "pnpm"), ("nodejs", "yarn"), ("nodejs", "bun"), ("bun", "bun")]
)
def test_each_package_manager_installs_what_deploys(project, runtime, manager):
    project.offer(tool("bun/bin/bun") if manager == "bun" else tool(f"managers/node_modules/.bin/{manager}"))
    registry = project.env["npm_config_registry"]
    project.env |= {"YARN_REGISTRY": registry, "BUN_CONFIG_REGISTRY": registry, "DO_NOT_TRACK": "1"}
    project.write(".npmrc", f"registry={registry}\nupdate-notifier=false\n")
    project.write(".yarnrc", f'registry "{registry}"\ndisable-self-update-check true\n')
    project.runtime(runtime, packagemanager=manager).package_json("@pulumi/pulumi", main="index.js")
    project.write(
        "index.js",
        """
        const pulumi = require("@pulumi/pulumi");
        exports.password = new pulumi.CustomResource("purlin:random:Password", "p", { result: undefined }).result;
        """,
    )
    project.run("install")
    assert list(project.folder.glob(f"{manager}*lock*"))
    project.run(UP)
    assert len(project.outputs()["password"]) == 32
    assert "@pulumi/pulumi" in [each["name"] for each in project.json("about --json")["dependencies"]]
