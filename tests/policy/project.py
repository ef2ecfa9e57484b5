"""The project of tests/plans, with policy packs beside it."""

import textwrap

import yaml

from tests.plans import project as base
from tests.terraform.servers.process import tool

MARK, UP, REPOSITORY, SAVE, APPLY, thing = base.MARK, base.UP, base.REPOSITORY, base.SAVE, base.APPLY, base.thing
reference = base.reference
PACK = "--policy-pack ../pack"


def rule(condition, name="rule", type="lab:Thing", **keys):
    return {"name": name, "condition": condition} | ({"type": type} if type else {}) | keys


SMALL = rule("inputs.value < 10", "small", message="${resource.name} has ${inputs.value}")


class Project(base.Project):
    def rules(self, *rules, version="1.0.0"):
        pack = {"name": "pack", "version": version, "runtime": "cel", "rules": list(rules)}
        self.write("../pack/PulumiPolicy.yaml", yaml.safe_dump(pack))
        return self

    def python_pack(self, source):
        runtime = {"name": "python", "options": {"virtualenv": str(tool("policy"))}}
        self.write("../pack/PulumiPolicy.yaml", yaml.safe_dump({"runtime": runtime, "version": "1.0.0"}))
        self.write("../pack/__main__.py", "from pulumi_policy import *\n" + textwrap.dedent(source))
        return self

    def starter(self, template):
        """With the provisioned SDKs in place of an installation."""
        self.run(f"policy new {template} --dir ../pack --generate-only")
        if template == "python":
            (self.root / "pack/venv").symlink_to(tool("policy"))
        if template == "typescript":
            (self.root / "pack/node_modules").symlink_to(tool("npm/node_modules"))
        return self

    def findings(self, command=f"preview {PACK}", code=0, **env):
        """As (verdict, rule, resource)."""
        report = self.json(f"{command} --json", code=code, **env)
        found = report.get("policies", report)["findings"]
        return sorted((each["verdict"], each["rule"], each["urn"].split("::")[-1]) for each in found)

    def publish(self, code=0, key="security"):
        if not (self.root / "security").exists():
            self.run(f"policy trust security {self.key('security')}")
        return self.run(f"policy publish -C ../pack --key {self.root / key}", code).text

    def stack_names(self):
        return sorted(each["name"] for each in self.json("stack ls --json"))
