"""Resources that one stack manages for all."""

import shutil
from pathlib import Path

import pytest

from tests.cli.conftest import PULUMI

from .project import DESTROY, MARK, UP, reference, thing

PROGRAM = """
    db = Thing("db", value=pulumi.Output.secret("{secret}"), engine={engine}, replaceOn=["engine"])
    Thing("user", Opts(parent=db), value=db.arn)
    Thing("cache")
    app = Thing("app", value=db.value, host=db.id)
    pulumi.export("secret", app.value)
    pulumi.export("db", db.id)
"""


def declare(project, engine=1):
    return project.python(PROGRAM.format(secret=MARK, engine=engine))


@pytest.fixture
def deployed(project):
    declare(project).sharing("db").stacks("dev", "prod")
    for stack in ("shared", "dev", "prod"):
        project.run(f"{UP} -s {stack}")
    project.changes()
    return project


def test_the_others_get_its_outputs_and_never_touch_it(deployed):
    project = deployed
    assert project.objects() == ["app-1", "app-2", "cache-1", "cache-2", "db-1", "user-1"]
    assert project.outputs_of("dev") == project.outputs_of("prod") == {"secret": MARK, "db": "db-1"}
    assert project.ownership("shared") == {"db": "shared", "user": "shared"}
    assert project.ownership("dev") == {"db": "shared", "user": "shared", "cache": "dedicated", "app": "dedicated"}
    assert "dedicated" in project.run("stack -s dev").text
    assert "db read (shared)" in project.run("preview -s dev --expect-no-changes").text
    assert "Skipped as dedicated: app and cache" in project.run("preview -s shared --expect-no-changes").text

    declare(project, engine=2)
    for command in (f"{UP} --refresh --replace '**::db'", "refresh --yes", "refresh --yes --run-program"):
        project.run(f"{command} -s dev")
    project.run(f"{DESTROY} -s dev --run-program")
    assert sorted(project.changes()) == ["delete app-1", "delete cache-1"]
    project.assert_hidden(MARK)


@pytest.mark.long
@pytest.mark.parametrize("command", ["preview", "up --yes", UP])
def test_nothing_changes_until_the_shared_stack_has_it(project, command):
    program = 'cache = Thing("cache")\ngroup = Group("data")\n'
    project.python(program + 'Thing("db", Opts(parent=group))').sharing("data").stacks("dev")
    project.fails(f"{command} -s dev", "`db` is shared", "purlin up --stack shared")
    project.run("up --yes --stack shared")
    project.python(program + 'Thing("db", Opts(parent=group))\nThing("replica", Opts(parent=group))')
    project.fails(f"{command} -s dev", "`replica` is shared")
    assert project.objects() == ["db-1"]


@pytest.mark.long
def test_deleting_it_is_refused_while_it_is_used(deployed):
    project = deployed
    project.fails(f"{DESTROY} -s shared --continue-on-error", "dev and prod still use it")
    project.fails(f"{DESTROY} -s organization/demo/shared -C ..", "dev and prod still use it")
    project.python('Thing("cache")').sharing()
    project.fails("up --yes -s shared", "`db` would be deleted")
    assert project.changes() == []

    project.run(f"{UP} -s dev")
    project.fails(f"{UP} -s shared", "but prod still uses it")
    project.run(f"{DESTROY} -s prod")
    project.run(f"{UP} -s shared")
    assert project.objects() == ["cache-1"]


@pytest.mark.long
def test_replacing_it_names_who_must_follow(deployed):
    project = declare(deployed, engine=2)
    assert "dev and prod must follow" in project.run("preview -s shared").text
    assert project.foreseen() == {"demo/shared": ["replace db", "update user"], "demo/dev": ["update app"]}
    project.run("up --all -s dev --yes")
    assert project.cloud("app-1")["host"] == "db-2" and "db-1" in project.objects()
    assert project.stale() == {"demo/prod": "the shared resources of demo/shared changed"}
    project.run(f"{DESTROY} -s dev")
    project.fails(f"{DESTROY} -s shared", "prod still uses it")
    project.run(f"{UP} -s prod")
    assert "db-1" in project.objects()
    project.run(f"{UP} -s shared")
    assert "db-1" not in project.objects() and "db-2" in project.objects()


@pytest.mark.long
def test_a_replaced_object_stays_until_its_last_user_has_moved(deployed):
    project = declare(deployed, engine=2)
    assert "is kept, since dev and prod still use it" in project.run(f"{UP} -s shared").text
    project.run(f"{UP} -s dev")
    # This update moves prod's reference, and fails before what uses it has followed.
    project.python(PROGRAM.format(secret=MARK, engine=2).replace("host=db.id", "host=db.id, invalid=True"))
    project.fails(f"{UP} -s prod")
    assert "prod still uses it" in declare(project, engine=2).run(f"{UP} -s shared").text
    assert "db-1" in project.objects()
    project.run(f"{UP} -s prod")
    project.run(f"{UP} -s shared")
    assert "db-1" not in project.objects()


@pytest.mark.long
def test_it_is_not_deleted_ahead_of_its_replacement_while_it_is_used(deployed):
    deployed.python(PROGRAM.format(secret=MARK, engine=2).replace("replaceOn", "deleteFirst=True, replaceOn"))
    deployed.fails(f"{UP} -s shared", "ahead of a replacement, but dev and prod still use it")
    assert deployed.changes() == []


@pytest.mark.long
def test_destroying_all_keeps_it_until_its_last_user_goes(deployed):
    assert deployed.results("destroy --all -s dev --yes") == {"demo/dev": "succeeded", "demo/shared": "kept"}
    assert "db-1" in deployed.objects()
    deployed.run("destroy --all -s prod --yes")
    assert deployed.objects() == []


@pytest.mark.long
@pytest.mark.parametrize(
    "use",
    [
        'Thing("db", value=net.arn)',
        'Thing("db", Opts(depends_on=[net]))',
        'Thing("db", Opts(parent=net))',
        'Thing("db", Opts(provider=Provider("p", label=net.arn)))',
        'Thing("db", Opts(parent=Group("g", Opts(parent=net))))',
    ],
)
def test_it_cannot_depend_on_a_dedicated_resource(project, use):
    project.python(f'net = Thing("net")\n{use}').sharing("db")
    project.fails(f"{UP} -s shared", "`db` depends on `net`, which is dedicated")
    assert project.objects() == []


@pytest.mark.long
def test_it_may_sit_in_a_dedicated_component_and_use_providers_and_lookups(project):
    (project.root / "cloud/objects").mkdir(parents=True)
    (project.root / "cloud/objects/old.json").write_text('{"value": "from elsewhere", "region": "home"}')
    project.python("""
        inner = Group("inner", Opts(parent=Group("outer")))
        Thing("web", Opts(parent=Group("other")))
        found = Thing.get("found", "old")
        server = Thing("server", Opts(parent=inner), value=found.value)
        Thing("schema", Opts(provider=Provider("inside", label=server.arn)))
    """).sharing("server", "lab:index:Thing::sch*", "databse")
    text = project.stacks("dev").run("up --all -s dev --yes").text
    assert "`databse` is listed as shared" in text and "found read (imported)" in text
    assert project.objects() == ["old", "schema-1", "server-1", "web-1"]
    assert set(project.ownership("shared")) == {"outer", "inner", "found", "server", "schema"}
    project.run("preview --all -s dev --expect-no-changes")


def test_yaml_programs_share_too(project):
    resources = {"db": thing(value=1), "app": thing(value="${db.arn}")}
    project.declare({"arn": "${db.arn}", "app": "${app.id}"}, **resources).sharing("db").stacks("dev")
    assert project.foreseen() == {"demo/shared": ["create db"], "demo/dev": ["create app"]}
    project.run("up --all -s dev --yes")
    assert project.changes() == ["create db-1", "create app-1"]
    assert project.outputs_of("shared") == {"arn": project.cloud("app-1")["value"]}


@pytest.mark.long
def test_an_existing_resource_is_taken_over(project):
    declare(project).stacks("dev").run(UP)
    project.sharing("db").changes()
    project.fails(f"{DESTROY} -s dev", "`db` is now shared")
    project.fails(f"{UP} -s dev", "purlin up --stack shared")
    assert "`db` is taken over from the stack dev" in project.run("up --yes -s shared").text
    project.fails(f"{DESTROY} -s shared", "dev still uses it")
    assert "no longer managed" not in project.run(f"{UP} -s dev").text
    assert project.changes() == [] and project.ownership("dev")["db"] == "shared"
    project.run(f"{DESTROY} -s dev")
    assert project.objects() == ["db-1", "user-1"]


@pytest.mark.long
@pytest.mark.parametrize("where", ["-s dev", "-s organization/demo/dev -C .."])
def test_its_maker_may_be_destroyed_without_another_update(project, where):
    declare(project).stacks("dev").run(UP)
    project.sharing("db").run(f"{UP} -s shared")
    project.run(f"{DESTROY} {where}")
    assert project.objects() == ["db-1", "user-1"]


@pytest.mark.long
def test_an_existing_resource_that_cannot_be_the_shared_one_is_left_alive(project):
    declare(project).stacks("dev", "prod").run(UP)
    project.run(f"{UP} -s dev")
    assert "dev and prod each have one" in project.sharing("db").run(f"{UP} -s shared").text
    assert "This stack's own (db-2) is not deleted" in project.run(f"{UP} -s dev").text
    project.run(f"{DESTROY} -s dev")
    assert {"db-1", "db-2", "db-3"} <= set(project.objects())


@pytest.mark.long
def test_a_takeover_never_replaces(project):
    declare(project, engine="pulumi.get_stack()").stacks("dev").run(UP)
    assert "would have to be replaced" in project.sharing("db").run("up --all -s dev --yes").text
    assert {"db-1", "db-2"} <= set(project.objects()) and project.outputs_of("dev")["db"] == "db-2"


@pytest.mark.long
def test_a_resource_that_is_no_longer_shared_stays(deployed):
    project = deployed.sharing()
    assert "`db` is no longer shared" in project.run(f"{UP} -s shared").text
    project.run(f"{UP} -s dev")
    assert project.outputs_of("dev")["db"] == "db-2" and "db-1" in project.objects()


@pytest.mark.passphrase
@pytest.mark.long
def test_secrets_cross_from_one_key_to_another_or_nothing_happens(project):
    recipient = project.run("age-recipient").stdout.strip()
    declare(project).sharing("db").run(f"stack init shared --secrets-provider age://{recipient}")
    project.stacks("dev").run("up --all -s dev --yes")
    assert project.outputs_of("dev")["secret"] == MARK
    (project.home / ".pulumi/purlin/age.txt").unlink()
    project.fails(f"{UP} -s dev", "cannot read the stack shared")


@pytest.mark.long
@pytest.mark.passphrase
def test_pulumi_opens_the_stacks_and_leaves_the_shared_resource_alone(deployed):
    process = deployed.start(f"{DESTROY} -s dev", cli=PULUMI)
    assert process.wait(120) == 0, process.communicate()
    assert sorted(deployed.changes()) == ["delete app-1", "delete cache-1"]


def test_the_stored_sample_opens(project):
    shutil.copytree(Path(__file__).with_name("samples") / "sharing-v1", project.backend, dirs_exist_ok=True)
    assert project.ownership("organization/demo/dev") == {"password": "shared", "copy": "dedicated"}
    assert project.stale() == {}
    project.declare().fails(f"{DESTROY} -s shared", "dev still uses it")


@pytest.mark.long
def test_a_taken_over_object_survives_a_rename_and_a_checkout_that_knows_nothing_of_it(project):
    project.python('Thing("db", value=1)').stacks("prod", "dev").run(UP)
    renamed = 'Thing("main", Opts(parent=Group("g"), aliases=[pulumi.Alias(name="db", parent=None)]), value=1)'
    project.python(renamed).sharing("g").run("up --all -s prod --yes")
    assert project.objects() == ["db-1"]
    (project.folder / "Purlin.yaml").unlink()
    project.python('Thing("db", value=2)').fails(f"{UP} -s dev", "has taken its object over")
    assert "the object is retained" in project.python("").run(f"{UP} -s dev").text
    assert project.cloud("db-1")["value"] == 1


@pytest.mark.long
def test_one_of_several_is_chosen_by_moving_it(project):
    project.python('Thing("app", value=Thing("db", Opts(parent=Group("g"))).id)').stacks("prod", "dev").run(UP)
    project.run(f"{UP} -s prod")
    urn = "urn:pulumi:prod::demo::demo:index:Group$lab:index:Thing::db"
    project.sharing("g").stacks("shared").run(f"state move --source prod --dest shared --yes '{urn}'")
    project.run("up --all -s prod --yes")
    assert project.cloud("app-2")["value"] == "db-2" and project.ownership("shared") == {"g": "shared", "db": "shared"}


def test_destroying_all_spares_a_shared_stack_with_dedicated_resources(project):
    declare(project).stacks("dev", "prod").run(UP)
    project.settings(shared={"stack": "prod", "resources": ["db"]}).run(f"{UP} -s prod")
    assert project.results("destroy --all -s dev --yes")["demo/prod"] == "kept" and len(project.objects()) == 4


def test_a_shared_resource_may_not_use_what_another_projects_shared_stack_lacks(project):
    project.member("app", net=reference("net"), web=thing(value="in ${net.outputs.sub}"), db=thing())
    project.settings("app", shared={"resources": ["db"]}).run(f"{UP} -C app -s shared")
    project.member("app", net=reference("net"), db=thing(), cache=thing(value="${net.outputs.sub}"))
    project.settings("app", shared={"resources": ["db", "cache"]}).fails(f"{UP} -C app -s shared", "cache")
    assert project.objects() == ["db-1"]


@pytest.mark.long
@pytest.mark.parametrize("shared", [["db"], ["db", "vpc"]])
def test_dedicated_resources_may_use_what_another_projects_shared_stack_lacks(project, shared):
    project.member("net", {"vpc": "${vpc.id}", "sub": "${sub.id}"}, vpc=thing(), sub=thing())
    program = """
        net = pulumi.StackReference(f"organization/net/{pulumi.get_stack()}")
        Thing("db")
        Thing("python", value=net.require_output("sub").apply(str.upper))
    """
    project.python_member("python", program).member(
        "yaml", net=reference("net"), yaml=thing(value="${net.outputs.sub}")
    )
    with project.within("node"):
        project.javascript("""
            const net = new pulumi.StackReference(`organization/net/${pulumi.getStack()}`);
            const value = net.requireOutput("sub").apply((id) => id.toUpperCase());
            new pulumi.CustomResource("lab:index:Thing", "node", { value });
        """)
    projects = ["net", *({"dir": name, "needs": ["net"]} for name in ("python", "node", "yaml"))]
    project.settings(projects=projects, shared={"resources": shared})
    project.settings("net", shared={"resources": shared[1:]}).run("up --all -s dev --yes")
    assert [project.cloud(f"{name}-1")["value"] for name in ("python", "node", "yaml")] == ["SUB-1", "SUB-1", "sub-1"]
    assert "unknown" not in project.run("preview --all -s dev --expect-no-changes").text
