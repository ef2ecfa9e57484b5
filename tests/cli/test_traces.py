"""`--verbose`, `--logtostderr`, `--logflow` and `--otel-traces`."""

import json
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc
import pytest

from tests.terraform.servers.web import serving

from .conftest import MARK, UP, urn

COMMANDS = """
    config: {word: {type: string}}
    resources:
      a: {type: "purlin:exec:Command", properties: {create: sleep 0.1}}
      b: {type: "purlin:exec:Command", properties: {create: sleep 0.1}}
"""
FAILING = """
    config: {word: {type: string}}
    resources:
      loud:
        type: purlin:exec:Command
        properties: {create: 'echo "no luck with $WORD" >&2; exit 1', environment: {WORD: "${word}"}}
"""


@pytest.fixture
def stack(project):
    project.yaml(COMMANDS).run("stack init dev")
    project.run("config set --secret word", stdin=MARK)
    (project.root / "tmp").mkdir()
    project.env["TMPDIR"] = project.root / "tmp"
    return project


def spans_in(path):
    batches = [json.loads(line) for line in path.read_text().splitlines()]
    scopes = [scope for batch in batches for each in batch["resourceSpans"] for scope in each["scopeSpans"]]
    return [span for scope in scopes for span in scope["spans"]]


def attribute(span, key):
    return next(each["value"]["stringValue"] for each in span["attributes"] if each["key"] == key)


def test_each_level_shows_more(stack):
    assert stack.run(f"{UP} --logtostderr").stderr == ""
    resources, calls, starts = (stack.run(f"preview -v {level} --logtostderr").stderr for level in (3, 4, 9))
    assert f"resource{{urn={urn('a', 'purlin:exec:Command')}}}" in resources and "provider{" not in resources
    assert "provider{call=check about=a}: close" in calls and "store{request=read key=" in calls
    assert ": new" in starts and ": new" not in calls


def test_a_step_says_why_it_waits(stack):
    log = stack.run(f"{UP} --skip-preview --parallel 1 -v=4 --logtostderr").stderr
    assert re.search(r"resource\{urn=\S+::[ab]\}:wait\{for=--parallel", log), log
    assert re.search(r"resource\{urn=\S+::a\}:wait\{for=the journal", log), log


@pytest.mark.parametrize("command", ["-v 4 stack ls", "stack -v 4 ls", "stack ls --verbose 4"])
def test_the_log_is_a_private_file_unless_stderr_is_asked_for(stack, command):
    result = stack.run(command)
    log = Path(result.stderr.removeprefix("The log is in ").strip())
    assert log.parent == stack.root / "tmp" and log.stat().st_mode & 0o077 == 0
    assert "store{request=list" in log.read_text() and result.stdout == stack.run("stack ls").stdout


def test_a_failed_call_is_traced_without_its_secret(stack):
    spans = stack.root / "spans.json"
    log = stack.yaml(FAILING).fails(f"{UP} -v 9 --logtostderr --otel-traces {spans.as_uri()}")
    assert re.search(r"a provider call failed call=create about=loud", log), log
    assert "a provider call failed" in spans.read_text()
    stack.assert_nothing_leaks(log, spans.read_text())


def test_a_secret_in_a_span_is_masked(stack):
    stack.python('pulumi.Config().require("word"); Thing("it-" + pulumi.Config().require("word"))')
    spans = stack.root / "spans.json"
    log = stack.run(f"preview -v 9 --logtostderr --otel-traces {spans.as_uri()}").stderr
    for text in (log, spans.read_text()):
        assert "it-[secret]" in text and MARK not in text


def test_logflow_has_plugins_log_where_the_redactor_sees_it(stack):
    stack.python('Thing("it")').plugin("lab", 'echo "given $*" >&2; exit 1')
    assert "given --logtostderr -v=5 " in stack.fails("preview -v 5 --logflow")
    assert "-v=" not in stack.fails("preview -v 5")


def test_spans_nest_in_one_trace(stack):
    stack.run(f"{UP} --skip-preview --otel-traces file://~/spans.json")
    spans = {span["spanId"]: span for span in spans_in(stack.root / "home/spans.json")}
    create, _ = (span for span in spans.values() if span["name"] == "provider" and attribute(span, "call") == "create")
    chain = [create]
    while chain[-1]["parentSpanId"]:
        chain.append(spans[chain[-1]["parentSpanId"]])
    assert [span["name"] for span in chain] == ["provider", "resource", "deployment", "purlin"]
    assert int(create["endTimeUnixNano"]) > int(create["startTimeUnixNano"])
    assert any(span["name"] == "store" and span["traceId"] == create["traceId"] for span in spans.values())


def test_spans_reach_a_collector_over_http(stack):
    received = []

    def collect(method, path, headers, body):
        received.append((method, path, {name.lower(): value for name, value in headers.items()}, body))
        return 200, {}, b""

    with serving(collect) as host:
        assert stack.run(f"preview --otel-traces http://{host}?x-team=blue").stderr == ""
    method, path, headers, _ = received[0]
    assert (method, path, headers["x-team"]) == ("POST", "/v1/traces", "blue")
    assert headers["content-type"] == "application/x-protobuf"
    assert urn("a", "purlin:exec:Command").encode() in b"".join(body for *_, body in received)


def test_spans_reach_a_collector_over_grpc(stack):
    received = []

    def export(body, context):
        received.append((dict(context.invocation_metadata())["x-team"], body))
        return b""

    methods = {"Export": grpc.unary_unary_rpc_method_handler(export)}
    service = grpc.method_handlers_generic_handler("opentelemetry.proto.collector.trace.v1.TraceService", methods)
    server = grpc.server(ThreadPoolExecutor(1), [service])
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    try:
        assert stack.run(f"preview --otel-traces grpc://127.0.0.1:{port}?x-team=blue").stderr == ""
    finally:
        server.stop(None)
    assert any(team == "blue" and urn("a", "purlin:exec:Command").encode() in body for team, body in received)


@pytest.mark.long
@pytest.mark.parametrize("scheme", ["grpc", "http"])
def test_a_collector_that_is_down_fails_no_deployment(stack, scheme):
    text = stack.run(f"{UP} --otel-traces {scheme}://127.0.0.1:1?key={MARK}").text
    assert "warning: cannot export the traces" in text and MARK not in text


def test_a_malformed_endpoint_is_refused_before_any_change(stack):
    assert MARK not in stack.fails(f"{UP} --otel-traces ftp://host?key={MARK}", "grpc://HOST:PORT", code=2)
    assert not stack.records()
