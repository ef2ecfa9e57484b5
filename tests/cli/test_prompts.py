"""However a question is called off, the terminal is restored, the lock is released and nothing is changed."""

import fcntl
import os
import pty
import signal
import termios

import pytest

from .conftest import MARK, UP, Screen, wait_until

PROGRAM = "resources: {key: {type: purlin:random:Password}}\noutputs: {key: '${key.result}'}"
KEYS = {"ctrl-c": b"\x03", "ctrl-d": b"\x04\x04", "ctrl-\\": b"\x1c"}
ENDINGS = [*KEYS, "SIGTERM", "SIGHUP", "closing"]


def take_terminal():
    fcntl.ioctl(0, termios.TIOCSCTTY, 0)
    # Tests that were started in the background or under nohup would pass these on as ignored.
    for number in (signal.SIGINT, signal.SIGQUIT, signal.SIGHUP):
        signal.signal(number, signal.SIG_DFL)


class Session(Screen):
    """The terminal controls the process, so that keys become signals."""

    def __init__(self, project, command):
        self.leader, follower = pty.openpty()
        self.modes, self.raw = termios.tcgetattr(follower), b""
        self.process = project.start(
            command,
            env={"TERM": "xterm"},
            start_new_session=True,
            preexec_fn=take_terminal,
            **dict.fromkeys(["stdin", "stdout", "stderr"], follower),
        )
        os.close(follower)

    def end(self, ending):
        if ending in KEYS:
            os.write(self.leader, KEYS[ending])
        elif ending == "closing":
            os.close(self.leader)
        else:
            self.process.send_signal(signal.Signals[ending])
        return self.process.wait(60)


def stored(project):
    files = [*project.backend.rglob("*"), *project.folder.rglob("*")]
    return {path: path.read_bytes() for path in files if path.is_file() and path.suffix != ".lock"}


def assert_called_off(project, command, question, endings):
    before = stored(project)
    for ending in endings:
        session = Session(project, command)
        session.wait_for(question)
        os.write(session.leader, b"ye")
        assert session.end(ending) == 8, (command, ending)
        assert stored(project) == before, (command, ending)
        if ending != "closing":
            assert termios.tcgetattr(session.leader) == session.modes, (command, ending)
            os.close(session.leader)


@pytest.mark.passphrase
def test_the_passphrase(project):
    project.yaml(PROGRAM).run("stack init dev")
    del project.env["PULUMI_CONFIG_PASSPHRASE"]
    assert_called_off(project, "up --yes", "Enter the passphrase", ENDINGS)
    assert_called_off(project, "stack change-secrets-provider passphrase", "Enter the new passphrase", ["ctrl-c"])

    project.run("env init dev --file -", stdin=f"values: {{a: {{fn::secret: {MARK}}}}}", PULUMI_CONFIG_PASSPHRASE="x")
    project.run(UP, PULUMI_CONFIG_PASSPHRASE="test")
    for command in ("up --yes", "up --yes --all", "destroy --yes", "stack output --show-secrets", "env open dev"):
        assert_called_off(project, command, "Enter the passphrase", ["ctrl-c", "ctrl-d"])


def test_a_secret(project):
    project.yaml().run("stack init dev")
    assert_called_off(project, "config set --secret password", "value:", ENDINGS)
    session = Session(project, "config set --secret password")
    session.wait_for("value:")
    session.type(MARK)
    assert MARK not in session.wait_for(r"value: .*\n") and session.process.wait(60) == 0
    assert termios.tcgetattr(session.leader) == session.modes
    assert project.run("config get password").stdout == f"{MARK}\n"


def test_a_confirmation(project):
    project.yaml(PROGRAM).run("stack init dev")
    assert_called_off(project, "up", "perform this update", ENDINGS)
    assert_called_off(project, "up --all", "perform this update", ["ctrl-c", "ctrl-d"])


@pytest.mark.parametrize(
    ("command", "question"),
    [
        ("state protect --all", "Go on"),
        ("stack rm --force", "to confirm"),
        ("stack init", "Stack name"),
        ("config set size", "value:"),
        ("new yaml --dir inner", r"\[inner\]"),
    ],
)
def test_the_other_questions(project, command, question):
    project.yaml(PROGRAM).run(UP)
    assert_called_off(project, command, question, ["ctrl-c", "ctrl-d"])


@pytest.mark.passphrase
def test_interrupts_work_as_before_once_a_question_is_answered(project):
    slow = "touch started; until test -f go; do sleep 0.05; done"
    project.yaml(f"resources: {{slow: {{type: purlin:exec:Command, properties: {{create: '{slow}'}}}}}}")
    project.run("stack init dev")
    del project.env["PULUMI_CONFIG_PASSPHRASE"]
    session = Session(project, UP)
    session.wait_for("Enter the passphrase")
    session.type("test")
    session.wait_for("creating")
    wait_until((project.folder / "started").exists)
    os.write(session.leader, KEYS["ctrl-c"])
    session.wait_for("Ctrl-C again")
    project.write("go", "")
    assert session.process.wait(60) == 8 and "slow" in project.records()


def test_a_command_without_handlers_still_ends_at_an_interrupt_after_a_question(project):
    project.yaml().run(UP)
    with open(project.backend / ".purlin/locks/demo/dev.lock", "w") as guard:
        fcntl.flock(guard, fcntl.LOCK_EX)
        session = Session(project, "stack rm --lock-timeout 10m")
        session.wait_for("to confirm")
        session.type("dev")
        session.wait_for("Waiting for the stack")
        assert session.end("ctrl-c") == -signal.SIGINT
