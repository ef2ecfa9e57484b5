"""`purlin serve`, its workers, and callers of its API."""

import http.client
import json
import re
import sqlite3
import ssl
from contextlib import closing, contextmanager
from dataclasses import dataclass
from urllib.parse import quote, urlsplit

from tests.cli.conftest import PURLIN, wait_until

from .process import running

OPEN = {"queued", "planning", "awaitingApproval", "approved", "applying"}
NO_DOWNLOADS = {"PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION": "true", "PURLIN_REGISTRY": "127.0.0.1:1"}
PASSED_ON = [f"--job-env={name}" for name in NO_DOWNLOADS]


@dataclass
class Answer:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def text(self):
        return self.body.decode(errors="replace")


class Caller:
    def __init__(self, url, token=None, authority=None):
        self.url, self.token, self.authority = url, token, authority

    @property
    def env(self):
        return {"PURLIN_ACCESS_TOKEN": self.token}

    def request(self, line, body=None, **headers):
        """`line` is the method and the path. A body that is not bytes or text goes as JSON."""
        address = urlsplit(self.url)
        if address.scheme == "https":
            context = ssl.create_default_context(cafile=self.authority)
            connection = http.client.HTTPSConnection(address.netloc, timeout=60, context=context)
        else:
            connection = http.client.HTTPConnection(address.netloc, timeout=60)
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        headers |= {"Authorization": f"Bearer {self.token}"} if self.token else {}
        with closing(connection):
            connection.request(*line.split(" ", 1), json.dumps(body) if isinstance(body, dict) else body, headers)
            answer = connection.getresponse()
            return Answer(answer.status, answer.headers, answer.read())

    def call(self, line, body=None):
        answer = self.request(line, body)
        assert answer.status < 300, answer.text
        return json.loads(answer.body) if answer.body else None

    def refused(self, line, status, phrase, body=None, **headers):
        answer = self.request(line, body, **headers)
        assert (answer.status, phrase in answer.text) == (status, True), answer.text

    def items(self, path):
        """Of all pages."""
        found, after = [], ""
        while after is not None:
            page = self.call(f"GET {path}{'&' if '?' in path else '?'}after={after}")
            found, after = found + page["items"], page["next"]
        return found

    def deployment(self, number):
        return self.call(f"GET /api/deployments/{number}")

    def log(self, number):
        text, after = "", 0
        while (piece := self.call(f"GET /api/deployments/{number}/logs?after={after}"))["text"]:
            text, after = text + piece["text"], piece["next"]
        return text

    def reaches(self, number, status):
        wait_until(lambda: self.deployment(number)["status"] not in OPEN - {status})
        deployment = self.deployment(number)
        assert deployment["status"] == status, (deployment, self.log(number))
        return deployment


class Server(Caller):
    """As a caller, it is the first administrator. It keeps its port and its data when it is started again."""

    def __init__(self, folder, *flags, postgres=None, **env):
        super().__init__(None)
        folder.mkdir(exist_ok=True)
        self.folder, self.flags, self.postgres, self.port = folder, list(flags), postgres, 0
        # What its deployments may write, and the words that go in front of purlin's own.
        self.writable, self.launcher = [], []
        self.data, self.output = folder / "data", folder / "log"
        self.own_env = {"PATH": "/usr/bin:/bin", "HOME": str(folder), "TMPDIR": str(folder)} | NO_DOWNLOADS | env
        if postgres and "PURLIN_DATABASE" not in env:
            self.own_env["PURLIN_DATABASE"] = postgres.new_database()

    @property
    def database(self):
        return self.own_env["PURLIN_DATABASE"]

    def command(self, *words):
        return [*self.launcher, PURLIN, *words, *PASSED_ON, *(f"--job-write={path}" for path in self.writable)]

    @contextmanager
    def running(self):
        command = self.command("serve", "--data", self.data, "--listen", f"127.0.0.1:{self.port}", *self.flags)

        def listening():
            return re.search(r"Listening on (\S+:(\d+))\n", self.output.read_text())

        with running(command, self.output, listening, self.own_env) as self.process:
            self.url, self.port = listening()[1], int(listening()[2])
            self.token = (re.findall(r"pur_\S+", self.output.read_text()) or [self.token])[0]
            yield self
        assert "panicked" not in self.output.read_text(), self.output.read_text()

    def worker(self, name, *flags, url=None):
        command, log = self.command("worker", "--server", url or self.url, *flags), self.folder / f"{name}.log"
        return running(command, log, lambda: "Taking deployments" in log.read_text(), self.own_env)

    def caller(self, token=None):
        return Caller(self.url, token, self.authority)

    def grant(self, subject, *grants):
        """Each grant is a role and a scope."""
        for role, scope in map(str.split, grants):
            self.call("POST /api/grants", {"subject": subject, "role": role, "scope": scope})

    def user(self, name, *grants):
        self.call(f"PUT /api/users/{name}", {})
        self.grant(f"user:{name}", *grants)
        return self.caller(self.call("POST /api/tokens", {"name": "test", "subject": f"user:{name}"})["token"])

    def audit(self, words):
        """Oldest first, as (actor, action, object)."""
        return [
            (each["actor"], each["action"], each["object"]) for each in self.items(f"/api/audit?q={quote(words)}")[::-1]
        ]

    def query(self, sql):
        if self.postgres:
            return self.postgres.query(sql, self.database)
        with closing(sqlite3.connect(self.data / "purlin.db", timeout=60)) as database, database:
            return database.execute(sql).fetchall()

    def stored(self):
        """All that it has written down, as text."""
        if self.postgres:
            tables = self.query("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")
            rows = "\n".join(self.query("SET bytea_output = escape;" + "".join(f"TABLE {each};" for each in tables)))
        else:
            rows = "".join(path.read_text("latin-1") for path in self.data.glob("purlin.db*"))
        return rows + self.output.read_text()

    def make(self, _):
        """A test has a whole server to itself."""

    def variables(self, _, port):
        return {"PULUMI_BACKEND_URL": f"http://127.0.0.1:{port}"} | self.env
