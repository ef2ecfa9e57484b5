"""Input beyond each limit in docs/limits.md is refused by a process that is short of memory and processor time."""

import gzip
import json
import tarfile
from pathlib import Path

import pytest

from .conftest import PURLIN

PREVIEW = "preview -s dev"
# In KiB and seconds. They leave room for a debug build on a slow machine, and for no input that is expanded.
CAPS = "ulimit -d 2500000 && ulimit -t 60"


@pytest.fixture
def capped(project):
    """Runs a command that must fail, and say so briefly."""
    script = project.root / "capped"
    script.write_text(f'#!/bin/sh\n{CAPS} && exec "{PURLIN}" "$@"\n')
    script.chmod(0o755)
    project.yaml().run("stack init dev")

    def fails(command, phrase):
        assert len(project.fails(command, phrase, cli=script)) < 200_000

    return fails


def chain(count, step, first="x" * 1000):
    """`step` makes each value of the one before it, which it calls PREVIOUS."""
    lines = (f"  v{n}: {step}".replace("PREVIOUS", f"v{n - 1}").replace("THIS", f"v{n}") for n in range(1, count))
    return f"  v0: &v0 {first}\n" + "\n".join(lines) + "\n"


ALIASES = chain(40, "&THIS [*PREVIOUS, *PREVIOUS]")
NESTED = "  v: " + "[" * 100_000


@pytest.mark.parametrize("name", ["Pulumi.yaml", "Pulumi.dev.yaml", "Purlin.yaml", "PulumiPolicy.yaml", "m.yaml"])
def test_a_file_without_end(project, capped, name):
    (project.folder / name).unlink(missing_ok=True)
    with open(project.folder / name, "wb") as file:
        file.truncate(100 << 30)
    option = {"PulumiPolicy.yaml": "--policy-pack .", "m.yaml": "--manifest m.yaml"}.get(name, "")
    capped(f"{PREVIEW} {option}", "larger than 32 MiB")
    (project.folder / name).unlink()


@pytest.mark.ci_cases("nesting", "aliases", "a long key", "references")
@pytest.mark.parametrize(
    ("variables", "phrase"),
    [
        pytest.param(NESTED, "more than 100 levels deep", id="nesting"),
        pytest.param(ALIASES, "expand to more than 2000000 values", id="aliases"),
        pytest.param(f"  a: &a\n    ? {'k' * 2**20}\n    : 1\n  b: [{'*a,' * 9999}]", "expand to", id="a long key"),
        pytest.param(chain(40, "${PREVIOUS}${PREVIOUS}"), " MiB", id="text"),
        pytest.param(chain(40, "['${PREVIOUS}', '${PREVIOUS}']"), " MiB", id="lists"),
        pytest.param(chain(4, "{fn::join: ['${PREVIOUS}', {fn::split: ['', '${v0}']}]}"), "256 MiB", id="join"),
        pytest.param(chain(20_000, "{a: '${PREVIOUS}'}"), "more than 100 levels deep", id="references"),
        pytest.param("  v: {fn::readFile: /dev/zero}", "larger than 256 MiB", id="a device"),
        pytest.param(chain(20_000, "${noPREVIOUS}"), "only the first 200 mistakes", id="mistakes"),
    ],
)
def test_a_program(project, capped, variables, phrase):
    project.yaml(f"variables:\n{variables}")
    capped(PREVIEW, phrase)


@pytest.mark.parametrize(
    ("values", "phrase"),
    [
        pytest.param(NESTED, "more than 100 levels deep", id="nesting"),
        pytest.param(ALIASES, "expand to more than 2000000 values", id="aliases"),
        pytest.param(chain(40, "${PREVIOUS}${PREVIOUS}"), "larger than 32 MiB", id="text"),
        pytest.param(chain(40, "['${PREVIOUS}', '${PREVIOUS}']"), "larger than 32 MiB", id="lists"),
        pytest.param(chain(2000, "${PREVIOUS}") + "  a: ${v1999}", "more than 400 steps", id="references"),
    ],
)
def test_an_environment(project, capped, values, phrase):
    project.write("e.yaml", f"values:\n{values}")
    capped("env init e --file e.yaml", phrase)


def test_an_environment_without_end(capped):
    capped("env init e --file /dev/zero", "larger than 32 MiB")


@pytest.mark.long
def test_imports(project, capped):
    project.run("env init e0")
    for number in range(1, 65):
        project.write("e.yaml", f"imports: [e{number - 1}]")
        if number < 64:
            project.run(f"env init e{number} --file e.yaml")
    capped("env init e64 --file e.yaml", "more than 64 levels deep")


def test_a_path(capped):
    capped(f"config set --path {'.'.join('a' * 50_000)} x", "more than 100 levels deep")


def test_the_settings_of_another_process(project, capped):
    project.python("").write("Pulumi.dev.yaml", f"config: {{large: {'x' * 7_000_000}}}")
    capped(PREVIEW, "larger than the system allows")


def doubled(first, step):
    return f"cel.bind(a, {first}, {f'cel.bind(a, {step}, ' * 25}a.size() > 0{')' * 26}"


@pytest.mark.ci_cases("replace", "nesting", "length")
@pytest.mark.parametrize(
    ("condition", "phrase"),
    [
        pytest.param(doubled(repr("x" * 1000), "a + a"), "more than 512 MiB", id="text"),
        pytest.param(doubled(repr(["x" * 1000]), "[a, a]"), "more than 512 MiB", id="lists"),
        pytest.param(doubled(repr("x" * 1000), "a.replace('x', a)"), "more than 512 MiB", id="replace"),
        pytest.param(" + ".join("1" * 2000) + " > 0", "not valid CEL", id="nesting"),
        pytest.param(" || ".join(["true"] * 5000), "longer than 16 KiB", id="length"),
        pytest.param("cel.bind(a, lists.range(999), a.all(x, a.all(y, a.all(z, true))))", "iteration", id="loops"),
    ],
)
def test_a_rule(project, capped, condition, phrase):
    rule = {"name": "costly", "type": "purlin:*", "condition": condition}
    project.write("pack/PulumiPolicy.yaml", json.dumps({"name": "pack", "runtime": "cel", "rules": [rule]}))
    project.yaml("resources:\n" + "".join(f"  r{n}: {{type: 'purlin:random:Password'}}\n" for n in range(50)))
    capped(f"{PREVIEW} --policy-pack pack", phrase)


def test_an_archive(project, capped):
    entry = tarfile.TarInfo("pulumi-resource-vast")
    entry.size = 9 << 30
    (project.folder / "vast.tar.gz").write_bytes(gzip.compress(entry.tobuf() + bytes(1 << 20)))
    capped("plugin install resource vast 1.0.0 --file vast.tar.gz", "unpacks to more than 8 G")


@pytest.mark.long
def test_a_message(project, capped):
    project.python_plugin("odd", Path(__file__).with_name("odd_provider.py"))
    project.yaml("resources: {a: {type: 'odd:index:T', properties: {act: flood}}}")
    capped("up --yes --skip-preview", "message length too large")
    # The object may exist, although its answer was not read.
    assert [each["type"] for each in project.deployment()["pending_operations"]] == ["creating"]
