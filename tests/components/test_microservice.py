"""examples/microservice, as its README runs it."""

import json

import pytest

from .project import name_of


def variables(project, path):
    assert (project.folder / path).stat().st_mode & 0o777 == 0o600
    return dict(line.split("=", 1) for line in project.read(path).splitlines())


def depends_on(project, name):
    return {name_of(urn) for urn in project.records()[name].get("dependencies", [])}


def assert_hidden(project, printed, *secrets):
    stored = [path.read_text(errors="replace") for path in project.backend.rglob("*") if path.is_file()]
    for secret in secrets:
        assert len(secret) >= 32
        assert not [text for text in [printed, *stored] if secret in text]


def assert_destroy_leaves_nothing(project):
    project.run("destroy --yes --skip-preview")
    assert list((project.folder / "out").iterdir()) == []
    assert project.records() == {}


@pytest.mark.long
def test_from_yaml(project):
    project.example("microservice", "yaml")
    printed = project.run("up --yes --diff").text

    orders, storefront = (variables(project, f"out/{name}/settings.env") for name in ("orders", "storefront"))
    assert orders["PORT"] == "8001"
    assert storefront["ORDERS_URL"] == "http://localhost:8001"
    assert storefront["ORDERS_TOKEN"] == orders["API_TOKEN"] != storefront["API_TOKEN"]
    assert "exec /usr/local/bin/orders\n" in project.read("out/orders/start")
    assert project.json("stack output --json") == {"url": "http://localhost:8000", "ordersToken": "[secret]"}
    assert project.outputs()["ordersToken"] == orders["API_TOKEN"]
    assert_hidden(project, printed, orders["API_TOKEN"], orders["DATABASE_PASSWORD"])
    assert "databasePassword" in depends_on(project, "orders-settings")
    assert {"orders-token", "orders-script"} <= depends_on(project, "storefront-settings")

    project.run("preview --expect-no-changes")
    assert_destroy_leaves_nothing(project)


@pytest.mark.long
def test_from_typescript_with_a_method(project):
    project.with_node().example("microservice", "typescript")
    printed = project.run("up --yes --diff").text

    service = variables(project, "out/invoices/settings.env")
    client = variables(project, "out/client.env")
    assert client == {"INVOICES_URL": "http://localhost:8002", "INVOICES_TOKEN": service["API_TOKEN"]}
    assert project.json("stack output --json") == {"url": "http://localhost:8002", "token": "[secret]"}
    assert_hidden(project, printed, service["API_TOKEN"], service["DATABASE_PASSWORD"])
    assert "ciphertext" in json.dumps(project.records()["client"]["inputs"]["content"])
    assert "databasePassword" in depends_on(project, "invoices-settings")
    assert "invoices" in depends_on(project, "client")

    assert_destroy_leaves_nothing(project)
