"""Where providers are looked for, which version runs, and whether it is Pulumi's or Terraform's."""

import json

import pytest

from tests.cli.conftest import PULUMI

from .fake_provider.control import PLATFORM
from .project import DESTROY, UNCHANGED, UP, resource, thing


def unpacked(root, version, source="registry.opentofu.org/acme/fake", platform=PLATFORM):
    return root / source / version / platform


def version_that_runs(project, fake, **env):
    fake.forget_calls()
    project.declare(a=thing()).run("preview", **env)
    (label,) = fake.started()
    return label


def test_the_plugin_path_is_a_list_of_folders_in_any_layout(project, fake):
    mirror, packed = project.root / "mirror", project.root / "packed"
    project.env["PURLIN_PLUGIN_PATH"] = f"{project.root / 'missing'}:{packed}:{mirror}:{project.plugins}"
    fake.install("1.0.0")
    assert version_that_runs(project, fake) == "1.0.0"

    fake.install("1.1.0", unpacked(mirror, "1.1.0"))
    fake.install("9.0.0", unpacked(mirror, "9.0.0", platform="plan9_mips"))
    assert version_that_runs(project, fake) == "1.1.0"

    archive = packed / f"registry.opentofu.org/acme/fake/terraform-provider-fake_1.2.0_{PLATFORM}.zip"
    archive.parent.mkdir(parents=True)
    archive.write_bytes(fake.archive("1.2.0"))
    assert version_that_runs(project, fake) == "1.2.0"

    # As on PATH, an earlier folder comes first.
    fake.install("2.0.0")
    assert version_that_runs(project, fake) == "1.2.0"


@pytest.mark.parametrize("place", ["variable", "home", "project"])
def test_terraforms_own_caches_count_only_when_the_project_asks(project, fake, place):
    folder = {
        "variable": project.root / "cache",
        "home": project.home / ".terraform.d/plugin-cache",
        "project": project.folder / ".terraform/providers",
    }[place]
    fake.install("1.0.0", unpacked(folder, "1.0.0", "registry.terraform.io/acme/fake"))
    env = {"PURLIN_PLUGIN_PATH": None, "TF_PLUGIN_CACHE_DIR": folder if place == "variable" else None}
    project.declare(a=thing()).fails(UP, "`providers: {fake: terraform}` in Purlin.yaml", **env)
    assert fake.started() == set()
    project.choose(fake="terraform")
    assert version_that_runs(project, fake, **env) == "1.0.0"


@pytest.mark.parametrize(
    ("constraint", "chosen"),
    [
        (None, "2.0.0"),
        ("~> 1.2", "1.10.0"),
        ("~> 1.2.0", "1.2.5"),
        (">= 1.0, < 1.10, != 1.9.0", "1.2.5"),
        ("1.2.0", "1.2.0"),
    ],
)
def test_the_highest_version_that_fits_wins(project, fake, constraint, chosen):
    for version in ("1.2.0", "1.2.5", "1.9.0", "1.10.0", "2.0.0"):
        fake.install(version)
    if constraint:
        project.choose(fake={"kind": "terraform", "version": constraint})
    assert version_that_runs(project, fake) == chosen


def test_no_installed_version_fits(project, installed, registry):
    project.choose(fake={"kind": "terraform", "version": "~> 3.1"})
    project.declare(a=thing()).fails(UP, "fake", "~> 3.1")
    assert installed.started() == set() and registry.requests == []


@pytest.mark.parametrize(("source", "chosen"), [("acme/fake", "1.0.0"), ("{host}/other/fake", "2.0.0")])
def test_a_source_chooses_among_namesakes(project, fake, registry, source, chosen):
    fake.install("1.0.0", unpacked(project.plugins, "1.0.0", "registry.opentofu.org/acme/fake"))
    fake.install("2.0.0", unpacked(project.plugins, "2.0.0", f"{registry.host}/other/fake"))
    fake.install("3.0.0", unpacked(project.plugins, "3.0.0", "registry.opentofu.org/third/fake"))
    project.choose(fake={"kind": "terraform", "source": source.format(host=registry.host)})
    assert version_that_runs(project, fake) == chosen and registry.requests == []


def test_a_missing_provider_is_not_downloaded_unasked(project, registry):
    project.declare(a=thing()).fails(UP, "fake", "purlin plugin install")
    assert registry.requests == []


@pytest.mark.parametrize(
    ("choice", "phrase"),
    [("ansible", "ansible"), ({"kind": "terraform", "verison": "1"}, "verison"), ({"version": "soon"}, "soon")],
    ids=["kind", "key", "constraint"],
)
def test_mistakes_in_the_settings(project, installed, choice, phrase):
    project.choose(fake=choice)
    project.declare(a=thing()).fails(UP, "Purlin.yaml", phrase)
    assert installed.changes() == []


class Kinds:
    """Both kinds of provider for the package `lab`, each of which can be installed or removed."""

    def __init__(self, project, fake):
        self.project, self.fake = project, fake
        self.paths = {"pulumi": project.root / "bin/pulumi-resource-lab", "terraform": fake.install(name="lab")}

    def offer(self, *kinds):
        for kind, path in self.paths.items():
            hidden = self.project.root / f"hidden-{kind}"
            (path if path.exists() else hidden).rename(path if kind in kinds else hidden)

    def declare(self, *names):
        return self.project.declare(**{name: resource("lab:Thing") for name in names})

    def counts(self):
        counts = {"pulumi": len(self.project.objects()), "terraform": len(self.fake.objects())}
        return {kind: count for kind, count in counts.items() if count}


@pytest.fixture
def kinds(project, fake):
    return Kinds(project, fake)


@pytest.mark.parametrize(
    ("offered", "choice", "used"),
    [
        (["pulumi", "terraform"], None, "pulumi"),
        (["terraform"], None, "terraform"),
        (["pulumi", "terraform"], "terraform", "terraform"),
        (["pulumi", "terraform"], {"kind": "terraform"}, "terraform"),
        (["pulumi", "terraform"], "pulumi", "pulumi"),
    ],
)
def test_the_kind_for_a_new_stack(project, kinds, offered, choice, used):
    kinds.offer(*offered)
    if choice:
        project.choose(lab=choice)
    kinds.declare("a").run(UP)
    assert kinds.counts() == {used: 1}


EACH_WAY = pytest.mark.parametrize(("kind", "other"), [("pulumi", "terraform"), ("terraform", "pulumi")])


@EACH_WAY
def test_a_chosen_kind_has_no_fallback(project, kinds, kind, other):
    kinds.offer(other)
    project.choose(lab=kind)
    kinds.declare("a").fails(UP, "lab")
    assert kinds.counts() == {}


@EACH_WAY
def test_a_stack_keeps_its_kind(project, kinds, kind, other):
    kinds.offer(kind)
    kinds.declare("a").run(UP)
    kinds.offer(kind, other)
    project.run(UNCHANGED)
    kinds.declare("a", "b").run(UP)
    assert kinds.counts() == {kind: 2}
    project.run(DESTROY)
    assert kinds.counts() == {}


@EACH_WAY
@pytest.mark.parametrize("obstacle", ["missing", "overruled"])
def test_a_stack_never_changes_its_kind(project, kinds, kind, other, obstacle):
    kinds.offer(kind)
    kinds.declare("a").run(UP)
    before = project.resources()
    if obstacle == "missing":
        kinds.offer(other)
    else:
        kinds.offer(kind, other)
        project.choose(lab=other)
    for command in (UP, DESTROY):
        kinds.declare("a", "b").fails(command, "lab", *["Purlin.yaml"] * (obstacle == "overruled"))
    assert kinds.counts() == {kind: 1} and project.resources() == before


def test_one_program_never_mixes_kinds(project, fake):
    fake.install(name="lab")
    cached = project.home / ".pulumi/plugins/resource-lab-v1.0.0"
    cached.mkdir(parents=True)
    (project.root / "bin/pulumi-resource-lab").rename(cached / "pulumi-resource-lab")
    project.declare(a=resource("lab:Thing", {"version": "1.0.0"}), b=resource("lab:Thing", {"version": "2.0.0"}))
    project.fails(UP, "pulumi-resource-lab 2.0.0 is missing", "Purlin.yaml")
    assert fake.objects() == {}


@pytest.mark.parametrize("command", [UP, "package add acme/fake"])
def test_the_first_use_pins_the_provider_for_other_stacks_and_machines(project, fake, registry, command):
    fake.install("1.0.0", unpacked(project.plugins, "1.0.0"))
    project.declare(a=thing()).run(command)
    pin = json.loads(project.read("Purlin.lock"))["providers"]["fake"]
    assert (pin["source"], pin["version"]) == ("acme/fake", "1.0.0")

    fake.install("2.0.0", unpacked(project.plugins, "2.0.0"))
    project.plugin("fake", "exit 1")
    project.run("stack init prod")
    project.run("install")
    assert version_that_runs(project, fake) == "1.0.0" and registry.requests == []
    unpacked(project.plugins, "1.0.0").rename(project.root / "gone")
    project.fails("preview", "acme/fake 1.0.0", "remove `fake` from Purlin.lock")


def test_a_project_on_pulumis_plugin_does_not_take_terraforms_elsewhere(project, kinds):
    cached = project.home / ".pulumi/plugins/resource-lab-v1.0.0"
    cached.mkdir(parents=True)
    kinds.paths["pulumi"].rename(cached / "pulumi-resource-lab")
    kinds.declare("a").run(UP)
    project.move_to_another_machine()
    project.run("stack init prod")
    project.fails(f"{UP} --stack prod", "pulumi-resource-lab 1.0.0 is missing")
    assert kinds.counts() == {"pulumi": 1}


def test_a_pulumi_kubernetes_program_never_gets_terraforms_provider(project, fake):
    fake.install("3.1.0", name="kubernetes")
    project.python('pulumi.CustomResource("kubernetes:core/v1:ConfigMap", "a", {}, Opts(version="4.25.0"))')
    project.fails(UP, "pulumi-resource-kubernetes 4.25.0 is missing")
    project.choose(kubernetes="terraform")
    project.fails(UP, "written for Pulumi's `kubernetes` plugin", "Purlin.yaml")
    assert fake.started() == set()


@pytest.mark.parametrize("peer", [PULUMI, pytest.param(PULUMI.parents[1] / "peer/pulumi", marks=pytest.mark.long)])
@pytest.mark.passphrase
def test_pulumi_refuses_to_deploy_a_stack_of_terraforms_kind(project, kinds, peer):
    kinds.offer("terraform")
    project.python('pulumi.export("id", pulumi.CustomResource("lab:index/thing:Thing", "a").id)').run(UP)
    kinds.offer("pulumi", "terraform")
    before = project.resources()
    project.env["PATH"] += f":{peer.parent}"
    for command in (UP, "refresh --yes --skip-preview", DESTROY):
        process = project.start(f"{command} --stack dev", cli=peer)
        text = "".join(process.communicate())
        assert "deploy it with purlin" in text and process.returncode, text
    assert project.run("stack output id --stack dev", cli=peer).stdout.strip() == before["a"]["id"]
    assert kinds.counts() == {"terraform": 1}
    project.run(UNCHANGED)


def test_the_objects_keep_the_kind_where_a_providers_record_has_lost_it(project, kinds):
    kinds.offer("terraform")
    kinds.declare("a").run(UP)
    export = project.json("stack export")
    for record in export["deployment"]["resources"]:
        record.get("inputs", {}).pop("__internal", None)
    project.run("stack import", stdin=json.dumps(export))
    kinds.offer("pulumi", "terraform")
    project.run(DESTROY)
    assert kinds.counts() == {}
