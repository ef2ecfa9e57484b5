"""`purlin new`: starters, templates in folders and repositories, and its questions."""

import json
import shlex
import subprocess
import termios
import textwrap

import pytest

from .conftest import MARK, UP, Screen, wait_until
from .test_plugins import Server

BLUEPRINT = """
    name: ${PROJECT}
    description: ${DESCRIPTION}
    runtime: yaml
    template:
      description: A service
      quickstart: Now ask for a review of ${PROJECT}.
      config:
        region: {description: Where it runs, default: north}
        lab:zones: {default: [a, b]}
        token: {description: The API token, secret: true}
    # The outputs of ${PROJECT}.
    outputs:
      names: [${PROJECT}, "x-${PROJECT}"]
      about: ${DESCRIPTION}
"""


def put(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(textwrap.dedent(text).lstrip("\n"))
    return path


def files(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file())


def settings(project):
    shown = project.json("config --json --show-secrets")
    return {key: (each["value"], each["secret"]) for key, each in shown.items()}


@pytest.fixture
def blueprint(project):
    return put(project.root / "blueprint/Pulumi.yaml", BLUEPRINT).parent


class Repository:
    def __init__(self, project):
        self.folder, self.env = project.root / "catalog", project.env
        self.url = self.folder.as_uri()
        self.folder.mkdir()
        self.git("init -b main")

    def git(self, command):
        words = ["git", "-c", "user.name=Tester", "-c", "user.email=tester@example.com", *shlex.split(command)]
        return subprocess.run(words, cwd=self.folder, env=self.env, check=True, capture_output=True, text=True).stdout

    def commit(self, edition):
        for name in ("service", "website"):
            put(self.folder / name / "Pulumi.yaml", BLUEPRINT.replace("A service", f"A {name}"))
            put(self.folder / name / "edition", f"{name} {edition}")
        self.git("add .")
        self.git(f"commit -m {edition}")
        return self.git("rev-parse HEAD").strip()


@pytest.fixture
def repository(project):
    repository = Repository(project)
    repository.first = repository.commit("one")
    repository.git("tag -a v1.0.0 -m release")
    repository.git("checkout -b next/big")
    repository.commit("branch")
    repository.git("checkout main")
    repository.commit("two")
    return repository


def edition(project, url, flags="", **env):
    project.run(f"new {url} --yes --generate-only --force {flags}", **env)
    return project.read("edition")


def test_the_yaml_starter_deploys(project):
    assert "purlin up" in project.run("new yaml --yes --config port=9000").stderr
    assert files(project.folder) == [".gitignore", "Pulumi.dev.yaml", "Pulumi.yaml"]
    assert project.read("Pulumi.yaml").startswith("name: my-project\n")
    project.run(UP)
    assert project.read("out/dev.env") == f"PORT=9000\nADMIN_PASSWORD={project.outputs()['adminPassword']}\n"


@pytest.mark.parametrize(
    "starter, main", [("python", "__main__.py"), ("typescript", "index.ts"), ("go", "main.go"), ("yaml", "Pulumi.yaml")]
)
def test_each_starter_is_listed_and_generated(project, starter, main):
    assert f"\n{starter} " in project.run("new --list-templates").stdout
    project.run(f"new {starter} --yes --generate-only --name shop --dir a/b")
    assert "adminPassword" in project.read(f"a/b/{main}") and files(project.backend) == []
    texts = "".join(project.read(f"a/b/{name}") for name in files(project.folder / "a/b"))
    assert "name: shop\n" in texts and not any(word in texts for word in ("PROJECT", "DESCRIPTION", "template:"))


@pytest.mark.parametrize("text", ["plain", "a: \"b\" # 'c' \\ é", "two\nlines", "true", "- [x"])
def test_any_description_stays_valid(project, blueprint, text):
    put(blueprint / "${PROJECT}.json", '{"about": "${DESCRIPTION}"}')
    put(blueprint / "inner/Pulumi.yaml", "name: inner\nruntime: yaml\noutputs:\n  about: 'Is ${DESCRIPTION}'\n")
    project.run(f"new {blueprint} --yes --name 123 --description={shlex.quote(text)}")
    project.run(UP)
    assert project.outputs() == {"about": text, "names": ["123", "x-123"]}
    assert json.loads(project.read("123.json")) == {"about": text}
    assert "# The outputs of 123.\n" in project.read("Pulumi.yaml") and "template" not in project.read("Pulumi.yaml")
    project.run(f"-C inner {UP}")
    assert project.json("-C inner stack output --json") == {"about": f"Is {text}"}


def test_other_files_keep_their_form(project, blueprint):
    put(blueprint / "run.sh", "echo ${PROJECT} ${HOME}").chmod(0o755)
    put(blueprint / "many.yaml", "---\na: ${DESCRIPTION} # why\n---\nb: 010\n")
    put(blueprint / ".git/config", "")
    (blueprint / "logo").write_bytes(b"\0${PROJECT}")
    project.run(f"new {blueprint} -y -g -n shop -d 'x: y'")
    assert files(project.folder) == ["Pulumi.yaml", "logo", "many.yaml", "run.sh"]
    assert project.read("run.sh") == "echo shop ${HOME}" and (project.folder / "run.sh").stat().st_mode & 0o100
    assert project.read("many.yaml") == '---\na: "x: y" # why\n---\nb: 010\n' and project.read("logo") == "\0${PROJECT}"


def test_settings_come_from_flags_and_defaults(project, blueprint):
    result = project.run(f"new {blueprint} -y -n shop -s prod -c token={MARK} -c size.max=3 --config-path")
    assert "review of shop." in result.stderr and "Pulumi.prod.yaml" in files(project.folder)
    assert settings(project) == {
        "shop:region": ("north", False),
        "lab:zones": ('["a","b"]', False),
        "shop:token": (MARK, True),
        "shop:size": ('{"max":3}', False),
    }
    project.assert_nothing_leaks(result.text)


def test_a_setting_without_a_value_is_pointed_out(project, blueprint):
    assert "config set --secret shop:token" in project.run(f"new {blueprint} -y -n shop").stderr
    assert "shop:token" not in settings(project)


def test_runtime_options(project):
    project.run("new typescript -y -g --runtime-options packagemanager=pnpm,typescript=false")
    expected = "runtime:\n  name: nodejs\n  options:\n    packagemanager: pnpm\n    typescript: false\n"
    assert expected in project.read("Pulumi.yaml")


def test_questions_on_a_terminal(project, repository):
    screen = Screen(project, f"new {repository.url}")
    for question, answer in [
        (r"(?s)2 +website +A website.*Template \[1\]:", "7"),
        (r"(?s)not one of them.*Template \[1\]:", "2"),
        (r"Project name \[my-project\]:", "no good"),
        (r"(?s)not a valid project name.*Project name", "shop"),
        (r"Description \[A website\]:", ""),
        (r"Stack name \[dev\]:", "prod"),
        (r"Where it runs \(region\) \[north\]:", "south"),
        (r"lab:zones", ""),
    ]:
        screen.wait_for(question)
        screen.type(answer)
    screen.wait_for(r"The API token \(token\):")
    assert files(project.folder) == []
    wait_until(lambda: not termios.tcgetattr(screen.leader)[3] & termios.ECHO)
    screen.type(MARK)
    project.assert_nothing_leaks(screen.wait_for("purlin up"))
    assert screen.process.wait(60) == 0 and project.read("edition") == "website two"
    assert settings(project)["shop:region"] == ("south", False) and settings(project)["shop:token"] == (MARK, True)


@pytest.mark.parametrize("name", [".gitignore", "Pulumi.dev.yaml"])
def test_nothing_is_overwritten_without_force(project, name):
    project.write(name, "# mine\n")
    project.fails("new yaml --yes", "would overwrite", name)
    assert files(project.folder) == [name] and project.read(name) == "# mine\n"
    project.run("new yaml --yes --force")


def test_force_does_not_write_through_a_link(project):
    (project.folder / ".gitignore").symlink_to(put(project.root / "shared", "mine"))
    project.run("new yaml --yes --force")
    assert (project.root / "shared").read_text() == "mine" and project.read(".gitignore") == "/out/\n"


def test_a_stack_that_exists_stops_it_early(project):
    project.run("new yaml --yes --name shop --dir first")
    project.fails("new yaml --yes --name shop --dir second", "already exists")
    assert not (project.folder / "second").exists()


def test_a_failed_install_keeps_the_project(project, blueprint):
    put(blueprint / "Purlin.lock", "damaged")
    project.fails(f"new {blueprint} --yes", "dependencies are not installed", "purlin install")
    assert settings(project)["my-project:region"] == ("north", False)


@pytest.mark.parametrize(
    "arguments, code, phrase",
    [
        ("yaml", 2, "--yes"),
        ("--yes", 2, "yaml, python, typescript, go"),
        ("pyton --yes", 2, "did you mean `python`"),
        ("yaml --yes --name a/b", 2, "not a valid project name"),
        ("yaml --yes --stack 'a b'", 2, "not a valid stack name"),
        (f"yaml --yes --config {MARK}", 2, "KEY=VALUE"),
        ("yaml --yes --config-path -c a=1 -c a.b=2", 1, "error"),
        ("yaml --yes -g --config a=b", 2, "creates no stack"),
        ("yaml --yes --secrets-provider other://key", 1, "not supported"),
        (". --yes", 1, "has no Pulumi.yaml"),
        ("--yes -- --upload-pack=example.com/a/b", 2, "not a starter"),
    ],
)
def test_bad_arguments_write_nothing(project, arguments, code, phrase):
    assert MARK not in project.fails(f"new {arguments}", phrase, code=code)
    assert files(project.folder) == []


@pytest.mark.parametrize(
    "text, phrase",
    [
        ("name: [", "Pulumi.yaml:"),
        ("name: x", "no `runtime`"),
        ("runtime: yaml\ntemplate: {config: [a]}", "`template.config`"),
        ("runtime: yaml\ntemplate: {config: {a: {secret: maybe}}}", "`template.config.a`"),
    ],
)
def test_a_malformed_template(project, blueprint, text, phrase):
    put(blueprint / "Pulumi.yaml", text)
    project.fails(f"new {blueprint} --yes", phrase)
    assert files(project.folder) == []


def test_a_template_cannot_reach_outside_itself(project, repository):
    (repository.folder / "service/key").symlink_to(put(project.root / "outside/key", MARK))
    (repository.folder / "out").symlink_to(project.root / "outside")
    repository.commit("three")
    project.fails(f"new {repository.url}/service --yes", "link to one of its files")
    project.fails(f"new {repository.url}/out --yes", "no folder `out`")
    assert files(project.folder) == []


def test_revisions_of_a_repository(project, repository):
    for ending, expected in [
        ("service", "service two"),
        ("website@v1.0.0", "website one"),
        ("website@1.0.0", "website one"),
        (f"service@{repository.first[:8]}", "service one"),
        ("service@next/big", "service branch"),
        ("tree/next/big/website", "website branch"),
    ]:
        assert edition(project, f"{repository.url}/{ending}") == expected
    project.fails(f"new {repository.url}/service@v9 -y", "no tag or branch `v9`")
    project.fails(f"new {repository.url}/service@abcdef123 -y", "no commit abcdef123")
    project.fails(f"new {repository.url} -y", "service, website", code=2)


def test_branches_move_and_tags_are_kept(project, repository):
    moving, pinned = f"{repository.url}/service", f"{repository.url}/service@v1.0.0"
    project.fails(f"new {moving} -y --offline", "not been fetched")
    assert (edition(project, moving), edition(project, pinned)) == ("service two", "service one")
    repository.commit("three")
    assert edition(project, moving, "--offline") == "service two"
    assert edition(project, moving) == "service three"
    assert edition(project, pinned, PATH="") == "service one"
    project.fails(f"new {moving} -y", "install git", PATH="")


def test_several_checkouts_at_once(project, repository):
    runs = [project.start(f"new {repository.url}/service@v1.0.0 -y -g --dir {number}") for number in range(4)]
    assert [run.wait(60) for run in runs] == [0] * 4
    assert {project.read(f"{number}/edition") for number in range(4)} == {"service one"}


def test_a_git_hooks_repository_is_left_alone(project, repository):
    assert edition(project, f"{repository.url}/service@v1.0.0", GIT_DIR=repository.folder / ".git") == "service one"
    assert repository.git("status --short --branch") == "## main\n"


@pytest.mark.parametrize("login", ["", f"{MARK}@", f"me:{MARK}@"])
def test_git_asks_nothing_and_shows_no_password(project, login):
    with Server() as server:
        challenge = {"WWW-Authenticate": 'Basic realm="git"'}
        server.answers["/o/r/info/refs?service=git-upload-pack"] = lambda handler: handler.reply(b"", 401, **challenge)
        text = project.fails(f"new http://{login}{server.host}/o/r --yes", f"cannot check out {server.url}/o/r")
    project.assert_nothing_leaks(text)
