"""The workloads that run a Terraform provider, from HCL or from Pulumi YAML."""

from __future__ import annotations

import argparse
import json
import os
import re
import socket
import tempfile
from pathlib import Path

from .process import Result
from .project import Cli, Json, Project, expect, layer_width, name_of, resources_of
from .workload import Graph, Lifecycle, Workload, expect_output, pulumi_command, write_yaml

HCL_FLAGS = ("-input=false", "-no-color", "-refresh=false")  # `up` does not refresh either


def speaks_hcl(cli: Cli, options: argparse.Namespace) -> bool:
    with tempfile.TemporaryDirectory() as root:
        version = Project(cli, Path(root), options.timeout).call("version").stdout
    return version.startswith(("OpenTofu", "Terraform"))


def mirror_of(options: argparse.Namespace) -> Path:
    expect(options.plugins, "give --plugins (or set PURLIN_PLUGIN_PATH): a provider filesystem mirror")
    return Path(options.plugins).absolute()


def hcl_project(cli: Cli, root: Path, options: argparse.Namespace, provider: str) -> Project:
    """An initialised HCL project that takes `provider` from the mirror."""
    mirror = mirror_of(options)
    sources = sorted(mirror.glob(f"*/hashicorp/{provider}"))
    expect(sources, f"{mirror} holds no hashicorp/{provider} provider")
    project = Project(cli, root, options.timeout)
    project.env["TF_CLI_CONFIG_FILE"] = os.devnull
    source = sources[0].relative_to(mirror)
    (project.folder / "providers.tf").write_text(
        f'terraform {{\n  required_providers {{\n    {provider} = {{ source = "{source}" }}\n  }}\n}}\n'
    )
    project.call("init", "-input=false", f"-plugin-dir={mirror}")
    return project


def yaml_project(cli: Cli, root: Path, options: argparse.Namespace) -> Project:
    project = Project(cli, root, options.timeout)
    project.env["PURLIN_PLUGIN_PATH"] = str(mirror_of(options))
    write_yaml(project, "  {}\n")
    project.call("stack", "init", "dev")
    return project


class HclLifecycle(Lifecycle):
    def __init__(self, cli: Cli, root: Path, options: argparse.Namespace) -> None:
        super().__init__(options)
        self.project = hcl_project(cli, root, options, "random")

    def write_program(self, revision: int) -> None:
        width, blocks = layer_width(self.count), []
        for index in range(self.count):
            after = f"random_id.r{index - width}.hex" if index >= width else '"none"'
            blocks.append(
                f'resource "random_id" "r{index}" {{\n  byte_length = 8\n'
                f'  keepers = {{ after = {after}, revision = "{revision if index == self.count - 1 else 0}" }}\n}}\n'
            )
        (self.project.folder / "main.tf").write_text("".join(blocks))

    def read_graph(self) -> Graph:
        state = json.loads((self.project.folder / "terraform.tfstate").read_text())
        return {
            each["name"]: random_id_entry(instance["attributes"])
            for each in state["resources"]
            for instance in each["instances"]
        }

    def execute(self, phase: str, **env: str) -> Result:
        verb = {"preview": ["plan"], "destroy": ["destroy", "-auto-approve"]}.get(phase, ["apply", "-auto-approve"])
        result = self.project.call(*verb, *HCL_FLAGS)
        if phase == "noop":
            expect_output(result, r"\b0 added, 0 changed, 0 destroyed")
        if phase == "preview":
            expect_output(result, r"\b1 to add, 0 to change, 1 to destroy")
        return result


class YamlLifecycle(Lifecycle):
    def __init__(self, cli: Cli, root: Path, options: argparse.Namespace) -> None:
        super().__init__(options)
        self.project = yaml_project(cli, root, options)

    def write_program(self, revision: int) -> None:
        width, blocks = layer_width(self.count), []
        for index in range(self.count):
            after = f"${{r{index - width}.hex}}" if index >= width else "none"
            blocks.append(
                f"  r{index}:\n    type: random:RandomId\n    properties:\n      byteLength: 8\n      keepers:\n"
                f'        after: {after}\n        revision: "{revision if index == self.count - 1 else 0}"\n'
            )
        write_yaml(self.project, "".join(blocks))

    def read_graph(self) -> Graph:
        return {
            name_of(each["urn"]): random_id_entry(each["outputs"])
            for each in resources_of(self.project.deployment(), ":RandomId")
        }

    def execute(self, phase: str, **env: str) -> Result:
        result = self.project.call(*pulumi_command(phase, self.skip_preview), **env)
        self.check_summary(phase, result, "replace")
        return result


def random_id_entry(values: Json) -> tuple[str, str, int]:
    expect(re.fullmatch("[0-9a-f]{16}", str(values["hex"])), f"not 8 bytes of hex: {values['hex']!r}")
    return values["hex"], values["keepers"]["after"], int(values["keepers"]["revision"])


class AwsPlan(Workload):
    """Every AWS endpoint is a local port that this script holds and never listens on."""

    has_run = False

    def __init__(self, cli: Cli, root: Path, options: argparse.Namespace) -> None:
        self.port = socket.socket()
        self.port.bind(("127.0.0.1", 0))
        self.hcl = speaks_hcl(cli, options)
        if self.hcl:
            self.project = hcl_project(cli, root, options, "aws")
            (self.project.folder / "main.tf").write_text(
                'provider "aws" {\n  region = "us-east-1"\n  skip_credentials_validation = true\n'
                "  skip_requesting_account_id = true\n  skip_metadata_api_check = true\n}\n"
                'resource "aws_s3_bucket" "logs" {\n  bucket = "bench-logs"\n}\n'
            )
        else:
            self.project = yaml_project(cli, root, options)
            write_yaml(self.project, "  logs:\n    type: aws:s3:Bucket\n    properties:\n      bucket: bench-logs\n")
            self.project.call("config", "set", "aws:region", "us-east-1")
            for key in ("skipCredentialsValidation", "skipRequestingAccountId", "skipMetadataApiCheck"):
                self.project.call("config", "set", f"aws:{key}", "true")
        self.project.env |= {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{self.port.getsockname()[1]}",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_ACCESS_KEY_ID": "test",
            "AWS_SECRET_ACCESS_KEY": "test",
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        }

    def measure(self, phase: str) -> Result:
        if phase == "warm" and not self.has_run:
            self.measure("cold")
        self.has_run = True
        # `forceDestroy` is a default that only the provider knows, so it proves a real plan.
        if self.hcl:
            result = self.project.call("plan", *HCL_FLAGS)
            expect_output(result, r"force_destroy[\s\S]*\b1 to add")
        else:
            result = self.project.call("preview", "--non-interactive", "--diff")
            expect_output(result, r"forceDestroy[\s\S]*\b2 to create")
        return result
