"""Real providers other than aws, against real servers where they need one."""

import base64
import hashlib
from datetime import datetime, timedelta

import pytest
from cryptography import x509
from cryptography.hazmat.primitives.serialization import load_pem_private_key, load_pem_public_key

from .project import DESTROY, HERE, MARK, REFRESH, UNCHANGED, UP, resource
from .servers.kubernetes import TOKEN
from .servers.postgres import PASSWORD

ROLES = "select rolname from pg_roles where rolname !~ '^(pg_|postgres$)'"
DATABASES = "select datname from pg_database where datname !~ '^(template|postgres$)'"


@pytest.fixture(autouse=True)
def real_providers(project):
    project.use_real_providers()


def connect(project, postgres):
    project.configure(postgres.stack_config).run(f"config set --secret postgresql:password {PASSWORD}")


def common_name(certificate):
    return certificate.subject.get_attributes_for_oid(x509.NameOID.COMMON_NAME)[0].value


@pytest.mark.long
def test_one_stack_over_four_providers(project, kubernetes, postgres):
    connect(project.copy(HERE / "programs/platform"), postgres)
    project.configure(kubernetes.stack_config | {"platform:databasePort": postgres.port})
    project.run(f"config set --secret kubernetes:token {TOKEN}")
    assert {operation for operation, _ in project.planned()} == {"create"} and postgres.query(ROLES) == []
    project.run(UP)
    outputs = project.outputs()
    name = outputs["namespace"]
    namespace, deployment = f"/api/v1/namespaces/{name}", f"/apis/apps/v1/namespaces/{name}/deployments/web"
    assert project.resources()["settings"]["type"] == "kubernetes:index/configMapV1:ConfigMapV1"

    settings = kubernetes.get(f"{namespace}/configmaps/settings")["data"]
    credentials = kubernetes.get(f"{namespace}/secrets/credentials")["data"]
    url, key = (base64.b64decode(credentials[each]).decode() for each in ("url", "tls.key"))
    owners = "select nspowner::regrole::text from pg_namespace where nspname = '{database_schema}'".format(**settings)
    assert postgres.query(owners, url) == [f'"{name}"'] and outputs["password"] in url
    assert (postgres.query(ROLES), postgres.query(DATABASES)) == ([name], ["orders"])
    certificate = x509.load_pem_x509_certificate(settings["tls.crt"].encode())
    assert common_name(certificate) == name
    assert certificate.public_key() == load_pem_private_key(key.encode(), None).public_key()
    web = kubernetes.get(deployment)
    pod = web["spec"]["template"]["spec"]
    assert (web["metadata"]["uid"], pod["containers"][0]["image"]) == (outputs["deployment"], outputs["image"])
    assert pod["containers"][0]["env"][0]["valueFrom"]["secretKeyRef"]["name"] == "credentials"
    assert (web["spec"]["replicas"], pod["volumes"][0]["configMap"]["name"]) == (1, "settings")

    project.run(UNCHANGED)
    project.run(REFRESH)
    project.configure({"platform:replicas": 3})
    assert project.planned() == [("update", "web")]
    project.run(UP)
    web = kubernetes.get(deployment)
    assert (web["spec"]["replicas"], web["metadata"]["uid"]) == (3, outputs["deployment"])

    project.run(DESTROY)
    assert kubernetes.get(namespace) is None and postgres.query(ROLES) == postgres.query(DATABASES) == []
    project.assert_hidden(MARK, outputs["password"], key.splitlines()[1])


@pytest.mark.long
def test_python_with_the_random_tls_and_postgresql_packages(project, postgres):
    connect(project.copy(HERE / "programs/accounts"), postgres)
    project.run("preview")
    project.run(UP)
    outputs = project.outputs()
    url = f"postgresql://{outputs['role']}:{outputs['password']}@127.0.0.1:{postgres.port}/shop"
    assert postgres.query("select rolconnlimit from pg_roles where rolname = current_user", url) == ["5"]
    assert postgres.query("select has_database_privilege('shop', 'create')", url) == ["t"]
    authority, certificate = (
        x509.load_pem_x509_certificate(outputs[each].encode()) for each in ("authority", "certificate")
    )
    certificate.verify_directly_issued_by(authority)
    assert (common_name(authority), common_name(certificate)) == (outputs["authorityName"], outputs["role"])
    assert certificate.public_key() == load_pem_public_key(outputs["publicKey"].encode())

    project.run(UNCHANGED)
    project.run(REFRESH)
    project.run("up --yes --expect-no-changes")
    assert project.outputs() == outputs
    project.run(DESTROY)
    assert postgres.query(ROLES) == postgres.query(DATABASES) == []
    project.assert_hidden(MARK, outputs["password"], outputs["key"].splitlines()[1])


def test_providers_that_are_mapped_by_rule_alone(project):
    greeting, note = project.folder / "greeting.txt", project.folder / "out/note.txt"
    greeting.write_text("Due")
    project.declare(
        {"start": "${start.rfc3339}", "sha256": "${note.contentSha256}"},
        {"greeting": {"fn::invoke": {"function": "local:getFile", "arguments": {"filename": str(greeting)}}}},
        start=resource("time:Static"),
        due=resource("time:Offset", baseRfc3339="${start.rfc3339}", offsetDays=3),
        note=resource(
            "local:File", filename=str(note), content="${greeting.content} ${due.rfc3339}", filePermission="0600"
        ),
    )
    project.run("up --yes")
    outputs, (word, due) = project.outputs(), note.read_text().split()
    assert word == "Due" and datetime.fromisoformat(due) - datetime.fromisoformat(outputs["start"]) == timedelta(days=3)
    assert outputs["sha256"] == hashlib.sha256(note.read_bytes()).hexdigest() and note.stat().st_mode & 0o777 == 0o600
    project.run(UNCHANGED)

    # The old file and the new one have the same path, so the order of the replacement matters.
    greeting.write_text("Expected")
    project.edit(
        "Pulumi.yaml", "    type: local:File\n", "    type: local:File\n    options: {deleteBeforeReplace: true}\n"
    )
    project.run(UP)
    assert note.read_text() == f"Expected {due}"
    project.run(DESTROY)
    assert not note.exists()
