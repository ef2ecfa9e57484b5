"""How many copies of a state are kept, `stack history prune`, and lists that read no state."""

import json

import pytest

from .conftest import MARK, PULUMI, UP


def deploy(project, value, times=1):
    project.yaml(f"resources: {{a: {{type: lab:Thing, properties: {{value: {value}}}}}}}")
    for _ in range(times):
        project.run(UP)


def copies(project):
    history, backups = (project.backend / ".pulumi" / name for name in ("history", "backups"))
    return len(list(history.rglob("*.checkpoint.json"))), len(list(backups.rglob("*.json")))


def value_in(project, version):
    return project.json(f"stack export --version {version}")["deployment"]["resources"][-1]["inputs"]["value"]


def test_an_update_that_changes_nothing_writes_no_state_and_is_still_a_version(project):
    deploy(project, 1)
    stored, first = project.checkpoint.stat(), project.json("stack ls --json")[0]["lastUpdate"]
    deploy(project, 1, times=3)
    assert project.checkpoint.stat().st_mtime_ns == stored.st_mtime_ns and copies(project) == (1, 1)
    assert project.json("stack ls --json")[0]["lastUpdate"] > first
    deploy(project, 2)
    project.run("stack rename next")
    assert [value_in(project, version) for version in range(1, 6)] == [1, 1, 1, 1, 2]


@pytest.mark.long
def test_a_state_too_large_to_hold_twice_is_saved_and_shared_alike(project):
    project.yaml("outputs: {large: {fn::readFile: large.txt}}")
    for letter in "aab":
        project.write("large.txt", letter * 9_000_000)
        project.run(f"{UP} --suppress-outputs")
    assert copies(project) == (2, 2) and project.outputs() == {"large": "b" * 9_000_000}
    assert "a" * 9_000_000 in project.checkpoint.with_suffix(".json.bak").read_text()


def test_the_same_resources_in_another_order_are_no_change(project):
    project.python('Thing("a").id.apply(lambda _: Thing("b", value=1))').run(UP)
    stored = project.checkpoint.read_bytes()
    project.python('Thing("b", value=1).id.apply(lambda _: Thing("a"))').run(UP)
    assert project.checkpoint.read_bytes() == stored and copies(project) == (1, 1)


def test_a_state_that_was_edited_in_between_gets_its_own_copy(project):
    deploy(project, 1)
    project.checkpoint.write_text(project.checkpoint.read_text().replace('"value": 1', '"value": 2'))
    deploy(project, 2)
    assert [value_in(project, version) for version in (1, 2)] == [1, 2]


def test_an_update_that_changes_nothing_still_encrypts_what_is_stored_in_clear(project):
    project.yaml(f"outputs: {{word: {{fn::secret: {MARK}}}}}").run(UP)
    state = json.loads(project.checkpoint.read_text())
    state["checkpoint"]["latest"] = project.json("stack export --show-secrets")["deployment"]
    project.checkpoint.write_text(json.dumps(state))
    assert MARK in project.checkpoint.read_text()
    project.run(UP)
    assert MARK not in project.checkpoint.read_text()


def test_pruning_keeps_the_versions_that_are_asked_for_and_every_number(project):
    for value, times in ((1, 1), (2, 1), (3, 2), (4, 1)):
        deploy(project, value, times)
    project.fails("stack history prune --yes", "--keep", code=2)
    project.fails("stack history prune --keep 2", "--yes", code=2)
    assert "nothing to prune" in project.run("stack history prune --keep 1 --keep-days 1 --yes").text
    assert "2 states and 2 backups" in project.run("stack history prune --keep 2 --yes").text
    assert copies(project) == (2, 2) and [value_in(project, version) for version in (4, 5)] == [3, 4]
    assert [each["version"] for each in project.json("stack history --json")] == [5, 4, 3, 2, 1]
    project.fails("stack export --version 2", "no copy", "prune")
    text = project.run("stack history --resource a").text
    assert "3 => 4" in text and "no longer kept" in text
    project.run("stack history prune --keep-days 0 --yes")
    assert copies(project) == (1, 1) and value_in(project, 5) == 4


def test_lists_read_no_state_and_never_trust_an_outdated_summary(project):
    deploy(project, 1)
    for command in ("stack ls", "status"):
        log = project.run(f"{command} -v 9 --logtostderr").stderr
        assert "summaries/demo/dev.json" in log and "stacks/demo/dev.json" not in log
    state = json.loads(project.checkpoint.read_text())
    del state["checkpoint"]["latest"]["resources"][-1]
    project.checkpoint.write_text(json.dumps(state))
    assert project.json("stack ls --json")[0]["resourceCount"] == 2
    (project.backend / ".purlin/summaries/demo/dev.json").write_text("{")
    assert project.json("status --json")["stacks"][0]["resourceCount"] == 2


def test_a_summary_has_no_secret_and_goes_with_its_stack(project):
    project.yaml(f"outputs: {{word: {{fn::secret: {MARK}}}}}").run(UP)
    project.assert_nothing_leaks()
    project.run("destroy --yes --remove")
    assert not list(project.backend.glob(".purlin/summaries/*/*"))


@pytest.mark.long
@pytest.mark.passphrase
def test_pulumi_reads_a_history_whose_entries_share_a_copy(project):
    deploy(project, 1, times=2)
    assert len(json.loads(project.run("stack history --json --stack dev", cli=PULUMI).stdout)) == 2
