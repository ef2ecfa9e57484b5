"""A marked secret goes through every part of purlin, and is then looked for in all that came out."""

import base64
import gzip
import json
import re
import shlex
import sys
import zlib
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

import pytest

from tests.cli.conftest import KIT, REPOSITORY, UP, wait_until
from tests.plans.services import GitHub, serving
from tests.terraform.fake_provider.control import Fake
from tests.terraform.project import holds, resource
from tests.terraform.servers.process import tool

from .project import REMOTE
from .receiver import receiving
from .test_routes import routes_of

# Escaping for JSON, a URL or HTML leaves it as it is, so it finds those forms too, and a secret that was cut short.
CORE = "kestrel4417xq"
# Each way in has a value of its own. Otherwise masking one would hide that another is not masked.
SETTING, ROTATED, API_KEY, VARIABLE = (
    f'{CORE}-{way} "p@ss/w+rd" & <é>\'s' for way in ("setting", "rotated", "key", "variable")
)
MASK = "[secret]"
VERBOSE = "--diff --debug --show-config --show-sames --timings --verbose 9 --logtostderr --logflow"
EXPORTED = "--otel-traces file://~/spans.json"

PYTHON_PACK = """
    from pulumi_policy import *

    def quote(args, report):
        if args.resource_type == "lab:index:Thing":
            print("the pack reads", args.props["value"], flush=True)
            report(f"the pack dislikes {args.props['value']}")

    PolicyPack("quoting", [ResourceValidationPolicy("quote", "It quotes.", quote, EnforcementLevel.ADVISORY)])
"""
FAILING_PROGRAM = """
    import base64, json, urllib.parse

    password = pulumi.Config().require("password")
    print("printed", password, "as JSON", json.dumps(password), "as Python", repr(password))
    print("in a URL", urllib.parse.quote(password, safe=""), "in a form", urllib.parse.quote_plus(password))
    print("in base64", base64.b64encode(password.encode()).decode())
    pulumi.log.debug(f"debugged {password}")
    pulumi.log.error(f"the program refuses {password}")
    raise ValueError(f"raised {password}")
"""


def has_secret(content):
    """Also in base64, in hex, and in any gzip stream within."""
    for start in re.finditer(b"\x1f\x8b\x08", content):
        with suppress(zlib.error):
            if has_secret(zlib.decompressobj(31).decompress(content[start.start() :])):
                return True
    return holds(content, CORE) or CORE.encode().hex().upper().encode() in content


class Evidence(dict):
    """Bytes, by where they were seen."""

    def add(self, place, content):
        self[f"{len(self)}: {place}"] = content if isinstance(content, bytes) else content.encode()

    def add_files(self, folder):
        for path in folder.rglob("*"):
            # A run may be clearing up meanwhile.
            with suppress(FileNotFoundError):
                self.add(path, str(path).encode() + (path.read_bytes() if path.is_file() else b""))

    def add_output_of(self, project):
        run = project.run

        def recorded(command, *arguments, **options):
            result = run(command, *arguments, **options)
            self.add(command, result.text)
            return result

        project.run = recorded

    def leaks(self):
        context = rb".{0,80}" + CORE.encode() + rb".{0,40}"
        return {place: re.findall(context, content)[:3] for place, content in self.items() if has_secret(content)}


@pytest.fixture
def outside(tmp_path_factory):
    """What the providers manage. It alone is meant to have the secret."""
    return tmp_path_factory.mktemp("outside")


@pytest.fixture
def fake(tmp_path, outside):
    fake = Fake(outside / "fake", tmp_path / "plugins")
    fake.install()
    yield fake
    fake.end_survivors()


@pytest.fixture
def project(new_server, project_on, cleanup, tmp_path, bytecode, outside, fake):
    shared = {
        "LAB_CLOUD": str(outside / "lab"),
        "PURLIN_PLUGIN_PATH": str(fake.plugins),
        "PULUMI_PYTHON_CMD": sys.executable,
        "PYTHONPATH": f"{KIT / 'sdk'}:{KIT / 'provider'}",
        "PYTHONPYCACHEPREFIX": str(bytecode),
        "TF_LOG": "trace",
    }
    flags = ["--allow-webhook-host", "127.0.0.1", *(f"--job-env={name}" for name in shared)]
    flags += ["--job-read", REPOSITORY / "tests"]
    server = new_server(*flags, writable=[tmp_path, outside], PATH=f"{tmp_path / 'demo/bin'}:/usr/bin:/bin", **shared)
    project = project_on(cleanup.enter_context(server.running()))
    (tmp_path / "tmp").mkdir()
    project.env |= shared | {"TMPDIR": tmp_path / "tmp", "PURLIN_REGISTRY": "127.0.0.1:1"}
    lab = shlex.join([sys.executable, str(KIT / "provider/pulumi-resource-lab")])
    project.plugin("lab", f'echo "starting with $DB_PASSWORD" >&2; exec {lab} "$@"')
    project.python_plugin("odd", REPOSITORY / "tests/cli/odd_provider.py")
    return project


def declare(project, outside, **more):
    passing = {"environment": {"GIVEN": "${password}"}}
    resources = {
        "file": resource("purlin:fs:File", path=str(outside / "file"), content="${password}"),
        "given": resource("purlin:exec:Command", create='printf %s "$GIVEN"', **passing),
        "inherited": resource("purlin:exec:Command", create='printf %s "$DB_PASSWORD"'),
        "plugin": resource("lab:Thing", value="${password}"),
        "terraform": resource("fake:Thing", password="${password}", note="holds ${password}"),
    }
    outputs = {"given": "${given.stdout}", "inherited": "${inherited.stdout}", "note": "${terraform.note}"}
    config = {"password": {"type": "string", "secret": True}}
    project.program(config=config, resources=resources | more, outputs=outputs)


def assert_arrived(project, outside, fake, password):
    lab = json.loads((outside / "lab/objects/plugin-1.json").read_text())
    assert (outside / "file").read_text() == lab["value"]["value"] == fake.only_object()["password"] == password
    assert fake.calls("configure")[-1]["config"]["api_key"] == API_KEY
    outputs = project.server.call(f"POST {project.api}/secrets")["outputs"]
    assert outputs == {"given": password, "inherited": VARIABLE, "note": f"holds {password}"}


def assert_says(text, *phrases):
    assert [phrase for phrase in phrases if phrase not in text] == [], text


def pages_of(server):
    """The paths of every GET route, for each deployment, update, resource and file that there is."""
    keys = [key for (key,) in server.query("SELECT key FROM files") if not key.startswith(".purlin/uploads/")]
    choices = {
        "/deployments/{id}": [each["id"] for each in server.items("/api/deployments")],
        "/updates/{id}": [each["version"] for each in server.items("/api/stacks/demo/dev/updates")],
        "/webhooks/{id}": [each["id"] for each in server.items("/api/webhooks")],
        "/files/{key}": keys,
        "/folders/{key}": [".pulumi/history/demo/dev"],
        "/assets/{name}": ["console.js"],
        "/resource?urn={urn}": [quote(each["urn"]) for each in server.items("/api/resources")],
    }
    for route in routes_of(server.call("GET /api/openapi.json")):
        method, path = route.replace("{project}/{name}", "demo/dev").split()
        path += "?urn={urn}" * path.endswith("/resource")
        if method == "GET" and not path.startswith("/sign-in/"):
            values = next((values for part, values in choices.items() if part in path), [None])
            assert values, route
            yield [re.sub(r"{\w+}", str(value), path) for value in values]


def test_one_secret_everywhere(project, fake, outside, cleanup, tmp_path):
    server, evidence = project.server, Evidence()
    evidence.add_output_of(project)
    github, receiver = cleanup.enter_context(serving(GitHub())), cleanup.enter_context(receiving(server))

    def comment(markdown):
        project.run("comment", stdin=markdown, **github.variables())
        evidence.add("a comment", repr([github.requests, github.bodies()]))
        return github.bodies()[-1]

    # In, through a setting and an environment.
    values = {
        "pulumiConfig": {"fake:apiKey": {"fn::secret": API_KEY}},
        "environmentVariables": {"DB_PASSWORD": {"fn::secret": VARIABLE}},
    }
    project.run("env init demo/dev -f -", stdin=json.dumps({"values": values}))
    declare(project, outside)
    project.run("stack init dev")
    project.run("config set --secret password", stdin=SETTING)
    project.run("config env add demo/dev --yes")

    # A saved plan and its comment, under policies that quote the value.
    quoting = {"enforcementLevel": "advisory", "message": "the rule dislikes ${inputs.environment.GIVEN}"}
    project.enable_pack("!has(inputs.environment)", quoting)
    runtime = {"name": "python", "options": {"virtualenv": str(tool("policy"))}}
    project.write("../quoting/PulumiPolicy.yaml", json.dumps({"runtime": runtime, "version": "1.0.0"}))
    project.write("../quoting/__main__.py", PYTHON_PACK)
    preview = project.run(f"preview --save-plan ../plan.json --policy-pack ../quoting --format markdown {VERBOSE}")
    violations = f"the rule dislikes {MASK}", f"the pack dislikes {MASK}"
    assert_says(preview.stderr, *violations, f"the pack reads {MASK}", f"starting with {MASK}")
    assert_says(comment(preview.stdout), "the rule dislikes", "the pack dislikes", f"password: {MASK}")
    assert_says(project.read("../plan.json"), *violations, "ciphertext")
    traced = project.run(f"up --yes --plan ../plan.json --event-log ../events.json {VERBOSE} {EXPORTED}")
    spans = (Path(project.env["HOME"]) / "spans.json").read_text()
    evidence.add("the exported spans", spans)
    assert_says(traced.stderr, "provider{call=create", "store{request=write")
    assert_says(spans, '"name":"provider"')
    assert_says(project.read("../events.json"), f'"password":"{MASK}"', violations[0])
    assert_arrived(project, outside, fake, SETTING)

    # A deployment changes it. Its folder and its journal exist only while it runs.
    project.run("config set --secret password", stdin=ROTATED)
    declare(project, outside, last=project.command("last", "file", "given", "plugin", "terraform"))
    number = project.submit_until("last")
    evidence.add_files(tmp_path)
    assert any("cleared-plan.json" in place for place in evidence)
    project.let_go("last")
    server.reaches(number, "succeeded")
    assert_says(project.run(f"deployment logs {number}").text, f"starting with {MASK}", violations[0], "updated")
    assert_arrived(project, outside, fake, ROTATED)

    # A provider of each kind quotes it in an error.
    fake.fault = "quote"
    failing = {
        "command": resource("purlin:exec:Command", create='echo "no use for $DB_PASSWORD"; exit 1'),
        "odd": resource("odd:index:Thing", act="quote", password="${password}"),
        "refused": resource("fake:Thing", password="${password}"),
    }
    declare(project, outside, **failing)
    quoted = f"no use for {MASK}", f"cannot use {MASK}", f"will not take {MASK}", "applying with"
    project.fails(f"{UP} --continue-on-error --json --debug", *quoted)

    # What reads the stack afterwards.
    for command in ("config", "config --json", "env get demo/dev", "stack output", "stack output --json"):
        assert_says(project.run(command).stdout, "secret")
    for command in ("plan show ../plan.json", "stack diff 1 2", "stack history --resource plugin"):
        assert_says(project.run(command).stdout, MASK)
    assert_says(project.run("stack history --json").stdout, "demo:password")
    assert_says(project.run("stack export").stdout, "ciphertext")
    assert_says(project.run("policy analyze --format sarif").stdout, "the rule dislikes")
    assert_says(project.run("env run demo/dev -- printenv DB_PASSWORD").stdout, MASK)

    # So does a program, here and on the server.
    project.python(FAILING_PROGRAM)
    preview = project.run(f"preview --format markdown {VERBOSE}", code=1)
    printed = [f"{way} {MASK}" for way in ("printed", "in a URL", "in a form", "in base64", "refuses", "raised")]
    assert_says(preview.stderr, *printed, f"debugged {MASK}")
    assert_says(comment(preview.stdout), "the program refuses")
    project.fails(REMOTE, *printed)

    # Webhooks, the API and the console.
    assert_says(json.dumps(receiver.awaits("deployment.ended", 2)), f"the program refuses {MASK}")
    assert_says(json.dumps(receiver.awaits("policy.violated")), violations[0])
    assert all(map(receiver.awaits, ["environment.changed", "update.succeeded", "update.failed"]))
    wait_until(lambda: all(each["status"] == "delivered" for each in server.items(f"{receiver.api}/deliveries")))
    for request in receiver.requests:
        evidence.add("a webhook", repr(request))
    answers = {}
    for paths in pages_of(server):
        answers |= {path: server.request(f"GET {path}") for path in paths}
        assert any(answers[path].status == 200 for path in paths), paths
    for path, answer in answers.items():
        evidence.add(path, answer.headers.as_bytes() + answer.body)
    for path in ("stacks/demo/dev", "environments/demo/dev", "deployments/1", "deployments/2"):
        assert_says(answers[f"/{path}"].text, MASK)
    assert b"secure: " in gzip.decompress(answers["/api/deployments/1/source"].body)

    evidence.add_files(tmp_path)
    assert_says(server.stored(), f"the program refuses {MASK}", "ciphertext")
    assert evidence.leaks() == {}


def test_the_search_finds_each_form():
    plain = SETTING.encode()
    forms = [plain, json.dumps(SETTING).encode(), quote(SETTING).encode(), plain.hex().encode()]
    forms += [base64.b16encode(plain), *(base64.b64encode(b"x" * shift + plain) for shift in range(3))]
    assert all(has_secret(form) and has_secret(b"a header" + gzip.compress(form * 9)) for form in forms)
    assert not has_secret(gzip.compress(MASK.encode()))
