"""Node and Go programs that break, stop short or hang, and tools that are missing."""

import os
import signal

import pytest

from .project import UP, wait_until


@pytest.fixture
def deployed(project):
    """Has two resources, which the test must leave alone."""
    things = {name: {"type": "lab:index:Thing"} for name in "ab"}
    project.declare(**things).run(UP)
    yield project
    assert project.objects() == ["a-1", "b-1"] and project.resources().keys() == things.keys()


def with_first_resource(project, language, rest, imports=()):
    """A program that declares `a`, and reaches `rest` before it has declared `b`."""
    if language == "go":
        first = 'var a pulumi.CustomResourceState\nctx.RegisterResource("lab:index:Thing", "a", nil, &a)\n'
        return project.go(first + rest, imports)
    first = 'class Thing extends pulumi.CustomResource {}\nconst a = new Thing("lab:index:Thing", "a", {});\n'
    return getattr(project, language)(first + rest)


def assert_shown_once(project, message, file, culprit):
    result = project.run("up --yes", code=1)
    assert result.text.count(message) == 1, result.text
    # The TypeScript compiler writes a place as FILE(LINE,COLUMN).
    place = project.place_of(file, culprit)
    assert place in result.text or place.replace(":", "(") + "," in result.text, result.text
    assert message in project.fails(UP)


@pytest.mark.long
# Messages are put together as the program runs, so that a quoted line of source does not count as one.
@pytest.mark.parametrize(
    ("language", "file", "line", "message"),
    [
        ("javascript", "index.js", 'throw new Error("out of " + "nails");', "out of nails"),
        ("javascript", "index.js", 'a.id.apply(() => { throw new Error("out of " + "nails"); });', "out of nails"),
        ("javascript", "index.js", "const = 1;", "Unexpected token"),
        ("typescript", "index.ts", 'throw new Error("out of " + "nails");', "out of nails"),
        ("typescript", "index.ts", 'const count: number = "three";', "is not assignable"),
        ("go", "main.go", 'panic("out of " + "nails")', "out of nails"),
        ("go", "main.go", "hammer()", "undefined: hammer"),
    ],
    ids=["js-throw", "js-apply", "js-syntax", "ts-throw", "ts-types", "go-panic", "go-compile"],
)
def test_an_error_is_shown_once_with_its_place(deployed, language, file, line, message):
    assert_shown_once(with_first_resource(deployed, language, line), message, file, line)


@pytest.mark.long
def test_an_error_that_a_go_program_returns_is_shown_once(deployed):
    with_first_resource(deployed, "go", 'return errors.New("out of nails")', ["errors"])
    assert deployed.fails(UP).count("out of nails") == 1


@pytest.mark.ci_cases("js-at-once")
@pytest.mark.parametrize(
    ("language", "rest"),
    [
        ("javascript", "process.exit(0);"),
        ("javascript", "a.id.apply(() => process.exit(0));"),
        ("go", "os.Exit(0)"),
        ("go", "a.ID().ApplyT(func(pulumi.ID) int { os.Exit(0); return 0 })\nselect {}"),
    ],
    ids=["js-at-once", "js-later", "go-at-once", "go-later"],
)
def test_exiting_with_0_in_mid_program_deletes_nothing(deployed, language, rest):
    assert "error" in with_first_resource(deployed, language, rest, ["os"]).fails(UP)


@pytest.mark.long
@pytest.mark.parametrize(("language", "program"), [("javascript", "node"), ("go", "go")])
def test_a_missing_runtime_is_named(deployed, language, program):
    with_first_resource(deployed, language, "").hide(program)
    text = deployed.fails(UP).lower()
    assert program in text and "install" in text


def test_a_missing_node_sdk_names_the_command(deployed):
    deployed.runtime("nodejs").package_json().write("index.js", 'require("@pulumi/pulumi");')
    assert "node:internal" not in deployed.fails(UP, "@pulumi/pulumi", "purlin install")


def test_a_missing_go_sdk_names_the_command(deployed):
    (deployed.go("").folder / "go.sum").unlink()
    deployed.fails(UP, "purlin install")


# Each ignores a polite request to end, and has a child that would outlive it.
HANGS = {
    "javascript": """
        process.on("SIGINT", () => {}).on("SIGTERM", () => {});
        const child = require("child_process").spawn("sleep", ["300"]);
        a.id.apply(() => require("fs").writeFileSync("pids", `${process.pid} ${child.pid}\\n`));
    """,
    "go": """
        signal.Ignore(os.Interrupt, syscall.SIGTERM)
        child := exec.Command("sleep", "300")
        child.Start()
        os.WriteFile("pids", fmt.Appendln(nil, os.Getpid(), child.Process.Pid), 0o600)
        child.Wait()
    """,
}


def is_running(pid):
    """An orphan that nothing has reaped is not running."""
    try:
        with open(f"/proc/{pid}/stat") as status:
            return status.read().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


@pytest.mark.long
@pytest.mark.parametrize("language", HANGS)
def test_a_program_that_hangs_can_be_interrupted(deployed, language):
    imports = ["fmt", "os", "os/exec", "os/signal", "syscall"]
    process = with_first_resource(deployed, language, HANGS[language], imports).start(UP)
    written = deployed.folder / "pids"
    wait_until(lambda: process.poll() is not None or written.exists() and written.read_text().endswith("\n"))
    assert process.poll() is None, process.communicate()
    pids = [int(pid) for pid in written.read_text().split()]
    try:
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 8
        wait_until(lambda: not any(map(is_running, pids)))
    finally:
        for pid in filter(is_running, pids):
            os.kill(pid, signal.SIGKILL)
