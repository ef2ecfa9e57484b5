"""A provider's process: how it starts, what it is asked, and how it ends."""

import signal

import pytest

from .project import UNCHANGED, UP, thing, wait_until


def interrupt(process, acknowledgement):
    process.send_signal(signal.SIGINT)
    assert any(acknowledgement in line for line in process.stdout)


def start_hanging(project, fake):
    fake.fault = "hang"
    process = project.declare(a=thing()).start(UP)
    wait_until(lambda: fake.calls("create") or process.poll() is not None)
    assert fake.living(), process.communicate()
    return process


def test_a_second_interrupt_calls_stop(project, either):
    process = start_hanging(project, either)
    interrupt(process, "Ctrl-C again")
    assert either.calls("stop") == []
    interrupt(process, "Asking the providers")
    assert process.wait(60) == 8 and either.calls("stop")
    # The provider answered the stopped create with a state.
    assert project.resources()["a"]["id"] == either.only_object()["id"]
    wait_until(lambda: not either.living())


@pytest.mark.parametrize(("fault", "code"), [("", 0), ("refuse", 1), ("ignore-shutdown", 0)])
def test_no_provider_outlives_a_run(project, installed, fault, code):
    installed.fault = fault
    project.declare(a=thing()).run(UP, code)
    assert installed.calls("create")
    wait_until(lambda: not installed.living())


def test_no_provider_outlives_a_killed_run(project, installed):
    process = start_hanging(project, installed)
    process.kill()
    process.wait()
    wait_until(lambda: not installed.living())
    assert [each["type"] for each in project.deployment()["pending_operations"]] == ["creating"]


def test_the_socket_is_in_a_private_folder(project, installed):
    project.declare(a=thing()).run(UP)
    assert {call["socket_folder_mode"] for call in installed.calls("start")} == {0o700}


def test_the_schema_is_fetched_once_for_each_executable(project, fake):
    fake.install()
    project.declare(a=thing()).run(UP)
    assert len(fake.calls("schema")) == 1

    fake.forget_calls()
    project.run(UNCHANGED)
    assert fake.calls("plan") and fake.calls("schema", "identity-schema") == []

    # The new executable has the same path, version and size.
    fake.install(schema_version=1)
    project.declare({"address": "${a.address}"}, a=thing()).run(UP)
    assert len(fake.calls("schema")) == 1 and project.outputs() == {"address": fake.only_object()["location"]}


def test_logging_is_off(project, installed):
    project.declare(a=thing()).run(UP)
    logging = installed.calls("start")[-1]["logging"]
    assert {"TF_LOG_SDK", "TF_LOG_SDK_PROTO", "TF_LOG_PROVIDER_FAKE"} <= logging.keys()
    assert {level.lower() for level in logging.values()} == {"off"}


def test_logging_is_left_to_a_user_who_asks_for_it(project, installed):
    project.declare(a=thing()).run(UP, TF_LOG="debug")
    logging = installed.calls("start")[-1]["logging"]
    assert logging["TF_LOG"] == "debug" and "off" not in {level.lower() for level in logging.values()}


def test_a_talkative_provider_is_neither_blocked_nor_shown(project, installed):
    installed.fault = "chatter"
    assert "idle chatter" not in project.declare(a=thing()).run(UP).text
    assert len(installed.objects()) == 1
