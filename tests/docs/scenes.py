"""What each page takes its reader to have. A page that is not named here gets a project that is deployed."""

import io
import json
import re
import shlex
import shutil
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

from tests import passphrases
from tests.cli.conftest import PURLIN, REPOSITORY, UP
from tests.keys.vault import vault_server
from tests.plans.services import GitHub
from tests.plans.services import serving as serving_comments
from tests.server.test_identity import CiSystem
from tests.terraform.servers.postgres import postgres_server
from tests.terraform.servers.process import tool
from tests.terraform.servers.purlin import Server
from tests.terraform.servers.registry import registry_server
from tests.terraform.servers.web import serving

SCENES = {}
PASSWORD = "purlin:random:Password"
PROGRAM = {"runtime": "yaml", "resources": {"db": {"type": PASSWORD}}, "outputs": {"password": "${db.result}"}}


def scene(*pages):
    def register(set_up):
        SCENES.update(dict.fromkeys(pages, set_up))
        return set_up

    return register


def project(reader, *stacks):
    reader.write_json("Pulumi.yaml", {"name": "shop"} | PROGRAM)
    for stack in stacks:
        reader.run(f"stack init {stack}")


def deployed(reader):
    project(reader)
    reader.run(UP)


def on_aws(reader, *buckets):
    moto = reader.fixture("empty_moto")
    reader.env |= moto.env | {"AWS_REGION": "us-east-1"}
    for bucket in buckets:
        moto.client("s3").create_bucket(Bucket=bucket)
    return moto


def on_a_server(reader, *flags):
    server = reader.cleanup.enter_context(Server(reader.root / "server", *flags).running())
    reader.env |= server.variables(None, server.port) | {"PURLIN_SECRETS_PROVIDER": None}
    reader.stand_ins["https://purlin.example.com"] = server.url
    return server


def web_server(reader, answer):
    return f"http://{reader.cleanup.enter_context(serving(answer))}"


def repository(reader, folder, files):
    """Returns its URL."""
    for name, content in files.items():
        reader.write_json(f"../{folder}/{name}", content)
    identity = "-c user.name=Tester -c user.email=tester@example.com"
    for command in ("init --initial-branch main", "add --all", "commit --message first", "tag v1.2.0"):
        reader.run(f"-C ../{folder} {identity} {command}", cli=tool("workflows/bin/git"))
    return (reader.root / folder).as_uri()


def plugin_releases(reader):
    """Returns the URL of a server that has every plugin, and is the default source."""

    def answer(_method, path, *_):
        found = re.search(r"(pulumi-resource-(\w+))-v.*\.tar\.gz$", path)
        if not found:
            return 404, {}, b""
        command = shlex.join([sys.executable, str(Path(__file__).with_name("provider.py")), found[2]])
        script, member = f"#!/bin/sh\nexec {command}\n".encode(), tarfile.TarInfo(found[1])
        member.size, member.mode = len(script), 0o755
        with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w:gz") as archive:
            archive.addfile(member, io.BytesIO(script))
        return 200, {}, packed.getvalue()

    url = web_server(reader, answer)
    reader.env["PULUMI_PLUGIN_DOWNLOAD_URL_OVERRIDES"] = f"^github://.*={url}"
    reader.env["PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION"] = None
    return url


def terraform_releases(reader, *sources):
    """Each is a script that runs the real provider, which is too large to be packed each time."""
    registry = reader.cleanup.enter_context(registry_server())
    reader.env["PURLIN_REGISTRY"] = registry.host
    for source in sources:
        (real,) = tool("conda/plugins").rglob(f"terraform-provider-{source.split('/')[1]}_v*")
        member = zipfile.ZipInfo(real.name)
        member.external_attr = 0o100755 << 16
        with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
            archive.writestr(member, f"#!/bin/sh\nexec {shlex.quote(str(real))}\n")
        registry.publish(source, real.name.split("_v")[1], packed.getvalue())


@scene("README.md")
def checkout(reader):
    shutil.copytree(REPOSITORY / "examples/quickstart", reader.folder / "examples/quickstart")


@scene("access.md")
def access(reader):
    on_a_server(reader)
    issuer = CiSystem()
    issuer.url = web_server(reader, issuer.answer)
    reader.stand_ins |= dict.fromkeys(
        ["https://acme.okta.com", "https://token.actions.githubusercontent.com"], issuer.url
    )
    reader.write("client-secret.txt", "s3cr3t")
    reader.write("token.jwt", issuer.token(sub="repo:acme/shop:ref:refs/heads/main"))


@scene("applications.md")
def application(reader):
    reader.write("Purlin.yaml", reader.shown("yaml"))
    for name in ("network", "app", "cdn"):
        reader.write_json(f"{name}/Pulumi.yaml", {"name": name} | PROGRAM)


@scene("artifacts.md")
def built(reader):
    project(reader, "prod", "dev")
    reader.write("dist/handler.zip", "what a build has made")


@scene("plans.md")
def with_manifests(reader):
    built(reader)
    reader.run("artifact add dist/handler.zip --manifest dist/shop.yaml")


@scene("backends.md")
def with_a_bucket(reader):
    deployed(reader)
    on_aws(reader, "acme-state")


@scene("bindings.md")
def with_packages(reader):
    reader.run("new rust --generate-only --name shop")
    plugin_releases(reader)
    terraform_releases(reader, "hashicorp/aws", "hashicorp/time")
    reader.run("plugin install terraform hashicorp/aws")
    reader.write_json("../service/PulumiPlugin.yaml", {"runtime": "yaml", "components": {"Service": {}}})
    reader.write_json("schema.json", {"name": "widgets", "resources": {"widgets:index:Widget": {}}})


@scene("deployments.md")
def with_workers(reader):
    server = on_a_server(reader, "--allow-git", "file://*")
    project(reader, "dev")
    files = {"infra/Pulumi.yaml": {"name": "shop"} | PROGRAM}
    reader.stand_ins["https://github.com/acme/shop"] = repository(reader, "shop", files)

    @reader.before("deployment approve")
    def someone_else_submits():
        server.call("PUT /api/stacks/shop/dev/protection", {"requireApproval": True})
        reader.write_json("Pulumi.yaml", {"name": "shop", "runtime": "yaml"})
        number = reader.run("up --remote --remote-detach", **server.user("other", "deploy *").env).stdout
        server.reaches(int(number), "awaitingApproval")


@scene("environments.md")
def beside_opentofu(reader):
    project(reader, "dev")
    reader.write("migrate", '#!/bin/sh\ntest "$DB_PASSWORD" = hunter2\n')
    (reader.folder / "migrate").chmod(0o755)
    outputs = {"zone_id": {"value": "Z1", "type": "string"}}
    reader.write_json("terraform.tfstate", {"version": 4, "serial": 1, "lineage": "a", "outputs": outputs})


@scene("going-back.md")
def with_history(reader):
    deployed(reader)
    reader.run(UP)
    reader.run(f"stack init organization/data/prod -C {reader.home}")
    reader.stand_ins["aws:rds/instance:Instance"] = PASSWORD


@scene("install.md")
def with_an_archive(reader):
    release = [sys.executable, REPOSITORY / "dev/release", "--binary", PURLIN, "--level", "0", "--out", reader.folder]
    subprocess.run(release, check=True, capture_output=True)


@scene("interrupted.md")
def with_an_orphan(reader):
    web = {"type": "purlin:exec:Command", "properties": {"create": "true"}}
    reader.write_json("Pulumi.yaml", {"name": "shop", "runtime": "yaml", "resources": {"web": web}})
    reader.run(UP)
    reader.stand_ins["aws:ec2/instance:Instance"] = web["type"]
    path = reader.home / ".pulumi/stacks/shop/dev.json"
    checkpoint = json.loads(path.read_text())
    state = checkpoint["checkpoint"]["latest"]
    record = {key: value for key, value in state["resources"].pop().items() if key not in ("id", "outputs")}
    state["pending_operations"] = [{"type": "creating", "resource": record}]
    for alternative in ("--import-pending-creates", "--clear-pending-creates"):
        reader.before(alternative)(lambda: path.write_text(json.dumps(checkpoint)))


@scene("plugins.md")
def with_releases(reader):
    reader.stand_ins["https://plugins.example.com"] = plugin_releases(reader)


@scene("policy.md")
def with_levels(reader):
    project(reader, "prod")
    reader.write("levels.json", reader.shown("json"))

    @reader.before("policy analyze")
    def enable_the_pack():
        key = reader.run("plan keygen ../key.pem").stdout
        for command in (f"trust security {key}", "publish -C policies --key ../../key.pem", "enable policies"):
            reader.run(f"policy {command}")
        reader.run("preview --save-plan plan.json")
        reader.run("stack export --file export.json")


@scene("policy-publishing.md")
def with_a_pack(reader):
    project(reader, "prod")
    rule = {"name": "no-open-ingress", "type": "aws:ec2:SecurityGroup", "condition": "!has(inputs.ingress)"}
    pack = {"name": "company", "version": "1.0.0", "runtime": "cel", "rules": [rule]}
    reader.write_json("policies/PulumiPolicy.yaml", pack)
    reader.write_json("prod.json", {"all": "mandatory"})


@scene("review.md")
def in_a_pull_request(reader):
    deployed(reader)
    reader.env |= reader.cleanup.enter_context(serving_comments(GitHub())).variables()


@scene("secrets.md")
def with_key_services(reader):
    project(reader)
    kms = on_aws(reader).client("kms", "eu-west-1")
    kms.create_alias(AliasName="alias/stacks", TargetKeyId=kms.create_key()["KeyMetadata"]["KeyId"])
    (folder := reader.root / "vault").mkdir()
    reader.env |= reader.cleanup.enter_context(vault_server(folder)).env
    reader.stand_ins["age1SECOND"] = passphrases.RECIPIENT
    for name in ("age1FIRST", "age1THIRD"):
        own = reader.run("age-recipient", PULUMI_HOME=reader.root / name, PURLIN_AGE_KEY_FILE=None)
        reader.stand_ins[name] = own.stdout.strip()
    reader.write("new-passphrase.txt", "another")
    reader.before("new-passphrase.txt")(lambda: reader.run("stack change-secrets-provider passphrase"))


@scene("server.md")
def with_machines(reader):
    project(reader)
    reader.env["PURLIN_SECRETS_PROVIDER"] = None

    @reader.before("purlin login")
    def copy_the_token():
        reader.env["PURLIN_ACCESS_TOKEN"] = re.search(r"pur_\S+", reader.logs[0].read_text())[0]

    @reader.before("PURLIN_DATABASE")
    def go_into_production():
        reader.cleanup.close()
        on_aws(reader, "acme-purlin")
        reader.write("master.key", "5a" * 32)
        request = "req -x509 -newkey ed25519 -nodes -subj /CN=purlin -keyout key.pem -out chain.pem"
        reader.run(request, cli=tool("conda/bin/openssl"))
        reader.stand_ins |= {
            "postgres://purlin@db.internal/purlin": reader.cleanup.enter_context(postgres_server()).new_database(),
            "/var/lib/purlin": str(reader.root / "data"),
            "https://purlin.example.com": f"https://{reader.address}",
        }


@scene("templates.md")
def with_blueprints(reader):
    template = {"name": "${PROJECT}", "template": {"config": {"region": {}}}} | PROGRAM
    reader.stand_ins["github.com/acme/blueprints"] = repository(
        reader, "blueprints.git", {"service/Pulumi.yaml": template}
    )


@scene("terraform.md")
def with_a_registry(reader):
    project(reader)
    terraform_releases(reader, "hashicorp/aws")


@scene("webhooks.md")
def with_a_receiver(reader):
    on_a_server(reader, "--allow-webhook-host", "127.0.0.1")
    reader.stand_ins["https://hooks.slack.com"] = web_server(reader, lambda *_: (200, {}, b""))
