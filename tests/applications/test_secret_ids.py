"""A secret that a plugin puts into an id."""

import json

import pytest

from tests.cli.conftest import PULUMI

from .project import DESTROY, MARK, UP

PROGRAM = """
    import os, pathlib
    from pulumi import dynamic

    class Logins(dynamic.ResourceProvider):
        def create(self, props):
            pathlib.Path(os.environ["LOGINS"], props["user"]).write_text(props["note"])
            return dynamic.CreateResult("login:" + props["user"], {{**props, "path": "/" + props["user"]}})

        def diff(self, id, old, new):
            changed = [key for key in ("user", "note") if old[key] != new[key]]
            return dynamic.DiffResult(bool(changed), [key for key in changed if key == "user"])

        def update(self, id, old, new):
            pathlib.Path(os.environ["LOGINS"], id.removeprefix("login:")).write_text(new["note"])
            return dynamic.UpdateResult(new)

        def delete(self, id, props):
            os.remove(os.path.join(os.environ["LOGINS"], id.removeprefix("login:")))

    class Login(dynamic.Resource):
        pass

    login = Login(Logins(), "{name}", {{"user": pulumi.Output.secret("{user}"), "note": "{note}"}})
    Thing("app", value=login.id, whole=login)
    pulumi.export("id", login.id)
"""


@pytest.fixture
def project(project):
    (project.root / "logins").mkdir()
    project.env["LOGINS"] = project.root / "logins"
    return project


def declare(project, user=f"{MARK}-ann", note="first", name="login"):
    return project.python(PROGRAM.format(user=user, note=note, name=name))


def logins(project):
    return {path.name: path.read_text() for path in (project.root / "logins").iterdir()}


def test_it_is_encrypted_wherever_it_goes_and_the_plugin_still_gets_it(project):
    texts = [declare(project).stacks("dev").run(UP).text]
    assert "Pulumi cannot open this stack" in texts[0] and project.outputs() == {"id": f"login:{MARK}-ann"}
    texts.append(declare(project, note="second").run(f"{UP} --diff --json").text)
    assert logins(project) == {f"{MARK}-ann": "second"}
    texts.append(declare(project, user=f"{MARK}-bob").run(f"{UP} --diff").text)
    assert logins(project) == {f"{MARK}-bob": "first"} and f"login:{MARK}-bob" in str(project.cloud("app-1"))
    texts += [project.run(command).text for command in ("stack export", "stack --show-ids", "stack diff 1", DESTROY)]
    assert logins(project) == {}
    project.assert_nothing_leaks(*texts)


@pytest.mark.long
def test_an_id_that_shows_no_more_than_the_name_stays_as_it_is(project):
    declare(project, user="wordpress", name="wordpress-login").stacks("dev").run(UP)
    assert project.records()["wordpress-login"]["id"] == "login:wordpress"


@pytest.mark.long
@pytest.mark.passphrase
def test_pulumi_refuses_the_state_and_takes_an_export_with_secrets(project):
    declare(project).stacks("dev").run(UP)
    project.run(DESTROY, 255, cli=PULUMI)
    project.write("export.json", project.run("stack export --show-secrets").stdout)
    project.run("stack import --file export.json")
    project.assert_nothing_leaks()
    project.run("preview --expect-no-changes")
    (project.root / "other").mkdir()
    other = {"PULUMI_BACKEND_URL": (project.root / "other").as_uri()}
    for command in ("stack init dev", "stack import --file export.json"):
        project.run(command, cli=PULUMI, **other)
    records = json.loads(project.run("stack export", cli=PULUMI, **other).stdout)["deployment"]["resources"]
    assert f"login:{MARK}-ann" in [each.get("id") for each in records]


@pytest.mark.long
def test_a_shared_object_with_such_an_id_stays_until_its_users_have_moved(project):
    declare(project).sharing("login").stacks("dev")
    for stack in ("shared", "dev"):
        project.run(f"{UP} -s {stack}")
    declare(project, user=f"{MARK}-bob").run(f"{UP} -s shared")
    assert sorted(logins(project)) == [f"{MARK}-ann", f"{MARK}-bob"]
    for stack in ("dev", "shared"):
        project.run(f"{UP} -s {stack}")
    assert sorted(logins(project)) == [f"{MARK}-bob"]
    project.fails(f"{DESTROY} -s shared", "dev")
    project.assert_nothing_leaks()


@pytest.mark.long
@pytest.mark.passphrase
def test_a_namesake_whose_id_cannot_be_read_stops_the_delete(project):
    for name in ("old", "new"):
        with project.within(name):
            declare(project)
        project.run(f"stack init dev -C {name}", PULUMI_CONFIG_PASSPHRASE=name)
        project.run(f"{UP} -C {name}", PULUMI_CONFIG_PASSPHRASE=name)
    project.fails(f"{DESTROY} -C old", "new/dev", "with a key that you lack", PULUMI_CONFIG_PASSPHRASE="old")
    assert list(logins(project)) == [f"{MARK}-ann"]
