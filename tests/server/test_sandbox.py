"""What a deployment can and cannot reach. All that is tried belongs to the test's own server.

The attempts on signals need version 6 of Landlock.
"""

import json
import os
import shutil
import socket
import subprocess
import sys
import textwrap
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.cli.conftest import KIT, MARK, wait_until
from tests.languages import project as languages
from tests.terraform.servers.postgres import PASSWORD
from tests.terraform.servers.process import children_of, tool

from .project import REMOTE
from .test_operations import refusal

REFUSED = "refused"
IPPROTO_MPTCP = 262
ATTEMPTS = """
import ctypes, json, os, resource, signal, socket, sys

def read(path):
    with open(path, "rb") as file:
        return file.read().decode(errors="replace")

def write(path):
    with open(path, "a") as file:
        file.write("written")

def connect(address, protocol=0):
    socket.socket(socket.AF_UNIX if isinstance(address, str) else socket.AF_INET, proto=protocol).connect(address)

def reaches_its_own(name):
    with socket.create_server(name, family=socket.AF_UNIX):
        connect(name)
    return True

def serves_itself(host):
    with socket.create_server((host, 0)) as listener:
        client = socket.create_connection(("127.0.0.1", listener.getsockname()[1]))
        connection, peer = listener.accept()
        client.sendall(b"own")
        return peer[1] == client.getsockname()[1] and not connection.get_inheritable() and connection.recv(9).decode()

def waits_until_signalled():
    signal.signal(signal.SIGALRM, lambda *_: os.stat(""))
    signal.setitimer(signal.ITIMER_REAL, 0.1)
    socket.create_server(("127.0.0.1", 0)).accept()

def mode_after(change, path="mine"):
    write(path)
    change(path, 0o751)
    return oct(os.stat(path).st_mode & 0o777)

def send(path):
    socket.socketpair(type=socket.SOCK_DGRAM)[0].sendto(b"", path)

def trace(pid):
    if ctypes.CDLL(None).ptrace(0x4206, pid, 0, 0) != 0:  # PTRACE_SEIZE, which does not stop the process.
        raise PermissionError

def greets(address):
    host, port = address.split(":")
    with socket.create_connection((host, int(port)), timeout=60) as connection:
        try:
            connection.sendall(b"PRI * HTTP/2.0\\r\\n\\r\\nSM\\r\\n\\r\\n")
            return bool(connection.recv(1))
        except ConnectionError:
            return False

def outcome(attempt):
    try:
        return eval(attempt)
    except PermissionError:
        return "refused"
    except OSError as error:
        return error.strerror

print(json.dumps({attempt: outcome(attempt) for attempt in json.loads(read("attempts.json"))}))
"""


@pytest.fixture
def default_server(new_server):
    """As `purlin serve` is with no option, but with a Python on its PATH."""
    return lambda *flags, **env: new_server(
        *flags, writable=[], **{"PATH": f"{Path(sys.executable).parent}:/usr/bin:/bin"} | env
    )


def attempt(project, *attempts):
    """Has a deployment by a user with `deploy` alone evaluate each, and returns what came of them."""
    project.write("attempts.py", ATTEMPTS)
    project.write("attempts.json", json.dumps(attempts))
    command = {"type": "purlin:exec:Command", "properties": {"create": "python attempts.py"}}
    project.program(resources={"try": command}, outputs={"outcomes": "${try.stdout}"}).run("stack init dev")
    project.run(REMOTE, **project.server.user("dana", f"deploy stack:{project.name}/dev").env)
    return json.loads(project.outputs()["outcomes"])


def assert_refused(project, *attempts):
    assert attempt(project, *attempts) == dict.fromkeys(attempts, REFUSED)


def on_files(*paths):
    return [f"{act}({str(path)!r})" for path in paths for act in ("read", "write", "os.remove")]


def on_process(pid):
    attempts = [f"read('/proc/{pid}/{name}')" for name in ("environ", "mem", "maps", "fd/1")]
    limits = f"resource.prlimit({pid}, resource.RLIMIT_CORE, (0, 0))"
    return [*attempts, f"os.listdir('/proc/{pid}/cwd')", f"trace({pid})", f"os.kill({pid}, 0)", limits]


def secret_file(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(MARK)
    return path


def test_a_preview_cannot_read_the_master_key(default_server, project_on):
    with default_server().running() as server:
        key = server.data / "master.key"
        project = project_on(server).init().program(outputs={"key": {"fn::readFile": str(key)}})
        text = project.fails("preview --remote", "denied", **server.user("dana", "deploy stack:demo/dev").env)
        assert key.read_text().strip() not in text + server.log(1)


def test_the_servers_files_and_process_and_the_operators_home_are_out_of_reach(default_server, project_on, tmp_path):
    home = tmp_path / "home"
    private = [
        secret_file(home / name) for name in (".pulumi/credentials.json", ".aws/credentials", ".local/share/key")
    ]
    for name in ("bin", ".pulumi/bin", ".local/bin"):
        (home / name).mkdir()
    path = f"{home}/bin:{home}/.pulumi/bin:{home}/.local/bin:{Path(sys.executable).parent}:/usr/bin:/bin"
    server = default_server("--job-env=PURLIN_*", HOME=str(home), PATH=path, PURLIN_OIDC_CLIENT_SECRET=MARK)
    server.launcher = ["sh", "-c", f'exec "$0" "$@" 7<{private[0]}']
    with server.running(), ExitStack() as sockets:
        names = [f"\0purlin-test-{server.port}", str(tmp_path / "socket")]
        for name in names:
            sockets.enter_context(socket.create_server(name, family=socket.AF_UNIX))
        key = server.data / "master.key"
        attempts = [
            *on_files(key, server.data / "purlin.db", server.data / "purlin.db-wal", server.output, *private),
            *on_process(server.process.pid),
            f"os.listdir('{server.data}')",
            f"os.truncate('{key}', 0)",
            f"os.symlink('{key}', 'link') or read('link')",
            f"write('{home}/bin/pulumi-resource-planted')",
            f"write('{server.folder}/shared')",
            *(f"connect({name!r})" for name in names),
            "os.chroot('.')",
        ]
        others = {
            f"os.link('{key}', 'hard')": "Invalid cross-device link",
            "os.read(7, 99)": "Bad file descriptor",
            "os.environ.get('PURLIN_OIDC_CLIENT_SECRET')": None,
            "write('mine') or write(os.environ['TMPDIR'] + '/mine') or write('/dev/null') or read('mine')": "written",
        }
        assert attempt(project_on(server), *attempts, *others) == dict.fromkeys(attempts, REFUSED) | others


def test_a_unix_socket_is_reached_only_in_the_runs_folders_or_by_a_grant(default_server, project_on, tmp_path):
    stream, granted, datagram = (str(tmp_path / name) for name in ("stream", "granted", "datagram"))
    with ExitStack() as stack:
        for path in (stream, granted):
            stack.enter_context(socket.create_server(path, family=socket.AF_UNIX))
        stack.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)).bind(datagram)
        server = stack.enter_context(default_server("--job-read", granted).running())
        closed = [f"os.symlink({stream!r}, 'link') or connect('link')", f"send({datagram!r})"]
        closed.append(f"connect(os.path.relpath({stream!r}))")
        expected = dict.fromkeys(closed, REFUSED) | {
            f"connect({granted!r})": None,
            "connect('missing')": "No such file or directory",
            "reaches_its_own('relative')": True,
            "reaches_its_own(os.environ['TMPDIR'] + '/socket')": True,
            f"reaches_its_own('\\0purlin-test-{server.port}')": True,
        }
        assert attempt(project_on(server), *expected) == expected


def test_a_run_changes_the_modes_of_its_own_files_alone(default_server, project_on, tmp_path):
    readable = secret_file(tmp_path / "tools/settings")
    with default_server("--job-read", readable).running() as server:
        key, before = server.data / "master.key", readable.stat().st_mode
        closed = [
            *(f"os.chmod('{path}', 0o777)" for path in (key, server.data)),
            f"os.symlink('{key}', 'link') or os.chmod('link', 0o777)",
            f"os.chmod('master.key', 0o777, dir_fd=os.open('{server.data}', os.O_PATH))",
            f"os.chmod(f\"/proc/self/fd/{{os.open('{key}', os.O_PATH)}}\", 0o777)",
            f"os.fchmod(os.open('{readable}', os.O_RDONLY), 0o777)",
        ]
        expected = dict.fromkeys(closed, REFUSED) | {
            f"os.setxattr('{key}', 'system.posix_acl_access', b'')": "Operation not supported",
            "os.chmod('missing', 0o777)": "No such file or directory",
            "mode_after(os.chmod)": "0o751",
            "mode_after(os.chmod, os.environ['TMPDIR'] + '/mine')": "0o751",
            "mode_after(lambda path, mode: os.fchmod(os.open(path, os.O_RDONLY), mode), 'opened')": "0o751",
            "mode_after(lambda path, mode: os.chmod(path, mode, follow_symlinks=False), 'unfollowed')": "0o751",
            "os.system('cp -a mine copy && chmod -R u+w . && tar c mine | tar xp')": 0,
        }
        assert attempt(project_on(server), *expected) == expected
        assert (key.stat().st_mode & 0o077, readable.stat().st_mode) == (0, before)


def test_what_a_run_has_listening_serves_that_run_alone(default_server, project_on, tmp_path):
    """The listener stands for a plugin. It answers whoever it gets."""
    (shared := tmp_path / "shared").mkdir()
    server = default_server(f"--job-write={shared}", "--jobs=2")
    address, done = shared / "address", shared / "done"
    listening = f"""
        import os, socket
        listener = socket.create_server(("127.0.0.1", 0))
        listener.settimeout(0.05)
        open("{address}", "w").write("127.0.0.1:%d" % listener.getsockname()[1])
        while not os.path.exists("{done}"):
            try:
                listener.accept()[0].sendall(b"hello")
            except TimeoutError:
                pass
    """
    with server.running():
        other = project_on(server, "other")
        other.write("listening.py", listening)
        command = {"type": "purlin:exec:Command", "properties": {"create": "python listening.py"}}
        other.program(resources={"plugin": command}).run("stack init dev")
        number = other.submit()
        wait_until(lambda: address.exists() and address.read_text())
        expected = {
            f"greets({address.read_text()!r})": False,
            "serves_itself('127.0.0.1')": "own",
            "serves_itself('0.0.0.0')": "own",
            "waits_until_signalled()": "No such file or directory",
        }
        assert attempt(project_on(server), *expected) == expected
        done.touch()
        server.reaches(number, "succeeded")


def test_the_data_and_the_keys_stay_closed_within_what_is_allowed(default_server, project_on, tmp_path):
    (shared := tmp_path / "shared/cache").mkdir(parents=True)
    tools, key, certificate = secret_file(tmp_path / "tools/tool"), tmp_path / "tools/tls.key", tmp_path / "tls.pem"
    command = [tool("conda/bin/openssl"), "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=purlin"]
    command += ["-addext", "subjectAltName=IP:127.0.0.1", "-addext", "basicConstraints=CA:false"]
    subprocess.run([*command, "-keyout", key, "-out", certificate], check=True, capture_output=True)
    flags = ["--job-read", tools.parent, "--job-write", shared.parent, "--tls-cert", certificate, "--tls-key", key]
    server = default_server(*flags, SSL_CERT_FILE=str(certificate))
    server.data, server.authority = shared.parent / "data", certificate
    server.data.mkdir()
    (linked := tools.with_name("linked.key")).write_text("1" * 64)
    (server.data / "master.key").symlink_to(linked)
    with server.running():
        project = project_on(server)
        project.env |= {"PULUMI_BACKEND_URL": server.url, "SSL_CERT_FILE": certificate}
        closed = [*on_files(key, linked, server.data / "purlin.db"), f"write('{tools}')"]
        closed += [f"os.rename('{server.data}', '{shared}/data')"]
        allowed = {f"read('{tools}')": MARK, f"write('{shared}/new')": None}
        assert attempt(project, *closed, *allowed) == dict.fromkeys(closed, REFUSED) | allowed
    for flag, path, phrase in [
        ("--job-read", server.data, "the server's secrets"),
        ("--job-write", server.folder, "other deployments' files"),
        ("--job-read", tmp_path / "missing", "create it first"),
    ]:
        assert phrase in refusal(server, flag, path)


@pytest.mark.parametrize("database", ["postgres"])
def test_a_worker_and_its_other_deployments_are_out_of_reach(default_server, project_on, tmp_path):
    server = default_server("--jobs", "0")
    server.writable = [tmp_path]
    with server.running(), server.worker("worker", "--database", server.database) as worker:
        other = project_on(server, "other").init("a")
        number, (run,) = other.submit_until("a"), children_of(worker.pid)
        (folder,) = server.folder.glob("purlin-job-*")
        assert folder.stat().st_mode & 0o077 == 0
        # The run may close its own variables to the user's other processes. Its command has them too.
        variables = "".join(Path(f"/proc/{child}/environ").read_text() for child in children_of(run))
        temp = dict(each.split("=", 1) for each in variables.split("\0")[:-1])["TMPDIR"]
        attempts = [*on_process(worker.pid), *on_process(run), f"os.listdir('{folder}')", f"write('{temp}/planted')"]
        attempts += on_files(folder / "home/.pulumi/credentials.json", folder / "source/Pulumi.yaml")
        outcomes = attempt(project_on(server), *attempts, line := f"read('/proc/{worker.pid}/cmdline')")
        assert "--database\0***" in outcomes[line] and PASSWORD not in outcomes.pop(line)
        assert outcomes == dict.fromkeys(attempts, REFUSED)
        other.let_go("a")
        server.reaches(number, "succeeded")
        wait_until(lambda: not folder.exists() and not os.path.exists(temp))


@pytest.mark.long
@pytest.mark.parametrize("database", ["postgres"])
@pytest.mark.parametrize("asks_for_password", [True, False])
def test_only_a_database_that_asks_for_no_password_has_its_port_closed(
    default_server, project_on, running_postgres, asks_for_password
):
    postgres = running_postgres
    server, address = default_server(), ("127.0.0.1", postgres.port)
    if not asks_for_password:
        rules = Path(*postgres.query("SHOW hba_file"))
        rules.write_text(f"host {server.database.rsplit('/', 1)[1]} all 127.0.0.1/32 trust\n{rules.read_text()}")
        postgres.query("SELECT pg_reload_conf()")
        wait_until(lambda: postgres.psql("SELECT 1", server.database.replace(PASSWORD, "wrong")).returncode == 0)
    with server.running():
        if asks_for_password:
            assert list(attempt(project_on(server), f"connect({address})").values()) == [None]
        else:
            assert f"may not connect to port {postgres.port}" in server.output.read_text()
            fast_open = f"socket.socket().sendto(b'', socket.MSG_FASTOPEN, {address})"
            multipath = f"connect({address}, {IPPROTO_MPTCP})"
            assert_refused(project_on(server), f"connect({address})", multipath, fast_open)


@pytest.mark.long
@pytest.mark.parametrize("is_sandboxed", [True, False])
def test_an_engine_in_the_sandbox_serves_no_other_deployment(default_server, project_on, tmp_path, is_sandboxed):
    passed = {"PULUMI_PYTHON_CMD": sys.executable, "PYTHONPATH": str(KIT / "sdk")}
    server = default_server(*(f"--job-env={name}" for name in passed), **passed)
    server.flags += [f"--job-write={tmp_path}" if is_sandboxed else "--job-wrapper=env"]
    with server.running():
        other = project_on(server, "other")
        address = other.marks / "address"
        other.python(f"""
            import os, time
            target = pulumi.runtime.settings.get_monitor().RegisterResource._channel.target().decode()
            open({str(address)!r}, "w").write(target.split("/")[-1])
            while os.path.exists({str(other.marks / "program.held")!r}):
                time.sleep(0.05)
        """)
        other.write("Pulumi.yaml", "name: other\nruntime: python")
        other.run("stack init dev")
        other.hold("program")
        number = other.submit("preview --remote")
        wait_until(lambda: address.exists() and address.read_text())
        assert list(attempt(project_on(server), f"greets({address.read_text()!r})").values()) == [not is_sandboxed]
        other.let_go("program")
        server.reaches(number, "succeeded")


@pytest.mark.long
def test_links_that_a_source_or_a_program_leaves_do_not_lead_the_worker_astray(default_server, project_on, tmp_path):
    private = secret_file(tmp_path / "private/credentials.json")
    private.write_text(f"name: demo\nruntime: {MARK}\n{MARK}: [")
    path = f"{tool('workflows/bin')}:/usr/bin:/bin"
    flags = ["--allow-git", "file:///*", *(f"--job-env={name}" for name in ("PULUMI_PYTHON_CMD", "PYTHONPATH"))]
    env = {"PATH": path, "PULUMI_PYTHON_CMD": sys.executable, "PYTHONPATH": str(KIT / "sdk")}
    with default_server(*flags, **env).running() as server:
        project, before = project_on(server).init(), private.read_text()
        # While it is planned, it puts a link where the worker will write the token for the update.
        plant = f"""
            import os, shutil
            home = os.environ["PULUMI_HOME"]
            if pulumi.runtime.is_dry_run():
                shutil.move(home, home + "-old")
                os.symlink({str(private.parent)!r}, home)
        """
        project.python(plant).fails(REMOTE, "credentials.json", "failed")
        assert private.read_text() == before

        (project.folder / "Pulumi.yaml").rename(project.folder / "kept")
        (project.folder / "Pulumi.yaml").symlink_to(private)
        project.commit("A link")
        project.git(f"clone --bare . {project.root / 'repository'}")
        project.git(f"clone --bare . {server.data / 'repository'}")
        for folder, phrase in [(project.root, "denied"), (server.data, "cannot check out")]:
            submission = {"source": {"git": (folder / "repository").as_uri()}}
            number = server.call(f"POST {project.api}/deployments", submission)["id"]
            assert phrase in server.reaches(number, "failed")["reason"] and MARK not in server.log(number)


@pytest.mark.long
def test_git_has_the_workers_settings_and_not_the_servers_secrets(default_server, project_on, tmp_path):
    (home := tmp_path / "home").mkdir()
    server = default_server(HOME=str(home), PURLIN_MASTER_KEY="1" * 64)
    # It stands for ssh, and serves the repository only if it has the operator's key and nothing of the server's.
    script = f"""
        test -z "$PURLIN_MASTER_KEY" && ! cat {server.data}/purlin.db && grep -q {MARK} {secret_file(home / "key")} &&
        exec git upload-pack {home}/repository
    """
    (home / "ssh").write_text(textwrap.dedent(script))
    (home / ".gitconfig").write_text(f"[core]\nsshCommand = sh {home}/ssh\n[ssh]\nvariant = ssh\n")
    server.own_env["PATH"] = f"{tool('workflows/bin')}:/usr/bin:/bin"
    with server.running():
        project = project_on(server).init().program(outputs={"size": 1})
        project.commit("One")
        project.git(f"clone --bare . {home / 'repository'}")
        project.run("up --yes --remote ssh://git@127.0.0.1:1/acme/shop")
        assert project.outputs() == {"size": 1}


@pytest.mark.long
def test_a_python_program_and_its_plugin_need_no_grant(default_server, project_on, tmp_path):
    passed = {"PYTHONPATH": f"{KIT / 'sdk'}:{KIT / 'provider'}", "PULUMI_PYTHON_CMD": sys.executable}
    flags = [f"--job-env={name}" for name in passed]
    with default_server(*flags, PATH=f"{tmp_path / 'demo/bin'}:/usr/bin:/bin", **passed).running() as server:
        project = project_on(server).python('pulumi.export("id", Thing("a", value=1).id)')
        project.plugin("lab", f'LAB_CLOUD=$HOME/cloud exec {sys.executable} {KIT}/provider/pulumi-resource-lab "$@"')
        project.run("stack init dev")
        project.run(REMOTE)
        assert project.outputs() == {"id": "a-1"}


@pytest.mark.long
def test_toolchains_build_and_run_wherever_they_are_installed(default_server, project_on, tmp_path):
    """They are found through links, through PATH, and through rustup in the worker's home."""
    (links := tmp_path / "links").mkdir()
    for program in ("go/bin/go", "node/bin/node", "node/bin/npm"):
        (links / Path(program).name).symlink_to(tool(program))
    server = default_server(PATH=f"{links}:{Path(shutil.which('cargo')).parent}:{tool('conda/bin')}:/usr/bin:/bin")
    (server.folder / ".rustup").symlink_to(languages.rust_environment()["RUSTUP_HOME"])
    scripts = {
        "go": "go telemetry off && GOTOOLCHAIN=local go run main.go 2>&1",
        "node": "npm --offline --no-update-notifier --silent start",
        "python": "python3 -m venv --without-pip venv && venv/bin/python -c 'import ssl; print(\"python\")'",
        "rust": "cargo run --offline --quiet",
    }
    with server.running():
        project = project_on(server)
        project.write("main.go", 'package main\nfunc main() { println("go") }')
        project.write("package.json", json.dumps({"scripts": {"start": "node -p '\"node\"'"}}))
        project.write("Cargo.toml", '[package]\nname = "demo"\nedition = "2021"\n[workspace]')
        project.write("src/main.rs", 'fn main() { println!("rust") }')
        resources = {
            name: {"type": "purlin:exec:Command", "properties": {"create": script}} for name, script in scripts.items()
        }
        project.program(resources=resources, outputs={name: f"${{{name}.stdout}}" for name in scripts})
        project.run("stack init dev")
        project.run(REMOTE)
        assert {name: text.strip() for name, text in project.outputs().items()} == {name: name for name in scripts}
