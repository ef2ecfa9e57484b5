"""The project of tests/cli, with what Terraform providers add to it."""

import base64
import shutil
import subprocess
from pathlib import Path

import yaml

from tests.cli import conftest as cli

from .servers.process import tool

HERE = Path(__file__).resolve().parent
REPOSITORY, MARK, UP, wait_until = cli.REPOSITORY, cli.MARK, cli.UP, cli.wait_until
UNCHANGED = "preview --expect-no-changes"
DESTROY = "destroy --yes --skip-preview"
REFRESH = "refresh --yes --skip-preview"


class Project(cli.Project):
    def __init__(self, root, registry):
        super().__init__(root, bytecode=None)
        self.home, self.plugins = root / "home", root / "plugins"
        self.plugins.mkdir()
        self.printed, self.processes = [], []
        # pulumi_aws is too large to compile again under a prefix.
        self.env |= {"PYTHONPYCACHEPREFIX": None, "PYTHONDONTWRITEBYTECODE": "1"}
        self.env |= {"PURLIN_PLUGIN_PATH": self.plugins, "PURLIN_REGISTRY": registry, "CHECKPOINT_DISABLE": "1"}

    def use_real_providers(self):
        self.env["PURLIN_PLUGIN_PATH"] = tool("conda/plugins")
        return self

    def copy(self, source):
        """Takes the files of a program, with new times of modification."""
        unwanted = shutil.ignore_patterns("Pulumi.*.yaml", "Purlin.lock", "__pycache__", "Cargo.lock", "target", "sdks")
        shutil.copytree(source, self.folder, dirs_exist_ok=True, copy_function=shutil.copy, ignore=unwanted)
        return self

    def move_to_another_machine(self):
        """Goes on in a copy of the project, with a new home. Only the backend is the same."""
        other = self.root / "other machine"
        self.folder = shutil.copytree(self.folder, other / "checkout", copy_function=shutil.copy)
        self.home = other / "home"
        self.home.mkdir()
        self.env |= {"HOME": self.home, "PULUMI_HOME": self.home / ".pulumi", "PULUMI_STACK": "dev"}

    def edit(self, name, old, new):
        assert old in self.read(name)
        self.write(name, self.read(name).replace(old, new))

    def declare(self, outputs=None, variables=None, **resources):
        sections = {"variables": variables, "resources": resources, "outputs": outputs}
        program = {"name": "demo", "runtime": "yaml"} | {key: value for key, value in sections.items() if value}
        self.write("Pulumi.yaml", yaml.safe_dump(program))
        return self

    def configure(self, values):
        path = self.folder / "Pulumi.dev.yaml"
        if not path.exists():
            self.run("stack select --create dev")
        settings = yaml.safe_load(path.read_text()) if path.exists() else {}
        path.write_text(yaml.safe_dump(settings | {"config": settings.get("config", {}) | values}))
        return self

    def choose(self, **providers):
        self.write("Purlin.yaml", yaml.safe_dump({"providers": providers}))

    def start(self, *arguments, **options):
        self.processes.append(super().start(*arguments, **options))
        return self.processes[-1]

    def run(self, command, code=0, stdin="", cli=cli.PURLIN, **env):
        process = self.start(command, cli, env)
        # The provider waits for minutes on a database, even in moto.
        stdout, stderr = process.communicate(stdin, timeout=480)
        assert process.returncode == code, stdout + stderr
        result = subprocess.CompletedProcess(command, code, stdout, stderr)
        result.text = stdout + stderr
        if "--show-secrets" not in command:
            self.printed.append(result.text)
        return result

    def end_survivors(self):
        for process in self.processes:
            process.kill()
            process.wait()

    def resources(self):
        """The records of the program's own resources, by name."""
        return {name: each for name, each in self.records().items() if not each["type"].startswith("pulumi:")}

    def revealed(self, name):
        """A record with its secrets in clear, since their ciphertext differs at each write."""
        records = self.json("stack export --show-secrets")["deployment"]["resources"]
        (record,) = (each for each in records if each["urn"].endswith(f"::{name}"))
        return record

    def planned(self):
        """What a preview would do to the program's own resources, as a sorted list of (operation, name)."""
        steps = [step for step in self.json("preview --json")["steps"] if step["op"] not in ("same", "read")]
        urns = [(step["op"], step["urn"].split("::", 3)) for step in steps]
        return sorted((op, parts[3]) for op, parts in urns if not parts[2].startswith("pulumi:"))

    def assert_hidden(self, *secrets):
        """Nothing that purlin has printed or stored holds a secret, be it as text or inside encoded bytes."""
        stored = [*self.backend.rglob("*"), *self.home.rglob("*"), *self.folder.glob("Pulumi.*.yaml")]
        places = {path: path.read_bytes() for path in stored if path.is_file()}
        assert places and self.printed
        for place, content in (places | {text: text.encode() for text in self.printed}).items():
            for secret in secrets:
                assert not holds(content, secret), place


def holds(content, secret):
    # Base64 has three spellings of a text, according to where in the encoded bytes it starts. Each is taken with every
    # character that the text alone decides, since a shorter one turns up by chance in ciphertext and wrapped keys.
    raw = secret.encode()
    spellings = [
        base64.b64encode(bytes(shift) + raw)[start : (shift + len(raw)) * 8 // 6]
        for shift, start in enumerate((0, 2, 3))
    ]
    return any(form in content for form in [raw, raw.hex().encode(), *spellings])


def resource(type_, options=None, **properties):
    return {"type": type_, "properties": properties} | ({"options": options} if options else {})


def thing(options=None, **properties):
    return resource("fake:Thing", options, **properties)
