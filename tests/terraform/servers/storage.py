"""MinIO, Azurite, fake-gcs-server and PostgreSQL as backends.

Each has `make(name)` for a place of a test's own, and `variables(name, port)` to reach that through a port.
"""

import base64
import hashlib
import hmac
import http.client
import json
from contextlib import closing, contextmanager, suppress
from email.utils import formatdate
from urllib.parse import unquote, urlsplit

import boto3
from botocore.config import Config

from .postgres import ADMIN, PASSWORD, postgres_server
from .process import free_ports, is_listening, running, tool
from .web import serving


def request(port, method, path, body=None, headers=None):
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=60)) as connection:
        connection.request(method, path, body, headers or {})
        return connection.getresponse().status


class Minio:
    USER, SECRET = "tester", "s3cr3t-of-minio"

    def __init__(self, folder):
        self.folder, (self.port, self.console) = folder, free_ports(2)
        config = Config(s3={"addressing_style": "path"}, proxies={}, defaults_mode="legacy")
        session = boto3.Session(self.USER, self.SECRET, region_name="us-east-1")
        self.client = session.client("s3", endpoint_url=f"http://127.0.0.1:{self.port}", config=config)

    def is_ready(self):
        with suppress(OSError):
            return request(self.port, "GET", "/minio/health/cluster") == 200

    @contextmanager
    def running(self):
        addresses = ["--address", f"127.0.0.1:{self.port}", "--console-address", f"127.0.0.1:{self.console}"]
        env = {"MINIO_ROOT_USER": self.USER, "MINIO_ROOT_PASSWORD": self.SECRET, "HOME": str(self.folder)}
        env |= {"MINIO_UPDATE": "off", "MINIO_BROWSER": "off", "MINIO_CI_CD": "1", "PATH": "/usr/bin:/bin"}
        command = [tool("minio/bin/minio"), "server", "--quiet", *addresses, "data"]
        with running(command, self.folder / "log", self.is_ready, env) as self.process:
            yield self

    def make(self, name):
        self.client.create_bucket(Bucket=name)

    def variables(self, name, port):
        options = f"endpoint=127.0.0.1:{port}&disableSSL=true&s3ForcePathStyle=true&region=us-east-1"
        keys = {"AWS_ACCESS_KEY_ID": self.USER, "AWS_SECRET_ACCESS_KEY": self.SECRET}
        return keys | {"PULUMI_BACKEND_URL": f"s3://{name}/team?{options}", "AWS_EC2_METADATA_DISABLED": "true"}

    def keys(self, name, prefix):
        found = self.client.list_objects_v2(Bucket=name, Prefix=f"team/{prefix}")
        return [each["Key"] for each in found.get("Contents", [])]


class Azurite:
    ACCOUNT, KEY = "tester", base64.b64encode(b"the key of the test account").decode()

    def __init__(self, folder):
        self.folder, (self.port,) = folder, free_ports(1)

    @contextmanager
    def running(self):
        command = [tool("node/bin/node"), tool("azurite/node_modules/azurite/dist/src/blob/main.js")]
        command += ["--blobHost", "127.0.0.1", "--blobPort", str(self.port), "--inMemoryPersistence"]
        command += ["--silent", "--disableTelemetry", "--skipApiVersionCheck"]
        env = {"AZURITE_ACCOUNTS": f"{self.ACCOUNT}:{self.KEY}"}
        with running(command, self.folder / "log", lambda: is_listening(self.port), env):
            yield self

    def make(self, name):
        headers = {"x-ms-date": formatdate(usegmt=True), "x-ms-version": "2021-12-02"}
        path = f"/{self.ACCOUNT}/{name}"
        signed = ["PUT", *[""] * 11, *map(":".join, headers.items()), f"/{self.ACCOUNT}{path}", "restype:container"]
        signature = hmac.digest(base64.b64decode(self.KEY), "\n".join(signed).encode(), hashlib.sha256)
        headers["Authorization"] = f"SharedKey {self.ACCOUNT}:{base64.b64encode(signature).decode()}"
        assert request(self.port, "PUT", f"{path}?restype=container", headers=headers) == 201

    def variables(self, name, port):
        url = f"azblob://{name}/team?protocol=http&domain=127.0.0.1:{port}"
        return {"PULUMI_BACKEND_URL": url, "AZURE_STORAGE_ACCOUNT": self.ACCOUNT, "AZURE_STORAGE_KEY": self.KEY}


class FakeGcs:
    """fake-gcs-server reads in Google's XML API, but has conditions only in the JSON one. So writes are translated."""

    def __init__(self, folder):
        self.folder, (self.emulator,), self.port = folder, free_ports(1), None

    @contextmanager
    def running(self):
        command = [tool("gcs/fake-gcs-server"), "-scheme", "http", "-backend", "memory", "-log-level", "error"]
        command += ["-host", "127.0.0.1", "-port", str(self.emulator), "-public-host", "127.0.0.1", "-data", ""]
        with running(command, self.folder / "log", lambda: is_listening(self.emulator)), serving(self.answer) as host:
            self.port = int(host.rpartition(":")[2])
            yield self

    def ask(self, method, path, body=None):
        with closing(http.client.HTTPConnection("127.0.0.1", self.emulator, timeout=60)) as connection:
            connection.request(method, path, body)
            response = connection.getresponse()
            kept = {name: response.getheader(name) for name in ("ETag", "Last-Modified", "x-goog-generation")}
            return response.status, {name: value for name, value in kept.items() if value}, response.read()

    def answer(self, method, path, headers, body):
        bucket, _, key = urlsplit(path).path[1:].partition("/")
        bucket = unquote(bucket)
        if self.ask("GET", f"/storage/v1/b/{bucket}")[0] == 404:
            return 404, {}, b"<Error><Code>NoSuchBucket</Code></Error>"
        if method == "GET":
            return self.ask(method, path)
        if method == "DELETE":
            return self.ask(method, f"/storage/v1/b/{bucket}/o/{key}")
        generation = {name.lower(): value for name, value in headers.items()}.get("x-goog-if-generation-match")
        condition = f"&ifGenerationMatch={generation}" if generation else ""
        status, _, text = self.ask(
            "POST", f"/upload/storage/v1/b/{bucket}/o?uploadType=media&name={key}{condition}", body
        )
        if status != 200:
            return status, {}, b""
        written = json.loads(text)
        return 200, {"ETag": written["etag"], "x-goog-generation": written["generation"]}, b""

    def make(self, name):
        assert request(self.emulator, "POST", "/storage/v1/b", json.dumps({"name": name})) == 200

    def variables(self, name, port):
        emulator = {"STORAGE_EMULATOR_HOST": f"127.0.0.1:{port}", "GCE_METADATA_HOST": "127.0.0.1:1"}
        return emulator | {"PULUMI_BACKEND_URL": f"gs://{name}/team"}


class PostgresTable:
    def __init__(self, _):
        self.server = self.port = None

    @contextmanager
    def running(self):
        with postgres_server() as self.server:
            self.port = self.server.port
            yield self

    def make(self, name):
        """purlin makes the table."""

    def variables(self, name, port):
        url = f"postgres://{ADMIN}:{PASSWORD}@127.0.0.1:{port}/postgres?sslmode=disable&table={name}"
        return {"PULUMI_BACKEND_URL": url}


KINDS = {"s3": Minio, "azure": Azurite, "gcs": FakeGcs, "postgres": PostgresTable}
