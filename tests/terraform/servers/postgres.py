"""A PostgreSQL server that asks for passwords."""

import os
import pwd
import shutil
import subprocess
import tempfile
import uuid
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

    def url(self, database="postgres"):
        return f"postgresql://{ADMIN}:{PASSWORD}@127.0.0.1:{self.port}/{database}"

    def new_database(self):
        """Returns its URL."""
        self.query(f"CREATE DATABASE {(name := f't{uuid.uuid4().hex}')}")
        return self.url(name)

    def psql(self, sql, url=None):
        command = [tool("postgresql/bin/psql"), "--no-psqlrc", "--no-password", "-At", "-c", sql, url or self.url()]
        return subprocess.run(command, capture_output=True, text=True, env={}, timeout=60)

    def query(self, sql, url=None):
        result = self.psql(sql, url)
        assert result.returncode == 0, result.stderr
        return result.stdout.splitlines()


def _relocate(programs, folder):
    """The programs have their place compiled in. It is overwritten with a path that slashes make as long."""
    unneeded = shutil.ignore_patterns("include", "terminfo", "man", "doc", "*.a")
    shutil.copytree(programs, folder, symlinks=True, ignore=unneeded, dirs_exist_ok=True)
    old = bytes(programs.resolve())
    for path in (folder / "bin/initdb", folder / "bin/postgres"):
        path.write_bytes(path.read_bytes().replace(old, bytes(folder).rjust(len(old), b"/")))
    return folder


@contextmanager
def postgres_server(durable=False, certificate=None):
    # PostgreSQL refuses to run as root, and another user may be unable to reach the checkout or pytest's folders.
    # The folder's path is shorter than that of any installation.
    with tempfile.TemporaryDirectory(prefix="pg", dir="/tmp") as name:
        folder, programs, account = Path(name), tool("postgresql"), {}
        (folder / "password").write_text(PASSWORD)
        for path in [certificate, certificate.with_suffix(".key")] if certificate else []:
            Path(shutil.copy(path, folder)).chmod(0o600)
        if os.geteuid() == 0:
            nobody = pwd.getpwnam("nobody")
            account = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
            programs = _relocate(programs, folder)
            for path in [folder, *folder.rglob("*")]:
                os.lchown(path, nobody.pw_uid, nobody.pw_gid)
        options = [f"--username={ADMIN}", "--pwfile=password", "--auth=scram-sha-256", "--encoding=UTF8", "--no-sync"]
        subprocess.check_output([programs / "bin/initdb", *options, "data"], cwd=folder, env={}, **account)
        postgres = Postgres(*free_ports(1))
        command = [programs / "bin/postgres", "-D", "data", "-h", "127.0.0.1", "-p", str(postgres.port), "-k", ""]
        command += [] if durable else ["-F"]
        if certificate:
            command += ["-l", f"--ssl_cert_file={folder}/server.crt", f"--ssl_key_file={folder}/server.key"]
        with running(command, folder / "log", lambda: postgres.psql("select 1").returncode == 0, **account):
            yield postgres
