"""examples/shared-database, on moto."""

import pytest

from tests.terraform.servers.aws import STACK_CONFIG

from .project import REPOSITORY


@pytest.mark.long
@pytest.mark.waits
def test_one_database_for_dev_and_prod(project, moto):
    rds, ssm, sqs = (moto.client(name) for name in ("rds", "ssm", "sqs"))
    moto.client("s3").create_bucket(Bucket="uploads")
    project.copy(REPOSITORY / "examples/shared-database").stacks("shared", "dev", "prod")
    pairs = " ".join(f"--plaintext {key}={value}" for key, value in STACK_CONFIG.items())
    for stack in ("shared", "dev", "prod"):
        project.run(f"config set-all -s {stack} --plaintext uploadsBucket=uploads {pairs}")

    project.fails("up --yes --skip-preview -s dev", "purlin up --stack shared")
    assert "QueueUrls" not in sqs.list_queues()
    project.run("up --all -s dev --yes")
    assert "database read (shared)" in project.run("up -s prod --yes").text

    (database,) = rds.describe_db_instances()["DBInstances"]
    assert (database["Engine"], database["DBInstanceClass"]) == ("postgres", "db.t3.micro")
    passwords, endpoint = set(), "{Address}:{Port}".format(**database["Endpoint"])
    for stack, retention in [("dev", "3600"), ("prod", "1209600")]:
        outputs = project.outputs_of(stack)
        login, place = outputs["DATABASE_URL"].split("@")
        passwords.add(login.removeprefix("postgres://shop:"))
        assert place == f"{endpoint}/{stack}"
        parameter = ssm.get_parameter(Name=f"/shop/{stack}/DATABASE_URL", WithDecryption=True)["Parameter"]
        assert parameter["Value"] == outputs["DATABASE_URL"]
        assert project.json(f"stack output --json -s {stack}")["DATABASE_URL"] == "[secret]"
        queue = sqs.get_queue_attributes(QueueUrl=outputs["queue"], AttributeNames=["All"])["Attributes"]
        assert queue["MessageRetentionPeriod"] == retention
    (password,) = passwords
    assert len(password) == 24 and len(sqs.list_queues()["QueueUrls"]) == 2
    assert project.ownership("prod") == {
        "password": "shared",
        "database": "shared",
        "uploads": "imported",
        "jobs": "dedicated",
        "database-url": "dedicated",
    }
    project.run("preview --all -s prod --expect-no-changes")

    project.run("destroy --yes --skip-preview -s dev")
    project.fails("destroy --yes --skip-preview -s shared", "prod still uses it")
    assert [each["DBInstanceArn"] for each in rds.describe_db_instances()["DBInstances"]] == [database["DBInstanceArn"]]
    project.run("destroy --all -s prod --yes")
    assert rds.describe_db_instances()["DBInstances"] == [] and moto.buckets() == {"uploads"}
    project.assert_hidden(password)
