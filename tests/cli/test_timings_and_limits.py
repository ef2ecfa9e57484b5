"""`--timings`, and `concurrency` in Purlin.yaml."""

import json
import re
from collections import Counter

import pytest

from .conftest import UP

CROWD = """
    for number in range(6):
        Thing(f"thing{number}", sleepMs=200)
        Widget(f"widget{number}", sleepMs=200)
"""


def most_at_once(project):
    """By type, and under `lab` for both together."""
    running, most = Counter(), Counter()
    for line in (project.root / "cloud/calls.jsonl").read_text().splitlines():
        call = json.loads(line)
        for key in ("lab", call["urn"].split("::")[2].split(":")[-1]):
            running[key] += 1 if call["event"] == "start" else -1
        most |= running
    return most


def test_a_limit_holds_for_its_type_and_leaves_the_other_slots_to_the_rest(project):
    project.python(CROWD).write("Purlin.yaml", "concurrency:\n  lab:Thing: 1\n")
    for command in (UP, "refresh --yes --skip-preview", "destroy --yes --skip-preview"):
        project.run(f"{command} --parallel 4")
    most = most_at_once(project)
    assert most["Thing"] == 1 < most["Widget"] and most["lab"] <= 4


@pytest.mark.long
def test_every_limit_that_matches_holds(project):
    project.python(CROWD).write("Purlin.yaml", "concurrency:\n  lab: 2\n  lab:index:W*: 1\n  other: 1\n")
    project.run(UP)
    assert (most_at_once(project)["lab"], most_at_once(project)["Widget"]) == (2, 1)


@pytest.mark.parametrize("line", ["lab: 0", "lab: many", "lab: 1.5", "lab:", "'*:Thing': 1"])
def test_a_wrong_limit_is_refused_at_its_line(project, line):
    project.python(CROWD).write("Purlin.yaml", f"concurrency:\n  {line}\n")
    project.fails(UP, "Purlin.yaml:2:")
    assert project.objects() == []


def chain_in(text):
    return re.findall(r"^ +(\w+) +lab:Thing +(\w+)", text.rpartition("ended last:")[2], re.M)


def test_timings_name_the_parts_and_the_chain(project):
    project.python("""
        first, aside = Thing("first"), Thing("aside", sleepMs=0)
        Thing("last", value=[Thing("middle", value=[first.arn, aside.arn], sleepMs=300).arn, aside.arn])
    """)
    result = project.run("up --yes --timings --json")
    assert all(json.loads(line) for line in result.stdout.splitlines())
    preview, update = result.stderr.split("Timings of the ")[1:]
    assert "state: opening" in preview and "journal" not in preview
    assert all(part in update for part in ("program", "provider lab", "state: journal", "state: saving"))
    assert chain_in(update)[1:] == [("middle", "changed"), ("last", "changed")]
    assert chain_in(project.run("destroy --yes --timings").stderr)[:2] == [("last", "deleted"), ("middle", "deleted")]
    assert "Timings" not in project.run(UP).text


@pytest.mark.passphrase
def test_a_preview_needs_no_key_until_there_is_a_secret(project):
    project.yaml("resources: {a: {type: 'lab:Thing'}}").run("stack init dev")
    project.run("preview", PULUMI_CONFIG_PASSPHRASE="wrong")
    project.fails("up --yes", "incorrect passphrase", PULUMI_CONFIG_PASSPHRASE="wrong")
    assert project.objects() == []


@pytest.mark.long
@pytest.mark.passphrase
def test_a_change_that_the_preview_did_not_foresee_still_needs_the_key(project):
    project.python('Thing("a", withToken=V == 2 and not pulumi.runtime.is_dry_run())').run(UP)
    project.run("up --yes", PULUMI_CONFIG_PASSPHRASE="wrong")
    project.fails("up --yes", "incorrect passphrase", PULUMI_CONFIG_PASSPHRASE="wrong", V=2)
    assert "update" not in (project.root / "cloud/calls.jsonl").read_text()


@pytest.mark.long
def test_a_long_chain_in_yaml_is_created_and_destroyed(project):
    link = "  r{}: {{type: 'purlin:random:Password', options: {{dependsOn: ['${{r{}}}']}}}}\n"
    links = "".join(link.format(number + 1, number) for number in range(1200))
    wide = "".join(f"  w{number}: {{type: 'purlin:random:Password'}}\n" for number in range(1200))
    project.yaml(f"resources:\n  r0: {{type: 'purlin:random:Password'}}\n{links}{wide}")
    assert "2402 created" in project.run(UP).text
    assert "2402 deleted" in project.run("destroy --yes --skip-preview --refresh").text


@pytest.mark.long
def test_debug_messages_come_only_when_asked_for(project):
    project.python('pulumi.log.debug("my own"); Thing("a")')
    assert "my own" not in project.run("preview").text
    assert all(words in project.run("preview --debug").text for words in ("my own", "registering resource"))
