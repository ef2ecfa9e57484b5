"""examples/every-language gives one state, whichever language deploys it."""

import pytest

from .project import DESTROY, MARK, REPOSITORY, UNCHANGED, UP

EXAMPLE = REPOSITORY / "examples/every-language"
SECRET = "1b47061264138c4ac30d75fd1eb44270"


def comparable(project):
    """The state without what is random or tells where and when it was made. Empty fields count as absent."""
    password = project.outputs()["adminPassword"]
    assert len(password) == 24

    def settled(value):
        if isinstance(value, dict):
            return {key: settled(each) for key, each in value.items() if key != "__ownership"}
        return value.replace(password, "PASSWORD") if isinstance(value, str) else value

    state = {}
    for record in project.json("stack export --show-secrets")["deployment"]["resources"]:
        needs = {key: sorted(urns) for key, urns in record.get("propertyDependencies", {}).items() if urns}
        state[record["urn"]] = {
            **{key: record.get(key) for key in ("type", "custom", "parent")},
            **{key: settled(record.get(key, {})) for key in ("inputs", "outputs")},
            "provider": record.get("provider", "").rpartition("::")[0],
            "dependencies": sorted(record.get("dependencies", [])),
            "propertyDependencies": needs,
        }
    return state


def load(project, language):
    project.folder = project.root / language
    (project.rust_example if language == "rust" else project.copy)(EXAMPLE / language).run("install")


def deploy(project):
    project.run("stack select --create dev")
    project.run(f"config set --secret apiToken {MARK}")
    project.run("config set title Welcome")
    project.run(UP)
    assert project.read("out/index.html") == "<h1>Welcome</h1>"
    assert project.read("out/settings.env") == f"API_TOKEN={MARK}"
    return comparable(project)


@pytest.mark.long
@pytest.mark.parametrize("language", ["python", "typescript", "go", "rust"])
def test_the_state_is_that_of_yaml(project, language):
    load(project.without_python_sdk(), "yaml")
    expected = deploy(project)
    urns = {urn.split("::")[-1]: urn for urn in expected}
    assert expected[urns["settings"]]["dependencies"] == sorted([urns["site"], urns["page"]])
    assert SECRET in expected[urns["settings"]]["inputs"]["content"].values()
    project.run(DESTROY)
    project.run("stack rm --yes dev")

    load(project, language)
    assert deploy(project) == expected
    project.run(UNCHANGED)
    project.assert_hidden(MARK, project.outputs()["adminPassword"])
