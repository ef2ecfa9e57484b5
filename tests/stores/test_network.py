"""What a network and a distant server can do to a writer."""

import random
import signal
import threading
from urllib.parse import unquote_to_bytes

import pytest

from tests.cli.conftest import UP, urn, wait_until
from tests.terraform.servers.relay import Cut
from tests.terraform.servers.storage import Minio

from .team import ending


@pytest.mark.long
def test_a_short_absence_of_the_server_is_waited_out(remote):
    running, refused = remote.init("a", "b", "c").start_until("b"), []

    def refuse(*_):
        refused.append(True)
        raise Cut

    remote.relay.on_request = refuse
    remote.let_go("b")
    wait_until(lambda: len(refused) >= 4)
    assert remote.made() == ["a", "b"]
    remote.relay.mend()
    ending(running, 0)
    assert (remote.made(), remote.stored()) == (["a", "b", "c"], ("a b c", ""))


@pytest.mark.long
def test_a_long_absence_stops_the_update_and_loses_nothing(remote):
    running = remote.init("a", "b", "c").start_until("b", PURLIN_LEASE_SECONDS=1)
    remote.relay.cut()
    remote.let_go("b")
    assert "the next update from this machine will pick it up" in ending(running, 1)
    assert remote.made() == ["a", "b"]
    remote.relay.mend()
    assert "recovered" in remote.run(UP).text
    assert (remote.made(), remote.stored(**remote.colleague)) == (["a", "b", "c"], ("a b c", ""))
    assert not list((remote.root / "home/.pulumi/purlin/rescued").iterdir())


@pytest.mark.long
def test_a_server_that_is_killed_in_mid_update_and_comes_back(team_on, tmp_path):
    server = Minio(tmp_path)
    with server.running():
        team = team_on("s3", server)
        running = team.init("a", "b", "c").start_until("b")
        server.process.kill()
    team.let_go("b")
    with server.running():
        ending(running, 0)
        assert (team.made(), team.stored()) == (["a", "b", "c"], ("a b c", ""))
        server.process.kill()


def test_a_write_whose_answer_is_lost_is_not_taken_for_a_rivals(remote):
    names, rng, lost = [f"r{number}" for number in range(12)], random.Random(1), []
    running = remote.init(*names).start_until("r0")

    def lose_some(chunk):
        if rng.random() < 0.12:
            lost.append(chunk)
            raise Cut
        return chunk

    remote.relay.on_answer = lose_some
    remote.let_go("r0")
    ending(running, 0)
    remote.relay.mend()
    assert len(lost) >= 3
    assert (remote.made(), remote.stored()) == (names, (" ".join(names), ""))
    assert "cut off" not in remote.run(f"{UP} --expect-no-changes").text


def test_a_checkpoint_that_was_on_its_way_during_a_takeover_is_refused(remote):
    remote.init("a").run(UP)
    backed_up, held, released = threading.Event(), threading.Event(), threading.Event()

    def hold_the_checkpoint(chunk, _):
        # Requests to GCS escape the dots.
        text = unquote_to_bytes(chunk)
        if b"dev.json.bak" in text:
            backed_up.set()
        elif backed_up.is_set() and b"stacks" in text and b"dev.json" in text:
            held.set()
            released.wait(120)
        return chunk

    remote.relay.on_request = hold_the_checkpoint
    late = remote.start(f"state delete --yes {urn('a', 'purlin:exec:Command')}", env={"PURLIN_LEASE_SECONDS": 1})
    assert held.wait(60)
    late.send_signal(signal.SIGSTOP)
    successor = remote.chain("a", "b").start_until("b", **remote.colleague)
    released.set()
    late.send_signal(signal.SIGCONT)
    assert "another run has taken the stack over" in ending(late, 1)
    remote.let_go("b")
    ending(successor, 0)
    assert (remote.made(), remote.stored()) == (["a", "b"], ("a b", ""))


def test_a_server_that_hangs_up_after_each_refusal_is_understood(s3):
    refusals = []

    def hang_up(chunk, _):
        if refusals:
            refusals.clear()
            raise Cut
        return chunk

    s3.relay.on_answer = lambda chunk: refusals.extend([True] * chunk.startswith(b"HTTP/1.1 412")) or chunk
    s3.relay.on_request = hang_up
    s3.init("a").run(UP)
    assert s3.stored() == ("a", "")


@pytest.mark.long
def test_a_server_that_is_not_there_is_named(remote):
    remote.chain("a").relay.cut()
    assert "s3cr3t" not in remote.fails("stack ls", "cannot read", ".pulumi/meta.yaml", "check the backend's address")


@pytest.mark.long
def test_a_step_sends_no_more_in_a_large_stack_than_in_a_small_one(s3):
    def bytes_of_three_steps(size):
        files = "".join(f"  f{n}: {{type: 'purlin:random:Password'}}\n" for n in range(size))
        s3.yaml(f"resources:\n{files}").run(f"stack init s{size}")
        s3.run(UP, PULUMI_STACK=f"s{size}")
        s3.chain("a", "b", "c", "d", "e")
        for marker in s3.folder.glob("*.begun"):
            marker.unlink()
        (s3.folder / "e.held").touch()
        running, sent = s3.start_until("b", PULUMI_STACK=f"s{size}", PURLIN_LEASE_SECONDS=3600), []
        s3.relay.on_request = lambda chunk, _: sent.append(len(chunk)) or chunk
        s3.let_go("b")
        wait_until((s3.folder / "e.begun").exists)
        s3.relay.mend()
        running.kill()
        return sum(sent)

    small, large = bytes_of_three_steps(1), bytes_of_three_steps(300)
    assert 0 < large < small * 1.25
