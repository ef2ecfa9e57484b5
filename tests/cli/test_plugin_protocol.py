"""What real plugins rely on: old assets, views, extensions, their variables, and how they are ended."""

import json
from pathlib import Path

import pytest

from .conftest import MARK, UP, urn, wait_until

DESTROY = "destroy --yes --skip-preview"
EXTENSION = """
    packageDeclarationVersion: 1
    name: telling
    extension: {name: more, version: 2.0.0, value: SGVsbG8=}
"""


def declare(project, properties="{}", type_="T"):
    project.python_plugin("telling", Path(__file__).with_name("telling_provider.py"))
    return project.yaml(f"resources: {{a: {{type: 'telling:index:{type_}', properties: {properties}}}}}")


def last(project, method):
    calls = map(json.loads, project.read("calls.jsonl").splitlines())
    return [call for call in calls if call["method"] == method][-1]


def test_an_old_asset_goes_as_its_hash_and_keeps_its_path(project):
    declare(project, "{code: {fn::fileAsset: code.txt}}").write("code.txt", "one")
    project.run(UP)
    first = project.records()["a"]["inputs"]["code"]
    project.write("code.txt", "two")
    project.run(UP)
    second = project.records()["a"]["inputs"]["code"]
    assert last(project, "update")["new"]["code"] == second and second["path"] == "code.txt"
    project.run("refresh --yes --skip-preview")
    assert project.records()["a"]["inputs"]["code"] == project.records()["a"]["outputs"]["code"] == second
    (project.folder / "code.txt").unlink()
    project.run(DESTROY)
    for method, asset in {"diff": first, "update": first, "read": second, "delete": second}.items():
        assert last(project, method)["old"]["code"] == {key: asset[key] for key in asset if key != "path"}


def test_a_view_is_shown_stored_and_handed_back(project):
    assert "telling:index:Part a-part created" in declare(project, "{part: 1}").run(UP).stdout
    changed = declare(project, "{part: 2, key: {fn::secret: s3cr3t}}").run(UP).stdout
    assert "a-part updated" in changed and last(project, "update")["views"] == ["a-part"]
    export = project.json("stack export")
    view = export["deployment"]["resources"][-1]
    assert (view["viewOf"], view["outputs"]["part"], export["features"]) == (urn("a", "telling:index:T"), 2, ["views"])
    project.assert_nothing_leaks(changed)
    assert "3 unchanged" in project.run(f"{UP} --expect-no-changes").stdout
    project.run(DESTROY)
    assert last(project, "delete")["views"] == ["a-part"] and project.records() == {}


def test_a_view_without_its_owner_does_not_lock_the_state(project):
    declare(project, "{part: 1}").run(UP)
    checkpoint = json.loads(project.checkpoint.read_text())
    del checkpoint["checkpoint"]["latest"]["resources"][-2]
    project.checkpoint.write_text(json.dumps(checkpoint))
    assert "viewOf" in project.records()["a-part"]


@pytest.mark.parametrize("language", ["yaml", "python"])
def test_an_extension_with_tokens_of_its_own_is_served_by_the_provider_that_it_extends(project, language):
    declare(project).yaml("resources: {a: {type: 'more:index:Own'}}").write("sdks/more.yaml", EXTENSION)
    if language == "python":
        project.python("""
            from pulumi.runtime import register_package
            package = register_package("telling", "1.0.0", "", "more", "2.0.0", "SGVsbG8=", extension=True)
            pulumi.CustomResource("more:index:Own", "a", package_ref=package)
        """)
    project.run(UP)
    assert "pulumi:providers:telling::" in project.records()["a"]["provider"]
    assert last(project, "create")["extensions"] == ["Hello"]
    project.run(DESTROY)


def test_an_extension_is_given_again_for_a_destroy(project):
    declare(project, type_="Added").write("sdks/more.yaml", EXTENSION)
    project.run(UP)
    deployment = project.deployment()
    stored = deployment["extensions"][deployment["resources"][-1]["extensionRef"]]
    assert stored == {"name": "more", "version": "2.0.0", "value": "SGVsbG8="}
    (project.folder / "sdks/more.yaml").unlink()
    project.run(DESTROY)
    assert last(project, "delete")["extensions"] == ["Hello"]


def test_a_plugin_gets_its_settings_and_a_gentle_end(project):
    declare(project, "{daemon: true, statuses: [warming up, '']}").run("stack init dev")
    project.run(f"config set --secret other:key {MARK}")
    printed = project.run(f"{UP} --config telling:zone=north").stdout
    assert "a (telling:index:T): warming up\n + telling:index:T a created" in printed.replace(" +  ", " + ")
    created = last(project, "create")
    assert (json.loads(created["PULUMI_CONFIG"]), created["PULUMI_PROJECT"]) == ({"zone": "north"}, "demo")
    assert last(project, "interrupt")
    project.write("go", "")
    wait_until((project.folder / "alive").exists)


def test_a_refresh_and_a_destroy_sign_in_with_todays_credentials(project):
    def rotate(token, region):
        project.run(f"env set demo/keys pulumiConfig.telling:token {token} --secret")
        project.run(f"env set demo/keys pulumiConfig.telling:region {region}")

    declare(project).run("stack init dev")
    project.run("env init demo/keys")
    project.run("config env add demo/keys --yes")
    rotate(f"{MARK}-first", "here")
    project.run(UP)
    for command, token in [("refresh --yes --skip-preview", f"{MARK}-second"), (DESTROY, f"{MARK}-third")]:
        rotate(token, "elsewhere")
        project.run(command)
        assert last(project, "configure")["variables"] == {
            "telling:config:token": token,
            "telling:config:region": "here",
        }


def test_a_failure_with_the_stored_credentials_of_an_explicit_provider_says_so(project):
    project.python('Thing("a", Opts(provider=Provider("own", token="old"), protect=True))').run(UP)
    project.fails(DESTROY, "`own` has the credentials of the last update", "--run-program")


def test_an_old_kubernetes_plugin_need_not_diff_its_config(project):
    for package in ("kubernetes", "telling"):
        project.python_plugin(package, Path(__file__).with_name("telling_provider.py"))
    project.yaml("resources: {a: {type: 'kubernetes:index:T'}}").run(UP)
    project.run(f"{UP} --config kubernetes:context=other", OLD_DIFF_CONFIG=1)
    declare(project).run(UP)
    project.fails(f"{UP} --config telling:context=other", "not yet implemented", OLD_DIFF_CONFIG=1)
