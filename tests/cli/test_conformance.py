"""The conformance kit, with an age key unless a case is about passphrases. The long tier also runs it unchanged."""

import pytest

from tests import passphrases
from tests.kit import CASES, Case, Sandbox, play_case

from .conftest import LAB, LEAN_PLUGIN, PURLIN


class QuickSandbox(Sandbox):
    def __init__(self, root, case, cli, bytecode):
        super().__init__(root, case, cli, bytecode)
        self._shim("pulumi-resource-lab", str(LEAN_PLUGIN), str(LAB))
        if not case.start_from and not any("PULUMI_CONFIG_PASSPHRASE" in step.env for step in case.steps):
            self._env |= passphrases.variables()


@pytest.mark.ci_cases(
    "aliases",
    "assets",
    "existing-stack",
    "import-option",
    "invokes",
    "lifecycle",
    "protect",
    "refresh-drift",
    "replace-delete-first",
    "secrets",
    "target",
)
@pytest.mark.parametrize("folder", CASES, ids=lambda folder: folder.name)
def test_case(folder, bytecode):
    problems = play_case(Case.load(folder), PURLIN, bytecode.parent, False, QuickSandbox)
    assert not problems, "\n".join(problems)
