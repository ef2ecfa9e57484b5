#!/usr/bin/env python3
"""Runs the programs of Pulumi's language conformance suite on Pulumi and on another CLI, and compares them.

Each run of a case is a preview, an update and a second preview; a destroy follows the last. A case counts if Pulumi
ends its previews and updates as the suite expects. It passes if the other CLI has the same exit status (zero or not),
the same steps, and the same normalised `stack export --show-secrets` throughout, and meets each of the suite's own
assertions that Pulumi meets.

The providers are built from the folders peer and mock. Nothing leaves loopback: downloads are off, cases with remote
assets are left out, and both CLIs get a proxy that refuses and records every request.
"""

import argparse
import fnmatch
import hashlib
import http.server
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

TOOLS = Path(__file__).resolve().parents[2] / ".tools"
FORMAT = 1
FAST_SECRETS = ["--secrets-provider", "hashivault://conformance"]
YAML_DATA = "cmd/pulumi-language-yaml/testdata"
PYTHON_DATA = "sdk/python/cmd/pulumi-language-python/testdata"
SECRET = "4dabf18193072939515e22adb298388d"
REMOTE = re.compile(r"remote_?(asset|archive)", re.I)
# Cases that are meant to fail, and whose assertions need more than a CLI shows.
FAILING = re.compile(r"failed-create|hook-(after-failure|panic)|^policy-")
# Fields that hold a time, a path or a tool's own note.
UNCOMPARED = {"created", "modified", "sourcePosition", "stackTrace"}
UNORDERED = {"dependencies", "additionalSecretOutputs", "aliases", "replaceWith"}
# The language host only asks pip for a list, which takes the real one most of a second each time.
PIP = """import importlib.metadata as m, json
print(json.dumps([{"name": d.name, "version": d.version} for d in m.distributions()]))
"""


class Loopback(http.server.BaseHTTPRequestHandler):
    """A proxy that refuses everything, and a stand-in for Vault's transit engine that wraps nothing.

    With the latter, no command has to derive a key from the passphrase, which is half of its time.
    """

    refused = []

    def answer(self):
        status, reply = 403, b""
        if self.path.startswith("/v1/transit/"):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            text = body.get("plaintext") or body["ciphertext"].removeprefix("vault:v1:")
            status, reply = 200, json.dumps({"data": {"plaintext": text, "ciphertext": f"vault:v1:{text}"}}).encode()
        else:
            self.refused.append(f"{self.command} {self.path}")
        self.send_response(status)
        self.send_header("Content-Length", len(reply))
        self.end_headers()
        self.wfile.write(reply)

    do_GET = do_HEAD = do_PUT = do_POST = do_CONNECT = answer

    def log_message(self, *_):
        pass


def shorten(value):
    if isinstance(value, str) and len(value) > 10_000:
        return f"<{len(value)} characters, {hashlib.sha256(value.encode(errors='replace')).hexdigest()[:16]}>"
    if isinstance(value, dict):
        return {k: shorten(v) for k, v in value.items()}
    if isinstance(value, list):
        return [shorten(v) for v in value]
    return value


def decode(text):
    try:
        return json.loads(text)
    except ValueError:
        return text


class Trial:
    """One case on one CLI, in folders of its own."""

    def __init__(self, args, cli, language, name, case, source, root):
        self.args, self.cli, self.language, self.name, self.case = args, cli, language, name, case
        self.source, self.root, self.project = source, root, root / "project"
        for folder in ("home", "backend", "tmp", "pulumi/plugins"):
            (root / folder).mkdir(parents=True)
        # Only the peer gets the peer's language hosts.
        path = [str(args.peer_bin)] if cli.parent == args.peer_bin else []
        self.env = {
            "PATH": os.pathsep.join([*path, "/usr/bin", "/bin"]),
            "LANG": "C.UTF-8",
            "HOME": str(root / "home"),
            "TMPDIR": str(root / "tmp"),
            "PULUMI_HOME": str(root / "pulumi"),
            "PULUMI_BACKEND_URL": f"file://{root}/backend",
            "PULUMI_CONFIG_PASSPHRASE": "conformance",
            "PULUMI_SKIP_UPDATE_CHECK": "true",
            "PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION": "true",
            "PULUMI_DEBUG_COMMANDS": "true",
            "CONFORMANCE_CASE": name,
            "HTTP_PROXY": args.proxy,
            "HTTPS_PROXY": args.proxy,
            "NO_PROXY": "127.0.0.1,localhost",
            "VAULT_SERVER_URL": args.proxy,
            "VAULT_SERVER_TOKEN": "none",
            "GOGC": "800",
        }
        self.record = {}

    def call(self, *words, cwd=None):
        """Returns the exit status, stdout and stderr."""
        with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
            child = subprocess.Popen(
                [str(w) for w in words], cwd=cwd or self.project, env=self.env,
                stdin=subprocess.DEVNULL, stdout=out, stderr=err, start_new_session=True,
            )  # fmt: skip
            watchdog = threading.Timer(self.args.timeout, os.killpg, [child.pid, signal.SIGKILL])
            watchdog.start()
            status = child.wait()
            watchdog.cancel()
            out.seek(0), err.seek(0)
            return status, out.read().decode(errors="replace"), err.read().decode(errors="replace")

    def prepare(self, *words, cwd=None):
        status, out, err = self.call(self.cli, *words, cwd=cwd)
        if status:
            raise RuntimeError(f"{' '.join(words)}: {(out + err)[-1000:]}")

    def virtualenv(self, folder, sdks):
        """A light environment that has the given generated SDKs, and all that --python has."""
        python = self.args.interpreter
        site = folder / "lib" / python["tag"] / "site-packages"
        (site / "pip").mkdir(parents=True)
        (site / "pip/__init__.py").touch()
        (site / "pip/__main__.py").write_text(PIP)
        (site / "shared.pth").write_text("\n".join(python["sites"]))
        (folder / "bin").mkdir()
        (folder / "bin/python").symlink_to(python["executable"])
        (folder / "pyvenv.cfg").write_text(f"home = {Path(python['executable']).parent}\n")
        for sdk in sdks:
            name, version = sdk_identity(sdk)
            package = next(sdk.glob("*/pulumi-plugin.json")).parent
            shutil.copytree(package, site / package.name)
            info = site / f"{name}-{version}.dist-info"
            info.mkdir()
            (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n")
            files = [p.relative_to(site) for p in (site / package.name).rglob("*") if p.is_file()]
            (info / "RECORD").write_text("".join(f"{p},,\n" for p in files))

    def install_plugins(self):
        for plugin in self.case["plugins"]:
            folder = self.root / f"pulumi/plugins/resource-{plugin['name']}-v{plugin['version']}"
            if folder.exists():
                continue
            if plugin["source"]:
                shutil.copytree(self.args.data[self.language] / "providers" / plugin["name"], folder)
                if self.language == "python":
                    self.virtualenv(folder / "venv", list(folder.glob("sdks/*")))
                    manifest = folder / "PulumiPlugin.yaml"
                    runtime = "runtime: {name: python, options: {virtualenv: venv}}"
                    manifest.write_text(manifest.read_text().replace("runtime: python", runtime))
            else:
                folder.mkdir()
                provider = TOOLS / "mock/provider" if plugin["name"] in ("test", "items") else self.args.provider
                (folder / f"pulumi-resource-{plugin['name']}").symlink_to(provider)

    def create_other_stacks(self):
        for full_name, outputs in self.case["stacks"].items():
            _, project, stack = full_name.split("/")
            folder = self.root / f"other-{project}-{stack}"
            folder.mkdir()
            values = {
                k: {"fn::secret": json.loads(v["plaintext"])} if isinstance(v, dict) and SECRET in v else v
                for k, v in outputs.items()
            }
            (folder / "Pulumi.yaml").write_text(json.dumps({"name": project, "runtime": "yaml", "outputs": values}))
            self.prepare("stack", "init", stack, *FAST_SECRETS, cwd=folder)
            self.prepare("up", "--yes", "--skip-preview", cwd=folder)

    def load_program(self, index):
        numbered = self.source / str(index)
        if index and not numbered.is_dir():
            return
        shutil.rmtree(self.project, ignore_errors=True)
        shutil.copytree(numbered if numbered.is_dir() else self.source, self.project)
        for path in [self.project, *self.project.rglob("*")]:
            path.chmod(path.stat().st_mode | 0o200)
        if self.case.get("own"):
            if (self.project / "__main__.py").exists() and not index:
                self.virtualenv(self.root / "venv", [])
                self.env["PULUMI_PYTHON_CMD"] = str(self.root / "venv/bin/python")
        elif self.language == "python":
            manifest = self.project / "Pulumi.yaml"
            text = re.sub(r" +typechecker: .*\n", "", manifest.read_text()).replace("toolchain: uv", "toolchain: pip")
            manifest.write_text(text.replace("virtualenv: venv", f"virtualenv: {self.root}/venv"))
            wheels = re.findall(
                r"artifacts/(\w+)-(\d[^-]*)-py3", next(self.project.rglob("requirements.txt")).read_text()
            )
            shutil.rmtree(self.root / "venv", ignore_errors=True)
            if missing := [w for w in wheels if w not in self.args.sdks]:
                raise RuntimeError(f"the sources lack the SDKs {missing}")
            self.virtualenv(self.root / "venv", [self.args.sdks[w] for w in wheels])

    def configure(self, index, run):
        file = self.project / "Pulumi.test.yaml"
        if index == 0:
            self.prepare("stack", "init", "test", *FAST_SECRETS)
            self.header = file.read_text() if file.exists() else ""
        settings = run["config"].items()
        plain = {k: decode(v["text"]) if v["object"] else v["text"] for k, v in settings if not v["secret"]}
        lines = [
            f"  {json.dumps(k, ensure_ascii=False)}: {json.dumps(v, ensure_ascii=False)}\n" for k, v in plain.items()
        ]
        file.write_text(self.header + ("config:\n" + "".join(lines) if lines else ""))
        if secrets := [w for k, v in settings if v["secret"] for w in ("--secret", f"{k}={v['text']}")]:
            self.prepare("config", "set-all", *secrets)
        for key, value in (run["tags"] or {}).items():
            self.prepare("stack", "tag", "set", key, value)

    def flags(self, run):
        flags = [w for target in run["targets"] for w in ("--target", target)]
        flags += ["--show-secrets"] * run["showSecrets"]
        for pack, settings in (run["policies"] or {}).items():
            folder = self.root / "packs" / pack
            if not folder.exists():
                shutil.copytree(self.args.data["python"] / "policies" / pack, folder)
                self.virtualenv(folder / "venv", [])
            flags += ["--policy-pack", folder]
            if settings:
                (self.root / f"{pack}.json").write_text(json.dumps(settings))
                flags += ["--policy-pack-config", self.root / f"{pack}.json"]
        return flags

    def phase(self, label, words, assertion=None):
        log, export = self.root / "events.json", self.root / "export.json"
        log.unlink(missing_ok=True)
        started = time.monotonic()
        status, out, err = self.call(self.cli, *words, "--non-interactive", "--color", "never", "--event-log", log)
        entry = {"status": status, "seconds": round(time.monotonic() - started, 2), "output": out[-5000:] + err[-3000:]}
        events = [json.loads(line) for line in log.read_bytes().splitlines()] if log.exists() else []
        steps = [e["resourcePreEvent"]["metadata"] for e in events if "resourcePreEvent" in e]
        entry["steps"] = [[step["op"], step["urn"]] for step in steps]
        entry["summary"] = next((e["summaryEvent"].get("resourceChanges") for e in events if "summaryEvent" in e), None)
        if words[0] != "preview":
            failed, text, err = self.call(self.cli, "stack", "export", "--show-secrets")
            export.write_text(text)
            entry["state"] = {"error": err} if failed else shorten(json.loads(text))
        if assertion is not None and not self.case.get("own"):
            failed, out, err = self.call(
                self.args.provider, "assert", self.name, assertion, words[0], self.project, status, log, export
            )
            entry["assertion"] = (out + err)[:3000] if failed else None
        self.record[label] = entry

    def run(self, peer=None):
        Loopback.refused.clear()
        try:
            self.install_plugins()
            self.create_other_stacks()
            for index, run in enumerate(self.case["runs"]):
                self.load_program(index)
                self.configure(index, run)
                flags = self.flags(run)
                self.phase(f"preview {index}", ["preview", *flags], index)
                onward = ["--continue-on-error"] * run["continueOnError"]
                self.phase(f"up {index}", ["up", "--yes", "--skip-preview", *flags, *onward], index)
                if peer and bool(peer["phases"][f"up {index}"]["status"]) != bool(self.record[f"up {index}"]["status"]):
                    break
            else:
                self.phase("second preview", ["preview", *flags])
                self.phase(
                    "destroy", ["destroy", "--yes", "--skip-preview", *["--run-program"] * ("hook" in self.name)]
                )
            problem = None
        except (RuntimeError, OSError, ValueError) as error:
            problem = str(error)
        result = {"phases": self.record, "problem": problem, "refused": list(Loopback.refused)}
        return json.loads(json.dumps(result).replace(str(self.root), "<root>"))


def sdk_identity(sdk):
    setup = (sdk / "setup.py").read_text()
    return re.search(r"setup\(name='(.*?)'", setup)[1].lower(), re.search(r'VERSION = "(.*?)"', setup)[1]


def normalise(export):
    """The records by URN, without what differs from one run to the next, and with empty fields left out."""
    deployment = export.get("deployment") or {}
    text = json.dumps(deployment.get("resources") or [])
    for record in deployment.get("resources") or []:
        if record["type"].startswith("pulumi:providers:") and record.get("id"):
            text = text.replace(record["id"], f"<id of {record['urn'].rsplit('::', 1)[1]}>")
    text = re.sub(r"\b[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}\b", "<uuid>", text)
    text = re.sub(r',\\"randomSeed\\":\\"[^"]*"', "", text)  # One provider echoes the requests that it gets.
    records = {}
    for record in json.loads(text):
        if (record.get("inputs") or {}).get("__internal") == {}:
            del record["inputs"]["__internal"]
        edges = record.get("propertyDependencies") or {}
        record["propertyDependencies"] = {k: sorted(set(v)) for k, v in edges.items() if v}
        key = record["urn"].split("::", 2)[2] + " (to delete)" * record.get("delete", False)
        records[key] = {
            k: sorted(set(v)) if k in UNORDERED else v for k, v in record.items() if v and k not in UNCOMPARED
        }
    records["pending operations"] = len(deployment.get("pending_operations") or [])
    records["export error"] = export.get("error")
    return records


def steps_of(entry):
    """The steps, without `same` and those of default providers and extensions, which no display shows."""
    steps = [(op, urn.split("::", 2)[2]) for op, urn in entry["steps"] if op not in ("same", "extend-parameterize")]
    return sorted(f"{op} {urn}" for op, urn in steps if not re.search(r"pulumi:providers:[^:]*::default", urn))


def differences(path, expected, got):
    if isinstance(expected, dict) and isinstance(got, dict):
        for key in sorted(expected.keys() | got.keys()):
            yield from differences(f"{path}/{key}", expected.get(key, "<absent>"), got.get(key, "<absent>"))
    elif expected != got or isinstance(expected, bool) != isinstance(got, bool):
        yield f"{path}: expected {json.dumps(expected)[:400]}, got {json.dumps(got)[:400]}"


def compare(peer, ours):
    """Yields the kind and the text of each difference. A failure that Pulumi does not have hides what follows."""
    if ours["problem"]:
        yield "status", ours["problem"]
        return
    if extra := set(ours["refused"]) - set(peer["refused"]):
        yield "network", f"tried {sorted(extra)}"
    reported = set()
    for label, expected in peer["phases"].items():
        got = ours["phases"][label]
        if bool(expected["status"]) != bool(got["status"]):
            why = (got if got["status"] else expected)["output"].strip()[-700:]
            why = "" if why in reported or label.startswith("up") and "preview " + label[3:] in reported else why
            reported.add(label)
            yield "status", f"{label}: expected exit {expected['status']}, got {got['status']}\n{why}"
            if label.startswith("up"):
                return
            continue
        if expected["status"] and label in ("second preview", "destroy"):
            continue  # Both fail, and how far each got is a race.
        if "state" in expected:
            for text in differences("", normalise(expected["state"]), normalise(got["state"])):
                if text not in reported:
                    reported.add(text)
                    yield "state", f"{label}: {text}"
        want, have = steps_of(expected), steps_of(got)
        if want != have:
            missing = [s for s in want if want.count(s) > have.count(s)]
            yield "steps", f"{label}: expected {missing}, got {[s for s in have if have.count(s) > want.count(s)]}"
        if got.get("assertion") and not expected.get("assertion"):
            yield (
                "assertion",
                f"{label}: "
                + re.sub(r"\s+", " ", re.sub(r"Error Trace:.*?Error:", "", got["assertion"], flags=re.S))[:500],
            )


def peer_failure(name, peer):
    """Why Pulumi does not pass the case here, if it does not."""
    if peer["problem"]:
        return peer["problem"]
    for label, entry in peer["phases"].items():
        # A failure is as the suite expects if its assertion holds, or if the case is about failing.
        if entry["status"] and entry.get("assertion") and not FAILING.search(name):
            return f"{label}: {entry['output'].strip()[-400:]}"
    return None


def trial(args, cli, *rest, peer=None):
    with tempfile.TemporaryDirectory(prefix="conformance-") as root:
        return Trial(args, cli, *rest, Path(root).resolve()).run(peer)


def lasting(result):
    """A result without the times, paths and keys of the run that gave it."""
    for entry in result["phases"].values():
        del entry["seconds"]
        entry["output"] = ""
        if "state" in entry:
            records = entry["state"]["deployment"].get("resources") or []
            records = [{k: v for k, v in record.items() if k not in UNCOMPARED} for record in records]
            entry["state"] = {"deployment": {"resources": records}}
    return result


def cached_peer(args, language, name, case, source):
    recording = source / "expected.json"
    if args.recorded:
        return json.loads(recording.read_text())
    if args.record:
        result = lasting(trial(args, args.peer_bin / "pulumi", language, name, case, source))
        recording.write_text(json.dumps(result, indent=1) + "\n")
        return result
    version = [(args.peer_bin / f"pulumi{n}").stat().st_size for n in ("", "-language-yaml", "-language-python")]
    digest = hashlib.sha256(json.dumps([FORMAT, version, case], sort_keys=True).encode())
    for file in sorted(p for p in source.rglob("*") if p.is_file()):
        digest.update(str(file.relative_to(source)).encode() + file.read_bytes())
    file = args.cache / f"{language}-{name}-{digest.hexdigest()[:12]}.json"
    if not file.exists() or args.refresh_peer:
        file.write_text(json.dumps(trial(args, args.peer_bin / "pulumi", language, name, case, source)))
    return json.loads(file.read_text())


def own_case(source, cases):
    """Describes a program from outside the suite. Its optional case.json may have any field of a run."""
    file = source / "case.json"
    given = json.loads(file.read_text()) if file.exists() else {}
    run = {"config": {}, "targets": [], "policies": None, "tags": None, "continueOnError": False, "showSecrets": False}
    run |= {k: v for k, v in given.items() if k in run}
    run["config"] = {
        k: {
            "text": v if isinstance(v, str) else json.dumps(v),
            "secret": k in given.get("secrets", []),
            "object": not isinstance(v, str),
        }
        for k, v in run["config"].items()
    }
    known = {f"{p['name']}@{p['version']}": p for c in cases.values() for p in c["plugins"] if not p["source"]}
    plugins = [{"name": "test", "version": "1.0.0", "source": False}, *(known[p] for p in given.get("plugins", []))]
    runs = [run] * max(1, len(list(source.glob("[0-9]"))))
    return {"own": True, "plugins": plugins, "stacks": given.get("stacks", {}), "runs": runs}


def arguments():
    def path(text):
        return Path(text).expanduser().absolute()

    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--cli", type=path, required=True, help="the CLI under test")
    parser.add_argument("--pulumi-src", type=path, default="pulumi", help="the source of pulumi/pulumi 3.260")
    parser.add_argument("--yaml-src", type=path, default="pulumi-yaml", help="the source of pulumi-yaml 1.38.1")
    parser.set_defaults(peer_bin=TOOLS / "peer", provider=TOOLS / "peer/peer", python=TOOLS / "peer-python/bin/python")
    parser.add_argument("--language", choices=["yaml", "python"], action="append", help="default: both")
    parser.add_argument("--programs", type=path, help="runs the projects in this folder, in place of the suite's")
    parser.add_argument("--cache", type=path, default=Path(tempfile.gettempdir()) / "upstream-conformance")
    parser.add_argument("--refresh-peer", action="store_true", help="runs Pulumi even where its results are cached")
    parser.add_argument("--record", action="store_true", help="writes Pulumi's results beside the programs")
    parser.add_argument("--recorded", action="store_true", help="compares with those, and so needs no Pulumi")
    parser.add_argument("--out", type=path, help="a folder for both CLIs' raw results, a file for each case")
    parser.add_argument("--reuse", action="store_true", help="compares again what --out already holds")
    parser.add_argument("--skip", action="append", default=[], metavar="GLOB")
    parser.add_argument("--timeout", type=float, default=120, help="seconds for one command")
    parser.add_argument("cases", nargs="*", metavar="GLOB", default=["*"])
    return parser.parse_args()


def setup():
    args = arguments()
    for folder in filter(None, [args.cache, args.out]):
        folder.mkdir(parents=True, exist_ok=True)
    proxy = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Loopback)
    threading.Thread(target=proxy.serve_forever, daemon=True).start()
    args.proxy = f"http://127.0.0.1:{proxy.server_address[1]}"
    if args.recorded:
        args.python = sys.executable
    args.data = {"yaml": args.yaml_src / YAML_DATA, "python": args.pulumi_src / PYTHON_DATA}
    args.published = args.data["python"] / "setuppy/published"
    args.sdks = {sdk_identity(sdk): sdk for sdk in args.published.glob("sdks/*") if (sdk / "setup.py").exists()}
    probe = """import json, os, sys
print(json.dumps({"executable": os.path.realpath(sys.executable), "tag": "python%d.%d" % sys.version_info[:2],
                  "sites": [p for p in sys.path if p.endswith("site-packages")]}))"""
    args.interpreter = json.loads(subprocess.check_output([args.python, "-c", probe]))
    return args


def main():
    args = setup()
    cases = {} if args.recorded else json.loads(subprocess.check_output([args.provider, "describe"]))

    folders = {"yaml": args.data["yaml"] / "projects", "python": args.published / "projects"}
    folders = {"own": args.programs} if args.programs else {k: folders[k] for k in args.language or folders}

    totals = {}
    for language, folder in folders.items():
        total = totals[language] = dict.fromkeys(["passed", "counted", "left out", "same status", "same state"], 0)
        for source in sorted(p for p in folder.iterdir() if p.is_dir()):
            name = source.name
            if not any(fnmatch.fnmatch(name, g) for g in args.cases) or any(
                fnmatch.fnmatch(name, g) for g in args.skip
            ):
                continue
            programs = [p for p in source.rglob("*") if p.suffix in (".py", ".yaml")]
            case = own_case(source, cases) if args.programs else cases.get(name)
            if not case:
                reason = "the provider binary's suite has no such case"
            elif any(REMOTE.search(p.read_text()) for p in programs):
                reason = "it fetches a remote asset"
            else:
                peer = cached_peer(args, language, name, case, source)
                reason = peer_failure(name, peer)
            if reason:
                total["left out"] += 1
                print(f"skip {language} {name}: {reason}".replace("\n", "\n       "), flush=True)
                continue
            raw = args.out and args.out / f"{language}-{name}.json"
            if args.reuse and raw and raw.exists():
                ours = json.loads(raw.read_text())["ours"]
            else:
                ours = trial(args, args.cli, language, name, case, source, peer=peer)
            if raw:
                raw.write_text(json.dumps({"peer": peer, "ours": ours}, indent=1))
            if args.programs and peer["phases"]["up 0"]["status"]:
                total["left out"] += 1
                verdict = "refuses it too" if ours["problem"] or ours["phases"]["up 0"]["status"] else "ACCEPTS it"
                print(f"skip {language} {name}: Pulumi refuses it, and the CLI under test {verdict}", flush=True)
                continue
            found = list(compare(peer, ours))
            kinds = {kind for kind, _ in found}
            total["counted"] += 1
            total["passed"] += not found
            total["same status"] += "status" not in kinds
            total["same state"] += not kinds & {"status", "state"}
            print(f"{'FAIL' if found else 'ok  '} {language} {name}", flush=True)
            for kind, text in found:
                print(f"     [{kind}] {text}".replace("\n", "\n       "), flush=True)

    for language, total in totals.items():
        print(f"{language}: " + ", ".join(f"{n} {what}" for what, n in total.items()))
    passed, counted = (sum(t[key] for t in totals.values()) for key in ("passed", "counted"))
    print(f"{passed} of {counted}")
    return 0 if counted and passed == counted else 1


if __name__ == "__main__":
    sys.exit(main())
