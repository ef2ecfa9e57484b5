#!/usr/bin/env python3
"""Plants one fault at a time in a copy of the engine, and fails unless the simulator catches each."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[1]
COPY = REPOSITORY / "target/planted"
# The file, the code as it is, and the code with the fault.
FAULTS = {
    "a provider is called before the intent is durable": (
        "crates/engine/src/executor/mod.rs",
        "if let Err(fault) = self.run.flush().await {",
        "if let Err(fault) = RunResult::Ok(()) {",
    ),
    "a call with no answer is taken for a refusal": (
        "crates/engine/src/executor/mod.rs",
        "let is_known = !matches!(result, Err(Failure::Unanswered(_)));",
        "let is_known = true;",
    ),
    "the last deletes do not wait for their dependants": (
        "crates/planner/src/removal.rs",
        "ahead_of.dedup();",
        "ahead_of.clear();",
    ),
    "a child keeps the URN of a parent that has been renamed": (
        "crates/planner/src/ledger.rs",
        "if record.edges().any(|(edge, urn)| current(edge, urn).as_ref() != Some(urn)) {",
        "if false {",
    ),
    "an object is deleted although another resource holds it": (
        "crates/engine/src/holders/mod.rs",
        "for other in here.iter().chain(elsewhere) {",
        "for other in here.iter().chain(elsewhere).take(0) {",
    ),
}


def simulate() -> list[str]:
    """The verdicts on the seeds that fail."""
    command = ["cargo", "test", "--package", "purlin-engine", "--test", "engine", "simulator"]
    variables = os.environ | {"CARGO_TARGET_DIR": str(COPY / "target"), "RUST_BACKTRACE": "0"}
    result = subprocess.run(command, cwd=COPY, env=variables, capture_output=True, text=True)
    if "test result:" not in result.stdout:
        sys.exit(result.stderr)
    return re.findall(r"^SEEDS=\d+ fails: .*", result.stdout, re.MULTILINE)


def main() -> None:
    for name in ("crates", "fuzz", "sdk"):
        shutil.rmtree(COPY / name, ignore_errors=True)
        shutil.copytree(REPOSITORY / name, COPY / name, copy_function=shutil.copy)
    for name in ("Cargo.toml", "Cargo.lock"):
        shutil.copy(REPOSITORY / name, COPY)
    for fault, (file, sound, faulty) in FAULTS.items():
        text = (COPY / file).read_text()
        if text.count(sound) != 1:
            sys.exit(f"{file} has changed, so this fault has to be planted anew: {fault}")
        (COPY / file).write_text(text.replace(sound, faulty))
        verdicts = simulate()
        (COPY / file).write_text(text)
        if not verdicts:
            sys.exit(f"not caught: {fault}")
        print(f"caught: {fault}\n    {verdicts[0][:110]}", flush=True)


if __name__ == "__main__":
    main()
