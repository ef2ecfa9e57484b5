"""Keeps one stack for each customer in customers.json."""

import argparse
import json
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import tenant
from pulumi import automation as auto

HERE = Path(__file__).resolve().parent
AT_ONCE = 10


def report(customer: str, text: str) -> None:
    # One write, so that lines from different threads stay whole.
    sys.stdout.write(f"{customer}: {text}\n")


def run(command: str, customer: str, plan: str | None) -> auto.OpMap | None:
    """Gives the counts of changes. A customer with no plan has left."""

    def show(event: auto.EngineEvent) -> None:
        step = event.res_outputs_event.metadata if event.res_outputs_event else None
        if step and step.type.startswith("purlin:") and step.op != auto.OpType.SAME:
            report(customer, f"{step.op.value} {step.urn.split('::')[-1]}")

    stack = auto.Stack.create_or_select(customer, auto.LocalWorkspace(work_dir=str(HERE), program=tenant.program))
    if command == "refresh":
        return stack.refresh().summary.resource_changes
    if plan is None:
        if command == "preview":
            return stack.preview_destroy().change_summary
        return stack.destroy(on_event=show, remove=True).summary.resource_changes
    stack.set_config("plan", auto.ConfigValue(plan))
    if command == "preview":
        return stack.preview().change_summary
    return stack.up(on_event=show).summary.resource_changes


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("command", choices=["preview", "up", "refresh", "destroy"])
    command = parser.parse_args().command

    plans: dict[str, str] = {} if command == "destroy" else json.loads((HERE / "customers.json").read_text())
    existing = {stack.name for stack in auto.LocalWorkspace(work_dir=str(HERE)).list_stacks()}
    customers = existing if command == "refresh" else existing | plans.keys()

    with ThreadPoolExecutor(AT_ONCE) as pool:
        runs = {name: pool.submit(run, command, name, plans.get(name)) for name in sorted(customers)}

    failed = False
    for name, outcome in runs.items():
        try:
            report(name, json.dumps(outcome.result(), sort_keys=True))
        except auto.CommandError as error:
            report(name, f"failed{error}")
            failed = True
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
