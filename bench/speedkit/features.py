"""Each feature once, through its own interface, on the Python program. Pulumi does the same, or what comes nearest."""

from __future__ import annotations

import json
import os
import sys
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from .process import Result, run
from .project import REPOSITORY, TOOLS, Cli, PythonProject, expect
from .workload import expect_output

TIMEOUT, STACKS = 900, 5
Timings = Iterator[tuple[str, Result]]

PYTHON_PACK = """
from pulumi_policy import EnforcementLevel, PolicyPack, ResourceValidationPolicy

def check(args, report):
    if args.props.get("label") == "r1":
        report("seen")

PolicyPack("bench", [ResourceValidationPolicy("rule", "looks", check)], EnforcementLevel.ADVISORY)
"""
TYPESCRIPT_PACK = """
import { PolicyPack } from "@pulumi/policy";

new PolicyPack("bench", { policies: [{
    name: "rule",
    description: "looks at the label",
    enforcementLevel: "advisory",
    validateResource: (args, report) => { if (args.props.label === "r1") report("seen"); },
}] });
"""
RULE = {"name": "rule", "type": "noop:Item", "condition": "inputs.label != 'r1'", "enforcementLevel": "advisory"}
AUTOMATION = """
import runpy
from pulumi import automation

stack = automation.create_stack("inline", "bench", lambda: runpy.run_path("__main__.py") and None)
print(stack.up().summary.resource_changes)
"""


class Tour(PythonProject):
    def __init__(self, cli: Cli, root: Path, count: int) -> None:
        super().__init__(cli, root, TIMEOUT, TOOLS / "python", count)
        self.is_peer, self.revision = Path(cli.path).name == "pulumi", 0
        self.env |= {"PATH": f"{TOOLS / 'node/bin'}{os.pathsep}{self.env['PATH']}", "TMPDIR": str(root)}
        self.call("up", "--yes", "--skip-preview", PULUMI_EXPERIMENTAL="true", PULUMI_SKIP_CHECKPOINTS="true")

    def shows(self, pattern: str, *words: str, **env: str) -> Result:
        result = self.call(*words, **env)
        expect_output(result, pattern)
        return result

    def edit(self) -> None:
        self.revision += 1
        self.set_revision(self.revision)

    def update(self) -> Result:
        self.edit()
        return self.shows("1 updated", "up", "--yes")

    def pack(self, runtime: str) -> str:
        folder = self.root / runtime
        folder.mkdir(exist_ok=True)
        manifest: dict[str, object] = {"runtime": runtime, "version": "1.0.0"}
        if runtime == "python":
            manifest["runtime"] = {"name": runtime, "options": {"virtualenv": str(TOOLS / "policy")}}
            (folder / "__main__.py").write_text(PYTHON_PACK)
        elif runtime == "nodejs":
            (folder / "index.ts").write_text(TYPESCRIPT_PACK)
            (folder / "package.json").write_text('{"name": "bench", "version": "1.0.0"}')
            (folder / "node_modules").symlink_to(TOOLS / "npm/node_modules")
        else:
            manifest |= {"name": "bench", "rules": [RULE]}
        (folder / "PulumiPolicy.yaml").write_text(json.dumps(manifest))
        return str(folder)

    def policies(self) -> Timings:
        for runtime, name in (("python", "Python"), ("nodejs", "TypeScript"), ("cel", "CEL, beside one in Python")):
            pack = self.pack("python" if self.is_peer and runtime == "cel" else runtime)
            results = [self.shows("advisory", "preview", "--policy-pack", pack) for _ in range(2)]
            yield f"Preview with a policy pack in {name}", results[-1]

    def plans(self) -> Timings:
        self.edit()
        plan, plans_on = str(self.root / "plan.json"), {"PULUMI_EXPERIMENTAL": "true"}
        yield "`preview --save-plan`", self.shows("1 to update", "preview", "--save-plan", plan, **plans_on)
        yield "`up --plan`", self.shows("1 updated", "up", "--yes", "--plan", plan, **plans_on)

    def environment(self) -> Timings:
        if not self.is_peer:
            self.call("env", "init", "bench/shared")
            self.call("env", "set", "bench/shared", "pulumiConfig.greeting", "hello")
            self.call("config", "env", "add", "bench/shared", "--yes")
        yield "Preview with an environment, beside one without", self.shows("unchanged", "preview")

    def many_stacks(self) -> Timings:
        members = [self.root / "application" / f"p{number}" for number in range(STACKS)]
        for member in members:
            member.mkdir(parents=True)
            for file in ("__main__.py", "workload.json", "Pulumi.yaml"):
                text = (self.folder / file).read_text()
                (member / file).write_text(text.replace("name: bench", f"name: {member.name}"))
            self.call("-C", str(member), "stack", "init", "dev")
        (members[0].parent / "Purlin.yaml").write_text(json.dumps({"projects": [{"dir": m.name} for m in members]}))
        if self.is_peer:
            results = [self.shows("to create", "-C", str(member), "preview") for member in members]
        else:
            results = [self.shows("to create", "-C", str(members[0].parent), "preview", "--all", "--stack", "dev")]
        work = f"`preview --all` of {STACKS} such stacks, beside one after another"
        yield work, replace(results[0], wall=sum(result.wall for result in results))

    def automation(self) -> Timings:
        (self.root / "bin/pulumi").symlink_to(self.cli.path)
        result = run([self.python, "-c", AUTOMATION], self.folder, self.env, TIMEOUT)
        expect(f"'create': {self.count + 1}" in result.stdout, f"the inline program failed:\n{result.stderr[-1500:]}")
        yield "Automation API: a new stack from an inline program", result

    def life_cycle(self) -> Timings:
        exported, listed = self.root / "state.json", self.root / "import.json"
        yield "`refresh`", self.shows("unchanged", "refresh", "--yes")
        yield "`stack export`", self.call("stack", "export", "--file", str(exported))
        yield "`stack import`", self.call("stack", "import", "--file", str(exported))
        yield "`destroy`", self.shows(f"{self.count + 1} deleted", "destroy", "--yes")
        resources = [{"type": "noop:index:Item", "name": f"r{n}", "id": f"id{n}"} for n in range(self.count)]
        listed.write_text(json.dumps({"resources": resources}))
        words = ["import", "--yes", "--generate-code=false", "--file", str(listed)]
        yield "`import`", self.shows(f"{self.count} imported", *words)


def features(cli: Cli, count: int) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as root:
        tour = Tour(cli, Path(root), count)
        parts = (tour.policies, tour.plans, tour.environment, tour.many_stacks, tour.life_cycle, tour.automation)
        return {work: result.wall for part in parts for work, result in part()}


def backends(cli: Cli, peer: Cli, counts: tuple[int, ...]) -> Iterator[tuple[str, list[tuple[float, float]]]]:
    """One change with each kind of backend on loopback. The servers are the tests' own."""
    # The tests' modules read it as they are imported.
    os.environ["PURLIN"] = cli.path
    sys.path.append(str(REPOSITORY))
    from tests.terraform.servers.purlin import Server
    from tests.terraform.servers.storage import KINDS

    def update(tool: Cli, variables: dict[str, str], count: int) -> float:
        with tempfile.TemporaryDirectory() as root:
            return Tour(replace(tool, env=tool.env | variables), Path(root), count).update().wall

    def place(kind: str, cleanup: ExitStack) -> dict[str, str]:
        if kind == "folder":
            return {}
        folder, name = Path(cleanup.enter_context(tempfile.TemporaryDirectory())), f"b{uuid.uuid4().hex}"
        server = cleanup.enter_context((Server if kind == "server" else KINDS[kind])(folder).running())
        server.make(name)
        return {key: str(value) for key, value in server.variables(name, server.port).items()}

    names = {"folder": "a folder", "s3": "S3", "azure": "Azure", "postgres": "PostgreSQL"}
    # Pulumi cannot use these two: the emulator is set up for another of Google's APIs.
    alone = {"gcs": "Google Cloud Storage", "server": "a purlin server"}
    for kind, name in (names | alone).items():
        pairs = []
        for count in counts:
            with ExitStack() as cleanup:
                own = update(cli, place(kind, cleanup), count)
                pairs.append((own, update(peer, place("folder" if kind in alone else kind, cleanup), count)))
        yield f"`up` of one change, on {name}{', beside a folder' if kind in alone else ''}", pairs
