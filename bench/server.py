"""Two servers and three workers on PostgreSQL: deployments while one of each is killed, and lists at size.

Prints Markdown. Exits with 1 if a deployment is lost, applied twice or shown wrongly. The servers are the tests' own.
"""

from __future__ import annotations

import argparse
import http.client
import os
import signal
import statistics
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from speedkit.process import Failure

STACKS, ROUNDS = 50, 4
MANY_STACKS, RESOURCES_EACH = 1_000, 100
REQUESTS, TARGET_MS = 200, 200


def check(holds: object, what: str) -> None:
    if not holds:
        raise Failure(what)


def wait_until(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + 600
    while not condition():
        check(time.monotonic() < deadline, "waited for ten minutes")
        time.sleep(0.2)


class Cluster:
    """Clients and workers reach the servers through a balancer."""

    def __init__(self, folder: Path, cleanup: ExitStack) -> None:
        from tests.terraform.servers.postgres import postgres_server
        from tests.terraform.servers.purlin import Caller, Server
        from tests.terraform.servers.relay import relay_to

        postgres = cleanup.enter_context(postgres_server(durable=True))
        env = {"PURLIN_DATABASE": postgres.new_database(), "PURLIN_MASTER_KEY": "1" * 64, "PURLIN_LEASE_SECONDS": "10"}
        self.servers = [Server(folder / name, "--jobs", "0", postgres=postgres, **env) for name in ("one", "two")]
        for server in self.servers:
            cleanup.enter_context(server.running())
        balancer = cleanup.enter_context(relay_to(*(server.port for server in self.servers)))
        self.admin = Caller(f"http://127.0.0.1:{balancer.port}", self.servers[0].token)
        self.servers[1].token, self.marks = self.admin.token, folder / "marks"
        self.workers = [cleanup.enter_context(self.servers[0].worker(name, url=self.admin.url)) for name in "abc"]

    def submit(self, stack: str, resources: dict[str, Any], request: str) -> int:
        """Asks again when a server dies under it, as a client does."""
        program = {"name": stack.split("/")[0], "runtime": "yaml", "resources": resources}
        for _ in range(10):
            with suppress(OSError, http.client.HTTPException):
                body = {"program": program, "requestId": request}
                return int(self.admin.call(f"POST /api/stacks/{stack}/deployments", body)["id"])
        raise Failure("no server takes a deployment")

    def deployments(self) -> list[dict[str, Any]]:
        return list(self.servers[1].items("/api/deployments?limit=1000"))

    def ended(self) -> int:
        return sum(each["ended"] is not None for each in self.deployments())

    def kill_worker(self) -> bool:
        """With its runs, as when its machine is lost. It waits for a moment at which it is applying something."""
        from tests.terraform.servers.process import children_of

        worker = self.workers[0]
        if not any(each["status"] == "applying" and f":{worker.pid}" in each["worker"] for each in self.deployments()):
            return False
        worker.send_signal(signal.SIGSTOP)
        for run in children_of(worker.pid):
            with suppress(ProcessLookupError):
                os.killpg(run, signal.SIGKILL)
        worker.kill()
        return True


def deploy_under_kills(cluster: Cluster) -> Iterator[str]:
    stacks, submitted = [f"fleet/s{number}" for number in range(STACKS)], {}
    for stack in stacks:
        cluster.admin.call(f"POST /api/stacks/{stack}")
    started = time.monotonic()
    for number in range(STACKS * ROUNDS):
        # No other deployment has its command, so each line of the file is one application.
        step = {"type": "purlin:exec:Command", "properties": {"create": f"echo d{number} >>{cluster.marks}; sleep 1"}}
        submitted[cluster.submit(stacks[number % STACKS], {f"d{number}": step}, f"d{number}")] = f"d{number}"
        if number == 2 * STACKS:
            wait_until(lambda: cluster.ended() >= STACKS)
            cluster.servers[0].process.kill()
    wait_until(lambda: cluster.ended() >= 2 * STACKS and cluster.kill_worker())
    wait_until(lambda: cluster.ended() == len(cluster.deployments()))
    seconds = time.monotonic() - started

    deployments, ran = cluster.deployments(), Counter(cluster.marks.read_text().split())
    check(sorted(each["id"] for each in deployments) == sorted(submitted), "a deployment is lost, or is there twice")
    updates = [update for stack in stacks for update in cluster.admin.items(f"/api/stacks/{stack}/updates")]
    recorded = Counter(int(update["facts"]["deployment.id"]) for update in updates)
    for each in deployments:
        number, times = each["id"], (ran[submitted[each["id"]]], recorded[each["id"]])
        if each["status"] == "interrupted":
            check(max(times) <= 1 and f":{cluster.workers[0].pid}" in each["worker"], f"{each} ran {times} times")
            check("Interrupted" in cluster.admin.request(f"GET /deployments/{number}").text, f"{number} is not shown")
        else:
            check((each["status"], times) == ("succeeded", (1, 1)), f"{each}, {times}: {cluster.admin.log(number)}")
    interrupted = sum(each["status"] == "interrupted" for each in deployments)
    check(interrupted, "the kill interrupted nothing")
    yield (
        f"{len(deployments)} deployments over {STACKS} stacks took {seconds:.0f} s: {len(deployments) - interrupted} "
        f"succeeded, and the killed worker's {interrupted} are shown as interrupted. None is lost or applied twice.\n"
    )


def fill(cluster: Cluster) -> None:
    """One stack is deployed, and the others are copies of its state."""
    admin = cluster.admin
    admin.call("POST /api/stacks/model/original")
    # The stack and the provider are resources too.
    names = [f"service-{number}" for number in range(RESOURCES_EACH - 2)]
    resources = dict.fromkeys(names, {"type": "purlin:random:Password", "properties": {"length": 16}})
    admin.reaches(cluster.submit("model/original", resources, "model"), "succeeded")
    state = admin.request("GET /api/files/.pulumi/stacks/model/original.json").text

    def copy(number: int) -> None:
        project, name = f"team{number % 40}", f"region{number}"
        own = state.replace("model", project).replace("original", name)
        admin.call(f"PUT /api/files/.pulumi/stacks/{project}/{name}.json", own)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(copy, range(MANY_STACKS)))
    total = sum(each["resources"] for each in admin.items("/api/stacks?q=region&limit=1000"))
    check(total == MANY_STACKS * RESOURCES_EACH, f"there are {total} resources")


def lists_at_size(cluster: Cluster) -> Iterator[str]:
    fill(cluster)
    server = cluster.servers[1]
    member = server.user("member", "read project:team7", "read stack:team9/*")
    yield "| Request | Found | Median | 95th percentile |\n|---|---|---|---|"
    for work, caller, path, found in (
        ("The stack list", server, "/api/stacks?limit=100", 100),
        ("All stacks in one answer", server, "/api/stacks?limit=1000", 1000),
        ("The stack list of someone with two grants", member, "/api/stacks?limit=100", 50),
        ("A search that much fits", server, "/api/resources?q=password&limit=100", 100),
        ("A search for one resource", server, "/api/resources?q=region999+service-97", 1),
        ("A search that nothing fits", server, "/api/resources?q=nowhere", 0),
        ("A search by someone with two grants", member, "/api/resources?q=service-97&limit=100", 50),
        ("The console's stack list", server, "/", None),
        ("The console's search for one resource", server, "/search?q=region999+service-97", None),
    ):
        check(found is None or len(caller.call(f"GET {path}")["items"]) == found, f"{path} does not find {found}")
        times = []
        for _ in range(REQUESTS):
            started = time.perf_counter()
            check(caller.request(f"GET {path}").status == 200, f"{path} is refused")
            times.append(1000 * (time.perf_counter() - started))
        slow = statistics.quantiles(times, n=20)[-1]
        shown, verdict = "" if found is None else found, "" if slow < TARGET_MS else ", **missed**"
        yield f"| {work} | {shown} | {statistics.median(times):.0f} ms | {slow:.0f} ms{verdict} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cli", required=True)
    # The tests' modules read it as they are imported.
    os.environ["PURLIN"] = os.path.abspath(parser.parse_args().cli)
    sys.path.append(str(Path(__file__).resolve().parents[1]))
    with tempfile.TemporaryDirectory() as folder, ExitStack() as cleanup:
        cluster = Cluster(Path(folder), cleanup)
        for part in (deploy_under_kills, lists_at_size):
            print(*part(cluster), sep="\n", flush=True)


if __name__ == "__main__":
    try:
        main()
    except Failure as failure:
        sys.exit(f"FAILED {failure}")
