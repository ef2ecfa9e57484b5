"""Each service's own URLs, credentials and layout, and Pulumi beside purlin on them."""

import base64
import json
import re

import pytest

from tests.cli.conftest import PULUMI, UP

from .team import ending

NO_KEYS = {"AWS_ACCESS_KEY_ID": None, "AWS_SECRET_ACCESS_KEY": None}


@pytest.mark.long
@pytest.mark.parametrize("kind", ["s3", "azure"])
@pytest.mark.passphrase
def test_real_pulumi_opens_the_stack_afterwards_and_the_other_way_round(team_on, kind):
    team = team_on(kind).python('Thing("slow", value=Thing("quick", withToken=True, size=V).token, sleepMs=V)')
    team.env["PATH"] += f":{PULUMI.parent}"
    team.run("stack init dev", cli=PULUMI)
    killed = team.start(UP, env={"V": 60_000})
    while "slow" not in team.stored()[1]:
        assert killed.poll() is None
    killed.kill()
    killed.wait()
    assert "locked" in team.run(UP, code=255, cli=PULUMI).text
    team.run("refresh --yes --skip-preview --clear-pending-creates")
    team.run(UP, V=1)
    team.run("preview --expect-no-changes", cli=PULUMI, V=1)
    team.run(UP, cli=PULUMI, V=2)
    team.run(f"{UP} --expect-no-changes", V=2)
    for history in team.json("stack history --json", cli=PULUMI), team.json("stack history --json"):
        assert [update["result"] for update in history] == ["succeeded"] * 4 + ["failed"]


@pytest.mark.long
def test_postgres_has_pulumis_table_and_keys(team_on):
    team = team_on("postgres").init("a")
    query, table = team.server.server.query, team.bucket
    columns = f"SELECT column_name, data_type FROM information_schema.columns WHERE table_name = '{table}' ORDER BY 1"
    assert query(columns) == ["data|json", "key|text", "updated_at|timestamp with time zone"]
    (row,) = query(f"SELECT data FROM {table} WHERE key = 'postgres/.pulumi/meta.yaml'")
    assert base64.b64decode(json.loads(row)["data"]) == b"version: 1\n"

    url = team.env["PULUMI_BACKEND_URL"]
    without_password = re.sub(":s3cr3t[^@]*", "", url)
    team.run("stack export", PULUMI_BACKEND_URL=without_password, PGPASSWORD=re.search("s3cr3t[^@]*", url)[0])
    wrong = team.fails(
        "stack ls", "password authentication failed", PULUMI_BACKEND_URL=url.replace("s3cr3t", "s3cr3t2")
    )
    assert "s3cr3t" not in wrong + team.run(f"login '{url}'").text + team.run("logout").text
    team.fails("stack ls", "only letters", code=2, PULUMI_BACKEND_URL=f"{url}%22%3Bdrop")


def test_s3_credentials_come_from_the_usual_places(s3):
    s3.init("a")
    url, user, secret = f"s3://{s3.bucket}/team", s3.server.USER, s3.server.SECRET
    endpoint = f"http://127.0.0.1:{s3.server.port}"
    (aws := s3.root / "home/.aws").mkdir()
    (aws / "credentials").write_text(f"[team]\naws_access_key_id = {user}\naws_secret_access_key = {secret}\n")
    (aws / "keys.json").write_text(json.dumps({"Version": 1, "AccessKeyId": user, "SecretAccessKey": secret}))
    (aws / "config").write_text(
        f"[profile team]\nendpoint_url = {endpoint}\n[profile tool]\ncredential_process = cat {aws}/keys.json\n"
    )
    for variables in [
        {"PULUMI_BACKEND_URL": f"{url}?awssdk=v2&profile=team", "AWS_SECRET_ACCESS_KEY": "overruled"},
        {"PULUMI_BACKEND_URL": url, "AWS_PROFILE": "tool", "AWS_ENDPOINT_URL_S3": endpoint} | NO_KEYS,
    ]:
        assert len(s3.json("stack ls --json", AWS_ENDPOINT_URL=endpoint, **variables)) == 1
    s3.fails("stack ls", "no AWS credentials", **NO_KEYS)
    s3.fails("stack ls", "403", "SignatureDoesNotMatch", AWS_SECRET_ACCESS_KEY="wrong")
    s3.fails("stack ls", "`regoin`", "region", code=2, PULUMI_BACKEND_URL=f"{url}?endpoint={endpoint}&regoin=x")


@pytest.mark.long
def test_an_azure_connection_string(team_on):
    team = team_on("azure").init("a")
    account, key, port = team.server.ACCOUNT, team.server.KEY, team.server.port
    connection = f"AccountName={account};AccountKey={key};BlobEndpoint=http://127.0.0.1:{port}/{account};"
    variables = {
        "AZURE_STORAGE_ACCOUNT": None,
        "AZURE_STORAGE_KEY": None,
        "AZURE_STORAGE_CONNECTION_STRING": connection,
    }
    assert len(team.json("stack ls --json", PULUMI_BACKEND_URL=f"azblob://{team.bucket}/team", **variables)) == 1


@pytest.mark.parametrize("kind", ["s3", "azure", "gcs"])
def test_a_bucket_that_does_not_exist_is_not_an_empty_one(team_on, kind):
    team = team_on(kind).chain("a")
    team.fails("stack ls", "404", **team.server.variables("no-such-bucket", team.server.port))


@pytest.mark.parametrize("ignored", [b"if-none-match", b"if-match"])
def test_a_store_that_ignores_a_condition_is_refused(s3, ignored):
    s3.init("a")
    whole_bucket = [f"arn:aws:s3:::{s3.bucket}{end}" for end in ("", "/*")]
    everyone = {"Effect": "Allow", "Principal": "*", "Action": "s3:*", "Resource": whole_bucket}
    policy = {"Version": "2012-10-17", "Statement": [everyone]}
    s3.server.client.put_bucket_policy(Bucket=s3.bucket, Policy=json.dumps(policy))
    s3.env["PULUMI_BACKEND_URL"] += "&anonymous=true"
    s3.relay.on_request = lambda chunk, _: chunk.replace(ignored + b":", b"x-ignored:")
    for command in (UP, "stack init other"):
        s3.fails(command, "does not honour conditional writes")
    assert not (s3.folder / "made").exists() and not s3.server.keys(s3.bucket, ".purlin/")
    assert s3.stored() == ("", ""), "it can still be read"


@pytest.mark.long
@pytest.mark.parametrize("kind", ["s3", "azure", "gcs"])
def test_a_busy_server_is_asked_again(team_on, kind):
    team, answers = team_on(kind), []

    def sometimes_busy(chunk):
        if chunk.startswith(b"HTTP/1.1 "):
            answers.append(chunk)
            if len(answers) % 7 == 0:
                status = [b"503", b"500", b"429"][len(answers) % 3]
                return b"HTTP/1.1 " + status + b" Busy\r\nContent-Length: 0\r\nConnection: close\r\n\r\n"
        return chunk

    team.relay.on_answer = sometimes_busy
    team.init("a", "b").run(UP)
    assert (team.made(), team.stored()) == (["a", "b"], ("a b", "")) and len(answers) > 21


@pytest.mark.parametrize("harm", ["damage", "loss"])
def test_harm_to_a_batch_is_reported_and_nothing_is_discarded(s3, harm):
    killed = s3.init("a", "b").start_until("b")
    killed.kill()
    ending(killed, -9)
    client, batches = s3.server.client, s3.server.keys(s3.bucket, ".purlin/batches/")
    whole = client.get_object(Bucket=s3.bucket, Key=batches[1])["Body"].read()
    if harm == "damage":
        client.put_object(Bucket=s3.bucket, Key=batches[1], Body=whole.replace(b"urn", b"urN", 1))
    else:
        client.delete_object(Bucket=s3.bucket, Key=batches[1])
    for command in ("stack export", UP, "cancel --yes"):
        s3.fails(command, "is damaged" if harm == "damage" else "the journal lacks", "nothing has been discarded")

    client.put_object(Bucket=s3.bucket, Key=batches[1], Body=whole)
    s3.run("cancel --yes")
    assert s3.stored() == ("a", "b")
    assert len(s3.server.keys(s3.bucket, ".purlin/batches/")) == 1, "only the seal is left"
