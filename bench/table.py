"""Runs purlin and its peers in turn on every workload, and prints each ratio beside its target, as Markdown.

Exits with 1 if a command leaves a wrong result. A target that is missed is only marked.
"""

from __future__ import annotations

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from speedkit import everyday as edits
from speedkit import features as tours
from speedkit import large_inputs, shapes
from speedkit.far_store import far_store
from speedkit.many_stacks import first_update
from speedkit.process import Failure
from speedkit.project import TOOLS, Cli, find_cli
from speedkit.rules import previews
from speedkit.workload import Figures

BENCH = Path(__file__).resolve().parent
UNITS = {"wall": "s", "cpu": "s CPU", "engine_cpu": "s CPU", "engine_rss": "MB", "written": "MB"}
NO_CHECKPOINTS = ("--vs-env", "PULUMI_EXPERIMENTAL=true", "--vs-env", "PULUMI_SKIP_CHECKPOINTS=true")
# With their runs, where that is not the usual number.
SIZES = {1_000: None, 10_000: None, 100_000: 1}
MOST_GROWTH, MOST_MB = 11, 700
# In the order of the phases. Other languages have the general target.
EVERYDAY_TARGETS = {"TypeScript": (2.5, 5, 4), "Python": (2, 2, 2.5)}
HOSTS = {"TypeScript": "pulumi-language-nodejs", "Go": "pulumi-language-go"}
SMALL, LARGE = 20, 200
BESIDE = "\n| Work | purlin | Beside | Ratio | Target |\n|---|---|---|---|---|"

Sides = dict[str, Figures]


@dataclass
class Bench:
    cli: str
    runs: int
    # The folder of Pulumi's language hosts for Node and Go.
    hosts: Path | None

    @property
    def own(self) -> Cli:
        return find_cli(self.cli, [])

    @property
    def peer(self) -> Cli:
        folders = [TOOLS / "peer", *filter(None, [self.hosts]), os.environ["PATH"]]
        return find_cli(str(TOOLS / "peer/pulumi"), [f"PATH={os.pathsep.join(map(str, folders))}"])

    def require_host(self, language: str) -> None:
        if language in HOSTS and not (self.hosts and (self.hosts / HOSTS[language]).exists()):
            raise Failure(f"give --hosts: a folder that has {HOSTS[language]}, as Pulumi's release does")

    def measure(self, workload: str, phases: str, *flags: str, runs: int | None = None) -> dict[str, Sides]:
        env = os.environ | {
            "PATH": os.pathsep.join(map(str, [TOOLS / "peer", TOOLS / "bin", os.environ["PATH"]])),
            "VIRTUAL_ENV": str(TOOLS / "python"),
            "PURLIN_PLUGIN_PATH": str(TOOLS / "conda/plugins"),
        }
        with tempfile.NamedTemporaryFile("r") as report:
            command = [sys.executable, str(BENCH / "speed.py"), "--cli", self.cli, "--workload", workload]
            command += ["--phases", phases, "--runs", str(runs or self.runs), "--timeout", "1800", *flags]
            if subprocess.run([*command, "--json", report.name], env=env, stdout=sys.stderr).returncode:
                raise Failure(f"the workload {workload}")
            return dict(json.load(report)["phases"])


def amount(value: float, column: str) -> str:
    return f"{value:,.0f} {UNITS[column]}" if value >= 100 else f"{value:.3g} {UNITS[column]}"


def row(work: str, own: str, other: str, result: str, target: str, holds: bool) -> str:
    return f"| {work} | {own} | {other} | {result} | {target}{'' if holds else ', **missed**'} |"


def against(work: str, sides: Sides, peer: str, target: float, column: str = "wall") -> str:
    own, other = sides["cli"][column], sides["peer"][column]
    figures = amount(own, column), f"{peer}: {amount(other, column)}"
    return row(work, *figures, f"{other / own:.1f}×", f"{target:g}×", other / own >= target)


def everyday(bench: Bench) -> Iterator[str]:
    yield BESIDE
    unpatched = find_cli(bench.cli, ["PURLIN_SKIP_OPTIONAL_PATCHES=1"])
    for language in edits.PROGRAMS:
        bench.require_host(language.split()[0])
        clis = [bench.own, bench.peer, *([unpatched] if language in EVERYDAY_TARGETS else [])]
        phases, watch = edits.compare(clis, language, bench.runs)
        for (phase, times), target in zip(phases.items(), EVERYDAY_TARGETS.get(language, (2, 2, 2)), strict=True):
            yield against(
                f"{language}, {phase}", {"cli": {"wall": times[0]}, "peer": {"wall": times[1]}}, "Pulumi", target
            )
        own, peer, *bare = phases["preview after an edit"]
        for time in bare:
            figures = amount(time, "wall"), f"Pulumi: {amount(peer, 'wall')}", f"{peer / time:.1f}×"
            yield row(f"{language}, preview after an edit, SDK patches off", *figures, "", True)
        figures = amount(watch, "wall"), f"A preview: {amount(own, 'wall')}", f"{own / watch:.1f}×"
        yield row(f"{language}, `preview --watch`, from a save", *figures, "3×", own / watch >= 3)


def features(bench: Bench) -> Iterator[str]:
    bench.require_host("TypeScript")
    yield f"\n| Work | {SMALL}: purlin | Pulumi | Ratio | {LARGE}: purlin | Pulumi | Ratio |\n{'|---' * 7}|"
    sizes = [(tours.features(bench.own, count), tours.features(bench.peer, count)) for count in (SMALL, LARGE)]
    rows = [(work, [(own[work], peer[work]) for own, peer in sizes]) for work in sizes[0][0]]
    for work, pairs in [*rows, *tours.backends(bench.own, bench.peer, (SMALL, LARGE))]:
        marks = ["" if peer >= 2 * own else ", **missed**" for own, peer in pairs]
        cells = [
            f"{amount(own, 'wall')} | {amount(peer, 'wall')} | {peer / own:.1f}×{mark}"
            for (own, peer), mark in zip(pairs, marks, strict=True)
        ]
        yield f"| {work} | {' | '.join(cells)} |"


def growth(bench: Bench) -> Iterator[str]:
    yield "\n| Work | Small | Ten times as large | Growth | Target |\n|---|---|---|---|---|"
    for shape, size, column, most, work in (
        (shapes.component, 50, "engine_cpu", 12, "{} of 50 or 500 resources that depend on a component of as many"),
        (shapes.equal_files, 100, "cpu", 12, "{} of 100 or 1,000 `local:File`s with equal content"),
        (shapes.listings, 1000, "wall", 1.5, "{} of five stacks of 1,000 or 10,000"),
    ):
        small, large = shape(bench.own, size), shape(bench.own, 10 * size)
        for name in small:
            few, many = getattr(small[name], column), getattr(large[name], column)
            figures = amount(few, column), amount(many, column), f"{many / few:.1f}×"
            yield row(work.format(name), *figures, f"{most}×", many <= most * few)
    small, large = shapes.reviews(bench.own, 1500), shapes.reviews(bench.own, 15_000)
    for name in small:
        few, many = small[name].engine_rss, large[name].engine_rss
        figures = amount(few, "engine_rss"), amount(many, "engine_rss"), f"{many / few:.1f}×"
        yield row(f"{name} of 1,500 or 15,000", *figures, "350 MB", many <= 350)


def pulumi(bench: Bench) -> Iterator[str]:
    create = bench.measure("python", "create", "--n", "1000", "--vs", "pulumi", runs=1)["create"]
    yield against("Python, create 1,000", create, "Pulumi", 14)
    yield against("The same, bytes written", create, "Pulumi", 300, "written")
    yield against("The same, engine memory", create, "Pulumi", 5, "engine_rss")
    written = {
        side: {"written": shapes.unchanged(cli, 1000).written}
        for side, cli in (("cli", bench.own), ("peer", bench.peer))
    }
    yield against("Python, 1,000 unchanged, bytes written", written, "Pulumi", 2, "written")


def python(bench: Bench) -> Iterator[str]:
    create = bench.measure("python", "create", "--n", "1000", "--floor", "--vs", "pulumi", *NO_CHECKPOINTS)["create"]
    yield against("Python, create 1,000", create, "Pulumi with checkpoints off", 1)
    own, floor = create["cli"]["wall"], create["floor"]["wall"]
    figures = amount(own, "wall"), f"The floor: {amount(floor, 'wall')}"
    yield row("The same", *figures, f"{own / floor:.2f} of it", "1.15", own / floor <= 1.15)
    noop = bench.measure("python", "noop", "--n", "1000", "--vs", "pulumi")["noop"]
    yield against("Python, 1,000 unchanged, engine alone", noop, "Pulumi", 5, "engine_cpu")


def terraform(bench: Bench) -> Iterator[str]:
    phases = bench.measure("terraform", "create,noop,preview", "--n", "1000", "--vs", "tofu")
    for phase, sides in phases.items():
        yield against(f"1,000 `random_id`, {phase.replace('noop', 'unchanged')}", sides, "OpenTofu", 2)


def aws(bench: Bench) -> Iterator[str]:
    phases = bench.measure("aws", "cold,warm", "--vs", "tofu")
    for phase, target in (("cold", 1.7), ("warm", 4)):
        yield against(f"Preview of one S3 bucket, {phase} cache", phases[phase], "OpenTofu", target)


def startup(bench: Bench) -> Iterator[str]:
    phases = bench.measure("startup", "version,stack-ls,stack-output,config-get", "--vs", "pulumi")
    for phase, sides in phases.items():
        yield against(f"`{phase.replace('-', ' ')}`", sides, "Pulumi", 15)


def s3(bench: Bench) -> Iterator[str]:
    with far_store(TOOLS / "minio/bin/minio", round_trip=0.020) as variables:
        flags = [f"{flag}={key}={value}" for flag in ("--env", "--vs-env") for key, value in variables.items()]
        create = bench.measure("python", "create", "--n", "300", "--vs", "pulumi", *flags, runs=1)["create"]
    yield against("Python, create 300, state on S3 20 ms away", create, "Pulumi", 10)


def stacks(bench: Bench) -> Iterator[str]:
    for language, wait in (("yaml", 10), ("python", 30)):
        own, chain = (first_update(bench.own, language, chains, wait) for chains in (10, 1))
        work = f"50 {language.replace('yaml', 'YAML').replace('py', 'Py')} stacks that each wait {wait} s"
        figures = amount(own, "wall"), f"One chain alone: {amount(chain, 'wall')}"
        yield row(work, *figures, f"{own / chain:.2f} of it", "1.2", own / chain <= 1.2)


def policy(bench: Bench) -> Iterator[str]:
    for applying, work in (
        (50, "Python preview of 1,000, 50 CEL rules on each"),
        (5, "The same, with 5 of them for its type"),
    ):
        own, bare = previews(bench.own, TOOLS / "python", applying, 5 * bench.runs)
        figures = amount(own, "wall"), f"Without: {amount(bare, 'wall')}"
        yield row(work, *figures, f"{own / bare:.2f} of it", "1.1", own / bare <= 1.1)


def scale(bench: Bench) -> Iterator[str]:
    yield ""
    yield "| Built-in resources | 1,000 | 10,000 | 100,000 | Most growth for ten times as many |\n|---|---|---|---|---|"
    for shape in ("wide", "chain"):
        by_size = [
            bench.measure(shape, "create,noop,destroy", "--n", str(size), runs=runs) for size, runs in SIZES.items()
        ]
        for phase in by_size[0]:
            figures = [phases[phase]["cli"] for phases in by_size]
            cpu, memory = (max(b[key] / a[key] for a, b in pairwise(figures)) for key in ("cpu", "engine_rss"))
            holds = max(cpu, memory) <= MOST_GROWTH and figures[-1]["engine_rss"] <= MOST_MB
            cells = [f"{amount(each['cpu'], 'cpu')}, {amount(each['engine_rss'], 'engine_rss')}" for each in figures]
            cells.append(f"CPU {cpu:.1f}×, memory {memory:.1f}×{'' if holds else ', **missed**'}")
            yield f"| {shape.title()}, {phase.replace('noop', 'unchanged')} | {' | '.join(cells)} |"


def inputs(bench: Bench) -> Iterator[str]:
    yield "\n| Entries | 20,000 | 200,000 | Growth |\n|---|---|---|---|"
    for kind in large_inputs.KINDS:
        small, large = (large_inputs.cost(bench.own, kind, n, bench.runs) for n in (20_000, 200_000))
        cells = [f"{amount(each.cpu, 'cpu')}, {amount(each.engine_rss, 'engine_rss')}" for each in (small, large)]
        growth = f"CPU {large.cpu / small.cpu:.1f}×, memory {large.engine_rss / small.engine_rss:.1f}×"
        yield f"| {kind} | {' | '.join(cells)} | {growth} |"


def server(bench: Bench) -> Iterator[str]:
    result = subprocess.run(
        [sys.executable, BENCH / "server.py", "--cli", bench.cli], stdout=subprocess.PIPE, text=True
    )
    if result.returncode:
        raise Failure("the server's benchmark")
    yield f"\n{result.stdout}"


PARTS: dict[str, Callable[[Bench], Iterator[str]]] = {
    part.__name__: part
    for part in (pulumi, python, terraform, aws, startup, s3, stacks, policy)
    + (everyday, features, growth, scale, inputs, server)
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/run", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)} (default: all)")
    parser.add_argument("--cli", required=True)
    parser.add_argument("--hosts", type=Path, help=f"the folder of {' and '.join(HOSTS.values())}, for the peer")
    parser.add_argument("--runs", type=int, default=3, help="behind each median. The slow parts run once")
    options = parser.parse_args()
    if not set(options.parts) <= set(PARTS):
        parser.error(f"the parts are: {', '.join(PARTS)}")
    bench = Bench(os.path.abspath(options.cli), options.runs, options.hosts and options.hosts.absolute())
    print(BESIDE.lstrip())
    for name in PARTS:
        for line in PARTS[name](bench) if name in (options.parts or PARTS) else ():
            print(line, flush=True)


if __name__ == "__main__":
    try:
        main()
    except Failure as failure:
        sys.exit(f"FAILED {failure}")
