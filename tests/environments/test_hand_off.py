"""examples/platform-dns, with real OpenTofu and Terragrunt on moto."""

import json

import pytest

from .project import MARK, REPOSITORY, UP

APPLY = "tofu apply -auto-approve"


@pytest.fixture
def example(project, moto):
    project.use_tofu().copy(REPOSITORY / "examples/platform-dns").run("env init platform/dns -f dns.yaml")
    return project


def addresses(moto):
    route53 = moto.client("route53")
    (zone,) = route53.list_hosted_zones()["HostedZones"]
    records = route53.list_resource_record_sets(HostedZoneId=zone["Id"])["ResourceRecordSets"]
    return {record["Name"] for record in records if record["Type"] == "A"}


@pytest.mark.long
def test_from_terragrunt_to_opentofu_and_from_its_state_to_a_stack(example, moto):
    example.use_terragrunt().shell("cd platform && terragrunt apply -auto-approve")
    example.run("env init platform/from-state -f from-state.yaml")
    for command in ("stack init dev", "config env add platform/from-state --yes"):
        example.run(f"-C application-stack {command}")
    stack = example.start(f"-C application-stack {UP}")
    example.shell(f"cd application && tofu init && purlin env run platform/dns -- {APPLY}")
    assert stack.wait(480) == 0, stack.communicate()
    assert addresses(moto) == {"shop.example.test.", "blog.example.test."}

    before = example.values("platform/dns")
    example.edit("platform/main.tf", 'output "zone_id"', 'output "hosted_zone_id"')
    refusal = example.shell("cd platform && terragrunt apply -auto-approve", code=1)
    assert "breaks its contract: `zone_id` is missing" in refusal
    assert example.values("platform/dns") == before and example.revisions("platform/dns") == [2, 1]


@pytest.mark.long
def test_from_a_stack_to_opentofu(example, moto):
    assert "Published to platform/dns" in example.run(f"-C platform-stack {UP}").text
    example.shell(f"cd application && tofu init && purlin env run platform/dns -- {APPLY}")
    assert addresses(moto) == {"shop.example.test."}


def test_opentofu_reads_back_every_kind_of_output(project):
    odd = 'a "b" \\b \b\f ${c} $${d} %{e} $$ é\n'
    values = {
        "text": ("string", odd),
        "big": ("number", 18446744073709551615),
        "flag": ("bool", True),
        "items": ("list(string)", [odd, "1"]),
        "table": ("map(any)", {"fn::secret": {"${k}": [odd]}}),
        "password": ("string", f"{MARK} ${{x}}"),
        "login": ("object({user = string, port = number})", {"user": MARK, "port": 5432}),
    }
    for side, source in [("from", 'jsondecode(file("../values.json"))'), ("to", "var")]:
        outputs = {name: {"value": f"${{{source}.{name}}}", "sensitive": MARK in str(values[name])} for name in values}
        variables = {"variable": {name: {"type": kind} for name, (kind, _) in values.items()}} if side == "to" else {}
        project.write(f"{side}/main.tf.json", json.dumps({"output": outputs} | variables))
    project.write("values.json", json.dumps({name: value for name, (_, value) in values.items()}))
    publish = "tofu output -json | purlin env import out --terraform-output - --prefix TF_VAR_"
    project.use_tofu().shell(f"cd from && {APPLY} && {publish} && {publish}")
    project.shell(f"cd to && purlin env run out -- {APPLY}")
    assert project.shell("cd to && tofu output -json").count(MARK) == 2
    received = json.loads(project.shell("cd to && tofu output -json"))
    assert {name: each["value"] for name, each in received.items()} == json.loads(project.read("values.json"))
    assert project.revisions("out") == [1]
    project.run("env get out")
    project.assert_hidden(MARK)
