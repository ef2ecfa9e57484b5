"""A project whose resources are lines in a file, wherever it is run, and whose creates can be held up."""

import io
import json
import shlex
import tarfile

from tests.cli import conftest as base
from tests.cli.conftest import MARK, wait_until
from tests.stores.team import CREATE
from tests.terraform.servers.process import tool

REMOTE = "up --remote --yes"


def archive(members):
    """Bytes make a file, and text makes a link to that place."""
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w:gz") as tar:
        for name, content in members.items():
            member = tarfile.TarInfo(name)
            if isinstance(content, str):
                member.type, member.linkname, content = tarfile.SYMTYPE, content, b""
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))
    return packed.getvalue()


class Project(base.Project):
    def __init__(self, root, bytecode, server, name):
        super().__init__(root, bytecode)
        self.server, self.name, self.marks = server, name, root / "marks"
        self.marks.mkdir()
        self.api = f"/api/stacks/{name}/dev"
        self.env |= {"PULUMI_STACK": "dev", "PURLIN_SECRETS_PROVIDER": None, "PULUMI_CONFIG_PASSPHRASE": None}
        self.env |= server.variables(None, server.port)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for path in self.marks.glob("*.held"):
            path.unlink()

    def program(self, **sections):
        self.write("Pulumi.yaml", json.dumps({"name": self.name, "runtime": "yaml"} | sections, indent=2))
        return self

    def command(self, name, *needs):
        create = f"cd {shlex.quote(str(self.marks))}; {CREATE.replace('$0', name)}"
        options = {"dependsOn": [f"${{{need}}}" for need in needs]}
        return {"type": "purlin:exec:Command", "properties": {"create": create}, "options": options}

    def chain(self, *names, **sections):
        resources = {name: self.command(name, *names[:place][-1:]) for place, name in enumerate(names)}
        return self.program(resources=resources, **sections)

    def init(self, *names, **sections):
        self.chain(*names, **sections).run("stack init dev")
        return self

    def init_with_secret(self, *names):
        self.init(*names, config={"password": {"type": "string", "secret": True}}, outputs={"password": "${password}"})
        self.run(f"config set --secret password {MARK}-of-{self.name}")
        return self

    def protect(self, **protection):
        self.server.call(f"PUT {self.api}/protection", protection)
        return self

    def submit(self, command=REMOTE, **env):
        return int(self.run(f"{command} --remote-detach", **env).stdout)

    def submit_until(self, name, **env):
        """Returns while the create of `name` is held up."""
        self.hold(name)
        number = self.submit(**env)
        self.has_begun(name)
        return number

    def hold(self, name):
        (self.marks / f"{name}.held").touch()

    def has_begun(self, name):
        wait_until((self.marks / f"{name}.begun").exists)

    def let_go(self, name):
        (self.marks / f"{name}.held").unlink()

    def made(self):
        return (self.marks / "made").read_text().split() if (self.marks / "made").exists() else []

    def deployments(self):
        """Oldest first."""
        return self.server.items(f"/api/deployments?stack={self.name}/dev")[::-1]

    def enable_pack(self, condition, keys=None, **env):
        """Its one rule is about commands, and is mandatory unless its further `keys` say otherwise."""
        rule = {"name": "no-danger", "type": "purlin:exec:Command", "condition": condition} | (keys or {})
        pack = {"name": "guard", "version": "1.0.0", "runtime": "cel", "enforcementLevel": "mandatory", "rules": [rule]}
        self.write("../pack/PulumiPolicy.yaml", json.dumps(pack))
        key = self.root / "security.pem"
        self.run(f"policy trust security {self.run(f'plan keygen {key}').stdout.strip()}", **env)
        self.run(f"policy publish -C ../pack --key {key}", **env)
        self.run("policy enable guard 1.0.0 --stacks '*'", **env)

    def git(self, command):
        identity = "-c user.name=Tester -c user.email=tester@example.com -c init.defaultBranch=main"
        return self.run(f"{identity} {command}", cli=tool("workflows/bin/git")).stdout.strip()

    def commit(self, message):
        for command in ("init", "add --all", f"commit --allow-empty --message '{message}'"):
            self.git(command)
        return self.git("rev-parse HEAD")
