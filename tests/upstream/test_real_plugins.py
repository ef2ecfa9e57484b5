"""Pulumi's bridge and its Kubernetes provider, with purlin and the current Pulumi taking turns on one stack."""

import itertools
import shutil

import pytest

from tests.cli.conftest import PURLIN, REPOSITORY, UP, Project
from tests.terraform.servers.kubernetes import kubernetes_server
from tests.terraform.servers.process import tool

PULUMI = REPOSITORY / ".tools/peer/pulumi"
UNCHANGED, DESTROY = "preview --expect-no-changes", "destroy --yes --skip-preview"
pytestmark = [
    pytest.mark.long,
    pytest.mark.passphrase,
    pytest.mark.parametrize("tools", [(PURLIN, PULUMI), (PULUMI, PURLIN)], ids=["purlin-first", "pulumi-first"]),
]
CLUSTER = """
    def declare(type_, name, /, **inputs):
        return pulumi.CustomResource(f"kubernetes:{type_}", name, inputs)

    for label in ["red", "blue"][: 3 - V]:
        metadata = {"name": "default", "labels": {label: "yes"}}
        declare("core/v1:NamespacePatch", label, apiVersion="v1", kind="Namespace", metadata=metadata)
    chart = {"chart": "./chart", "namespace": "default", "values": {"text": f"version {V}"}}
    declare("helm.sh/v3:Release", "released", name="released", compat="true", **chart)
    pulumi.ComponentResource("kubernetes:helm.sh/v4:Chart", "rendered", chart, remote=True)
"""


@pytest.fixture
def project(tmp_path, bytecode):
    project = Project(tmp_path, bytecode)
    project.env["PATH"] += f":{tool('plugins')}:{PULUMI.parent}"
    project.env |= {"PULUMI_STACK": "dev", "TMPDIR": tmp_path / "tmp"}
    (tmp_path / "tmp").mkdir()
    return project


def test_a_file_asset_is_changed_reverted_and_destroyed_on_fresh_machines(project, tools):
    def on_a_fresh_machine(command, cli):
        shutil.rmtree(project.root / "tmp")
        (project.root / "tmp").mkdir()
        project.run(command, cli=cli)

    inputs = '{"source": pulumi.FileAsset("code.txt"), "target": "deployed.txt"}'
    project.python(f'pulumi.CustomResource("files:index:Copy", "code", {inputs})').run("stack init dev", cli=tools[0])
    turns = itertools.cycle(tools)
    for content in ("one", "two", "one", "three"):
        project.write("code.txt", content)
        on_a_fresh_machine(UP, next(turns))
        assert project.read("deployed.txt") == content
        for cli in tools:
            project.run(UNCHANGED, cli=cli)
    # With one temporary folder, today's file must not be cached under the hash of the last.
    for content in ("one", "three", "one"):
        project.write("code.txt", content)
        project.run(UP)
        assert project.read("deployed.txt") == content
    (project.folder / "code.txt").unlink()
    on_a_fresh_machine("refresh --yes --skip-preview", tools[1])
    on_a_fresh_machine(DESTROY, tools[0])
    assert not (project.folder / "deployed.txt").exists()


def test_a_chart_a_release_and_two_patches_of_one_object(project, tools, tmp_path_factory):
    def found():
        labels = cluster.get("/api/v1/namespaces/default")["metadata"]["labels"]
        maps = [cluster.get(f"/api/v1/namespaces/default/configmaps/{name}") for name in ("released", "rendered")]
        return sorted(set(labels) & {"red", "blue"}), [each["data"]["text"] for each in maps if each]

    project.write("chart/Chart.yaml", "{apiVersion: v2, name: demo, version: 1.0.0}")
    project.write(
        "chart/templates/map.yaml",
        """
        apiVersion: v1
        kind: ConfigMap
        metadata: {name: "{{ .Release.Name }}"}
        data: {text: "{{ .Values.text }}"}
        """,
    )
    with kubernetes_server(tmp_path_factory.mktemp("kubernetes")) as cluster:
        project.env["KUBECONFIG"] = cluster.config_file
        project.python(CLUSTER).run("stack init dev", cli=tools[0])
        for version, cli, labels in zip((1, 2), tools, (["blue", "red"], ["red"]), strict=True):
            printed = project.run(UP, cli=cli, V=version).stdout
            assert found() == (labels, [f"version {version}"] * 2)
            assert cli == PULUMI or "\n\n\n" not in printed
            for other in tools:
                project.run(UNCHANGED, cli=other, V=version)
        project.run("refresh --yes --skip-preview", cli=tools[1])
        project.run(DESTROY, cli=tools[0])
        assert found() == ([], [])
