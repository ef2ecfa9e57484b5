"""One plugin, `base`, that becomes whichever package its parameters describe."""

import base64

import pytest

from .project import UP, urn

BY_VALUE = ["value", "sweets", "2.3.4", "flavour=mint"]

YAML = """
    resources:
      a: {type: sweets:Item, properties: {value: one}}
    outputs:
      flavour: ${a.flavour}
"""

# What a generated SDK does.
SDK = """
    import asyncio, base64
    from pulumi.runtime.settings import register_package

    def package(name, flavour):
        value = base64.b64encode(f"flavour={flavour}".encode()).decode()
        return asyncio.ensure_future(register_package("base", "1.0.0", "", name, "2.3.4", value))

    def item(package_name, reference, name, opts=None):
        inputs = {"value": "one", "flavour": None}
        return pulumi.CustomResource(f"{package_name}:index:Item", name, inputs, opts, package_ref=reference)

    sweets = package("sweets", "mint")
"""


@pytest.fixture(autouse=True)
def base(project):
    project.copy_package("base")
    project.packages["sweets"] = {"source": "./base", "parameters": ["sweets", "mint"]}


@pytest.mark.ci_cases("yaml")
@pytest.mark.parametrize("language", ["yaml", "python"])
def test_the_state_holds_all_that_later_runs_need(project, language):
    if language == "yaml":
        project.yaml(YAML).run(UP)
        assert ["args", "sweets", "mint"] in project.notes()
    else:
        project.python(SDK + '    pulumi.export("flavour", item("sweets", sweets, "a").flavour)').run(UP)
        assert BY_VALUE in project.notes()

    assert project.outputs() == {"flavour": "mint"}
    records = project.records()
    provider = records["default_2_3_4"]
    assert provider["urn"] == urn("default_2_3_4", "pulumi:providers:sweets")
    assert provider["inputs"] == {
        "version": "2.3.4",
        "__internal": {
            "name": "base",
            "version": "1.0.0",
            "parameterization": base64.b64encode(b"flavour=mint").decode(),
        },
    }
    assert records["a"]["provider"] == f"{provider['urn']}::{provider['id']}"
    project.run("preview --expect-no-changes")

    project.yaml().notes()
    for command in ("refresh", "destroy"):
        project.run(f"{command} --yes --skip-preview")
        assert BY_VALUE in project.notes()
    assert project.calls() == ["create a-1", "delete a-1"]


@pytest.mark.long
def test_two_packages_of_one_plugin_and_an_explicit_provider(project):
    project.packages["drinks"] = {"source": "./base", "parameters": ["drinks", "lime"]}
    program = """
    item("sweets", sweets, "a")
    item("drinks", package("drinks", "lime"), "b")
    far = pulumi.ProviderResource("sweets", "far", {"region": "far"}, package_ref=sweets)
    item("sweets", sweets, "c", Opts(provider=far))
    """
    project.python(SDK + program).run(UP)

    made = [(each["flavour"], each["region"]) for each in map(project.live, ["a-1", "b-1", "c-1"])]
    assert made == [("mint", "home"), ("lime", "home"), ("mint", "far")]


def test_rejected_parameters_are_reported(project):
    project.packages["sweets"]["parameters"] = ["sweets"]
    project.yaml(YAML).fails(UP, "give a name and a flavour")
