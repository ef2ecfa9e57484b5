"""examples/stack-per-customer, as its README runs it."""

import json
import sys

import pytest


@pytest.mark.long
def test_ten_customers_come_change_and_go(project):
    project.example("stack-per-customer")
    plans = json.loads(project.read("customers.json"))
    assert len(plans) == 10

    def run(command, code=0):
        return project.run(f"customers.py {command}", code, cli=sys.executable).stdout

    def settings():
        files = (project.folder / "out").glob("*.env")
        return {path.stem: dict(line.split("=") for line in path.read_text().splitlines()) for path in files}

    def stacks():
        return {each["name"] for each in project.json("stack ls --json")}

    printed = run("up")
    first = settings()
    assert {name: each["SEATS"] for name, each in first.items()} == {
        name: {"basic": "5", "premium": "100"}[plan] for name, plan in plans.items()
    }
    assert len({each["API_KEY"] for each in first.values()}) == 10
    for name in plans:
        assert f"{name}: create settings\n" in printed
        assert first[name]["API_KEY"] not in printed

    # One upgrades, one asks for a plan that does not exist, and the rest leave.
    project.write("customers.json", '{"birch": "premium", "cedar": "gold"}')
    printed = run("up", code=1)
    assert "cedar: failed" in printed and "there is no plan called gold" in printed
    assert settings() == {"birch": first["birch"] | {"SEATS": "100"}, "cedar": first["cedar"]}
    assert stacks() == {"birch", "cedar"}

    project.write("customers.json", '{"birch": "basic"}')
    assert run("preview") == 'birch: {"same": 2, "update": 1}\ncedar: {"delete": 3}\n'
    assert 'birch: {"same": 3}\n' in run("refresh")
    run("destroy")
    assert (settings(), stacks()) == ({}, set())
