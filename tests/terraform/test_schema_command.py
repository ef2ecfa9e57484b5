"""`purlin schema TYPE`."""

import re

import pytest


def sections(project, type_):
    """The words under the heading of the inputs, and those under the heading of the outputs."""
    text = project.run(f"schema {type_}").stdout
    _, inputs, outputs = re.split(r"(?im)^\W*(?:inputs|outputs)\b", text)
    return set(re.findall(r"\w+", inputs)), set(re.findall(r"\w+", outputs))


@pytest.mark.parametrize("type_", ["fake:Thing", "fake:index/thing:Thing"])
def test_a_resource_has_the_names_that_yaml_uses(project, installed, type_):
    inputs, outputs = sections(project, type_)
    assert {"namePrefix", "size", "rules", "limit", "cpuCount", "routes"} <= inputs
    assert {"stamp", "token"} <= outputs - inputs and "name_prefix" not in inputs


def test_a_data_source(project, installed):
    inputs, outputs = sections(project, "fake:getEcho")
    assert "inputText" in inputs and "upperText" in outputs - inputs


@pytest.mark.long
def test_a_type_with_a_table(project, moto):
    inputs, outputs = sections(project, "aws:lambda:Function")
    assert {"code", "name", "role"} <= inputs and "invokeArn" in outputs - inputs


def test_a_builtin_type(project):
    inputs, outputs = sections(project, "purlin:fs:File")
    assert {"path", "content"} <= inputs and {"sha256", "size"} <= outputs - inputs


def test_an_unknown_type(project, installed):
    project.fails("schema fake:Gadget", "Gadget", "terraform-provider-fake 1.0.0")
