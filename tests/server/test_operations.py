"""Running a server: TLS, health, keys, stores, backups and old databases."""

import shutil
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from tests.cli.conftest import MARK, PURLIN, wait_until
from tests.terraform.servers.process import tool
from tests.terraform.servers.storage import Minio

from .conftest import on_both_databases
from .project import REMOTE
from .receiver import receiving

SAMPLES = Path(__file__).parent / "samples"


def refusal(server, *flags, command=None):
    arguments = command or ["serve", "--data", server.data, "--listen", "127.0.0.1:0", *server.flags]
    result = subprocess.run(
        [PURLIN, *arguments, *flags], env=server.own_env, capture_output=True, text=True, timeout=60
    )
    assert result.returncode != 0 and MARK not in result.stderr
    return result.stderr


def test_tls_from_a_login_to_a_deployment(new_server, project_on, tmp_path):
    certificate, key = tmp_path / "certificate.pem", tmp_path / "key.pem"
    command = [tool("conda/bin/openssl"), "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=purlin"]
    command += ["-addext", "subjectAltName=IP:127.0.0.1", "-addext", "basicConstraints=CA:false"]
    subprocess.run([*command, "-keyout", key, "-out", certificate], check=True, capture_output=True)
    server = new_server("--tls-cert", certificate, "--tls-key", key, SSL_CERT_FILE=str(certificate))
    server.authority = certificate
    with server.running():
        project = project_on(server)
        project.env["PULUMI_BACKEND_URL"] = server.url
        project.chain("a").fails("stack init dev", "certificate")
        project.env["SSL_CERT_FILE"] = certificate
        project.init("a").run(REMOTE)
        assert server.url.startswith("https://") and project.made() == ["a"]
        assert server.request("POST /sign-in", f"token={server.token}").headers["set-cookie"].endswith("; Secure")
    assert "cannot use" in refusal(new_server("--tls-cert", key, "--tls-key", certificate))


@on_both_databases
def test_health_and_metrics(project, server):
    project.init("a").run(REMOTE)
    assert server.caller().request("GET /healthz").status == 200
    metrics = server.request("GET /metrics").text
    assert 'purlin_deployments{status="succeeded"} 1' in metrics and 'route="GET /healthz"' in metrics


@on_both_databases
def test_a_backup_of_a_running_server_is_restored(project, server, new_server):
    project.init_with_secret("a").run(REMOTE)
    copy = new_server()
    copy.data.mkdir()
    if server.postgres:
        dump = subprocess.check_output([tool("postgresql/bin/pg_dump"), "--format=custom", server.database])
        subprocess.run([tool("postgresql/bin/pg_restore"), "--dbname", copy.database], input=dump, check=True)
    else:
        with closing(sqlite3.connect(server.data / "purlin.db")) as live:
            live.execute("VACUUM INTO ?", [str(copy.data / "purlin.db")])
    assert "has a master key, and this server does not" in refusal(copy)
    (copy.data / "master.key").write_text("1" * 64)
    assert "has another master key" in refusal(copy)
    shutil.copy(server.data / "master.key", copy.data)
    copy.token = server.token
    with copy.running():
        project.env["PULUMI_BACKEND_URL"] = copy.url
        assert project.outputs() == {"password": f"{MARK}-of-demo"}
        assert project.json(f"{REMOTE} --json")["id"] == 2 and project.made() == ["a"]


@pytest.mark.ci_cases("sqlite", "postgres")
@on_both_databases
def test_the_sample_of_each_version_opens_whole(new_server, project_on, database):
    (folder,) = SAMPLES.iterdir()
    server, script = new_server(PURLIN_MASTER_KEY="1" * 64), folder / f"{database}.sql"
    if server.postgres:
        load = [tool("postgresql/bin/psql"), "--quiet", "--set=ON_ERROR_STOP=1", "--file", script, server.database]
        subprocess.run(load, check=True, capture_output=True)
    else:
        server.data.mkdir()
        with closing(sqlite3.connect(server.data / "purlin.db")) as connection:
            connection.executescript(script.read_text())
    server.flags = ["--new-admin-token"]
    with server.running():
        assert server.call("POST /api/stacks/demo/dev/secrets")["outputs"] == {"password": "of-the-stack"}
        assert "of-the-environment" in server.request("POST /api/environments/demo/dev/secrets").text
        assert [each["members"] for each in server.items("/api/teams")] == [["dana"]]
        assert server.call("GET /api/stacks/demo/dev")["protection"]["requireApproval"]
        assert "1 created" in server.log(1) and server.request("GET /api/deployments/1/source").status == 200
        for path in ("grants", "trusts", "webhooks", "webhooks/1/deliveries", "resources", "stacks/demo/dev/updates"):
            assert server.items(f"/api/{path}"), path
        assert server.audit("deployment.submitted") == [("user:dana", "deployment.submitted", "stack:demo/dev")] * 2
        server.call("POST /api/deployments/2/approve")
        server.reaches(2, "succeeded")


@on_both_databases
def test_a_newer_database_is_left_alone(new_server):
    with (server := new_server()).running():
        server.query("UPDATE purlin_migrations SET version = 99")

    def content():
        if server.postgres:
            dump = subprocess.check_output([tool("postgresql/bin/pg_dump"), server.database], text=True)
            # Each dump has a random key of its own for psql.
            return [line for line in dump.splitlines() if not line.startswith(("\\restrict", "\\unrestrict"))]
        with closing(sqlite3.connect(server.data / "purlin.db")) as connection:
            return list(connection.iterdump())

    before = content(), (server.data / "master.key").read_bytes()
    assert "the database has version 99, which this purlin does not know" in refusal(server)
    assert (content(), (server.data / "master.key").read_bytes()) == before


def test_a_newer_upload_is_neither_used_nor_overwritten(project, server):
    project.init("a").run(REMOTE)
    source, uploads = server.request("GET /api/deployments/1/source").body, "key LIKE '.purlin/uploads/%'"
    server.query(f"UPDATE files SET content = x'02ff' WHERE {uploads}")
    for answer in (
        server.request("GET /api/deployments/1/source"),
        server.request(f"POST {project.api}/uploads", source),
    ):
        assert answer.status == 400 and "has version 2, and this purlin reads 1" in answer.text
    assert server.query(f"SELECT content FROM files WHERE {uploads}") == [(b"\x02\xff",)]


def test_a_newer_key_or_webhook_is_refused_by_its_version(server):
    sealed, later = "Av8", "has version 2, and this purlin reads 1"
    server.refused("POST /api/keys/unwrap", 400, f"the key {later}", {"encryptedKey": f"{sealed}="})
    with receiving(server) as receiver:
        server.query(f"UPDATE webhooks SET sealed_secret = '{sealed}'")
        server.call(f"POST {receiver.api}/ping")
        wait_until(lambda: server.items(f"{receiver.api}/deliveries")[0]["attempts"])
        assert server.items(f"{receiver.api}/deliveries")[0]["attempts"][0]["error"] == f"the webhook {later}"
    assert receiver.requests == [] and server.query("SELECT sealed_secret FROM webhooks") == [(sealed,)]


@pytest.mark.parametrize("database", ["postgres"])
def test_a_worker_does_not_set_up_a_database(new_server):
    assert "no server of this version" in refusal(new_server(), command=["worker", "--server", "http://127.0.0.1:1"])


@pytest.mark.long
@pytest.mark.parametrize("database", ["postgres"])
def test_two_servers_share_a_database_and_a_bucket(new_server, project_on, tmp_path, cleanup):
    (tmp_path / "minio").mkdir()
    minio = cleanup.enter_context(Minio(tmp_path / "minio").running())
    for name in ("state", "empty"):
        minio.make(name)
    env = minio.variables("state", minio.port) | {"PURLIN_MASTER_KEY": "1" * 64}
    store = env.pop("PULUMI_BACKEND_URL")
    first = cleanup.enter_context(new_server("--store", store, "--jobs", "0", **env).running())
    env["PURLIN_DATABASE"] = first.database
    second = cleanup.enter_context(new_server("--store", store, **env).running())
    second.token = first.token
    project = project_on(first).init_with_secret("a")
    project.run(REMOTE)
    project.env["PULUMI_BACKEND_URL"] = second.url
    assert project.outputs() == {"password": f"{MARK}-of-demo"} and "token" not in second.output.read_text()
    assert minio.keys("state", ".pulumi/stacks/demo/") and first.query("SELECT key FROM files") == []
    assert "the store is empty" in refusal(new_server("--store", store.replace("state", "empty"), **env))
    assert "the store is empty" in refusal(new_server(**env))


def test_a_lost_administrators_token_is_replaced(new_server):
    with (server := new_server()).running():
        lost = server.token
        assert "cannot listen on" in refusal(
            server, command=["serve", "--data", server.data, "--listen", server.url[7:]]
        )
    server.flags = ["--new-admin-token"]
    with server.running():
        assert server.token != lost and server.call("GET /api/me")["subject"] == "user:admin"
