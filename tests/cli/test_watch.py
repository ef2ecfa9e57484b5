"""`preview --watch` and `watch`."""

import signal
import subprocess

import pytest

from .conftest import MARK, UP, Screen, wait_until

WAITING = "Watching for changes"


class Watch:
    """Off a terminal. Each method that waits returns what has been printed since the last one."""

    def __init__(self, project, command):
        self.log, self.seen = project.root / "watch.log", 0
        with self.log.open("w") as log:
            self.process = project.start(command, stdout=log, stderr=subprocess.STDOUT)

    def until(self, phrase):
        wait_until(lambda: WAITING in self.log.read_text()[self.seen :].partition(phrase)[2] or self.has_ended())
        text = self.log.read_text()
        text, self.seen = text[self.seen :], len(text)
        return text

    def has_ended(self):
        assert self.process.poll() is None, self.log.read_text()

    def end(self):
        self.process.send_signal(signal.SIGINT)
        return self.process.wait(60)


@pytest.fixture
def watch(project):
    started = []

    def start(command):
        started.append(Watch(project, command))
        started[-1].until("(dev)")
        return started[-1]

    yield start
    for each in started:
        each.process.kill()


def test_each_save_shows_what_differs_from_the_last_preview(project, watch):
    project.python('Thing("a", value=1)\nThing("b", value=1)').run(UP)
    before = project.objects()
    project.python('Thing("a", value=2)\nThing("b", value=1)\nThing("c", value=pulumi.Output.secret("s3cr3t-a"))')
    watching = watch("preview --watch")
    project.python('Thing("a", value=1)\nThing("c", value=pulumi.Output.secret("s3cr3t-b"))\nThing("d", value=4)')
    since = watching.until("d is now to be created").rpartition("Since the last preview:")[2]
    for phrase in ("a is no longer to be updated", "b is now to be deleted", "c is still to be created", "value: 4"):
        assert phrase in since, since
    project.write("notes.txt", "nothing of note")
    watching.until("No resource differs")
    assert watching.end() == 0 and project.objects() == before
    assert MARK not in watching.log.read_text()


def test_a_broken_save_is_reported_and_the_watch_goes_on(project, watch):
    project.yaml("resources: {a: {type: lab:Thing}}")
    watching = watch("preview --watch")
    project.write("Pulumi.yaml", "name: [")
    assert "Pulumi.yaml" in watching.until("error")
    project.yaml("resources: {a: {type: lab:Thing}, b: {type: lab:Thing}}")
    assert "a is now" not in watching.until("b is now to be created")


def test_what_is_ignored_starts_no_run_and_the_settings_always_do(project, watch):
    project.write(".gitignore", "out/\nPulumi.dev.yaml\n")
    project.yaml("config: {size: {default: 1}}\nresources: {a: {type: lab:Thing, properties: {value: '${size}'}}}")
    watching = watch("preview --watch")
    for name in ("out/built", "node_modules/a/index.js", ".git/index", ".Pulumi.yaml.swp"):
        project.write(name, "new")
    project.run("config set size 2")
    text = watching.until("1 => 2")
    assert text.count("has changed") == 1 and "Pulumi.dev.yaml has changed" in text


@pytest.mark.long
def test_a_program_that_writes_a_file_does_not_keep_the_watch_running(project, watch):
    project.python('open("log.txt", "a").write("x")')
    watching = watch("preview --watch")
    wait_until(lambda: "changes during every run" in watching.log.read_text())
    assert watching.end() == 0 and project.read("log.txt") == "x" * 5


def test_watch_deploys_and_destroys_nothing_unasked(project, watch):
    project.python('Thing("a", value=1)')
    watching = watch("watch")
    assert project.objects() == ["a-1"]
    project.python('Thing("a", value=2)\nThing("b").id.apply(lambda _: Thing("later"))')
    watching.until("1 updated")
    before = project.objects()
    assert [name.partition("-")[0] for name in before] == ["a", "b", "later"]
    for program in ('Thing("a", value=2)', 'Thing("a", Opts(replace_on_changes=["value"]), value=3)'):
        project.python(program)
        watching.until("nobody to ask")
        assert project.objects() == before
    project.run("stack tag set free yes")
    assert watching.end() == 0


def test_watch_asks_on_a_terminal(project):
    project.yaml("resources: {a: {type: lab:Thing}}").run(UP)
    screen = Screen(project, "watch")
    screen.wait_for(WAITING)
    project.yaml("resources: {}")
    screen.wait_for(r"\[yes/no")
    screen.type("no")
    screen.wait_for(rf"declined[\s\S]*{WAITING}")
    assert project.objects() == ["a-1"]
    project.write("again.txt", "")
    screen.wait_for(r"again.txt[\s\S]*\[yes/no")
    screen.type("yes")
    screen.wait_for(rf"1 deleted[\s\S]*{WAITING}")
    screen.process.send_signal(signal.SIGINT)
    assert screen.process.wait() == 0 and project.objects() == []


def test_a_path_outside_the_project_and_flags_for_one_run(project, watch):
    project.write("../shared/size.txt", "1")
    project.python('Thing("a", value=open("../shared/size.txt").read())')
    project.fails("preview --watch --path nowhere", "nowhere")
    for command in ("preview --watch --json", "watch --plan plan.json", "preview --path ."):
        project.fails(command, code=2)
    watching = watch("preview --watch --path ../shared/size.txt")
    project.write("../shared/size.txt", "2")
    watching.until('"1" => "2"')
