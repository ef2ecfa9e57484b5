"""The name tables, and what purlin makes of them, against the published SDKs and the real providers."""

import copy
import json
import shutil
from functools import cache

import pytest

from dev.names import identity
from dev.names.generate import TABLES, generate, generate_identity
from dev.names.schema import read_providers
from dev.names.sources import MIRROR, PACKAGES, PACKAGES_WITHOUT_SDK, TOFU, read_sources
from dev.names.table import build

TOKENS_PER_CALL = 400


@cache
def source_of(package):
    """Reading aws takes half a minute, so a test reads only the packages that it needs."""
    return read_sources(packages=[package])[package]


@pytest.fixture
def sources():
    return {package: source_of(package) for package in PACKAGES}


def committed(package):
    return json.loads((TABLES / f"{package}.json").read_text())


@pytest.mark.long
def test_the_tables_are_what_the_generator_writes(sources):
    assert generate(sources, check=True) == []


@pytest.mark.long
def test_the_check_notices_an_edited_table_and_wrong_habits(sources, tmp_path):
    folder = shutil.copytree(TABLES, tmp_path / "tables")
    (folder / "tls.json").write_text((TABLES / "tls.json").read_text().replace('"single":true', '"single":false'))
    habits = json.loads((TABLES / "postgresql.habits.json").read_text())
    habits["autonames"] |= {"postgresql_role": [], "postgresql_table": []}
    (folder / "postgresql.habits.json").write_text(json.dumps(habits))
    assert generate({package: sources[package] for package in ("tls", "postgresql")}, True, folder) == [
        "tls.json is out of date: run `python3 -m dev.names`",
        "the habits name postgresql_table, which the provider lacks",
        "postgresql_role: the provider requires name and the SDK does not, so it needs an autoname",
    ]


@pytest.mark.long
def test_the_identity_tables_are_what_the_generator_writes(sources):
    assert generate_identity(sources, read_providers(TOFU, MIRROR, PACKAGES_WITHOUT_SDK), check=True) == []


def test_labels_must_fit_the_providers_schema():
    sdk, provider = source_of("postgresql")
    types = identity.types_of("postgresql", provider, build("postgresql", sdk, provider))
    labels = {
        "named": {"role": "login_name", "schema": "database name", "database": "name", "table": "name"},
        "minted": ["role"],
        "families": {"database": ["schema"]},
    }
    builder = identity.Builder("postgresql", types, labels)
    builder.render()
    assert builder.problems == [
        "role is both named and minted",
        "role has no attribute login_name",
        "the labels name table, which the provider lacks",
        "the types of postgresql_database do not line up",
    ]


def test_the_generator_does_not_guess():
    sdk, provider = copy.deepcopy(source_of("random"))
    provider.resources["random_colour"] = provider.resources.pop("random_uuid")
    provider.resources["random_pet"]["joiner"] = provider.resources["random_pet"].pop("separator")
    assert build("random", sdk, provider).problems == [
        "no token claims random_colour",
        "random_pet: joiner: no property claims it; those without an attribute are ['separator']",
    ]


@pytest.mark.ci_cases("postgresql", "random", "tls")
@pytest.mark.parametrize("package", PACKAGES)
def test_every_token_has_a_row_and_every_type_is_claimed(package):
    sdk, provider = source_of(package)
    table = committed(package)
    for rows, members, types in [
        (table["resources"], sdk.resources, provider.resources),
        (table["functions"], sdk.functions, provider.data_sources),
    ]:
        assert rows.keys() == members.keys()
        assert {row["type"] for row in rows.values() if row} == types.keys()


@pytest.mark.ci_cases("postgresql", "tls")
@pytest.mark.parametrize("package", PACKAGES)
def test_schema_shows_the_names_and_shapes_of_the_sdk(project, package):
    table = build(package, *source_of(package))
    rows = {token: row for token, row in (table.resources | table.functions).items() if row}
    tokens = list(rows)
    assert tokens
    mismatches = []
    for start in range(0, len(tokens), TOKENS_PER_CALL):
        batch = tokens[start : start + TOKENS_PER_CALL]
        printed = project.json(f"schema --json {' '.join(batch)}", PURLIN_PLUGIN_PATH=MIRROR)
        assert printed.keys() == set(batch)
        for token, shown in printed.items():
            assert shown["kind"] == ("resource" if token in table.resources else "function")
            mismatches += [f"{token} {each}" for each in compare(rows[token], shown)]
    assert not mismatches, f"{len(mismatches)} mismatches:\n" + "\n".join(mismatches[:40])


@pytest.mark.long
def test_schema_names_the_provider_version_that_lacks_a_token(project):
    table = committed("aws")
    absent = [token for token, row in (table["resources"] | table["functions"]).items() if row is None]
    assert absent
    for token in absent:
        project.fails(f"schema --json {token}", "terraform-provider-aws 6.46.0", PURLIN_PLUGIN_PATH=MIRROR)


def compare(row, shown):
    for side, properties in (("inputs", row.member.inputs), ("outputs", row.member.outputs)):
        yield from compare_objects(row, side, "", properties, row.block, shown[side])
    if shown["kind"] == "resource" and "id" in shown["outputs"]:
        yield "lists id among its outputs"
    for name in row.member.secrets & shown["outputs"].keys():
        if not shown["outputs"][name].get("secret"):
            yield f"outputs {name}: is not secret"


def compare_objects(row, side, prefix, properties, block, nodes):
    """The generator has shown that every attribute has a property, so a property without one is really absent."""
    attributes = {row.pairing.names.get(prefix + name): name for name in block}
    for name, shape in properties.items():
        where, attribute = f"{side} {prefix}{name}", attributes.get(name)
        if name not in nodes:
            # An SDK lists nested attributes that only the provider sets among the inputs too.
            if attribute and (side == "outputs" or block[attribute].settable):
                yield f"{where}: is missing"
            continue
        node = nodes[name]
        while shape.items and node["type"] == shape.kind:
            shape, node = shape.items, node["items"]
        if node["type"] != {"document": "any"}.get(shape.kind, shape.kind):
            yield f"{where}: is {node['type']} where the SDK has {shape.kind}"
        elif attribute and shape.kind == "object":
            inner = shape.properties, block[attribute].children, node.get("properties", {})
            yield from compare_objects(row, side, f"{prefix}{attribute}.", *inner)
