"""A stack whose outputs another reads."""

import shutil

import pytest

from tests.cli.conftest import PULUMI

from .project import DESTROY, UP, reference, thing

READS = "app/dev still reads the outputs of net/dev"
NET, APP = "-C net -s dev", "-C app -s dev"


def deploy(project, *names):
    for name in names:
        project.run(f"stack init dev -C {name}")
        project.run(f"{UP} -C {name} -s dev")


@pytest.fixture
def project(project):
    project.member("net", {"vpc": "${vpc.id}"}, vpc=thing(), spare=thing())
    project.member("app", net=reference("net"), db=thing(value="${net.outputs.vpc}"))
    deploy(project, "net", "app")
    project.changes()
    return project


def test_it_is_destroyed_only_by_force(project):
    whole = "--target '**::net-dev' --target-dependents"
    for command in (DESTROY, "destroy --yes --remove", "destroy --preview-only", f"{DESTROY} {whole}"):
        project.fails(f"{command} {NET}", READS, "--force")
    project.fails(f"{DESTROY} --exclude-protected {NET}", READS)
    assert project.changes() == []
    project.run(f"{DESTROY} --force {NET}")
    assert project.objects() == ["db-1"]


@pytest.mark.long
def test_a_destroy_that_leaves_the_outputs_goes_ahead(project):
    project.run(f"{DESTROY} {NET} --target '**::spare'")
    assert project.changes() == ["delete spare-1"]


@pytest.mark.parametrize("leave", [DESTROY, UP, "stack rm --yes --force"])
def test_a_former_reader_is_no_obstacle(project, leave):
    project.member("app", db=thing()).run(f"{leave} {APP}")
    project.run(f"{DESTROY} {NET}")


@pytest.mark.long
@pytest.mark.passphrase
def test_a_reader_that_pulumi_deploys_counts_while_it_reads(project):
    def with_pulumi(program):
        project.python_member("app", program).run(f"{UP} {APP} --non-interactive", cli=PULUMI)

    project.member("app", db=thing()).run(f"{UP} {APP}")
    with_pulumi('pulumi.StackReference("organization/net/dev")')
    project.fails(f"{DESTROY} {NET}", READS)
    project.run(f"{UP} {APP}")
    with_pulumi('Thing("db")')
    project.run(f"{DESTROY} {NET}")


def test_a_reader_from_before_the_index_counts(project):
    shutil.rmtree(project.backend / ".purlin")
    project.fails(f"{DESTROY} {NET}", READS)


@pytest.mark.long
def test_a_reader_through_an_environment_counts(project):
    opened = "{fn::open::pulumi-stacks: {stacks: {net: {stack: net/dev}}}}"
    definition = f"values: {{stacks: {opened}, pulumiConfig: {{vpc: '${{stacks.net.vpc}}'}}}}"
    project.run("env init app/dev -f -", stdin=definition)
    project.member("app", config={"vpc": {"type": "string"}}, db=thing(value="${vpc}"))
    project.run(f"config env add app/dev --yes {APP}")
    project.run(f"{UP} {APP}")
    project.fails(f"{DESTROY} {NET}", READS)
    shutil.rmtree(project.backend / ".purlin/index")
    project.fails(f"{DESTROY} {NET}", READS)


def test_destroying_all_goes_in_order_and_spares_a_reader_outside(project):
    project.member("other", net=reference("net")).settings(projects=["net", "app"])
    deploy(project, "other")
    project.fails("destroy --all -s dev --yes", "other/dev still reads the outputs of net/dev")
    assert project.changes() == []
    project.run(f"{DESTROY} -C other -s dev")
    project.run("destroy --all -s dev --yes")
    assert project.changes()[0] == "delete db-1" and project.objects() == []


def test_its_name_and_its_outputs_do_not_go_by_other_ways(project):
    project.fails(f"stack rename main {NET}", READS)
    project.fails(f"stack import {NET}", READS, stdin='{"version": 3, "deployment": {}}')
    assert READS in project.run(f"stack rm --yes --force {NET}").text
    project.fails(f"{UP} {APP}", "no stack named 'dev' found in the project net")
    assert project.changes() == []


@pytest.mark.long
def test_the_stack_of_a_test_holds_nothing_up(project):
    project.run(f"{DESTROY} {APP}")
    project.member("app", net={"type": "pulumi:pulumi:StackReference", "properties": {"name": "organization/net/dev"}})
    purlin = project.processes[0].args[0]
    project.run(f"test {APP} -- {purlin} {DESTROY} -C ../net -s dev")
    assert project.objects() == []
