"""The project of tests/terraform, with Node, Go and Python's package managers, all fed from local caches."""

import json
import os
import shutil
import subprocess
import textwrap
from pathlib import Path

import yaml

from tests.cli.conftest import PULUMI, PURLIN
from tests.terraform import project as terraform
from tests.terraform.project import DESTROY, MARK, REFRESH, REPOSITORY, UNCHANGED, UP, wait_until
from tests.terraform.servers.process import tool

__all__ = ["DESTROY", "MARK", "PULUMI", "PURLIN", "REFRESH", "REPOSITORY", "UNCHANGED", "UP", "tool", "wait_until"]
HERE = Path(__file__).resolve().parent
PROGRAMS = ["node/bin/node", "node/bin/npm", "go/bin/go", "pytools/bin/uv", "pytools/bin/poetry", "conda/bin/python3"]
RUST_HOMES = {"CARGO_HOME": ".cargo", "RUSTUP_HOME": ".rustup"}
SDK = REPOSITORY / "sdk/rust"
NODE_PACKAGES = ("@pulumi/pulumi", "@types/node", "typescript")
COMPILER_OPTIONS = {"strict": True, "target": "es2022", "module": "nodenext", "skipLibCheck": True}


def go_environment():
    return {
        "GOMODCACHE": tool("go-work/modules"),
        "GOCACHE": tool("go-work/build"),
        "GOPROXY": tool("go-work/modules/cache/download").as_uri(),
        "GOSUMDB": "off",
        "GOFLAGS": "-modcacherw -buildvcs=false",
        "GOTOOLCHAIN": "local",
        "CGO_ENABLED": "0",
    }


def rust_environment():
    """All projects share one folder of what is compiled, so each must give its crate a name of its own."""
    homes = {name: os.environ.get(name, Path.home() / usual) for name, usual in RUST_HOMES.items()}
    toolchain = subprocess.check_output(["rustc", "--print", "sysroot"], cwd=REPOSITORY, text=True).strip()
    offline = {"CARGO_NET_OFFLINE": "true", "CARGO_INCREMENTAL": "0", "CARGO_PROFILE_DEV_DEBUG": "false"}
    return homes | offline | {"CARGO_TARGET_DIR": PURLIN.parent.parent / "programs", "RUSTUP_TOOLCHAIN": toolchain}


def turn_off_go_telemetry(home):
    """No variable does it: this is the file that `go telemetry off` writes."""
    (home / ".config/go/telemetry").mkdir(parents=True, exist_ok=True)
    (home / ".config/go/telemetry/mode").write_text("off")


def add_go_module(folder):
    """Gives a folder the provisioned SDK, as `go mod tidy` would."""
    for name in ("go.mod", "go.sum"):
        shutil.copy(tool("go-work/module") / name, folder)


def build_go(source, binary):
    """Builds a copy of a folder of Go against the provisioned SDK."""
    work = shutil.copytree(source, binary.with_name(f"{binary.name}-source"))
    add_go_module(work)
    turn_off_go_telemetry(work)
    env = go_environment() | {"HOME": work, "PATH": tool("go/bin")}
    subprocess.run([tool("go/bin/go"), "build", "-o", binary], cwd=work, env=env, check=True)
    return binary


class Project(terraform.Project):
    def __init__(self, root, registry, npm_registry):
        super().__init__(root, registry)
        for program in PROGRAMS:
            self.offer(tool(program))
        turn_off_go_telemetry(self.home)
        (root / "tmp").mkdir()
        self.env |= go_environment() | {
            "TMPDIR": root / "tmp",
            "npm_config_registry": npm_registry,
            "npm_config_cache": root / "npm cache",
            "npm_config_audit": "false",
            "npm_config_fund": "false",
            "npm_config_update_notifier": "false",
            "PIP_NO_INDEX": "1",
            "PIP_FIND_LINKS": tool("wheels").as_uri(),
            "PIP_DISABLE_PIP_VERSION_CHECK": "1",
            "PIP_NO_COMPILE": "0",  # pip reads this one backwards.
            "UV_OFFLINE": "1",
            "UV_FIND_LINKS": tool("wheels").as_uri(),
            "UV_CACHE_DIR": root / "uv cache",
            "UV_PYTHON_DOWNLOADS": "never",
            "POETRY_CACHE_DIR": root / "poetry cache",
            "POETRY_KEYRING_ENABLED": "false",
        }

    def offer(self, program):
        """Puts a program on PATH."""
        (self.root / "bin" / program.name).symlink_to(program)

    def hide(self, *names):
        """Takes programs off PATH, even those that the machine has."""
        for folder in map(Path, self.env["PATH"].split(os.pathsep)[1:]):
            for program in folder.iterdir():
                if not os.path.lexists(self.root / "bin" / program.name):
                    self.offer(program)
        for name in names:
            (self.root / "bin" / name).unlink(missing_ok=True)
        self.env["PATH"] = str(self.root / "bin")

    def without_python_sdk(self):
        """Leaves a Python with nothing installed."""
        self.env |= {"PULUMI_PYTHON_CMD": None, "PYTHONPATH": None}
        return self

    def runtime(self, name, main=None, **options):
        runtime = {"name": name, "options": options} if options else name
        self.write(
            "Pulumi.yaml", yaml.safe_dump({"name": "demo", "runtime": runtime} | ({"main": main} if main else {}))
        )
        return self

    def node_modules(self, *packages, folder="."):
        """Links provisioned packages, which is quicker than `npm install`."""
        for package in packages or NODE_PACKAGES:
            link = self.folder / folder / "node_modules" / package
            link.parent.mkdir(parents=True, exist_ok=True)
            if not link.exists():
                link.symlink_to(tool("npm/node_modules") / package)
        return self

    def package_json(self, *packages, folder=".", **fields):
        pins = json.loads(tool("npm/package.json").read_text())["dependencies"]
        dependencies = {package: pins[package] for package in packages or NODE_PACKAGES}
        self.write(f"{folder}/package.json", json.dumps({"name": "demo", "dependencies": dependencies} | fields))
        return self

    def javascript(self, program, **options):
        """CommonJS. The program starts on line 2, after `pulumi` is required."""
        self.write("index.js", 'const pulumi = require("@pulumi/pulumi");\n' + trimmed(program))
        return self.runtime("nodejs", **options).package_json().node_modules()

    def typescript(self, program, *packages, **options):
        """The program starts on line 2, after `pulumi` is imported. `packages` are added to the usual ones."""
        self.write("index.ts", 'import * as pulumi from "@pulumi/pulumi";\n' + trimmed(program))
        self.write("tsconfig.json", json.dumps({"compilerOptions": COMPILER_OPTIONS}))
        packages = (*NODE_PACKAGES, *packages)
        return self.runtime("nodejs", **options).package_json(*packages).node_modules(*packages)

    def go(self, body, imports=(), **options):
        """`body` is that of the function given to pulumi.Run, whose context is `ctx`."""
        paths = "".join(f'import "{path}"\n' for path in ["github.com/pulumi/pulumi/sdk/v3/go/pulumi", *imports])
        run = f"pulumi.Run(func(ctx *pulumi.Context) error {{\n{trimmed(body)}\nreturn nil\n}})"
        self.write("main.go", f"package main\n{paths}func main() {{\n{run}\n}}\n")
        add_go_module(self.folder)
        return self.runtime("go", **options)

    def with_cargo(self):
        self.env |= rust_environment()
        self.env["PATH"] += f"{os.pathsep}{Path(shutil.which('cargo')).parent}"
        return self

    def rust(self, crate, program):
        sdk = f"purlin-sdk = {{ path = {json.dumps(str(SDK))} }}"
        self.write("Cargo.toml", f'[package]\nname = "{crate}"\nedition = "2024"\n[dependencies]\n{sdk}\n[workspace]\n')
        self.write("src/main.rs", program)
        return self.runtime("rust").with_cargo()

    def rust_example(self, folder):
        """Its copy still finds the SDK."""
        self.copy(folder).with_cargo().edit("Cargo.toml", os.path.relpath(SDK, folder), str(SDK))
        return self

    def execute(self, *command, cwd=None):
        """Runs something other than purlin, with the project's environment, and returns its output."""
        env = {key: str(value) for key, value in self.env.items() if value is not None}
        result = subprocess.run(command, cwd=cwd or self.folder, env=env, text=True, capture_output=True, timeout=480)
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    def place_of(self, name, text):
        """The FILE:LINE at which a text is."""
        (number,) = (number for number, line in enumerate(self.read(name).splitlines(), 1) if text in line)
        return f"{name}:{number}"


def trimmed(program):
    return textwrap.dedent(program).lstrip("\n")
