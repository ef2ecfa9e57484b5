"""Where each change came from."""

import json

import pytest

from .project import APPLY, MARK, SAVE, UP, thing


def test_the_commit_and_the_job_are_recorded_and_cause_no_diff(project):
    project.declare(a=thing()).stacks("dev")
    commit = project.commit("Add a thing")
    project.git(f"remote add origin https://deploy:{MARK}@github.com/acme/shop.git")
    (project.root / "event.json").write_text(json.dumps({"pull_request": {"number": 12, "head": {"sha": "abc"}}}))
    job = {
        "GITHUB_ACTIONS": "true",
        "GITHUB_REPOSITORY": "acme/shop",
        "GITHUB_RUN_ID": "99",
        "GITHUB_ACTOR": "deployer",
    }
    project.run(SAVE, GITHUB_EVENT_PATH=project.root / "event.json", **job)
    expected = {
        "git.head": commit,
        "git.headName": "refs/heads/main",
        "git.author": "Tester",
        "git.dirty": "false",
        "vcs.kind": "github.com",
        "vcs.owner": "acme",
        "vcs.repo": "shop",
        "ci.system": "GitHub Actions",
        "exec.kind": "cli",
    }
    assert (expected | {"ci.pr.number": "12"}).items() <= project.plan()["stacks"][0]["source"].items()
    project.run(APPLY, **job)
    (update,) = project.json("stack history --json")
    assert expected.items() <= update["environment"].items() and update["message"] == "Add a thing"

    project.commit("Change nothing")
    project.write("notes.txt", "")
    project.run(f"{UP} --expect-no-changes")
    text = project.run("stack history").stdout
    links = [f"https://github.com/acme/shop/{page}" for page in (f"commit/{commit}", "pull/12", "actions/runs/99")]
    for phrase in ("deployer", "tester", commit[:8], "-dirty", *links):
        assert phrase in text, text
    project.assert_nothing_leaks(text, project.plan_file.read_text())


@pytest.mark.long
def test_one_resource_property_by_property(project):
    for program in (
        'Thing("db", value=1, password=pulumi.Output.secret("s3cr3t-1")); Thing("other")',
        'Thing("db", value=1, password=pulumi.Output.secret("s3cr3t-1")); Thing("other", value=1)',
        'Thing("db", value=2, password=pulumi.Output.secret("s3cr3t-2"))',
        'Thing("main", Opts(aliases=[pulumi.Alias(name="db")]), value=2, password=pulumi.Output.secret("s3cr3t-2"))',
        "",
    ):
        project.python(program).run(UP)
    updates = project.json("stack history --resource main --json")
    verdicts = [(each["version"], each["resources"][0]["change"]) for each in updates]
    assert verdicts == [(5, "removed"), (4, "renamed"), (3, "changed"), (1, "added")]
    assert {"path": "value", "change": "changed", "old": 1, "new": 2} in updates[2]["resources"][0]["inputs"]
    text = project.run("stack history --resource main").stdout
    assert "~ value: 1 => 2" in text and "password" in text and "by tester" in text and "other" not in text
    assert MARK not in text + json.dumps(updates)
    assert "s3cr3t-2" in project.run("stack history --resource main --show-secrets").stdout
    assert [each["version"] for each in project.json("stack history --resource main -j --page-size 2 --page 2")] == [
        3,
        1,
    ]
    project.fails("stack history --resource othr", "`other`")
