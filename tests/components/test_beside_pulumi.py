"""A stack with components passes between the real Pulumi CLI and purlin."""

import pytest

from .project import PURLIN, REPOSITORY, UP

PULUMI = REPOSITORY / ".tools/bin/pulumi"


@pytest.mark.long
@pytest.mark.passphrase
def test_the_two_take_turns(project):
    project.env["PATH"] += f":{PULUMI.parent}"
    project.copy_package("kit")
    project.python("""
        pair = Remote("kit:index:Pair", "pair", value=[V, Thing("first", withToken=True).token])
        Thing("last", value=pair.arn)
    """).settings("python", "plugins: {providers: [{name: kit, path: ./kit}]}")
    project.run("stack init dev", cli=PULUMI)
    for version, (one, other) in enumerate([(PULUMI, PURLIN), (PURLIN, PULUMI)], start=1):
        project.run(UP, cli=one, V=version)
        assert project.calls()
        urns = {each["urn"] for each in project.deployment()["resources"]}
        project.run(f"{UP} --expect-no-changes", cli=other, V=version)
        assert project.calls() == []
        assert {each["urn"] for each in project.deployment()["resources"]} == urns
    project.assert_nothing_leaks()
