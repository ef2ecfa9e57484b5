"""The GitHub Action and the GitLab jobs, with their scripts run against the services on loopback."""

import io
import json
import re
import shlex
import shutil
import zipfile
from pathlib import Path

import pytest
import yaml

from tests.cli.conftest import PURLIN
from tests.terraform.servers.process import tool

from .project import REPOSITORY, thing
from .services import TOKEN

CI = REPOSITORY / "ci"
ACTION, JOBS = (yaml.safe_load((CI / name).read_text()) for name in ("github/action.yml", "gitlab/purlin.yml"))


@pytest.fixture
def project(project):
    for program in (
        PURLIN,
        tool("bin/shellcheck"),
        *(tool(f"workflows/bin/{name}") for name in ("jq", "curl", "unzip")),
    ):
        project.offer(program)
    project.settings(signers={"ci": project.key("ci")}, stacks={"prod": {"requirePlan": {"signatures": 1}}})
    return project.declare(a=thing()).stacks("prod")


def execute(project, program, arguments, code=0, stdin="", **env):
    process = project.start(shlex.join(arguments), cli=program, env=env)
    text = "".join(process.communicate(stdin, timeout=180))
    assert process.returncode == code and TOKEN not in text, text
    return text


def test_the_files_pass_their_linters(project):
    shutil.copytree(CI, project.folder / "ci")
    project.write(".github/workflows/infrastructure.yml", (CI / "github/workflow.yml").read_text())
    project.commit("Add the workflow")
    actionlint = tool("workflows/bin/actionlint")
    assert execute(project, actionlint, []) == ""
    project.edit(".github/workflows/infrastructure.yml", "signing-key", "signing-kee")
    assert "signing-kee" in execute(project, actionlint, [], code=1)
    for job in ("purlin-preview", "purlin-apply"):
        assert execute(project, tool("bin/shellcheck"), ["--shell=sh", "-"], stdin=JOBS[job]["script"][0]) == ""


def test_github(project, github):
    def action(command, code=0, merged=False):
        event = {"pull_request": {"number": 12, "head": {"sha": "abc"}, "merged": merged}}
        (project.root / "event.json").write_text(json.dumps(event))
        inputs = {name: each.get("default") for name, each in ACTION["inputs"].items()}
        inputs |= {"command": command, "stack": "prod", "github-token": TOKEN}
        inputs["signing-key"] = (project.root / "ci").read_text()
        step = ACTION["runs"]["steps"][0]
        env = {name: inputs[re.fullmatch(r"\${{ inputs\.(\S+) }}", value)[1]] for name, value in step["env"].items()}
        env |= github.variables() | {
            "GITHUB_TOKEN": None,
            "GITHUB_ACTION_PATH": CI / "github",
            "RUNNER_TEMP": project.root,
        }
        files = {"EVENT_PATH": "event.json", "OUTPUT": "output", "STEP_SUMMARY": "summary"}
        env |= {f"GITHUB_{name}": project.root / file for name, file in files.items()}
        return execute(project, "bash", ["-ec", step["run"]], code, **env)

    def listing(query):
        return 200, {"artifacts": uploaded if query["name"] == outputs["artifact"] else []}, {}

    def upload(id, sha, repository):
        run = {"head_sha": sha, "repository_id": 1, "head_repository_id": repository}
        uploaded.append({"id": id, "expired": False, "created_at": f"2026-12-0{id}T00:00:00Z", "workflow_run": run})

    action("preview")
    assert "2 to create" in github.bodies()[0] and project.objects() == []
    outputs = dict(line.split("=", 1) for line in (project.root / "output").read_text().splitlines())
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        archive.write(outputs["plan"], Path(outputs["plan"]).name)
    uploaded, artifacts = [], "/repos/acme/shop/actions/artifacts"
    github.pages = {artifacts: listing, "/blob": packed.getvalue()}
    github.pages[f"{artifacts}/1/zip"] = lambda _: (302, b"", {"Location": f"{github.url}/blob"})

    project.declare(a=thing(invalid=True))
    action("preview", code=1)
    assert len(github.comments) == 1 and "failed" in github.bodies()[0]
    project.declare(a=thing())
    upload(2, "another commit", 1)
    upload(3, "abc", 2)
    assert "No plan was saved" in action("apply", code=1, merged=True)
    upload(1, "abc", 1)
    assert "not been merged" in action("apply", code=1)
    action("apply", merged=True)
    assert project.objects() == ["a-1"]


def test_gitlab(project, gitlab):
    def job(name, code=0):
        env = (
            JOBS[".purlin"]["variables"]
            | gitlab.variables()
            | {"CI_PROJECT_DIR": project.folder, "CI_COMMIT_SHA": "abc"}
        )
        env["PURLIN_SIGNING_KEY"] = (project.root / "ci").read_text()
        return execute(project, "sh", ["-ec", *JOBS[name]["script"]], code, **env)

    job("purlin-preview")
    assert "2 to create" in gitlab.bodies()[0]
    (path,) = JOBS["purlin-preview"]["artifacts"]["paths"]
    requests = []
    gitlab.pages = {
        "/projects/5/repository/commits/abc/merge_requests": requests,
        "/projects/5/merge_requests/12": {"head_pipeline": {"id": 40}},
        "/projects/5/pipelines/40/jobs": [{"id": 50, "name": "lint"}, {"id": 51, "name": "purlin-preview"}],
        f"/projects/5/jobs/51/artifacts/{path}": project.read(path).encode(),
    }
    (project.folder / path).unlink()
    assert "No merge request" in job("purlin-apply", code=1)
    requests += [{"iid": 11, "state": "closed"}, {"iid": 12, "state": "merged"}]
    job("purlin-apply")
    assert project.objects() == ["a-1"]
