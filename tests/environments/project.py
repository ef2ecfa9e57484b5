"""The project of tests/terraform, with shorthands for environments, and with OpenTofu beside it."""

import json
import shlex
import sys
import textwrap

from tests.cli.conftest import KIT, PURLIN
from tests.terraform import project as base
from tests.terraform.servers.process import tool

MARK, UP, REPOSITORY, wait_until = base.MARK, base.UP, base.REPOSITORY, base.wait_until


class Project(base.Project):
    def __init__(self, root):
        super().__init__(root, registry="127.0.0.1:1")
        self.temporary = root / "tmp"
        self.temporary.mkdir()
        self.env["TMPDIR"] = self.temporary

    def define(self, name, definition, command="init", code=0):
        text = textwrap.dedent(definition).lstrip("\n") if isinstance(definition, str) else json.dumps(definition)
        return self.run(f"env {command} {name} -f -", code, stdin=text).text

    def values(self, name, **env):
        """Not among what `assert_hidden` looks at, since `open` shows secrets."""
        values = self.json(f"env open {name}", **env)
        self.printed.pop()
        return values

    def revisions(self, name):
        return [each["number"] for each in self.json(f"env version history {name} --json")["revisions"]]

    def script(self, name, text):
        path = self.root / "bin" / name
        path.write_text(f"#!{sys.executable}\nimport os, signal, sys, time\n{textwrap.dedent(text)}")
        path.chmod(0o755)

    def spy_on_provider(self, variable):
        """Returns the file in which the lab provider leaves that variable's value."""
        seen, provider = self.root / "seen", shlex.join([sys.executable, str(KIT / "provider/pulumi-resource-lab")])
        self.plugin("lab", f'printf %s "${variable}" > {shlex.quote(str(seen))}; exec {provider} "$@"')
        return seen

    def use_tofu(self):
        for program in (PURLIN, tool("conda/bin/tofu")):
            (self.root / "bin" / program.name).symlink_to(program)
        settings = self.root / "tofurc"
        settings.write_text(f'provider_installation {{\n filesystem_mirror {{ path = "{self.mirror()}" }}\n}}\n')
        self.env |= {"TF_CLI_CONFIG_FILE": settings, "TG_NON_INTERACTIVE": "true", "TG_NO_AUTO_PROVIDER_CACHE_DIR": "1"}
        return self.use_real_providers()

    def use_terragrunt(self):
        (self.root / "bin/terragrunt").symlink_to(tool("terragrunt/bin/terragrunt"))
        return self

    def mirror(self):
        """The provisioned aws provider, under the host name that OpenTofu looks for."""
        (provider,) = {path.resolve() for path in tool("conda/plugins").glob("*/hashicorp/aws")}
        (namespace := self.root / "mirror/registry.opentofu.org/hashicorp").mkdir(parents=True)
        (platform,) = provider.glob("*/*")
        (namespace / "aws" / platform.parent.name).mkdir(parents=True)
        (namespace / "aws" / platform.relative_to(provider)).symlink_to(platform)
        return self.root / "mirror"

    def shell(self, script, code=0):
        process = self.start(f"-c {shlex.quote(script)}", cli="/bin/sh")
        text = "".join(process.communicate("", timeout=480))
        assert process.returncode == code, text
        return text
