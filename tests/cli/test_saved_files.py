"""Each kind of file as editors really save it. docs/files.md says what is promised."""

import codecs
import hashlib
import json
import re
from pathlib import Path

import pytest
import yaml
from jsonschema import Draft7Validator

from .conftest import REPOSITORY, UP

DIGEST = hashlib.sha256(b"code").hexdigest()
FILES = {
    "Pulumi.yaml": """\
name: demo
runtime: yaml
# Ça déploie.
variables:
  first: &word café
  second: *word
resources:
  note:
    type: purlin:fs:File
    properties:
      path: note.txt
outputs:
  seen: ${second} ${city} ${shop.street} ${artifacts:code.annotations.app} ${note.content}
""",
    "Pulumi.dev.yaml": """\
# Réglages
environment:
  - town
config:
  demo:shop:
    street: &street Große Straße   # kept
    again: *street
""",
    "Purlin.yaml": """\
defaults:
  purlin:fs:File:
    content: naïve
""",
    "town.yaml": """\
values:
  pulumiConfig:
    city: Zürich
""",
    "manifest.yaml": f"""\
# Écrit à la main
apiVersion: openapplicationmodel/v1alphav1
kind: AppManifest
metadata:
  name: code
spec:
  id: one   # kept
  filename: code.txt
  sha256: {DIGEST}
  annotations: {{app: crème}}
""",
    "my pack/PulumiPolicy.yaml": """\
name: pack
runtime: cel
enforcementLevel: advisory
rules:
  - name: rule
    type: purlin:fs:File
    condition: inputs.content != "naïve"
    message: Déjà vu
""",
}
DEPLOY = f"{UP} --manifest . --policy-pack 'my pack'"
FORMS = {
    "plain": str.encode,
    "mark": lambda text: text.encode("utf-8-sig"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "notepad": lambda text: codecs.BOM_UTF16_LE + text.replace("\n", "\r\n").encode("utf-16-le"),
    "utf-16-be": lambda text: codecs.BOM_UTF16_BE + text.encode("utf-16-be"),
    "trailing blanks": lambda text: text.replace("\n", " \t\n").encode(),
    "tab after colon": lambda text: re.sub(r": (?=\S)", ":\t", text).encode(),
    "markers": lambda text: f"---\n{text}...\n".encode(),
    "no last line end": lambda text: text.rstrip().encode(),
}
# An edit saves these in UTF-8, with Unix's or Windows' line ends.
EDITED = FORMS | {"cr": FORMS["plain"], "notepad": FORMS["crlf"], "utf-16-be": FORMS["plain"]}


def save(project, form=str.encode, ending=".yaml", **changed):
    project.write("code.txt", "code")
    (project.folder / "my pack").mkdir(exist_ok=True)
    for name, text in FILES.items():
        (project.folder / name).with_suffix(ending).write_bytes(changed.get(name) or form(text))


@pytest.mark.parametrize(("form", "ending"), [*((form, ".yaml") for form in FORMS), ("plain", ".yml")])
def test_every_form_gives_the_same_result(project, form, ending):
    save(project, FORMS[form], ending)
    project.run(f"env init town --file town{ending}")
    assert "Déjà vu" in project.run(DEPLOY).text
    assert project.outputs() == {"seen": "café Zürich Große Straße crème naïve"}
    project.run("artifact verify")


def text_of(path):
    data = path.read_bytes()
    return data.decode("utf-16" if data[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE) else "utf-8-sig")


@pytest.mark.parametrize("form", FORMS)
def test_an_edit_keeps_every_other_byte(project, form):
    project.yaml().run("stack init dev")
    save(project, FORMS[form])
    stack, manifest = project.folder / "Pulumi.dev.yaml", project.folder / "manifest.yaml"
    before = EDITED[form](FILES[stack.name])
    project.run("config set --path shop.number 7")
    assert yaml.safe_load(text_of(stack).replace("\t", " "))["config"]["demo:shop"]["number"] == 7
    project.run("config rm --path shop.number")
    assert stack.read_bytes() == before + b"\n" * (form == "no last line end")
    project.run("artifact add code.txt --id two")
    assert manifest.read_bytes() == EDITED[form](FILES["manifest.yaml"].replace("id: one", "id: two"))


@pytest.mark.parametrize("form", ["mark", "notepad"])
def test_a_new_package_leaves_the_project_file_as_it_was(project, form):
    project.write("kit/PulumiPlugin.yaml", "runtime: yaml\ncomponents: {Kit: {}}\n")
    before = "name: demo   # née test\nruntime: yaml\n"
    (project.folder / "Pulumi.yaml").write_bytes(FORMS[form](before))
    project.run("package add ./kit")
    assert (project.folder / "Pulumi.yaml").read_bytes() == EDITED[form](f'{before}packages:\n  kit: "./kit"\n')


@pytest.mark.parametrize("name", ["all.yaml", "all.json"])
def test_a_new_artifact_leaves_the_others_as_they_were(project, name):
    old = FILES["manifest.yaml"] if name == "all.yaml" else json.dumps(yaml.safe_load(FILES["manifest.yaml"]), indent=1)
    project.write("code.txt", "code")
    (project.folder / name).write_bytes(FORMS["crlf"](old))
    for artifact in ("second", "third"):
        project.run(f"artifact add code.txt --name {artifact} --release all --manifest {name}")
    text = text_of(project.folder / name)
    assert old.replace("\n", "\r\n") in text and "\n" not in text.replace("\r\n", "")
    documents = json.loads(text) if name == "all.json" else yaml.safe_load_all(text)
    assert [each["metadata"]["name"] for each in documents] == ["code", "second", "all", "third"]


def indented_with(blank):
    return lambda text: re.sub(r"(?m)^  ", blank, text).encode()


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize(
    ("form", "cause"),
    [
        (indented_with("\t"), "tab"),
        (indented_with("\xa0\xa0"), "no-break space"),
        (lambda text: text.encode("latin-1"), "not UTF-8"),
        (lambda text: text.encode("ascii", "ignore").decode().encode("utf-16-le"), "UTF-16"),
    ],
)
def test_what_cannot_be_read_is_refused_with_its_cause_and_line(project, name, form, cause):
    save(project)
    project.run("env init town --file town.yaml")
    save(project, **{name: form(FILES[name])})
    command = "env edit town --file town.yaml" if name == "town.yaml" else DEPLOY
    text = project.fails(command, cause)
    assert re.search(rf"{Path(name).name}(:\d+:|: line \d+)", text), text


@pytest.mark.parametrize(
    ("name", "right", "wrong"),
    [
        ("Pulumi.yaml", "runtime", "runtme"),
        ("Pulumi.yaml", "properties", "propeties"),
        ("Pulumi.dev.yaml", "environment", "enviroment"),
        ("Purlin.yaml", "defaults", "default"),
        ("town.yaml", "values", "value"),
        ("manifest.yaml", "apiVersion", "apiversion"),
        ("manifest.yaml", "sha256", "sha265"),
        ("manifest.yaml", "metadata", "metdata"),
        ("my pack/PulumiPolicy.yaml", "condition", "conditon"),
    ],
)
def test_a_misspelt_key_is_reported_with_the_right_one(project, name, right, wrong):
    save(project)
    project.run("env init town --file town.yaml")
    save(project, **{name: FILES[name].replace(f"{right}:", f"{wrong}:").encode()})
    command = "env edit town --file town.yaml" if name == "town.yaml" else DEPLOY
    project.fails(command, f"did you mean `{right}`?", f"{Path(name).name}:")


@pytest.mark.parametrize(
    ("lines", "right"),
    [
        ("runtime: python\nbackend: {ulr: 'file://elsewhere'}", "url"),
        ("runtime: python\nstackConfigDirs: stacks", "stackConfigDir"),
        ("runtime: {name: python, options: {virtualEnv: venv}}", "virtualenv"),
        ("runtime: {name: python, option: {}}", "options"),
    ],
)
def test_a_slip_that_would_change_the_deployment_is_refused_in_any_language(project, lines, right):
    project.write("Pulumi.yaml", f"name: demo\n{lines}\n")
    project.fails("preview", f"did you mean `{right}`?")


def test_a_harmless_slip_is_a_warning(project):
    project.python("").write("Pulumi.yaml", "name: demo\nruntime: python\nlicence: MIT\nours: 1\n")
    text = project.run(UP).text
    assert "did you mean `license`?" in text and "ours" not in text
    project.write("town.yaml", "values: {pulumiConfg: {a: 1}}")
    assert "did you mean `pulumiConfig`?" in project.run("env init town --file town.yaml").text


def test_settings_are_never_passed_over_for_their_name(project):
    project.yaml().write("purlin.yaml", "")
    project.fails(UP, "rename it to Purlin.yaml")
    (project.folder / "purlin.yaml").rename(project.folder / "Purlin.yaml")
    project.write("Purlin.yml", "")
    project.fails(UP, "both Purlin.yaml and Purlin.yml")


TYPED = ["1.10", "01234", "1e3", "0x1F", "1_000", "+1", "12345678901234567890", "no", "2026-01-02", "12:30"]


def test_a_setting_reaches_the_program_as_typed(project):
    project.python("""
        config = pulumi.Config()
        pulumi.export("nested", config.require_object("nested"))
        pulumi.export("alone", [config.require(f"k{place}") for place in range(10)])
    """)
    alone = "".join(f"  k{place}: {text}\n" for place, text in enumerate(TYPED))
    project.write("Pulumi.dev.yaml", f"config:\n{alone}  nested: [{', '.join(TYPED)}, 1.5, 2.0, 12]\n")
    assert "demo:nested is passed as text" in project.run(UP).text
    assert project.outputs() == {"alone": TYPED, "nested": [*TYPED, 1.5, 2, 12]}


KINDS = {
    "settings": "Purlin.yaml",
    "environment": "town.yaml",
    "manifest": "manifest.yaml",
    "policy": "my pack/PulumiPolicy.yaml",
}
# By these keys, a document in the manual or the repository is of a kind.
SIGNS = {
    "settings": lambda keys: (
        keys & {"providers", "identity", "concurrency", "publish", "shared", "defaults", "signers", "projects"}
    ),
    "environment": lambda keys: keys & {"values", "imports", "contract"},
    "manifest": lambda keys: "apiVersion" in keys,
    "policy": lambda keys: {"rules", "runtime"} <= keys,
}


def written_examples():
    pages = (page.read_text() for page in REPOSITORY.glob("docs/*.md"))
    blocks = [block for page in pages for block in re.findall(r"(?s)```yaml\n(.*?)```", page)]
    patterns = ["examples/*/Purlin.yaml", "crates/purlin/starters/policies/*/PulumiPolicy.yaml"]
    files = [path.read_text() for pattern in patterns for path in REPOSITORY.glob(pattern)]
    return [each for text in [*blocks, *files] for each in yaml.safe_load_all(text) if isinstance(each, dict)]


@pytest.mark.parametrize("kind", KINDS)
def test_an_editors_schema_is_current_and_accepts_the_manuals_examples(project, kind):
    printed = project.run(f"schema --of-file {kind}").stdout
    assert printed == (REPOSITORY / f"schemas/{kind}.json").read_text(), "write it again with this command"
    Draft7Validator.check_schema(json.loads(printed))
    examples = [each for each in written_examples() if SIGNS[kind](each.keys())]
    assert examples
    for example in [*examples, yaml.safe_load(FILES[KINDS[kind]])]:
        Draft7Validator(json.loads(printed)).validate(example)


@pytest.mark.parametrize(
    ("kind", "wrong"),
    [
        ("settings", {"concurency": {}}),
        ("settings", {"concurrency": {"aws": 0}}),
        ("settings", {"stacks": {"prod": {"requirePlan": {"signature": 1}}}}),
        ("environment", {"values": {"a": [{"fn::jion": []}]}}),
        ("environment", {"imports": [{"a/b": {"merg": False}}]}),
        ("manifest", yaml.safe_load(FILES["manifest.yaml"].replace(DIGEST, "abc"))),
        ("policy", {"name": "a", "runtime": "cel", "rules": [{"name": "a", "severity": "dire"}]}),
    ],
)
def test_an_editors_schema_marks_a_mistake(kind, wrong):
    assert not Draft7Validator(json.loads((REPOSITORY / f"schemas/{kind}.json").read_text())).is_valid(wrong)
