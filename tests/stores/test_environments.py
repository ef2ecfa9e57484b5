"""Environments, on each kind of backend."""

import pytest

from tests.cli.conftest import MARK, UP

from .team import ending


@pytest.mark.ci_cases("local")
def test_an_environment_lives_its_whole_life(team):
    team.run("env init team/base -f -", stdin=f"values: {{pulumiConfig: {{word: {{fn::secret: {MARK}}}}}}}")
    team.run("env version tag team/base@stable")
    team.run("env init team/dev -f -", stdin="imports: [team/base@stable]")
    team.yaml("config: {word: {type: string}}\noutputs: {word: '${word}'}\n").run("stack init dev")
    team.run("config env add team/dev --yes")
    team.run(UP)
    assert team.outputs() == {"word": MARK}

    team.run("env rm team/base pulumiConfig.word", **team.colleague)
    team.fails("env version tag team/base@stable @2", "would break the stack organization/demo/dev")
    assert team.json("env dependents team/base --json")["stacks"][0]["outdated"]
    team.run("env version rollback team/base@1")
    team.run("env clone team/base copy --preserve-history")
    assert team.json("env open team/copy@3") == {"pulumiConfig": {"word": MARK}}
    team.run("env rm team/copy --yes")
    assert team.run("env ls", **team.colleague).stdout.split() == ["team/base", "team/dev"]
    team.run("env init team/copy")
    team.fails("env open team/copy@1", "removed and made again")
    assert team.json("env open team/copy@5") == {}


@pytest.mark.long
def test_writers_at_the_same_time_all_land_or_are_told(team):
    # Two that write the very same would both have landed.
    for number in range(4):
        team.write(f"{number}.yaml", f"# maker {number}\nvalues:\n")
    makers = [team.start(f"env init shared -f {number}.yaml") for number in range(4)]
    told = ["already exists" in maker.communicate()[1] for maker in makers]
    assert sorted(told) == [False, True, True, True]
    for writer in [team.start(f"env set shared k{number} {number}") for number in range(8)]:
        ending(writer, 0)
    assert team.json("env open shared") == {f"k{number}": number for number in range(8)}
    assert len(team.json("env version history shared --json")["revisions"]) == 9
