"""`plugin install`, `ls` and `rm` against a server on loopback, and `shim`."""

import gzip
import hashlib
import io
import json
import platform
import subprocess
import sys
import tarfile
import threading
import zipfile
from datetime import datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from .conftest import MARK, PURLIN, UP, Screen, wait_until

ARCH = {"x86_64": "amd64", "aarch64": "arm64"}.get(platform.machine(), platform.machine())
PROGRAM = "pulumi-resource-widget"
ARCHIVE = f"{PROGRAM}-v1.2.3-{sys.platform}-{ARCH}.tar.gz"
SUMS = "pulumi-widget_1.2.3_checksums.txt"
FOLDER = "resource-widget-v1.2.3"
INSTALL = "plugin install resource widget 1.2.3"
OVERRIDES = "PULUMI_PLUGIN_DOWNLOAD_URL_OVERRIDES"
SCRIPT = b"#!/bin/sh\n"


def member(name, data=b"", **fields):
    info = tarfile.TarInfo(name)
    for key, value in ({"size": len(data)} | fields).items():
        setattr(info, key, value)
    return info, data


def link(name, target, kind=tarfile.SYMTYPE):
    return member(name, type=kind, linkname=target)


def tarball(*extra, name=PROGRAM, script=SCRIPT):
    members = [member(name, script), *extra]
    plain = b"".join(info.tobuf() + data + bytes(-len(data) % 512) for info, data in members)
    return gzip.compress(plain + bytes(1024), mtime=0)


class Handler(BaseHTTPRequestHandler):
    """An answer is a body, a status, or a function. A list gives its answers in turn, and then stays on the last."""

    def do_GET(self):
        self.server.requests.append((self.path, self.headers["Authorization"]))
        answer = self.server.answers.get(self.path, 404)
        if isinstance(answer, list):
            answer = answer.pop(0) if len(answer) > 1 else answer[0]
        if callable(answer):
            answer(self)
        elif isinstance(answer, int):
            self.reply(b"", answer)
        else:
            self.reply(answer if isinstance(answer, bytes) else json.dumps(answer).encode())

    def reply(self, body, status=200, length=None, **headers):
        self.send_response(status)
        for name, value in ({"Content-Length": length or len(body)} | headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.answers, self.requests = {}, []
        self.host = f"127.0.0.1:{self.server_port}"
        self.url = f"http://{self.host}"
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def server_close(self):
        self.shutdown()
        super().server_close()

    def downloads(self):
        return sum(path.endswith(ARCHIVE) for path, _ in self.requests)

    def hold(self):
        """Sends half of the archive, and the rest when the event is set."""
        go, body = threading.Event(), tarball()

        def slowly(handler):
            handler.reply(body[:20], length=len(body))
            go.wait(60)
            handler.wfile.write(body[20:])

        self.answers[f"/{ARCHIVE}"] = [slowly, body]
        return go


@pytest.fixture
def server(project):
    with Server() as server:
        project.env[OVERRIDES] = rf"^github://api\.github\.com/={server.url}"
        project.cache = project.root / "home/.pulumi/plugins"
        server.answers[f"/{ARCHIVE}"] = tarball()
        yield server


def cached(project):
    """Lock files stay, as they must."""
    return sorted(path.name for path in project.cache.glob("*") if path.suffix != ".lock")


def program(project):
    return (project.cache / FOLDER / PROGRAM).read_bytes()


def test_an_installed_plugin_runs(project, server):
    script = (project.root / "bin/pulumi-resource-lab").read_bytes()
    (project.root / "bin/pulumi-resource-lab").unlink()
    server.answers["/" + ARCHIVE.replace("widget", "lab")] = tarball(name="pulumi-resource-lab", script=script)
    assert project.run("plugin install resource lab v1.2.3").stderr.count("Downloading") == 1
    project.python('pulumi.CustomResource("lab:index:Thing", "a", {})').run(UP)
    assert len(project.objects()) == 1 and cached(project) == ["resource-lab-v1.2.3"]


def test_it_downloads_again_only_when_told_to(project, server):
    project.run(INSTALL)
    server.answers[f"/{ARCHIVE}"] = [b"damaged", tarball(script=b"new")]
    assert "Downloading" not in project.run(f"{INSTALL} --exact").text and server.downloads() == 1
    project.fails(f"{INSTALL} --reinstall", "cannot unpack")
    assert program(project) == SCRIPT
    project.run(f"{INSTALL} --reinstall")
    assert program(project) == b"new" and cached(project) == [FOLDER]


def test_placeholders_and_groups_in_urls(project, server):
    server.answers[f"/pulumi/pulumi-widget/widget/1.2.3/{sys.platform}/{ARCH}/{ARCHIVE}"] = tarball(script=b"deep")
    target = server.url + "/${org}/$2/${NAME}/${VERSION}/${OS}/${ARCH}/"
    project.run(INSTALL, **{OVERRIDES: f"^gitlab=unused,^github://[^/]+/(?P<org>[^/]+)/(.+)={target}"})
    assert program(project) == b"deep"


def test_github_gives_the_latest_and_alone_gets_the_token(project, server):
    with Server() as store:
        store.answers["/blob"] = tarball()
        sums = f"{hashlib.sha256(tarball()).hexdigest()}  {ARCHIVE}\n"
        store.answers["/sums"] = sums.encode()
        assets = [{"name": ARCHIVE, "url": f"{server.url}/asset"}, {"name": SUMS, "url": f"{store.url}/sums"}]
        server.answers |= {
            "/repos/acme/pulumi-widget/releases/latest": {"tag_name": "v1.2.3"},
            "/repos/acme/pulumi-widget/releases/tags/v1.2.3": {"assets": assets},
            "/asset": lambda handler: handler.reply(b"", 302, Location=f"{store.url}/blob"),
        }
        project.run(f"plugin install resource widget --server github://{server.host}/acme", GITHUB_TOKEN=MARK)
    assert program(project) == SCRIPT
    assert {token for _, token in server.requests} == {f"Bearer {MARK}"}
    assert store.requests == [("/blob", None), ("/sums", None)]


def test_a_refused_token_is_left_out(project, server):
    release = {"assets": [{"name": ARCHIVE, "url": f"{server.url}/{ARCHIVE}"}]}
    server.answers["/repos/acme/tools/releases/tags/v1.2.3"] = [401, release]
    project.run(f"{INSTALL} --server github://{server.host}/acme/tools", GITHUB_TOKEN=MARK)
    assert [token for _, token in server.requests] == [f"Bearer {MARK}", None, None]


def test_gitlab(project, server):
    server.answers["/api/v4/projects/7/releases/permalink/latest"] = {"tag_name": "v1.2.3", "assets": {}}
    server.answers[f"/api/v4/projects/7/releases/v1.2.3/downloads/{ARCHIVE}"] = tarball()
    command = f"plugin install resource widget --server gitlab://{server.host}/7"
    project.run(command, GITLAB_TOKEN="lab", GITHUB_TOKEN=MARK)
    assert program(project) == SCRIPT and {token for _, token in server.requests} == {"Bearer lab"}


def cut_short(handler):
    handler.reply(tarball()[:30], length=len(tarball()))


def test_transient_failures_are_retried(project, server):
    server.answers[f"/{ARCHIVE}"] = [503, lambda _: None, cut_short, tarball()]
    project.run(INSTALL, GITHUB_TOKEN=MARK)
    assert server.downloads() == 4 and program(project) == SCRIPT
    assert {token for _, token in server.requests} == {None}


@pytest.mark.ci_cases("40*")
@pytest.mark.parametrize("answer, tries, phrase", [(404, 1, "404"), (403, 1, "403"), (cut_short, 5, "broke off")])
def test_a_failed_download_leaves_nothing_and_shows_no_password(project, server, answer, tries, phrase):
    server.answers[f"/{ARCHIVE}?key={MARK}"] = answer
    text = project.fails(f"{INSTALL} --server http://me:{MARK}@{server.host}?key={MARK}", phrase, ARCHIVE)
    assert len(server.requests) == tries and server.requests[0][1].startswith("Basic") and cached(project) == []
    project.assert_nothing_leaks(text)


def test_a_given_checksum(project, server):
    project.fails(f"{INSTALL} --checksum {'0' * 64}", "does not match its checksum")
    assert cached(project) == [] and server.downloads() == 1
    project.run(f"{INSTALL} --checksum {hashlib.sha256(tarball()).hexdigest()}")


@pytest.mark.parametrize("digest", [hashlib.sha256, hashlib.sha1])
def test_a_published_checksum(project, server, digest):
    server.answers[f"/{SUMS}"] = [f"{digest(body).hexdigest()}  ./{ARCHIVE}\n".encode() for body in (b"", tarball())]
    project.fails(INSTALL, "does not match its checksum")
    assert cached(project) == []
    project.run(INSTALL)


BAD_ARCHIVES = {
    "html": (b"<html>Please log in</html>", "cannot unpack"),
    "truncated": (tarball(member("data", bytes(range(256)) * 99))[:-200], "cannot unpack"),
    "no trailer": (tarball()[:-4], "cannot unpack"),
    "another plugin": (tarball(name="README"), f"neither {PROGRAM}"),
    "parent": (tarball(member("../../../escaped")), "does not lead to a file within"),
    "link out": (tarball(link("out", "../../..")), "does not lead to a file within"),
    "absolute link": (tarball(link("out", "/")), "does not lead to a file within"),
    "through a link": (tarball(link("out", "../../.."), member("out/escaped")), "does not lead to a file within"),
    "chain": (tarball(link("here", "."), link("out", "here/..")), "does not lead to a file within"),
    "hard link": (tarball(link("out", f"../../{FOLDER}.lock", tarfile.LNKTYPE)), "does not lead to a file within"),
    "pipe": (tarball(member("pipe", type=tarfile.FIFOTYPE)), "not a file, a folder or a link"),
    "huge file": (tarball(member("huge", size=(8 << 30) - 1)), "more than 8 GB"),
    "huge name": (tarball(member("n" * (4 << 20))), "too much besides its files"),
}


@pytest.mark.parametrize("case", BAD_ARCHIVES)
def test_a_bad_archive_leaves_nothing(project, server, case):
    server.answers[f"/{ARCHIVE}"], phrase = BAD_ARCHIVES[case]
    project.fails(INSTALL, phrase)
    assert cached(project) == [] and not list(project.root.rglob("escaped"))


def test_links_within_an_archive_are_kept(project, server):
    extra = [link("bin/soft", f"../{PROGRAM}"), link("hard", PROGRAM, tarfile.LNKTYPE), member("suid", mode=0o4777)]
    server.answers[f"/{ARCHIVE}"] = tarball(*extra)
    project.run(INSTALL)
    folder = project.cache / FOLDER
    assert (folder / "bin/soft").read_bytes() == (folder / "hard").read_bytes() == SCRIPT
    assert (folder / "suid").stat().st_mode & 0o7777 == 0o755


def test_two_at_once_download_once(project, server):
    go = server.hold()
    first = project.start(INSTALL)
    wait_until(server.downloads)
    second = project.start(INSTALL)
    with pytest.raises(subprocess.TimeoutExpired):
        second.wait(0.5)
    go.set()
    assert (first.wait(60), second.wait(60), server.downloads(), cached(project)) == (0, 0, 1, [FOLDER])


def test_a_killed_install_leaves_nothing(project, server):
    go = server.hold()
    process = project.start(INSTALL)
    wait_until(server.downloads)
    process.kill()
    process.wait()
    go.set()
    assert cached(project) == []
    project.run(INSTALL)


def test_what_pulumi_left_half_done_is_replaced(project, server):
    (project.cache / FOLDER).mkdir(parents=True)
    (project.cache / FOLDER / PROGRAM).write_text("half")
    (project.cache / f"{FOLDER}.partial").touch()
    assert project.json("plugin ls --json") == []
    project.run(INSTALL)
    assert program(project) == SCRIPT and cached(project) == [FOLDER]


def test_a_bar_on_a_terminal(project, server):
    go = server.hold()
    screen = Screen(project, INSTALL)
    screen.wait_for(rf"Downloading {PROGRAM} 1.2.3 .*/{len(tarball())} B")
    go.set()
    screen.wait_for("is installed")
    assert screen.process.wait(60) == 0


@pytest.mark.parametrize("path", ["build.tgz", f"build/{PROGRAM}", "build"])
def test_from_a_file(project, server, path):
    (project.folder / "build.tgz").write_bytes(tarball())
    project.write(f"build/{PROGRAM}", SCRIPT.decode())
    project.run(f"{INSTALL} --file {path}")
    assert program(project) == SCRIPT and server.requests == []
    assert (project.cache / FOLDER / PROGRAM).stat().st_mode & 0o111


@pytest.mark.parametrize(
    "command, code, phrase",
    [
        ("install resourse widget", 2, "did you mean `resource`"),
        ("install resource", 2, "name is missing"),
        ("install resource ../widget 1.2.3", 2, "only letters"),
        ("install resource widget soon", 2, "not a version"),
        ("install resource widget", 1, "name a version"),
        ("install resource widget 1.2.3 --checksum abc", 2, "not a SHA-256"),
        ("install resource widget --file x", 2, "needs the plugin's version"),
        ("install resource widget 1.2.3 --file absent", 1, "absent"),
        (f"install resource widget 1.2.3 --server ftp://me:{MARK}@127.0.0.1", 1, "URL is malformed"),
        ("install --reinstall", 2, "for one Pulumi plugin"),
        ("rm --yes", 2, "--all"),
        ("rm resource widget '' --yes", 2, "not a version range"),
    ],
)
def test_bad_arguments(project, server, command, code, phrase):
    assert MARK not in project.fails(f"plugin {command}", phrase, code=code)
    assert server.requests == [] and cached(project) == []


def test_malformed_overrides(project, server):
    text = project.fails(f"{INSTALL} --server {server.url}", "entry 2", **{OVERRIDES: f"a=b,(=http://{MARK}@x"})
    assert MARK not in text and server.requests == []


def listed(project, flags=""):
    return [f"{each['name']} {each['version']}" for each in project.json(f"plugin ls --json {flags}")]


@pytest.fixture
def stocked(project, server):
    project.write("build", SCRIPT.decode())
    for plugin in ["resource widget 1.2.3", "resource widget 1.10.0", "resource widget 2.0.0", "language java 1.0.0"]:
        project.run(f"plugin install {plugin} --file build")
    return project


def test_ls(stocked):
    first = stocked.json("plugin ls --json")[0]
    for key in ("installTime", "lastUsedTime"):
        assert datetime.strptime(first.pop(key), "%Y-%m-%dT%H:%M:%S.%fZ").year > 2000
    assert first == {"name": "java", "kind": "language", "version": "1.0.0", "size": len(SCRIPT)}
    assert stocked.run("plugin ls").stdout.splitlines()[2].split()[:3] == ["widget", "resource", "2.0.0"]
    assert listed(stocked.yaml("packages: {widget: widget@1.10.0}"), "--project") == ["widget 1.10.0"]


def test_rm(stocked):
    stocked.fails("plugin rm resource", "--yes", code=2)
    stocked.run("plugin rm resource widget 1.2.3 --yes")
    assert listed(stocked) == ["java 1.0.0", "widget 2.0.0", "widget 1.10.0"]
    stocked.run("plugin rm resource widget '> 1.0.0 !2.0.0 || 3.x' --yes")
    assert listed(stocked) == ["java 1.0.0", "widget 2.0.0"]
    assert "Nothing to remove" in stocked.run("plugin rm resource other --yes").stderr
    (stocked.cache / "notes").mkdir()
    stocked.run("plugin rm --all --yes")
    assert cached(stocked) == ["notes"]


def test_rm_asks_first(stocked):
    screen = Screen(stocked, "plugin rm language")
    screen.wait_for(r"(?s)language java 1.0.0.*yes/no")
    screen.type("no")
    assert screen.process.wait(60) == 8 and "java 1.0.0" in listed(stocked)


def test_terraform_providers_are_retried_listed_and_removed(project, server):
    buffer, name = io.BytesIO(), f"terraform-provider-gear_1.0.0_{sys.platform}_{ARCH}.zip"
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("terraform-provider-gear_v1.0.0", SCRIPT)
    digest = hashlib.sha256(buffer.getvalue()).hexdigest()
    release = {"filename": name, "download_url": "/zip", "shasums_url": "/sums", "shasum": digest}
    server.answers |= {
        "/.well-known/terraform.json": [502, {"providers.v1": "/v1/"}],
        "/v1/acme/gear/versions": {"versions": [{"version": "1.0.0"}]},
        f"/v1/acme/gear/1.0.0/download/{sys.platform}/{ARCH}": release,
        "/sums": f"{digest}  {name}\n".encode(),
        "/zip": [cut_short, buffer.getvalue()],
    }
    assert project.yaml().run(f"plugin install terraform {server.host}/acme/gear").stderr.count("Downloading") == 1
    project.run("plugin rm resource --yes")
    assert listed(project) == listed(project, "--project") == ["acme/gear 1.0.0"]
    project.run("plugin rm terraform gear --yes")
    assert listed(project) == [] and (project.folder / "Purlin.lock").exists()


def test_shim(project):
    shim = project.folder / "tools/pulumi"
    assert "start of PATH" in project.run("shim tools").stderr
    assert "PATH" not in project.run("shim tools", PATH=shim.parent).stderr
    shim.unlink()
    shim.symlink_to(project.root / "moved/purlin")
    project.run("shim tools")
    assert shim.resolve() == PURLIN.resolve()


def test_shim_leaves_a_real_pulumi_alone(project):
    project.write("real/pulumi", "the real one")
    (project.folder / "pulumi").symlink_to("real/pulumi")
    for folder in ("real", "."):
        project.fails(f"shim {folder}", "not a link to purlin")
    assert project.read("pulumi") == "the real one"


@pytest.fixture
def published(project, server):
    """The lab plugin is on the server alone, and a program wants it."""
    script = (project.root / "bin/pulumi-resource-lab").read_bytes()
    (project.root / "bin/pulumi-resource-lab").unlink()
    server.answers["/" + ARCHIVE.replace("widget", "lab")] = tarball(name="pulumi-resource-lab", script=script)
    return project.yaml("resources: {a: {type: lab:Thing, options: {version: 1.2.3}}}")


AUTOMATIC = {"PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION": None}


def test_a_deployment_downloads_what_it_needs_unless_that_is_turned_off(published, server):
    published.fails(UP, "purlin plugin install resource lab 1.2.3")
    assert server.requests == []
    assert published.run("up --yes", **AUTOMATIC).text.count("Downloading") == 1
    assert len(published.objects()) == 1 and cached(published) == ["resource-lab-v1.2.3"]

    published.run("plugin rm --all --yes")
    published.run("destroy --yes", **AUTOMATIC)
    assert published.objects() == []


def test_a_deployment_refuses_a_plugin_with_the_wrong_checksum(published):
    package = {"source": "lab", "version": "1.2.3", "checksums": {f"{sys.platform}-{ARCH}": "ab" * 32}}
    published.yaml(f"packages: {json.dumps({'lab': package})}\nresources: {{a: {{type: lab:Thing}}}}")
    published.fails(UP, "ab" * 32, **AUTOMATIC)
    assert published.objects() == [] and cached(published) == []


def test_install_downloads_the_plugins_of_a_program(published, server):
    published.run("install --no-plugins")
    assert server.requests == []
    counts = [published.run(f"install {flag}").text.count("Downloading") for flag in ["", "", "--reinstall"]]
    assert counts == [1, 0, 1]
    published.run("plugin rm --all --yes")
    published.run("plugin install")
    published.run(UP)
    assert [each["name"] for each in published.json("plugin ls --project --json")] == ["lab"]


def test_a_deployment_shows_its_download_as_a_bar(published, server):
    published.env |= AUTOMATIC
    published.yaml("resources: {a: {type: widget:Thing, options: {version: 1.2.3}}}")
    go = server.hold()
    screen = Screen(published, "preview")
    screen.wait_for(rf"━.*20 B of {PROGRAM} 1.2.3")
    go.set()
    screen.wait_for("failed to start")
    assert screen.process.wait(60) == 1


def test_a_language_plugin_is_downloaded(project, server):
    name = ARCHIVE.replace("resource-widget", "language-dotnet")
    server.answers |= {
        "/repos/acme/dotnet/releases/latest": {"tag_name": "v1.2.3"},
        "/repos/acme/dotnet/releases/tags/v1.2.3": {"assets": [{"name": name, "url": f"{server.url}/asset"}]},
        "/asset": tarball(name="pulumi-language-dotnet", script=SCRIPT + b"echo I was started >&2"),
    }
    project.env[OVERRIDES] = rf"^github://api\.github\.com/pulumi/pulumi-dotnet=github://{server.host}/acme/dotnet"
    project.write("Pulumi.yaml", "name: demo\nruntime: dotnet")
    project.fails(UP, "Downloading", "I was started", **AUTOMATIC)
    assert cached(project) == ["language-dotnet-v1.2.3"]
