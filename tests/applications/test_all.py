"""`--all`, over an application of several projects."""

import json
import os
import pty
import signal
import subprocess

import pytest

from .project import DESTROY, MARK, UP, reference, thing, wait_until

ALL = "up --all -s dev --yes"
APP = """
    network = pulumi.StackReference(f"organization/network/{pulumi.get_stack()}")
    server = Thing("server", subnet=network.require_output("subnet"), replaceOn=["subnet"])
    Thing("steady", zone=network.get_output("zone"), replaceOn=["zone"])
    pulumi.export("host", server.id)
"""


def network(project, cidr="a", **more):
    outputs = {"subnet": "${subnet.id}", "zone": "north", "key": {"fn::secret": MARK}}
    return project.member("network", outputs, subnet=thing(cidr=cidr, replaceOn=["cidr"], **more))


@pytest.fixture
def shop(project):
    network(project).python_member("app", APP)
    project.member("cdn", app=reference("app"), edge=thing(origin="${app.outputs.host}"))
    projects = [{"dir": "cdn", "needs": ["app"], "optional": True}, {"dir": "app", "needs": ["network"]}, "network"]
    return project.settings(projects=projects, variants={"full": ["cdn"]})


@pytest.mark.long
def test_a_change_upstream_previews_downstream_and_happens_just_so(shop):
    assert shop.foreseen("-s dev --variant full") == {
        "network/dev": ["create subnet"],
        "app/dev": ["create server", "create steady"],
        "cdn/dev": ["create edge"],
    }
    shop.run(f"{ALL} --variant full")
    shop.changes()

    before = network(shop, cidr="b").stored()
    assert shop.foreseen("-s dev --variant full") == {
        "network/dev": ["replace subnet"],
        "app/dev": ["replace server"],
        "cdn/dev": ["update edge"],
    }
    assert shop.stored() == before and shop.changes() == []
    text = shop.run(f"{ALL} --variant full").text
    assert "[app/dev]  +- lab:index:Thing server replaced" in text and "3 stacks: 1 updated, 2 replaced" in text
    assert shop.changes() == [
        "create subnet-2",
        "delete subnet-1",
        "create server-2",
        "delete server-1",
        "update edge-1",
    ]

    shop.run("refresh --all -s dev --variant full --yes --expect-no-changes")
    shop.fails("destroy --all -s dev --yes", "cdn/dev is deployed and needs app/dev", "--variant full")
    shop.run("destroy --all -s dev --variant full --yes")
    deleted = shop.changes()
    assert (deleted[0], deleted[-1], shop.objects()) == ("delete edge-1", "delete subnet-2", [])
    shop.assert_hidden(MARK)


@pytest.mark.long
def test_node_and_go_tell_unknown_outputs_from_known_ones(project):
    with network(project).within("node"):
        project.javascript("""
            const network = new pulumi.StackReference("organization/network/dev");
            const make = (name, value) => new pulumi.CustomResource("lab:index:Thing", name, { value });
            make("moving", network.requireOutput("subnet"));
            make("steady", network.getOutput("zone"));
            make("secret", network.requireOutput("key"));
        """)
    with project.within("go"):
        project.go("""
            network, _ := pulumi.NewStackReference(ctx, "organization/network/dev", nil)
            for name, output := range map[string]string{"moving": "subnet", "steady": "zone"} {
                value := network.GetStringOutput(pulumi.String(output))
                ctx.RegisterResource("lab:index:Thing", name, pulumi.Map{"value": value}, &pulumi.CustomResourceState{})
            }
        """)
    project.settings(projects=["network", *({"dir": name, "needs": ["network"]} for name in ("node", "go"))]).run(ALL)
    assert network(project, cidr="b").foreseen() == {
        "network/dev": ["replace subnet"],
        "node/dev": ["update moving"],
        "go/dev": ["update moving"],
    }
    project.assert_hidden(MARK)


@pytest.mark.long
def test_an_optional_project_takes_part_only_in_its_variant(shop):
    assert shop.results(ALL) == {"network/dev": "succeeded", "app/dev": "succeeded"}
    shop.fails(f"{ALL} --variant ful", "did you mean `full`", code=2)
    shop.run("destroy --all -s dev --yes -C app")
    assert shop.objects() == []


@pytest.mark.ci_cases("fault0")
@pytest.mark.parametrize("fault", [{"failOnce": ["create"]}, {"invalid": True}])
def test_a_failure_stops_only_what_depends_on_it(project, fault):
    project.member("base", a=thing(**fault)).member("top", b=thing()).member("apart", c=thing())
    middle = {"dir": "middle", "needs": ["base"], "optional": True}
    project.member("middle").settings(projects=["base", middle, {"dir": "top", "needs": ["middle"]}, "apart"])
    assert project.results(ALL, code=1) == {"base/dev": "failed", "top/dev": "skipped", "apart/dev": "succeeded"}
    assert project.objects() == ["c-1"]
    project.member("base", a=thing(failOnce=["delete"])).member("top", b=thing(failOnce=["delete"])).run(ALL)
    results = project.results("destroy --all -s dev --yes", code=1)
    assert results == {"top/dev": "failed", "base/dev": "skipped", "apart/dev": "succeeded"}


@pytest.mark.long
def test_past_runs_give_the_order_and_a_cycle_is_named(project):
    network(project).python_member("app", APP).settings(projects=["app", "network"])
    project.run(f"{UP} -C network")
    project.run(f"{UP} -C app")
    assert network(project, cidr="b").foreseen()["app/dev"] == ["replace server"]
    project.run("destroy --all -s dev --yes")
    assert project.changes()[-1] == "delete subnet-1"
    project.run(ALL)
    assert project.cloud("server-2")["subnet"] == "subnet-2"

    project.settings(projects=["app", {"dir": "network", "needs": ["app"]}])
    project.fails(ALL, "app/dev -> network/dev -> app/dev", "app/dev needs network/dev: outputs")
    project.settings(projects=[{"dir": "app", "needs": ["network"]}, {"dir": "network", "needs": ["app"]}])
    project.fails(ALL, "app -> network -> app", "Purlin.yaml:")


@pytest.fixture
def publishing(project):
    publish = {"environment": "net/${stack}", "outputs": ["subnet", "zone", "key"], "under": "pulumiConfig"}
    network(project).settings("network", publish=publish).settings(projects=["app", "network"])
    project.write("app/Pulumi.dev.yaml", "environment: [net/dev]\n")
    return project


@pytest.mark.long
@pytest.mark.parametrize("language", ["yaml", "python"])
def test_the_preview_looks_through_environments(publishing, language):
    project, config = publishing, {name: {"type": "string"} for name in ("subnet", "zone")}
    server, steady = thing(subnet="in ${subnet}", replaceOn=["subnet"]), thing(zone="${zone}")
    project.member("app", config=config, server=server, steady=steady)
    if language == "python":
        program = """
            config = pulumi.Config()
            Thing("server", subnet="in " + config.require("subnet"), replaceOn=["subnet"])
            Thing("steady", zone=config.require("zone"))
        """
        project.python_member("app", program)
    assert project.foreseen()["app/dev"] == ["create server", "create steady"]
    project.run(ALL)
    assert network(project, cidr="b").foreseen()["app/dev"] == ["replace server"]
    assert '"in subnet-1" => [unknown]' in project.run("preview --all -s dev --diff").text
    project.run(ALL)
    assert project.cloud("server-2")["subnet"] == "in subnet-2"
    project.assert_hidden(MARK)


@pytest.mark.long
def test_a_program_that_cannot_do_without_a_setting_is_previewed_in_its_turn(publishing):
    publishing.python_member("app", 'Thing("server", value=int(pulumi.Config().require("subnet")[7:]))')
    stacks = publishing.json("preview --all -s dev --json")["stacks"]
    assert [each["result"] for each in stacks] == ["succeeded", "unknown"]
    assert "[app/dev] Previewing update" in publishing.run(ALL).text
    assert publishing.cloud("server-1")["value"] == 1


@pytest.mark.long
def test_the_preview_looks_through_the_source_pulumi_stacks(project):
    network(project).member("app", config={"subnet": {"type": "string"}}, server=thing(subnet="${subnet}"))
    source = {"fn::open::pulumi-stacks": {"stacks": {"net": {"stack": "network/dev"}}}}
    values = {"all": source, "pulumiConfig": {"subnet": "${all.net.subnet}"}}
    project.write("app/Pulumi.dev.yaml", json.dumps({"environment": {"values": values}}))
    project.settings(projects=["network", {"dir": "app", "needs": ["network"]}]).run(ALL)
    assert network(project, cidr="b").settings(projects=["app", "network"]).foreseen()["app/dev"] == ["update server"]


@pytest.mark.long
def test_a_misspelt_stack_is_not_created(shop):
    shop.run(ALL)
    shop.fails("up --all -s dve --yes", "did you mean `dev`", code=6)
    shop.fails("destroy --all -s prod --yes", "no stack named 'prod'", code=6)
    shop.fails("up --all -s prod --yes", "--create", code=6)
    shop.run("up --all -s prod --yes --create")
    assert shop.cloud("server-2")["subnet"] == "subnet-2"
    shop.fails("up --all -s dev", "--yes", code=2)
    shop.fails("up --all --yes", "needs a stack's name", code=2)
    shop.fails(f"{ALL} --target x", "cannot be used with", code=2)


@pytest.mark.parametrize(
    ("projects", "complaint"),
    [
        (["nowhere"], "no Pulumi.yaml in `nowhere`"),
        (["app", "./app/"], "both the project app"),
        (["network", {"dir": "app", "needs": ["netwrok"]}], "did you mean `network`"),
        ([{"dir": "app", "need": []}], "did you mean `needs`"),
    ],
)
def test_a_mistake_in_the_list_is_reported_at_its_place(shop, projects, complaint):
    shop.settings(projects=projects).fails("preview --all -s dev", complaint, "Purlin.yaml:")


@pytest.mark.long
def test_one_question_covers_all_stacks(shop):
    for answer, code, objects in [("no", 8, []), ("yes", 0, ["server-1", "steady-1", "subnet-1"])]:
        leader, follower = pty.openpty()
        process = shop.start("up --all -s dev", env={"TERM": "xterm"}, stdin=follower, stdout=follower)
        os.write(leader, f"{answer}\n".encode())
        assert process.wait(120) == code and shop.objects() == objects
        assert process.stderr.read().count("Do you want to perform") == 1
        os.close(leader), os.close(follower)


def command(name, create):
    return {"type": "purlin:exec:Command", "properties": {"create": f"{create}; echo {name} >> ../made"}}


@pytest.mark.long
def test_independent_stacks_run_at_once_and_a_kill_is_resumed(project):
    """Fifty stacks in ten chains. All of a layer must be under way together for any to finish."""
    layers, width, projects = 5, 10, []
    for layer in range(layers):
        (project.folder / f"layer{layer}").mkdir()
        wait = f"until test $(ls ../layer{layer} | wc -l) = {width} -a -f ../open{layer}; do sleep 0.1; done"
        for chain in range(width):
            name = f"p{layer}-{chain}"
            project.member(name, step=command(name, f"touch ../layer{layer}/{chain}; {wait}"))
            projects.append({"dir": name, "needs": [f"p{layer - 1}-{chain}"] if layer else []})
    project.settings(projects=projects)
    for layer in (0, 1):
        project.write(f"open{layer}", "")
    process = project.start(ALL, stdout=subprocess.DEVNULL)
    wait_until(lambda: len(list((project.folder / "layer2").iterdir())) == width)
    process.kill()
    process.wait()

    for layer in (2, 3, 4):
        project.write(f"open{layer}", "")
    assert set(project.results(ALL).values()) == {"succeeded"}
    made = project.read("made").split()
    assert len(set(made)) == layers * width and len([name for name in made if name < "p2"]) == 2 * width
    project.run("preview --all -s dev --expect-no-changes")


def test_an_interrupt_lets_running_stacks_finish_their_steps_and_starts_no_other(project):
    project.member("first", slow=command("first", "touch ../started; until test -f ../go; do sleep 0.05; done"))
    project.member("second", a=thing()).settings(projects=["first", {"dir": "second", "needs": ["first"]}])
    process = project.start(ALL)
    wait_until((project.folder / "started").exists)
    project.fails(f"{DESTROY} -C second -s dev", "locked")
    process.send_signal(signal.SIGINT)
    assert any("Ctrl-C again" in line for line in process.stdout)
    project.write("go", "")
    assert process.wait(60) == 8 and project.objects() == []
    assert "slow" in project.ownership("organization/first/dev")
