"""What holds of every backend."""

import errno
import signal
from functools import partial

import pytest

from tests.cli.conftest import UP, urn, wait_until
from tests.terraform.servers.relay import Cut

from .team import LOCKED, ending


@pytest.mark.ci_cases("local", "s3", "azure", "gcs", "postgres", "server")
def test_a_stack_from_its_making_to_its_removal(team):
    team.init("a", "b")
    team.fails("stack init dev", "already exists")
    team.run(UP)
    team.run("stack tag set owner storage")
    team.chain("a", "c").run(UP, **team.colleague)
    assert (team.made(), team.stored()) == (["a", "b", "c"], ("a c", ""))
    assert "::b" in team.run("stack export --version 1").stdout
    assert "s3cr3t" not in team.run("stack export").text + team.run("whoami -v").text + team.run("about").text

    team.run("stack rename prod")
    team.env["PULUMI_STACK"] = "prod"
    assert [(each["name"], each["updateInProgress"]) for each in team.json("stack ls --all --json")] == [
        ("prod", False)
    ]
    assert [each["version"] for each in team.json("stack history --json")] == [2, 1]
    assert team.json("stack tag ls --json") == {"owner": "storage"}
    team.run("preview --expect-no-changes")
    team.run("destroy --yes --skip-preview")
    team.run("stack rm --yes")
    assert team.json("stack ls --json") == []


@pytest.mark.ci_cases("s3")
def test_a_stack_is_copied_there_and_back(team, tmp_path):
    there, here = team.env["PULUMI_BACKEND_URL"], {"PULUMI_BACKEND_URL": (tmp_path / "first").as_uri()}
    (tmp_path / "first").mkdir()
    team.chain("a").run("stack init dev", PULUMI_DIY_BACKEND_GZIP=1, **here)
    team.run(UP, **here)
    team.run("stack tag set owner storage", **here)
    assert "s3cr3t" not in team.run(f"stack copy --to '{there}'", **here).text
    team.fails(f"stack copy --to '{there}'", "already exists", **here)
    team.chain("a", "b").run(UP)

    back = {"PULUMI_BACKEND_URL": (tmp_path / "second").as_uri()}
    team.run(f"stack copy --to {back['PULUMI_BACKEND_URL']}")
    team.run("preview --expect-no-changes", **back)
    assert (team.made(), team.stored(**here), team.stored(**back)) == (["a", "b"], ("a", ""), ("a b", ""))
    assert len(team.json("stack history --json", **back)) == 2
    assert "::a" in team.run("stack export --version 1", **back).stdout
    assert team.json("stack tag ls --json", **back) == {"owner": "storage"}


@pytest.mark.ci_cases("local-the same", "s3-a colleague")
@pytest.mark.parametrize("next_user", ["the same", "a colleague"])
def test_after_a_kill_the_next_command_carries_on(team, next_user):
    killed = team.init("a", "b", "c").start_until("b", PURLIN_LEASE_SECONDS=3600 if next_user == "the same" else 1)
    killed.kill()
    killed.wait()
    assert team.stored(**team.colleague) == ("a", "b")
    (team.folder / "b.begun").unlink()
    following = team.start_until("b", **({} if next_user == "the same" else team.colleague))
    team.let_go("b")
    assert "recovered from its journal" in ending(following, 0)
    assert (team.made(), team.stored()[0]) == (["a", "b", "c"], "a b c")
    assert not team.json("stack ls --json")[0]["updateInProgress"]


@pytest.mark.ci_cases("local")
def test_a_live_holder_is_named_and_can_be_waited_for(team):
    holder = team.init("a").start_until("a", PURLIN_LEASE_SECONDS=5)
    for who in ({}, team.colleague):
        team.fails(UP, LOCKED, f"(pid {holder.pid}) since 20", "--lock-timeout", **who)
    team.fails("cancel --yes", LOCKED)
    team.fails("stack tag set a b --lock-timeout 200ms", "Waiting", LOCKED)
    assert team.json("stack ls --json")[0]["updateInProgress"]
    waiter = team.start(f"{UP} --lock-timeout 5m", env=team.colleague)
    assert "Waiting for the stack, which is locked by tester@" in waiter.stderr.readline()
    team.let_go("a")
    ending(holder, 0)
    assert "2 unchanged" in ending(waiter, 0)


@pytest.mark.long
def test_twenty_writers_race(team):
    team.yaml("""
        resources:
          turn:
            type: purlin:exec:Command
            properties: {create: "mkdir inside && echo turn >> made && sleep 0.05 && rmdir inside"}
    """).run("stack init dev")
    team.run(UP)
    command = f"{UP} --replace {urn('turn', 'purlin:exec:Command')} --lock-timeout"
    patience = ["10m", "10m", "10m", "0"] * 5
    homes = [{"PULUMI_HOME": team.root / f"home/{number % 7}", "PURLIN_LEASE_SECONDS": 10} for number in range(20)]
    racers = [team.start(f"{command} {wait}", env=home) for wait, home in zip(patience, homes, strict=True)]
    for wait, racer in zip(patience, racers, strict=True):
        text = "".join(racer.communicate(timeout=300))
        assert racer.returncode == 0 or (wait == "0" and "the stack is currently locked by" in text), text
        assert "cut off" not in text
    updates = 1 + sum(racer.returncode == 0 for racer in racers)
    assert [each["result"] for each in team.json("stack history --json --page-size 0")] == ["succeeded"] * updates
    assert (len(team.made()), team.stored()) == (updates, ("turn", ""))


@pytest.mark.ci_cases("s3")
def test_a_writer_paused_past_its_lease_is_not_one_of_two(team):
    paused = team.init("a", "b", "c").start_until("b", PURLIN_LEASE_SECONDS=1)
    paused.send_signal(signal.SIGSTOP)
    if team.kind == "local":
        # The system's lock lasts for as long as its process does.
        team.fails(f"{UP} --lock-timeout 3s", LOCKED, **team.colleague)
        paused.send_signal(signal.SIGCONT)
        team.let_go("b")
        ending(paused, 0)
        assert team.stored() == ("a b c", "")
        return
    assert "recovered" in team.chain("a", "other").run(UP, **team.colleague).text
    before = team.run("stack export").stdout
    team.let_go("b")
    paused.send_signal(signal.SIGCONT)
    assert "::b (id " in (text := ending(paused, 1)) and "another run has taken the stack over" in text
    assert team.run("stack export").stdout == before
    assert (team.made(), team.stored()) == (["a", "other", "b"], ("a other", "b"))
    ends = [(each["result"], "purlin.cutOff" in each["environment"]) for each in team.json("stack history --json")]
    assert ends == [("succeeded", False), ("failed", True)]
    assert "::b (id " in team.run("cancel --yes").stderr


def fill(disk):
    with pytest.raises(OSError) as full:
        (disk / "ballast").write_bytes(bytes(2 << 20))
    assert full.value.errno == errno.ENOSPC


def refuse_writes(chunk, client):
    if chunk.startswith((b"PUT ", b"POST ")):
        client.sendall(b"HTTP/1.1 507 Insufficient Storage\r\nContent-Length: 0\r\nConnection: close\r\n\r\n")
        wait_until(lambda: not client.recv(1 << 20))
        raise Cut
    return chunk


def test_a_full_disk_stops_the_update_and_loses_nothing(team, small_disk):
    if team.kind == "local":
        team.env["PULUMI_BACKEND_URL"] = small_disk.as_uri()
    team.init("a", "b", "c")
    # Too much for what is left of the journal's last page.
    team.write("Pulumi.yaml", team.read("Pulumi.yaml").replace("s3cr3t-value", "s3cr3t" * 2000))
    running = team.start_until("b")
    if team.kind == "local":
        fill(small_disk)
        free = (small_disk / "ballast").unlink
    elif team.kind == "postgres":
        query, table = team.server.server.query, team.bucket
        query(f"""
            CREATE FUNCTION {table}() RETURNS trigger AS 'BEGIN RAISE disk_full; END' LANGUAGE plpgsql;
            CREATE TRIGGER no_room BEFORE INSERT OR UPDATE ON {table} EXECUTE FUNCTION {table}()
        """)
        free = partial(query, f"DROP TRIGGER no_room ON {table}")
    else:
        team.relay.on_request, free = refuse_writes, team.relay.mend
    team.let_go("b")
    text = ending(running, 1)
    assert "cannot write the journal" in text and any(why in text for why in ("No space left", "disk_full", "507"))
    assert (team.made(), team.stored(), team.stored(**team.colleague)) == (["a", "b"], ("a b", ""), ("a", "b"))
    team.fails(UP, "error: cannot write")

    free()
    team.run(UP)
    assert (team.made(), team.stored(**team.colleague)) == (["a", "b", "c"], ("a b c", ""))
    team.assert_nothing_leaks()
