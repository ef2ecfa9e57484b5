"""What purlin learns of a dynamic provider's objects, from its code or from Purlin.yaml."""

import pytest

from .project import UP

# Each `read` goes by the state and not by the id, so it would also find an id that does not exist.
PYTHON = """
    import os
    from pulumi import dynamic

    class Notes(dynamic.ResourceProvider):
        def create(self, props):
            with open(props["path"], "w") as file:
                file.write(props["text"])
            return dynamic.CreateResult(props["path"], props)

        def delete(self, id, props):
            os.remove(props["path"])

    class Echoing(Notes):
        def read(self, id, props):
            return dynamic.ReadResult(id, props)

    class Reading(Notes):
        def read(self, id, props):
            with open(props["path"]) as file:
                return dynamic.ReadResult(id, props | {"text": file.read()})

    class Note(dynamic.Resource):
        pass

    Note(PROVIDER(), os.environ["NAME"], {"path": "note", "text": os.environ["NAME"]})
"""
JAVASCRIPT = """
    class Notes {
        async create(inputs) {
            require("fs").writeFileSync(inputs.path, inputs.text);
            return { id: inputs.path, outs: inputs };
        }
        async delete(id, props) { require("fs").unlinkSync(props.path); }
    }
    class Reading extends Notes {
        async read(id, props) {
            return { id, props: { ...props, text: require("fs").readFileSync(props.path, "utf8") } };
        }
    }
    class Note extends pulumi.dynamic.Resource {}
    new Note(new PROVIDER(), process.env.NAME, { path: "note", text: process.env.NAME });
"""


def deploy(project, language, provider, edit=str):
    if language == "python":
        project.python(edit(PYTHON).replace("PROVIDER", provider))
    else:
        project.with_node().javascript(edit(JAVASCRIPT).replace("PROVIDER", provider))
    project.run(UP, NAME="old")


def assert_renamed(project):
    project.run(UP, NAME="new")
    assert project.read("note") == "new" and project.records().keys() & {"old", "new"} == {"new"}


@pytest.mark.ci_cases("python")
@pytest.mark.parametrize("language", ["python", "javascript"])
def test_a_provider_that_reads_shows_that_a_renamed_object_is_the_same(project, language):
    deploy(project, language, "Reading")
    assert_renamed(project)


@pytest.mark.long
@pytest.mark.parametrize(
    ("language", "provider"), [("python", "Notes"), ("python", "Echoing"), ("javascript", "Notes")]
)
def test_without_a_real_read_it_takes_a_declaration(project, language, provider):
    deploy(project, language, provider)
    project.fails(UP, "alias", NAME="new")
    assert (project.folder / "note").exists()

    package = {"python": "pulumi-python", "javascript": "pulumi-nodejs"}[language]
    project.write("Purlin.yaml", f"identity:\n  {package}:dynamic:Resource: {{names: [path]}}\n")
    assert_renamed(project)


@pytest.mark.long
@pytest.mark.parametrize("language", ["python", "javascript"])
def test_without_a_delete_nothing_can_be_harmed(project, language):
    deploy(project, language, "Notes", lambda source: source.replace("delete(", "unused("))
    assert_renamed(project)


def test_a_wrong_declaration_is_refused_at_its_line(project):
    project.yaml().write("Purlin.yaml", "identity:\n  a:b:C:\n    kind: minded\n")
    project.fails("preview", "`minded` is not a kind", "Purlin.yaml:3", "minted")


@pytest.mark.long
def test_a_resource_with_random_ids_that_has_moved_to_another_project_stops_the_old_one(project):
    note = project.root / "note"
    source = PYTHON.replace('CreateResult(props["path"]', "CreateResult(os.urandom(8).hex()")
    project.python(source.replace("PROVIDER", "Notes").replace('"note"', repr(str(note)))).run(UP, NAME="note")
    manifest = project.read("Pulumi.yaml")
    project.write("Pulumi.yaml", manifest.replace("name: demo", "name: other"))
    project.run("stack init prod")
    project.run(UP, NAME="note")
    project.write("Pulumi.yaml", manifest)
    project.fails("destroy --yes --stack dev", "`note` in the stack other/prod may be the same object")
    assert note.exists()
