"""A project whose resources are lines in a file, and whose creates can be held up."""

import json

from tests.cli.conftest import UP, Project, wait_until

CREATE = 'touch "$0.begun"; while [ -e "$0.held" ]; do sleep 0.02; done; echo "$0" >> made; echo "$SECRET"'
LOCKED = "the stack is currently locked by tester@"


class Team(Project):
    """Commands go through the relay. With `**team.colleague` they come from another machine, past it."""

    def __init__(self, root, bytecode, kind):
        super().__init__(root, bytecode)
        self.kind, self.started = kind, []
        self.env["PULUMI_STACK"] = "dev"
        self.colleague = {"PULUMI_HOME": root / "home/colleague", "USER": "colleague"}

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self.started:
            process.kill()
            process.wait()

    def start(self, *arguments, **options):
        self.started.append(super().start(*arguments, **options))
        return self.started[-1]

    def chain(self, *names):
        resources = {}
        for before, name in zip((None, *names), names, strict=False):
            environment = {"SECRET": {"fn::secret": "${secret}"}}
            properties = {"create": CREATE.replace("$0", name), "environment": environment}
            options = {"dependsOn": [f"${{{before}}}"] if before else []}
            resources[name] = {"type": "purlin:exec:Command", "properties": properties, "options": options}
        self.yaml(f"variables: {{secret: s3cr3t-value}}\nresources: {json.dumps(resources)}\n")
        return self

    def init(self, *names):
        self.chain(*names).run("stack init dev")
        return self

    def start_until(self, name, command=UP, **env):
        """Returns while the create of `name` is held up."""
        (self.folder / f"{name}.held").touch()
        process = self.start(command, env=env)
        wait_until(lambda: (self.folder / f"{name}.begun").exists() or process.poll() is not None)
        assert process.poll() is None, process.communicate()
        return process

    def let_go(self, name):
        (self.folder / f"{name}.held").unlink()

    def made(self):
        return self.read("made").split()

    def stored(self, **env):
        """The names of the resources, and those of the pending operations."""
        deployment = self.json("stack export", **env)["deployment"]
        pending = [each["resource"] for each in deployment.get("pending_operations", [])]
        commands = [each for each in deployment.get("resources", []) if each["type"] == "purlin:exec:Command"]
        return tuple(" ".join(each["urn"].split("::")[-1] for each in group) for group in (commands, pending))


def ending(process, code):
    text = "".join(process.communicate(timeout=180))
    assert process.returncode == code, text
    assert "s3cr3t" not in text
    return text
