"""A PostgreSQL server that asks for passwords."""

import os
import pwd
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from .process import free_ports, running, tool

ADMIN, PASSWORD = "postgres", "s3cr3t-of-postgres"


class Postgres:
    def __init__(self, port):
        self.port = port
        self.stack_config = {
            "postgresql:host": "127.0.0.1",
            "postgresql:port": str(port),
            "postgresql:username": ADMIN,
            "postgresql:sslmode": "disable",
        }

    def psql(self, sql, url=None):
        url = url or f"postgresql://{ADMIN}:{PASSWORD}@127.0.0.1:{self.port}/postgres"
        command = [tool("postgresql/bin/psql"), "--no-psqlrc", "--no-password", "-At", "-c", sql, url]
        return subprocess.run(command, capture_output=True, text=True, env={}, timeout=60)

    def query(self, sql, url=None):
        result = self.psql(sql, url)
        assert result.returncode == 0, result.stderr
        return result.stdout.splitlines()


@contextmanager
def postgres_server():
    # PostgreSQL refuses to run as root, and another user may be unable to reach the checkout or pytest's folders.
    with tempfile.TemporaryDirectory(prefix="purlin-postgres-", dir="/tmp") as name:
        folder, programs, account = Path(name), tool("postgresql"), {}
        (folder / "password").write_text(PASSWORD)
        if os.geteuid() == 0:
            nobody = pwd.getpwnam("nobody")
            account = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
            unneeded = shutil.ignore_patterns("include", "terminfo", "man", "doc", "*.a")
            programs = shutil.copytree(programs, folder / "programs", symlinks=True, ignore=unneeded)
            for path in [folder, *folder.rglob("*")]:
                os.lchown(path, nobody.pw_uid, nobody.pw_gid)
        options = [f"--username={ADMIN}", "--pwfile=password", "--auth=scram-sha-256", "--encoding=UTF8", "--no-sync"]
        subprocess.run([programs / "bin/initdb", *options, "data"], cwd=folder, env={}, check=True, **account)
        postgres = Postgres(*free_ports(1))
        command = [programs / "bin/postgres", "-D", "data", "-F", "-h", "127.0.0.1", "-p", str(postgres.port), "-k", ""]
        with running(command, folder / "log", lambda: postgres.psql("select 1").returncode == 0, **account):
            yield postgres
