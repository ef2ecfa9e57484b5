"""The project of tests/applications, in a git repository and with plans."""

import json

import jsonschema

from tests.applications import project as base
from tests.terraform.servers.process import tool

MARK, UP, REPOSITORY, thing, reference = base.MARK, base.UP, base.REPOSITORY, base.thing, base.reference
SAVE, APPLY = "preview --save-plan ../plan.json", "up --yes --plan ../plan.json"
SCHEMA = json.loads((REPOSITORY / "crates/plans/plan.schema.json").read_text())


class Project(base.Project):
    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.offer(tool("workflows/bin/git"))

    @property
    def plan_file(self):
        return self.folder.parent / "plan.json"

    def plan(self):
        plan = self.json("plan show --json ../plan.json")
        jsonschema.validate(plan, SCHEMA)
        return plan

    def steps(self):
        (stack,) = self.plan()["stacks"]
        return {each["urn"].split("::")[-1]: each for each in stack["steps"] if "pulumi:pro" not in each["urn"]}

    def stored(self):
        """Without the empty files that locks are taken on."""
        return {path: content for path, content in super().stored().items() if path.suffix != ".lock"}

    def refuses(self, command, *phrases, **options):
        """Neither the backend nor the cloud changes."""
        self.changes()
        before = self.stored()
        text = self.fails(command, *phrases, **options)
        assert (self.stored(), self.changes()) == (before, [])
        return text

    def key(self, name):
        return self.run(f"plan keygen {self.root / name}").stdout.strip()

    def sign(self, *names):
        for name in names:
            self.run(f"plan sign ../plan.json --key {self.root / name}")

    def git(self, command):
        identity = "-c user.name=Tester -c user.email=tester@example.com -c init.defaultBranch=main"
        process = self.start(f"{identity} {command}", cli=tool("workflows/bin/git"))
        stdout, stderr = process.communicate()
        assert process.returncode == 0, stderr
        return stdout.strip()

    def commit(self, message):
        for command in ("init", "add --all", f"commit --allow-empty --message '{message}'"):
            self.git(command)
        return self.git("rev-parse HEAD")
