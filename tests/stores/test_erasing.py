"""Erasing what has become secret, on each kind of backend."""

import pytest

from tests.cli.conftest import MARK, UP
from tests.cli.test_secret_settings import advised

from .conftest import SERVED

PROGRAM = "config: {own: {type: string}, word: {type: string}}\noutputs: {own: '${own}', word: '${word}'}\n"
DEFINITION = f"values:\n  port: 5432\n  pulumiConfig: {{word: {MARK}-$$env}} # stays\n"


@pytest.mark.ci_cases("local")
def test_one_command_erases_from_states_history_and_revisions(team):
    team.run("env init team/base -f -", stdin=DEFINITION)
    team.yaml(PROGRAM).run("stack init dev")
    team.run("config env add team/base --yes")
    team.run(f"config set --plaintext own {MARK}-own")
    team.run(UP)

    team.run("env set team/base port 6543 --secret")
    of_environment = advised(team.run("env set team/base pulumiConfig.word another-value --secret"))
    of_stack = advised(team.run("config set --secret own another-value"))
    for command in ("stack diff 0 1", "stack export --version 1", "env get team/base@1", "env diff team/base@1"):
        assert MARK not in team.run(command).text, command
    team.run(of_stack if team.kind in ("local", "s3") else of_environment)

    assert team.json("env open team/base@1") == {"port": 5432, "pulumiConfig": {"word": f"{MARK}-$env"}}
    definition = team.run("env get team/base@1 --definition --show-secrets").stdout
    assert definition.count("fn::secret") == 2 and "# stays" in definition
    assert f"{MARK}-own" in team.run("stack export --version 1 --show-secrets").stdout
    if team.kind in SERVED:
        actions = [action for _, action, _ in team.server.audit("stack:demo/dev")]
        assert actions.count("stack.updated") == 1 and "secrets.erased" in actions
        team.assert_nothing_leaks(team.server.stored())
    else:
        # A copy has the history as it is stored.
        team.run(f"stack copy --to {team.backend.as_uri()}/copy")
        team.assert_nothing_leaks()
