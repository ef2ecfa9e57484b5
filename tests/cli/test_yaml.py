"""YAML with the engine and a provider. The language itself is tested by the cases in crates/yaml."""

import hashlib
import http.server
import json
import threading
from functools import partial

import pytest

from .conftest import MARK, UP, urn


def with_shout(project):
    """The lab provider, with its function and more of a real provider's features in its schema."""
    project.write(
        "rich.py",
        """
        from lab_provider.schema import SCHEMA
        from lab_provider.server import serve

        text = {"type": "string"}
        outputs = {"properties": {"text": text, "region": text}}
        SCHEMA["functions"] = {"lab:index:shout": {"inputs": {"properties": {"text": text}}, "outputs": outputs}}
        SCHEMA["types"] = {
            "lab:index:Size": {"type": "string", "enum": [{"value": "small"}, {"value": "large"}]},
            "lab:index:Rule": {"type": "object", "properties": {"port": {"type": "integer"}}, "required": ["port"]},
        }
        inputs = {
            "kind": text | {"const": "Disk"},
            "key": text | {"secret": True},
            "size": {"$ref": "#/types/lab:index:Size"},
            "rules": {"type": "array", "items": {"$ref": "#/types/lab:index:Rule"}},
        }
        SCHEMA["resources"]["lab:store/disk:Disk"] = {
            "inputProperties": inputs,
            "requiredInputs": ["kind", "size"],
            "properties": {"arn": text | {"secret": True}},
            "aliases": [{"type": "lab:index:Widget"}],
        }
        serve()
        """,
    )
    project.python_plugin("lab", project.folder / "rich.py")


def test_a_schema_is_applied_as_an_sdk_would(project):
    with_shout(project)
    project.yaml("resources: {disk: {type: lab:Widget}}").run(UP)
    printed = project.yaml("""
        resources: {disk: {type: lab:store:Disk, properties: {size: small, key: s3cr3t}}}
        outputs: {hidden: {fn::join: ["", [{fn::secret: s3cr3t-too}, "!"]]}}
    """).run("up --yes --diff")
    disk = project.records()["disk"]
    assert (disk["type"], disk["id"], disk["inputs"]["kind"]) == ("lab:store/disk:Disk", "disk-1", "Disk")
    assert "ciphertext" in disk["outputs"]["arn"]
    project.assert_nothing_leaks(printed.text)


@pytest.mark.long
def test_the_options(project):
    with_shout(project)
    program = """
        variables:
          region:
            fn::invoke: {function: lab:shout, arguments: {text: x}, return: region, options: {provider: "${west}"}}
        resources:
          east: {type: pulumi:providers:lab, defaultProvider: true, properties: {region: east}}
          west: {type: pulumi:providers:lab, properties: {region: west}}
          base:
            type: lab:Thing
            properties: {value: "${region}"}
            options: {provider: "${west}", replacementTrigger: V}
          NAME:
            type: lab:Thing
            properties: {value: {kept: V, shown: 1}}
            options:
              parent: ${base}
              aliases: [{name: child1}]
              ignoreChanges: [value.kept]
              additionalSecretOutputs: [arn]
              customTimeouts: {create: 1m30s}
              protect: true
              retainOnDelete: true
          follower: {type: lab:Thing, options: {replaceWith: ["${base}"], deleteBeforeReplace: true}}
          hidden:
            type: lab:Thing
            properties: {value: text-V}
            options: {hideDiffs: [value], replaceOnChanges: [value]}
          inside: {type: lab:Thing, options: {deletedWith: "${hidden}", dependsOn: ["${follower}"]}}
          seen: {type: lab:Thing, get: {id: "${inside.id}"}}
    """
    project.yaml(program.replace("V", "1").replace("NAME", "child1")).run("up --yes")
    project.yaml(program.replace("V", "2").replace("NAME", "child2"))
    assert '~ value: "[hidden]" => "[hidden]"  (forces replacement)' in project.run("up --yes --diff").stdout
    records = project.records()
    assert [records[name]["id"] for name in ("base", "child2", "follower", "hidden", "inside", "seen")] == [
        *["base-2", "child1-1", "follower-2", "hidden-2", "inside-2", "inside-2"]
    ]
    child = records["child2"]
    assert (child["inputs"]["value"]["kept"], child["customTimeouts"], child["protect"]) == (1, {"create": 90}, True)
    assert (records["base"]["inputs"]["value"], records["follower"]["outputs"]["region"]) == ("west", "east")
    assert "default" not in records and project.json("stack export")["features"] == ["replaceWith"]


def test_stack_references_and_unknowns(project):
    project.yaml("outputs: {net: net-1, key: {fn::secret: s3cr3t}}").run("stack init base")
    project.run(UP)
    project.run("stack init dev")
    project.yaml("""
        resources:
          base: {type: pulumi:pulumi:StackReference, properties: {name: organization/demo/base}}
          first: {type: lab:Thing, properties: {value: '${base.outputs["net"]}'}}
          second: {type: lab:Thing, properties: {value: "at ${first.arn}", tier: "${first.value}"}}
        outputs:
          key: {fn::stackReference: [organization/demo/base, key]}
    """)
    steps = {step["urn"]: step for step in project.json("preview --json")["steps"]}
    assert steps[urn("second")]["newState"]["inputs"] == {
        "tier": "net-1",
        "value": "04da6b54-80e4-46f7-96ec-b56ff0331ba9",
    }
    project.assert_nothing_leaks(project.run(UP).text)
    assert project.outputs() == {"key": "s3cr3t"}
    assert project.records()["second"]["propertyDependencies"] == {"tier": [urn("first")], "value": [urn("first")]}


def test_assets_and_archives_near_and_far(project):
    project.write("site/a.txt", "a")
    project.write("b.tar", "not looked into")
    handler = partial(http.server.SimpleHTTPRequestHandler, directory=project.folder)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        project.yaml(f"""
            outputs:
              same: [{{fn::stringAsset: a}}, {{fn::fileAsset: site/a.txt}}, {{fn::remoteAsset: "{url}/site/a.txt"}}]
              folders: [{{fn::fileArchive: site}}, {{fn::assetArchive: {{a.txt: {{fn::stringAsset: a}}}}}}]
              far: {{fn::remoteArchive: "{url}/b.tar"}}
        """).run(UP)
        outputs = project.outputs()
        project.yaml(f'outputs: {{gone: {{fn::remoteAsset: "{url}/gone?token={MARK}"}}}}')
        assert MARK not in project.fails(UP, "404")
        server.shutdown()
    assert {asset["hash"] for asset in outputs["same"]} == {hashlib.sha256(b"a").hexdigest()}
    assert outputs["folders"][0]["hash"] == outputs["folders"][1]["hash"]
    assert outputs["far"]["hash"] == hashlib.sha256(b"not looked into").hexdigest()


def test_a_refusal_points_at_the_property(project):
    program = "resources:\n  db:\n    type: purlin:fs:File\n    options: {protect: true}\n    properties:\n"
    project.yaml(program + "      content: x\n      path: a").run(UP)
    project.yaml(program + "      content: x\n      path: b")
    project.fails("preview", "but it is protected", "Pulumi.yaml:9:7", "purlin state unprotect")


def test_the_paths_in_options_are_stored_as_typed(project):
    options = {"hideDiffs": ["value"], "ignoreChanges": ['value["a"]'], "replaceOnChanges": ['["tier"]']}
    project.yaml(f"resources: {{a: {{type: lab:Thing, options: {json.dumps(options)}}}}}").run(UP)
    record = project.records()["a"]
    assert [record[key] for key in ("hideDiff", "ignoreChanges", "replaceOnChanges")] == list(options.values())
