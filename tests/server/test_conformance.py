"""The conformance kit, with the server as the backend."""

from functools import partial
from itertools import count

import pytest

from tests.cli.conftest import PURLIN
from tests.kit import CASES, SECRET_MARKER, Case, Sandbox, play_case

from .conftest import on_both_databases


class ServedSandbox(Sandbox):
    def __init__(self, server, root, case, cli, bytecode):
        super().__init__(root, case, cli, bytecode)
        self.server, self.looks = server, count()
        self._env |= server.variables(None, server.port)
        if any("PULUMI_CONFIG_PASSPHRASE" in step.env for step in case.steps):
            self._env["PURLIN_SECRETS_PROVIDER"] = "passphrase"
        elif not case.start_from:
            del self._env["PULUMI_CONFIG_PASSPHRASE"]
        if case.start_from:
            self.run_or_fail(f"stack copy --stack dev --to {server.url}", PULUMI_BACKEND_URL=self._backend.as_uri())

    def run_or_fail(self, command, **env):
        result = self.run(command, env)
        assert result.ok, result.stderr

    def backend_fingerprint(self):
        return next(self.looks)

    def leaking_files(self):
        return super().leaking_files() + ["the server's database or log"] * (SECRET_MARKER in self.server.stored())


@pytest.mark.long
@on_both_databases
@pytest.mark.parametrize("folder", CASES, ids=lambda folder: folder.name)
def test_case(folder, server, bytecode):
    problems = play_case(Case.load(folder), PURLIN, bytecode.parent, False, partial(ServedSandbox, server))
    assert not problems, "\n".join(problems)
    assert "demo/dev" in server.stored()
