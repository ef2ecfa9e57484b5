import json
import threading

from tests.keys.vault import ROOT_TOKEN
from tests.terraform.servers.web import serving

from .project import MARK, UP

ROLE = "arn:aws:iam::123456789012:role/deploy"
OUTPUTS = {"id": {"value": "z1", "type": "string"}, "pw": {"value": MARK, "type": "string", "sensitive": True}}
STATE = json.dumps({"version": 4, "outputs": OUTPUTS, "resources": [{"padding": "x" * 2_000_000}]}).encode()


def opens(source, **inputs):
    return {f"fn::open::{source}": inputs}


def secrecy(project, name, key):
    detailed = project.json(f"env open {name} {key} -f detailed")["value"]
    return {name for name, each in detailed.items() if each.get("secret")}


def test_vault(project, vault):
    vault.post("secret/data/shop", data={"password": MARK})
    read = {"whole": {"path": "secret/data/shop"}, "one": {"path": "secret/data/shop", "field": "password"}}
    login = {"address": vault.env["VAULT_ADDR"], "token": {"fn::secret": ROOT_TOKEN}}
    project.define("given", {"values": {"v": opens("vault-secrets", login=login, read=read)}})
    project.define("ambient", {"values": {"v": opens("vault-secrets", read=read)}})
    assert project.json("env get given --value json") == {"v": "[unknown]"}
    project.env["VAULT_CACERT"] = vault.authority
    values = project.values("given")["v"]
    assert values["one"] == values["whole"]["data"]["password"] == MARK
    assert project.values("ambient", **vault.env)["v"] == values
    project.fails("env open ambient", "403", "default/ambient:", **vault.env | {"VAULT_TOKEN": f"{MARK}-wrong"})
    project.run("""env set ambient 'v["fn::open::vault-secrets"].read.one.path' secret/shop""")
    project.fails("env open ambient", "`one`", "404", "MOUNT/data/NAME", **vault.env)
    assert project.run("env run given -- echo ${v.one}").stdout == "[secret]\n"
    project.assert_hidden(MARK)


def test_secrets_manager_and_parameter_store_with_a_login(project, moto):
    secrets, parameters = moto.client("secretsmanager", "eu-west-1"), moto.client("ssm", "eu-west-1")
    secrets.create_secret(Name="db", SecretString="old")
    secrets.put_secret_value(SecretId="db", SecretString=json.dumps({"password": MARK}))
    secrets.create_secret(Name="blob", SecretBinary=b"bytes")
    for name, kind, value in [("plain", "String", "p"), ("list", "StringList", "a,b"), ("safe", "SecureString", MARK)]:
        parameters.put_parameter(Name=f"/shop/{name}", Type=kind, Value=value)
    common = {"region": "eu-west-1", "login": "${login}"}
    get = {
        "db": {"secretId": "db"},
        "old": {"secretId": "db", "versionStage": "AWSPREVIOUS"},
        "b": {"secretId": "blob"},
    }
    names = {name: {"name": f"/shop/{name}", "decrypt": True} for name in ("plain", "list", "safe")}
    values = {
        "login": opens("aws-login", static={"accessKeyId": "testing", "secretAccessKey": "testing"}),
        "secrets": opens("aws-secrets", get=get, **common),
        "parameters": opens("aws-parameter-store", get=names, **common),
        "db": {"fn::fromJSON": "${secrets.db}"},
    }
    project.define("aws", {"values": values})
    project.env |= {"AWS_ACCESS_KEY_ID": None, "AWS_SECRET_ACCESS_KEY": None}
    opened = project.values("aws")
    assert (opened["db"]["password"], opened["secrets"]["old"], opened["secrets"]["b"]) == (MARK, "old", "bytes")
    assert opened["parameters"] == {"plain": "p", "list": ["a", "b"], "safe": MARK}
    assert secrecy(project, "aws", "parameters") == {"safe"} and secrecy(project, "aws", "secrets") == set(get)
    secrets.delete_secret(SecretId="blob", ForceDeleteWithoutRecovery=True)
    project.fails("env open aws", "aws-secrets: `b`", "ResourceNotFoundException")


def test_a_role_is_assumed_with_a_token_or_with_the_users_credentials(project, moto):
    project.define("aws", {"values": {"login": opens("aws-login", oidc={"roleArn": ROLE, "sessionName": "ci"})}})
    project.write("token", "a.b.c\n")
    nobody = {"AWS_ACCESS_KEY_ID": None, "AWS_SECRET_ACCESS_KEY": None}

    def github(_method, path, headers, _body):
        is_right = path.endswith("?v=1&audience=sts.amazonaws.com") and headers["authorization"] == "Bearer job"
        return 200 if is_right else 403, {}, b'{"value": "a.b.c"}'

    with serving(github) as host:
        job = {"ACTIONS_ID_TOKEN_REQUEST_URL": f"http://{host}/token?v=1", "ACTIONS_ID_TOKEN_REQUEST_TOKEN": "job"}
        for variables in ({}, nobody | {"AWS_WEB_IDENTITY_TOKEN_FILE": "token"}, nobody | job):
            login = project.values("aws", **variables)["login"]
            assert login["accessKeyId"].startswith("ASIA") and login["sessionToken"]
    assert secrecy(project, "aws", "login") == {"secretAccessKey", "sessionToken"}
    project.fails("env open aws", "no OIDC token and no AWS credentials", **nobody)


def test_terraform_state_in_s3(project, moto):
    s3, place = moto.client("s3"), {"Bucket": "states", "Key": "env:/prod/dns zone.tfstate"}
    s3.create_bucket(Bucket="states")
    backend = {"s3": {"bucket": "states", "key": place["Key"], "region": "us-east-1"}}
    project.define("tf", {"values": {"tf": opens("terraform-state", backend=backend)}})
    project.fails("env open tf", "there is no state at s3://states/env:/prod")
    for body, phrase in [(b'{"encrypted_data": "x"}', "encrypted"), (STATE[:200], "not a state")]:
        s3.put_object(Body=body, **place)
        assert MARK not in project.fails("env open tf", phrase)
    s3.put_object(Body=STATE, **place)
    assert project.values("tf") == {"tf": {"outputs": {"id": "z1", "pw": MARK}}}
    assert secrecy(project, "tf", "tf.outputs") == {"pw"}


def test_terraform_state_in_a_remote_backend(project):
    def answer(_method, path, headers, _body):
        version = {"attributes": {"hosted-state-download-url": f"http://{host}/download"}}
        bodies = {
            "/api/v2/organizations/acme/workspaces/dns": b'{"data": {"id": "ws-1"}}',
            "/api/v2/workspaces/ws-1/current-state-version": json.dumps({"data": version}).encode(),
            "/download": STATE,
        }
        return (200, {}, bodies[path]) if headers.get("authorization") == "Bearer t0ken" else (401, {}, b"")

    with serving(answer) as host:
        remote = {"hostname": f"http://{host}", "organization": "acme", "workspace": "dns", "token": "t0ken"}
        project.define("tf", {"values": {"tf": opens("terraform-state", backend={"remote": remote})}})
        assert project.values("tf")["tf"]["outputs"]["id"] == "z1"


def test_the_outputs_of_stacks(project):
    project.yaml(f"outputs: {{port: 80, pw: {{fn::secret: {MARK}}}}}").run(UP)
    project.define("all", {"values": {"s": opens("pulumi-stacks", stacks={"net": {"stack": "demo/dev"}})}})
    assert project.values("all") == {"s": {"net": {"port": 80, "pw": MARK}}}
    assert secrecy(project, "all", "s.net") == {"pw"}


def test_sources_are_opened_at_the_same_time_and_once_each(project):
    meeting, asked = threading.Barrier(3, timeout=12), []

    def vault(_method, path, _headers, _body):
        asked.append(path)
        meeting.wait()
        return 200, {}, b'{"data": {"k": "v"}}'

    def reads(*paths):
        return opens("vault-secrets", read={path: {"path": path} for path in paths})

    project.define("base", {"values": {"one": reads("a")}})
    project.define("left", {"imports": ["base"], "values": {"two": reads("b", "c"), "copy": "${one}"}})
    project.define("top", {"imports": ["left", "base"], "values": {"again": reads("a")}})
    with serving(vault) as host:
        assert project.values("top", VAULT_ADDR=f"http://{host}")["again"] == {"a": {"k": "v"}}
    assert sorted(asked) == ["/v1/a", "/v1/b", "/v1/c"]
