"""`--attach-debugger`, with each language's real debugger."""

import json
import socket

import pytest

from .project import UP, tool, wait_until

RESUME_NODE = """
    const [target] = await (await fetch(`http://127.0.0.1:${process.argv[1]}/json`)).json();
    const socket = new WebSocket(target.webSocketDebuggerUrl);
    socket.onopen = () => socket.send(JSON.stringify({ id: 1, method: "Runtime.runIfWaitingForDebugger" }));
    socket.onmessage = () => socket.close();
"""


def start_waiting(project):
    """Returns the process, and the configuration that an editor would get."""
    log = project.root / "events.json"
    process = project.start(f"{UP} --attach-debugger --event-log {log}")
    wait_until(lambda: process.poll() is not None or log.exists() and "Waiting for a debugger" in log.read_text())
    assert process.poll() is None, process.communicate()
    events = [json.loads(line) for line in log.read_text().splitlines()]
    assert not any("resourcePreEvent" in event for event in events)
    (config,) = (event["startDebuggingEvent"]["config"] for event in events if "startDebuggingEvent" in event)
    return process, config


def test_node_waits_for_its_inspector(project):
    process, config = start_waiting(project.javascript("exports.ran = true;"))
    assert (config["type"], config["request"]) == ("node", "attach")
    project.execute(tool("node/bin/node"), "--input-type=module", "-e", RESUME_NODE, str(config["port"]))
    assert process.wait(60) == 0 and project.outputs() == {"ran": True}


@pytest.mark.long
def test_python_waits_for_debugpy(project):
    def send(number, command, **arguments):
        body = json.dumps({"seq": number, "type": "request", "command": command, "arguments": arguments})
        connection.sendall(f"Content-Length: {len(body)}\r\n\r\n{body}".encode())

    project.env["PYTHONPATH"] += f":{tool('debugpy')}"
    process, config = start_waiting(project.python('pulumi.export("ran", True)'))
    with socket.create_connection((config["connect"]["host"], config["connect"]["port"]), timeout=60) as connection:
        send(1, "initialize", adapterID="python")
        send(2, "attach", **config)
        received = b""
        while b'"initialized"' not in received:
            received += connection.recv(65536) or pytest.fail(received.decode())
        send(3, "configurationDone")
        assert process.wait(60) == 0, process.communicate()
    assert project.outputs() == {"ran": True}


def test_a_missing_debugger_and_an_unknown_target_are_named(project):
    project.go("").hide("dlv")
    project.fails("preview --attach-debugger=programs", "plugin:NAME", code=2)
    project.write("built", "#!/bin/sh\n")
    (project.folder / "built").chmod(0o755)
    project.runtime("go", binary="built").fails("preview --attach-debugger", "`dlv` is missing")
