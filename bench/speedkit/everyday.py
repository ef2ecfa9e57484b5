"""What people do all day: edit one line of a program of twenty resources, preview, and deploy.

Both tools get the same program and the conformance kit's provider. The programs in TypeScript and Python import the
aws SDK, as real ones do, and start no aws provider.
"""

from __future__ import annotations

import json
import os
import re
import shutil
import signal
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from .process import reap_children
from .project import REPOSITORY, TOOLS, Cli, Project, expect
from .workload import expect_output

CONFORMANCE = REPOSITORY / "tests/conformance"
TIMEOUT = 600
# A person takes longer than this from one save to the next.
THINKING = 2.5

TYPESCRIPT = """
import * as aws from "@pulumi/aws";
import * as pulumi from "@pulumi/pulumi";

class Thing extends pulumi.CustomResource {
    constructor(name: string, value: pulumi.Input<string>) {
        super("lab:index:Thing", name, { value, sleepMs: 0 });
    }
}
const args: aws.ec2.InstanceArgs = { instanceType: aws.ec2.InstanceType.T3_Micro };
const base = new Thing("base", pulumi.interpolate`${args.instanceType}`);
for (let index = 1; index < 19; index++) new Thing(`item-${index}`, base.id);
export const last = new Thing("last", "REVISION").id;
"""
PYTHON = """
import pulumi
import pulumi_aws as aws
from lab import Thing

base = Thing("base", value=aws.ec2.InstanceType.T3_MICRO, sleepMs=0)
for index in range(1, 19):
    Thing(f"item-{index}", value=base.id, sleepMs=0)
pulumi.export("last", Thing("last", value="REVISION", sleepMs=0).id)
"""
PART = """
import * as aws from "@pulumi/aws";
import * as pulumi from "@pulumi/pulumi";

export class Part extends pulumi.ComponentResource {
    arns: pulumi.Output<string>[] = [];
    constructor(name: string, port: number) {
        super("bench:index:Part", name);
        const options = { parent: this };
        const made = [
            new aws.s3.Bucket(name, { tags: { name } }, options),
            new aws.sqs.Queue(name, { delaySeconds: port }, options),
            new aws.ec2.SecurityGroup(name, { ingress: [{ fromPort: port, toPort: port, protocol: "tcp" }] }, options),
            new aws.iam.Role(name, { assumeRolePolicy: pulumi.jsonStringify({ port }) }, options),
            new aws.rds.Instance(name, { instanceClass: "db.t3.micro", port }, options),
            new aws.lb.TargetGroup(name, { port, healthCheck: { path: "/" } }, options),
        ];
        for (const { arn, id } of made) this.arns.push(pulumi.all([arn, id]).apply(([a, b]) => `${a}/${b}`));
    }
}
"""
PARTS = [f"part{number}" for number in range(60)]
GO = """
package main

import (
	"fmt"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
)

type Thing struct{ pulumi.CustomResourceState }

func main() {
	pulumi.Run(func(ctx *pulumi.Context) error {
		var base Thing
		err := ctx.RegisterResource("lab:index:Thing", "base", pulumi.Map{"value": pulumi.String("REVISION")}, &base)
		for index := 1; index < 20 && err == nil; index++ {
			inputs := pulumi.Map{"value": base.ID()}
			err = ctx.RegisterResource("lab:index:Thing", fmt.Sprint("item-", index), inputs, &Thing{})
		}
		return err
	})
}
"""
THING = "  {}: {{type: 'lab:index:Thing', properties: {{value: '{}'}}}}\n"
ITEMS = "".join(THING.format(f"item-{index}", "${base.id}") for index in range(1, 20))
YAML = f"name: demo\nruntime: yaml\nresources:\n{THING.format('base', 'REVISION')}{ITEMS}"
# The runtime, the file that is edited, and its text.
PROGRAMS = {
    "TypeScript": ("nodejs", "index.ts", TYPESCRIPT),
    "TypeScript in 60 files": ("nodejs", "index.ts", "".join(f'import "./{part}";\n' for part in PARTS) + TYPESCRIPT),
    "Python": ("python", "__main__.py", PYTHON),
    "Go": ("go", "main.go", GO),
    "YAML": ("yaml", "Pulumi.yaml", YAML),
}
PHASES = {
    "preview, nothing changed": (["preview"], r"21 unchanged"),
    "preview after an edit": (["preview"], r"1 to update"),
    "`up` after an edit": (["up", "--yes"], r"1 updated"),
}


class Edited(Project):
    def __init__(self, cli: Cli, root: Path, language: str) -> None:
        super().__init__(cli, root, TIMEOUT)
        runtime, entry, self.source = PROGRAMS[language]
        self.entry, self.revision, python = self.folder / entry, 0, TOOLS / "python/bin/python"
        self.add_plugin("lab", str(python), str(CONFORMANCE / "provider/pulumi-resource-lab"))
        del self.env["PYTHONDONTWRITEBYTECODE"]
        self.env |= {
            "PATH": os.pathsep.join(map(str, [TOOLS / "node/bin", TOOLS / "go/bin", self.env["PATH"]])),
            "TMPDIR": str(root),
            "LAB_CLOUD": str(root / "cloud"),
            "PYTHONPATH": f"{CONFORMANCE / 'sdk'}:{CONFORMANCE / 'provider'}",
            "PYTHONPYCACHEPREFIX": str(root / "bytecode"),
            "PULUMI_PYTHON_CMD": str(python),
            "GOMODCACHE": str(TOOLS / "go-work/modules"),
            "GOCACHE": str(TOOLS / "go-work/build"),
            "GOFLAGS": "-modcacherw -buildvcs=false",
            "GOPROXY": "off",
            "GOROOT": "",
            "GOTOOLCHAIN": "local",
            "CGO_ENABLED": "0",
        }
        (self.folder / "Pulumi.yaml").write_text(f"name: demo\nruntime: {runtime}\n")
        if runtime == "nodejs":
            compiler = {"strict": True, "target": "es2022", "module": "nodenext", "moduleResolution": "nodenext"}
            (self.folder / "package.json").write_text('{"name": "demo"}')
            (self.folder / "tsconfig.json").write_text(json.dumps({"compilerOptions": compiler, "files": [entry]}))
            (self.folder / "node_modules").symlink_to(TOOLS / "npm/node_modules")
        for part in PARTS:
            if f'"./{part}"' in self.source:
                (self.folder / f"{part}.ts").write_text(PART)
        for name in ("go.mod", "go.sum") if runtime == "go" else ():
            shutil.copy(TOOLS / "go-work/module" / name, self.folder)
        self.edit()
        self.call("stack", "init", "dev")
        expect_output(self.call("up", "--yes"), "21 created")

    def edit(self) -> None:
        self.revision += 1
        # Python would take its cached bytecode for a program of the same size from the same second.
        self.entry.write_text(self.source.replace("REVISION", "r" * self.revision))

    def measure(self, phase: str) -> float:
        words, wanted = PHASES[phase]
        if "edit" in phase:
            self.edit()
        result = self.call(*words, "--non-interactive")
        expect_output(result, wanted)
        return result.wall

    def measure_watch(self, runs: int) -> float:
        """From a save until `preview --watch` has shown what differs."""
        command, times = [self.cli.path, "preview", "--watch"], []
        with subprocess.Popen(
            command, cwd=self.folder, env=self.env, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
        ) as process:

            def read_until(pattern: str) -> None:
                expect(any(re.search(pattern, line) for line in process.stdout or ()), f"the watch lacks {pattern}")

            try:
                for _ in range(runs):
                    read_until("Watching for changes")
                    time.sleep(THINKING)
                    began = time.perf_counter()
                    self.edit()
                    read_until(f'=> "{"r" * self.revision}"')
                    times.append(time.perf_counter() - began)
            finally:
                process.send_signal(signal.SIGINT)
                process.communicate()
        reap_children()
        return statistics.median(times)


def compare(clis: list[Cli], language: str, runs: int) -> tuple[dict[str, list[float]], float]:
    """The median seconds of each tool by phase, in turns, and those of the first tool's watch."""
    with tempfile.TemporaryDirectory() as root:
        projects = [Edited(cli, Path(root, str(number)), language) for number, cli in enumerate(clis)]
        medians = {}
        for phase in PHASES:
            times = [[project.measure(phase) for project in projects] for _ in range(runs)]
            medians[phase] = [statistics.median(own) for own in zip(*times, strict=True)]
        return medians, projects[0].measure_watch(runs)
