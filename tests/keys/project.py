"""The project of tests/cli, with a secret in its settings and in its state."""

import json
import re
import shlex

from tests.cli import conftest as cli
from tests.cli.conftest import MARK, PULUMI, PURLIN, UP

__all__ = ["MARK", "PROGRAM", "PULUMI", "PURLIN", "UP", "Project", "change_to"]

PROGRAM = """
    config:
      key: {type: string, secret: true}
    resources:
      password: {type: purlin:random:Password}
    outputs:
      key: ${key}
"""


def change_to(provider):
    return f"stack change-secrets-provider {shlex.quote(provider)}"


class Project(cli.Project):
    def __init__(self, root, bytecode, nowhere):
        super().__init__(root, bytecode)
        self.settings = self.folder / "Pulumi.dev.yaml"
        self.env["PATH"] += f":{PULUMI.parent}"
        del self.env["PULUMI_CONFIG_PASSPHRASE"]
        # Whatever a test has not pointed at a server of its own finds none.
        self.env |= {
            "AWS_EC2_METADATA_DISABLED": "true",
            "AZURE_POD_IDENTITY_AUTHORITY_HOST": f"http://{nowhere}",
            "GCE_METADATA_HOST": nowhere,
            "HTTP_PROXY": f"http://{nowhere}",
            "HTTPS_PROXY": f"http://{nowhere}",
        }

    def start_with(self, provider, cli=PURLIN, **env):
        self.run(f"stack init dev --secrets-provider {shlex.quote(provider)}", cli=cli, **env)
        self.run(f"config set --secret key {MARK}", cli=cli, **env)
        self.run(UP, cli=cli, **env)
        return self

    def deploy_with(self, provider, **env):
        return self.yaml(PROGRAM).start_with(provider, **env)

    def assert_opens(self, cli=PURLIN, **env):
        assert self.run("config get key", cli=cli, **env).stdout == f"{MARK}\n"
        assert self.run("stack output key --show-secrets", cli=cli, **env).stdout == f"{MARK}\n"

    def setting(self, name):
        found = re.search(rf"^{name}: \"?(.*?)\"?$", self.settings.read_text(), re.M)
        return found and found[1]

    def replace_setting(self, name, value):
        self.settings.write_text(self.settings.read_text().replace(self.setting(name), value))

    def stored_provider(self):
        return json.loads(self.checkpoint.read_text())["checkpoint"]["latest"]["secrets_providers"]

    def stored(self):
        return self.settings.read_bytes(), self.checkpoint.read_bytes()

    def take_turns(self, provider, first, second):
        """`first` makes the stack, and then each opens what the other has encrypted."""
        self.python('pulumi.export("key", pulumi.Config().require_secret("key"))').start_with(provider, first)
        wrapped = {"type": "cloud", "state": {"url": provider, "encryptedkey": self.setting("encryptedkey")}}
        assert self.setting("secretsprovider") == provider and not self.setting("encryptionsalt")
        assert self.stored_provider() == wrapped
        self.assert_opens(second)
        self.run(f"config set --secret other {MARK}-2", cli=second)
        self.run(f"{UP} --expect-no-changes", cli=second)
        assert self.stored_provider() == wrapped
        assert self.run("config get other", cli=first).stdout == f"{MARK}-2\n"
        assert self.run("stack output key --show-secrets", cli=first).stdout == f"{MARK}\n"
        self.assert_nothing_leaks()

    def person(self, name):
        """Returns the variables that someone with a new age identity runs with, and their recipient."""
        home = self.root / name
        recipient = self.run("age-recipient", PULUMI_HOME=home).stdout.strip()
        return {"PURLIN_AGE_KEY_FILE": home / "purlin/age.txt"}, recipient
