import os
import pty
import signal
import subprocess

import pytest

from .project import MARK, PURLIN, wait_until

# Counts its interrupts, and ends at a TERM.
COUNTER = """
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT, signal.SIGTERM])
    print("ready", os.environ["KEY"], flush=True)
    count = 0
    while signal.sigwait([signal.SIGINT, signal.SIGTERM]) == signal.SIGINT:
        count += 1
        print("interrupted", flush=True)
    open("ended", "w").close()
    sys.exit(40 + count)
"""


@pytest.fixture(autouse=True)
def dev(project):
    exports = {"environmentVariables": {"URL": "db://${pw}@host"}, "files": {"KEY": "${key}"}}
    secrets = {"pw": {"fn::secret": f"{MARK}-password"}, "key": {"fn::secret": f"{MARK}-one\n{MARK}-two\n"}}
    project.define("dev", {"values": secrets | exports | {"binary": {"fn::fromBase64": "/wA="}, "name": "shop"}})
    project.script("counter", COUNTER)


def test_the_exit_status_is_passed_on_and_the_files_go(project):
    project.run("env set dev files.BINARY ${binary}")
    result = project.run("""env run dev -- sh -c 'stat -c %a "$KEY"; od -An -tx1 "$BINARY"; cat; exit 42'""", 42, "in")
    assert result.text.split() == ["600", "ff", "00", "in"]
    project.run("env run dev -- sh -c 'kill -TERM $$'", 143)
    project.fails("env run dev -- no-such-program", "cannot run no-such-program", code=127)
    assert not list(project.temporary.iterdir())


def test_arguments_take_values_and_leave_the_shells_own(project):
    printed = project.run("env run dev echo ${name} $${name} ${HOME} $$ ${pw}").stdout
    assert printed == "shop ${name} ${HOME} $$ [secret]\n"


def test_a_secret_is_masked_across_writes_and_a_prompt_is_not_held_back(project):
    project.script(
        "drip",
        """
        os.write(1, b"Name: ")
        input()
        for stream, text in [(1, os.environ["URL"][5:-5] + "."), (2, open(os.environ["KEY"]).read())]:
            for byte in text.encode():
                os.write(stream, bytes([byte]))
                time.sleep(0.002)
        os.write(1, b" s3c")
        """,
    )
    process = project.start("env run dev -- drip")
    assert os.read(process.stdout.fileno(), 100) == b"Name: "
    assert process.communicate("\n") == ("[secret]. s3c", "[secret]")
    assert f"{MARK}-password" in project.run("env run dev -i -- printenv URL").stdout


def test_output_is_whole_and_a_process_in_the_background_holds_nothing_up(project):
    printed = project.run("env run dev -- sh -c 'sleep 1000 & echo $!; seq 200000'").stdout.split()
    os.kill(int(printed[0]), signal.SIGKILL)
    assert printed[1:] == [str(number) for number in range(1, 200001)]


@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_each_signal_arrives_once(project, send):
    process = project.start("env run dev -- counter", start_new_session=True)
    key = process.stdout.readline().split(maxsplit=1)[1].strip()
    send(process.pid, signal.SIGINT)
    assert process.stdout.readline() == "interrupted\n"
    send(process.pid, signal.SIGTERM)
    assert process.wait(60) == 41 and not os.path.exists(key)


def test_ctrl_c_at_a_terminal_arrives_once(project):
    keyboard, terminal = pty.openpty()
    command = f"--ctty {PURLIN} env run dev -- counter"
    process = project.start(command, cli="/usr/bin/setsid", stdin=terminal, stderr=subprocess.STDOUT)
    assert process.stdout.readline().startswith("ready")
    os.write(keyboard, b"\x03")
    assert process.stdout.readline() == "interrupted\n"
    process.terminate()
    assert process.wait(60) == 41


def test_a_killed_purlin_leaves_no_file_and_no_command(project):
    process = project.start("env run dev -- counter", start_new_session=True)
    assert process.stdout.readline().startswith("ready") and list(project.temporary.iterdir())
    os.killpg(process.pid, signal.SIGKILL)
    wait_until(lambda: not list(project.temporary.iterdir()) and (project.folder / "ended").exists())


def test_nohup_a_full_disk_and_a_path_of_its_own(project):
    project.define("lost", f"values: {{environmentVariables: {{PATH: /nowhere, KEY: {{fn::secret: {MARK}}}}}}}")
    run = f"{PURLIN} env run lost --"
    assert "survived" in project.shell(f"nohup {run} sh -c 'kill -HUP $$; echo survived'")
    assert "cannot write the command's output" in project.shell(f"{run} echo hi > /dev/full", 1)
