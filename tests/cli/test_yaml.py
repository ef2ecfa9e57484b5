import base64
import hashlib
import http.server
import json
import re
import threading
from functools import partial

import pytest

from .conftest import MARK, UP, urn


def test_the_built_in_functions(project):
    project.write("note.txt", "héllo")
    project.yaml("""
        config:
          n: 1048576
          ratio: {type: number, default: 0.5}
          zones: {type: List<String>, default: [a, b]}
          code: {type: string, default: "007"}
        variables:
          object: {list: [1, {a.b: deep}], "${code}": computed}
          shout: {fn::lab:shout: {text: hey}}
        resources:
          thing: {type: lab:Thing, name: real-name, properties: {value: {fn::split: [",", "x,y"]}, tier: 1.10}}
        outputs:
          text: group${n} ${ratio} $${kept} $5 ${code} ${pulumi.project}/${pulumi.stack}/${pulumi.organization}
          typed: ["${n}", "${zones}", '${object.list[1]["a.b"]}', '${object["007"]}', "${thing.tier}"]
          join: {fn::join: ["-", "${thing.value}"]}
          select: {FN::SELECT: [1, "${zones}"]}
          json: {fn::toJSON: {b: "<${n}>", a: [1, true, null]}}
          base64: [{fn::toBase64: héllo}, {fn::fromBase64: aMOpbGxv}]
          files: [{fn::readFile: note.txt}, {fn::filebase64: note.txt}, {fn::filebase64sha256: note.txt}]
          sha1: {fn::sha1: abc}
          lengths: [{fn::length: "é🇩🇪"}, {fn::length: "${zones}"}, {fn::length: "${object}"}]
          single: [{fn::singleOrNone: []}, {fn::singleOrNone: [x]}]
          about: [{fn::pulumiResourceName: "${thing}"}, {fn::pulumiResourceType: "${thing}"}, "${thing.id}"]
          open: {fn::unsecret: {fn::secret: 12}}
          hidden: {fn::join: ["", [{fn::secret: s3cr3t}, "!"]]}
          shout: ${shout.text}
          foreign: {Fn::GetAtt: [a, b]}
    """)
    with_shout(project)
    result = project.run("up --yes --diff")
    note = "héllo".encode()
    assert project.outputs() == {
        "text": "group1048576 0.5 ${kept} $5 007 demo/dev/organization",
        "typed": [1048576, ["a", "b"], "deep", "computed", "1.10"],
        "join": "x-y",
        "select": "b",
        "json": '{"a":[1,true,null],"b":"\\u003c1048576\\u003e"}',
        "base64": ["aMOpbGxv", "héllo"],
        "files": ["héllo", "aMOpbGxv", base64.b64encode(hashlib.sha256(note).digest()).decode()],
        "sha1": hashlib.sha1(b"abc").hexdigest(),
        "lengths": [2, 2, 2],
        "single": [None, "x"],
        "about": ["real-name", "lab:index:Thing", "real-name-1"],
        "open": 12,
        "hidden": "s3cr3t!",
        "shout": "HEY",
        "foreign": {"Fn::GetAtt": ["a", "b"]},
    }
    project.assert_nothing_leaks(result.text)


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
    project.yaml("resources: {disk: {type: lab:store:Disk, properties: {size: small, key: s3cr3t}}}").run(UP)
    disk = project.records()["disk"]
    assert (disk["type"], disk["id"], disk["inputs"]["kind"]) == ("lab:store/disk:Disk", "disk-1", "Disk")
    assert "ciphertext" in disk["outputs"]["arn"]
    project.assert_nothing_leaks()


def test_all_mistakes_are_reported_at_once_before_anything_is_made(project):
    with_shout(project)
    project.yaml("""
        variables:
          loop: ${back}
          back: ${loop}
          bad: {fn::jion: [a, b]}
        resources:
          fine: {type: lab:Thing}
          typo: {type: lab:Thnig}
          disk:
            type: lab:store:Disk
            properties:
              size: smal
              rules: [{prot: 80}, {port: http}]
            options: {protcet: true, dependsOn: [fine]}
          bare: {type: lab:store:Disk}
          secret: {type: lab:Thing, properties: {valeu: {fn::secret: s3cr3t}}}
        outputs:
          a: at ${fine.ran}
          b: ${fien}
        resorces: {}
    """)
    text = project.fails(UP)
    found = re.findall(r"error: (.*)\n +--> Pulumi.yaml:(\d+:\d+)\n(?: *\d* \|.*\n)*(?:hint: (.*))?", text)
    assert [(place, hint if "mean" in hint else message) for message, place, hint in found] == [
        ("4:3", "circular dependency: loop -> back -> loop"),
        ("6:9", "did you mean `join`?"),
        ("9:16", "did you mean `lab:Thing`?"),
        ("13:13", "did you mean `small`?"),
        ("14:16", "did you mean `port`?"),
        ("14:34", "`port` must be a number, not a string"),
        ("15:15", "did you mean `protect`?"),
        ("15:42", "an item of `dependsOn` must be a resource, not a string"),
        ("16:3", "lab:store:Disk is missing the required property `size`"),
        ("17:42", "did you mean `value`?"),
        ("19:9", "did you mean `arn`?"),
        ("20:6", "did you mean `fine`?"),
        ("21:1", "did you mean `resources`?"),
    ]
    assert MARK not in text and project.records() == {}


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


def test_an_output_that_has_gone_does_not_become_text(project):
    project.yaml("outputs: {renamed: net-1}").run("stack init base")
    project.run(UP)
    project.run("stack init dev")
    project.yaml("""
        resources:
          base: {type: pulumi:pulumi:StackReference, properties: {name: organization/demo/base}}
          file: {type: purlin:fs:File, properties: {path: "${base.outputs.net}.conf", content: x}}
    """).fails(UP, "this has no value", "Pulumi.yaml:5")
    assert not list(project.folder.glob("*.conf"))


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


@pytest.mark.parametrize("where", ["Main.json", "Main.yaml", "compiler"])
def test_the_program_may_be_elsewhere(project, where):
    runtime = "{name: yaml, options: {compiler: cat compiler}}" if where == "compiler" else "yaml"
    project.write("Pulumi.yaml", f"name: demo\nruntime: {runtime}\n")
    program = {"configuration": {"size": {"type": "Number", "default": 2}}, "outputs": {"size": "${size}"}}
    project.write(where, json.dumps(program, indent="\t"))
    project.run(f"{UP} -c size=3")
    assert project.outputs() == {"size": 3}


def test_a_refusal_points_at_the_property(project):
    program = "resources:\n  db:\n    type: purlin:fs:File\n    options: {protect: true}\n    properties:\n"
    project.yaml(program + "      content: x\n      path: a").run(UP)
    project.yaml(program + "      content: x\n      path: b")
    project.fails("preview", "but it is protected", "Pulumi.yaml:9:7", "purlin state unprotect")


def test_constant_calls_and_listed_properties_are_checked_too(project):
    project.yaml("""
        resources:
          task: {type: purlin:exec:Command, options: {additionalSecretOutputs: [stdot]}}
        outputs:
          a: {fn::select: [-1, [a]]}
          b: {fn::readFile: nowhere}
          c:
            fn::secret:
              s3cr3t${x
    """)
    assert MARK not in project.fails("preview", "did you mean `stdout`?", "out of range", "nowhere", "is not closed")
