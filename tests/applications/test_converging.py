"""`status`, `--stale`, `drift` and `graph`."""

import json
from xml.etree import ElementTree

import pytest

from .project import DESTROY, MARK, UP, reference, thing

STALE = "up --all -s dev --stale --yes"


def base(project, size=1, key=MARK):
    return project.member("base", {"size": size, "key": {"fn::secret": key}}, a=thing())


@pytest.fixture
def chain(project):
    base(project).member("mid", {"size": "${b.value}"}, up=reference("base"), b=thing(value="${up.outputs.size}"))
    project.member("top", up=reference("mid"), c=thing(value="${up.outputs.size}")).member(
        "side", d=thing(value="${n}")
    )
    project.run("env init side/dev")
    project.run("env set side/dev pulumiConfig.n 1")
    project.write("side/Pulumi.dev.yaml", "environment: [side/dev]\n")
    project.settings(projects=["base", {"dir": "mid", "needs": "base"}, {"dir": "top", "needs": "mid"}, "side"])
    project.run("up --all -s dev --yes")
    project.changes()
    return project


def test_stale_stacks_and_those_that_they_make_stale_are_updated(chain):
    assert chain.stale() == {} and "just now (update succeeded)" in chain.run("status").text
    assert set(chain.results(STALE).values()) == {"current"}
    base(chain, size=2).run(f"{UP} -C base -s dev")
    chain.run("refresh --yes -C mid -s dev")
    chain.run(f"{UP} -C mid -s dev --exclude '**::b'")
    assert chain.stale() == {"mid/dev": "the outputs of base/dev changed"}

    chain.member("side", d=thing(value="not yet wanted"))
    results = chain.results(STALE)
    assert results == {"base/dev": "current", "side/dev": "current", "mid/dev": "succeeded", "top/dev": "succeeded"}
    assert chain.changes() == ["update b-1", "update c-1"] and chain.stale() == {}


@pytest.mark.long
@pytest.mark.passphrase
def test_an_environment_or_a_secret_alone_makes_a_stack_stale(chain):
    chain.run("env set side/dev pulumiConfig.n 2")
    base(chain, key=f"new {MARK}").run(f"{UP} -C base -s dev")
    assert chain.stale() == {
        "mid/dev": "the outputs of base/dev changed",
        "side/dev": "the environment side/dev changed, from revision 2 to 3",
    }
    assert chain.results(f"{STALE} --skip-preview")["top/dev"] == "current"
    assert chain.changes() == ["update d-1"] and chain.stale() == {}
    assert "cannot be compared" in chain.run("status", PULUMI_CONFIG_PASSPHRASE="another").text
    chain.assert_hidden(MARK)


@pytest.mark.long
def test_a_destroyed_stack_stays_so_and_a_failed_one_is_tried_again(chain):
    chain.run(f"{DESTROY} -C top -s dev")
    chain.member("side", d=thing(value=5, failOnce=["update"])).fails(f"{UP} -C side -s dev")
    base(chain, size=2).run(f"{UP} -C base -s dev")
    assert chain.stale()["side/dev"] == "its last update failed" and "destroyed" in chain.run("status").text
    chain.run(STALE)
    assert sorted(chain.changes()) == ["delete c-1", "update b-1", "update d-1"]


def test_drift_is_reported_and_nothing_is_written(chain):
    chain.run("drift --all -s dev")
    (chain.root / "cloud/objects/b-1.json").write_text(json.dumps(chain.cloud("b-1") | {"value": 99}))
    (chain.root / "cloud/objects/c-1.json").unlink()
    before = chain.stored()
    chain.run("drift -C base -s dev")
    chain.fails("drift -C mid -s dev", "value: 1 => 99", "drifted", code=7)
    chain.fails("drift --all -s dev", "no longer exists", "in mid/dev and top/dev", code=7)
    stacks = json.loads(chain.run("drift --all -s dev --json", 7).stdout)["stacks"]
    assert [each["project"] for each in stacks if each["result"] == "differs"] == ["mid", "top"]
    assert chain.stored() == before


@pytest.mark.long
def test_the_graph_of_stacks(chain):
    assert chain.run("graph --format mermaid").stdout.splitlines() == [
        "flowchart LR",
        *(f'    n{number}["{name}/dev"]' for number, name in enumerate(["base", "mid", "top", "side"])),
        '    n0 -->|"needs, outputs"| n1',
        '    n1 -->|"needs, outputs"| n2',
    ]
    assert 'n0 -> n1 [label="needs, outputs"]' in chain.run("graph -s dev").stdout
    chain.run("graph --out stacks.svg")
    texts = ElementTree.fromstring(chain.read("stacks.svg")).findall(".//{*}text")
    left = {text.text: int(text.get("x")) for text in texts}
    assert left["base/dev"] < left["mid/dev"] < left["top/dev"]


def test_names_stay_text_in_the_graph_of_resources(project):
    name = '<script>"]; --> `x` & %%{init}%% \\'
    project.python(f'Thing("b", value=Thing({name!r}).arn)').run(UP)
    svg = ElementTree.fromstring(project.run("graph -s dev -f svg").stdout)
    assert [text.text for text in svg.findall(".//{*}text")] == [name, "lab:Thing", "b", "lab:Thing"]
    assert [title.text for title in svg.findall(".//{*}title")] == ["value"]
    mermaid = project.run("graph --resources -f mermaid").stdout
    assert (mermaid.count("-->"), mermaid.count('"')) == (1, 6) and not any(
        mark in mermaid for mark in ("<s", "%", "`")
    )
    assert r'[label="<script>\"]; --> `x` &amp; %%{init}%% \\\nlab:Thing"]' in project.run("graph -s dev").stdout
