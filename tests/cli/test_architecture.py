"""Holds the crates to the table and the rules in docs/architecture.md."""

import re

import pytest
import tomllib

from .conftest import REPOSITORY

ROWS = re.findall(r"(?m)^\| `(\w+)` \|.*\|(.*)\|$", (REPOSITORY / "docs/architecture.md").read_text().split("\n## ")[1])
ORDER = [name for name, _ in ROWS]


def dependencies(folder):
    manifest = tomllib.loads((REPOSITORY / folder / "Cargo.toml").read_text())
    return {name for part in [manifest, *manifest.get("target", {}).values()] for name in part.get("dependencies", {})}


def internal(folder):
    return {name.removeprefix("purlin-") for name in dependencies(folder) if name.startswith("purlin-")}


def mentions(crate, pattern):
    """The files whose code has it, their tests apart."""
    files = [path for path in (REPOSITORY / "crates" / crate / "src").rglob("*.rs") if path.name != "tests.rs"]
    return [path.name for path in files if re.search(pattern, path.read_text().split("#[cfg(test)]\nmod tests {")[0])]


def test_the_table_has_every_crate():
    assert sorted(ORDER) == sorted(path.name for path in (REPOSITORY / "crates").iterdir())


@pytest.mark.parametrize(("crate", "uses"), ROWS, ids=ORDER)
def test_a_crate_uses_what_its_row_says_and_only_rows_above_it(crate, uses):
    above = set(ORDER[: ORDER.index(crate)])
    assert internal(f"crates/{crate}") <= above
    if uses.strip() != "all":
        assert internal(f"crates/{crate}") - {"core", "platform"} == set(re.findall(r"`(\w+)`", uses))


def test_the_sdk_uses_no_internal_crate():
    assert internal("sdk/rust") == set()


@pytest.mark.parametrize("crate", ["core", "planner", "codegen"])
def test_the_pure_crates_know_no_io_clock_randomness_or_runtime(crate):
    assert not dependencies(f"crates/{crate}") & {"tokio", "fs-err", "getrandom", "fastrand", "uuid", "purlin-platform"}
    assert mentions(crate, r"std::(fs|net|process|env)\b|(Instant|SystemTime|Timestamp)::now") == []


def test_the_engine_knows_no_grpc_file_or_terminal():
    assert not dependencies("crates/engine") & {"tonic", "prost", "fs-err", "console", "purlin-platform"}
    assert mentions("engine", r"(std|tokio)::(fs|net|process)\b") == []


def test_the_workspace_knows_no_parser_terminal_signal_or_process_environment():
    assert not dependencies("crates/workspace") & {"clap", "console", "indicatif", "signal-hook"}
    assert (
        mentions(
            "workspace",
            r"\bstd(in|out|err)\(\)|IsTerminal|print(ln)?!|purlin_platform::(interrupts|prompt)|tokio::signal",
        )
        == []
    )
    # These two only know the platform.
    assert mentions("workspace", r"std::env\b(?!::(consts|split_paths))") == []


def test_only_the_command_line_reads_variables():
    readers = {crate: mentions(crate, r"env::vars?(_os)?\(") for crate in ORDER if crate != "purlin"}
    assert {crate: files for crate, files in readers.items() if files} == {}
