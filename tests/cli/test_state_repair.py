"""`state repair`, whose results real Pulumi must take."""

import json

import pytest

from .conftest import PULUMI, UP, urn

PROGRAM = """
    east = Provider("east", region="east", apiKey=pulumi.Output.secret("s3cr3t-key"))
    group = Group("group")
    db = Thing("db", Opts(parent=group, provider=east), value=pulumi.Output.secret("s3cr3t"))
    client = Thing("client", value=db.arn)
    Thing("last", Opts(depends_on=[client]))
"""
NO_KEY = {"PULUMI_CONFIG_PASSPHRASE": None}


@pytest.fixture
def deployed(project):
    project.python(PROGRAM).env["PATH"] += f":{PULUMI.parent}"
    project.run(UP)
    return project


def export_of(project, records):
    return json.dumps({"version": 3, "deployment": project.deployment() | {"resources": list(records)}})


@pytest.mark.passphrase
def test_every_kind_of_fault_is_repaired_and_no_object_is_lost(deployed):
    sound, objects = deployed.checkpoint.read_bytes(), deployed.objects()
    assert "already valid" in deployed.run("state repair", **NO_KEY).stderr
    assert deployed.checkpoint.read_bytes() == sound

    records = deployed.records()
    del records["group"]
    records["db"] |= {"dependencies": [urn("last"), urn("ghost")], "deletedWith": urn("ghost")}
    records["client"] |= {"propertyDependencies": {"value": [urn("ghost")]}}
    records["last"]["provider"] += "-stale"
    broken = export_of(deployed, [*reversed(records.values()), records["client"]])
    deployed.fails("stack import", "--force", stdin=broken)
    deployed.run("stack import --force", stdin=broken)
    assert len(deployed.deployment()["resources"]) == len(records) + 1
    deployed.fails("preview", "purlin state repair")
    deployed.fails("state protect --all", "purlin state repair")
    assert "integrity" in deployed.run("preview", code=255, cli=PULUMI).text

    invalid = deployed.checkpoint.read_bytes()
    plan = deployed.fails("state repair", "--yes", code=2, **NO_KEY)
    for deed in [
        "put it under the stack",
        "closes a cycle",
        "drop its deletedWith",
        "second record",
        "use the provider",
    ]:
        assert deed in plan, plan
    assert deployed.checkpoint.read_bytes() == invalid
    deployed.run("state repair --yes", **NO_KEY)
    assert invalid in [path.read_bytes() for path in deployed.backend.glob(".pulumi/backups/demo/dev/*")]
    assert "already valid" in deployed.run("state repair").stderr

    # Only the component is made again: its child has kept its URN.
    assert deployed.json("preview --json")["changeSummary"] == {"create": 1, "same": 5}
    assert "1 created" in deployed.run(UP, cli=PULUMI).stdout
    assert deployed.objects() == objects


@pytest.mark.long
@pytest.mark.passphrase
def test_a_lost_provider_comes_from_the_history_or_from_the_user(deployed):
    records = deployed.records()
    east = records.pop("east")
    deployed.run("stack import --force", stdin=export_of(deployed, records.values()))
    assert "from the stack's history" in deployed.run("state repair --yes", **NO_KEY).stdout
    assert deployed.records()["east"]["id"] == east["id"]
    deployed.run("preview --expect-no-changes", cli=PULUMI)

    records["db"]["provider"] = f"{urn('west', 'pulumi:providers:lab')}::unheard-of"
    deployed.run("stack import --force", stdin=export_of(deployed, [east, *records.values()]))
    invalid = deployed.checkpoint.read_bytes()
    deployed.fails("state repair --yes", "nothing was changed", records["db"]["urn"], f"--provider '{east['urn']}'")
    deployed.fails(f"state repair --yes --provider {urn('last')}", "has no provider")
    assert deployed.checkpoint.read_bytes() == invalid
    deployed.run(f"state repair --yes --provider {east['urn']}")
    deployed.run("preview --expect-no-changes")


@pytest.mark.long
@pytest.mark.passphrase
def test_a_second_object_under_one_urn_is_kept_until_someone_decides(deployed):
    records = deployed.records()
    (deployed.root / "cloud/objects/last-0.json").write_text("{}")
    older = records["last"] | {"id": "last-0", "modified": "2020-01-01T00:00:00Z"}
    deployed.run("stack import --force", stdin=export_of(deployed, [older, *records.values()]))
    warning = deployed.run("state repair --yes").stderr
    assert deployed.records()["last"]["id"] == "last-1"
    deployed.fails(UP, "`last-duplicate` would be deleted, but it is protected")
    assert "protected" in deployed.run("preview", code=255, cli=PULUMI).text
    assert "last-0" in deployed.objects()

    deployed.run(warning.split("or run purlin ")[1].split(" so that")[0])
    deployed.run(UP)
    assert deployed.objects() == ["client-1", "db-1", "last-1"]
