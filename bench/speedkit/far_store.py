"""MinIO on loopback, behind a relay that makes it seem far away."""

from __future__ import annotations

import asyncio
import socket
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from .process import Failure

USER, SECRET, BUCKET = "bench", "not-a-secret", "state"


async def carry(source: asyncio.StreamReader, sink: asyncio.StreamWriter, delay: float) -> None:
    """Each piece arrives late, but none waits for the one before: a long upload is delayed only once."""
    loop = asyncio.get_running_loop()
    with suppress(OSError):
        while piece := await source.read(1 << 20):
            loop.call_later(delay, sink.write, piece)
    await asyncio.sleep(delay * 2)
    sink.close()


async def relay(listener: socket.socket, port: int, round_trip: float) -> None:
    async def connect(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", port)
        writer.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        await asyncio.gather(carry(reader, far_writer, round_trip / 2), carry(far_reader, writer, round_trip / 2))

    await (await asyncio.start_server(connect, sock=listener, limit=1 << 20)).serve_forever()


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def make_bucket(port: int) -> None:
    session = boto3.Session(USER, SECRET, region_name="us-east-1")
    config = Config(s3={"addressing_style": "path"}, proxies={}, defaults_mode="legacy", retries={"max_attempts": 0})
    client = session.client("s3", endpoint_url=f"http://127.0.0.1:{port}", config=config)
    for _ in range(300):
        with suppress(BotoCoreError, ClientError):
            client.create_bucket(Bucket=BUCKET)
            return
        time.sleep(0.2)
    raise Failure("MinIO did not start")


@contextmanager
def far_store(minio: Path, round_trip: float) -> Iterator[dict[str, str]]:
    """Yields the variables that give each project a folder of its own in the bucket."""
    port, listener = free_port(), socket.create_server(("127.0.0.1", 0))
    addresses = ["--address", f"127.0.0.1:{port}", "--console-address", f"127.0.0.1:{free_port()}"]
    with tempfile.TemporaryDirectory(prefix="minio-") as folder:
        env = {"MINIO_ROOT_USER": USER, "MINIO_ROOT_PASSWORD": SECRET, "HOME": folder, "PATH": "/usr/bin:/bin"}
        env |= {"MINIO_UPDATE": "off", "MINIO_BROWSER": "off", "MINIO_CI_CD": "1"}
        command = [str(minio), "server", "--quiet", *addresses, "data"]
        with subprocess.Popen(command, cwd=folder, env=env, stdout=subprocess.DEVNULL) as server:
            try:
                make_bucket(port)
                threading.Thread(target=asyncio.run, args=[relay(listener, port, round_trip)], daemon=True).start()
                options = f"endpoint=127.0.0.1:{listener.getsockname()[1]}&disableSSL=true&s3ForcePathStyle=true"
                yield {
                    "PULUMI_BACKEND_URL": f"s3://{BUCKET}/{{project}}?{options}&region=us-east-1",
                    "AWS_ACCESS_KEY_ID": USER,
                    "AWS_SECRET_ACCESS_KEY": SECRET,
                    "AWS_EC2_METADATA_DISABLED": "true",
                }
            finally:
                server.kill()
