"""The Python SDK picks an error's type from what the command printed, and where."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pulumi
import pytest
from pulumi import automation as auto
from pulumi.automation import errors

from tests.components.project import wait_until

from .stacks import inline, local


def test_a_stack_that_is_missing_or_exists_already(project):
    workspace = inline(project).workspace
    with pytest.raises(errors.StackNotFoundError):
        auto.Stack.select("absent", workspace)
    with pytest.raises(errors.StackAlreadyExistsError):
        auto.Stack.create("dev", workspace)


def test_a_concurrent_update(project):
    started, finish = threading.Event(), threading.Event()

    def waiting():
        started.set()
        finish.wait(120)

    stack = inline(project, run=waiting)
    with ThreadPoolExecutor() as pool:
        first = pool.submit(stack.up)
        try:
            wait_until(lambda: started.is_set() or first.done())
            with pytest.raises(errors.ConcurrentUpdateError):
                stack.up(program=lambda: None)
        finally:
            finish.set()
    assert first.result().summary.result == "succeeded"


def test_cancel_releases_a_lock_from_another_machine(project):
    stack = inline(project)
    locks = project.backend / ".pulumi/locks/organization/demo/dev"
    locks.mkdir(parents=True, exist_ok=True)
    lock = '{"pid": 1, "username": "ada", "hostname": "elsewhere", "timestamp": "2024-01-01T00:00:00Z"}'
    (locks / "6f1c1b0e-5d0b-4a39-9d6c-0d8f0a3c7e11.json").write_text(lock)

    with pytest.raises(errors.ConcurrentUpdateError):
        stack.up()
    stack.cancel()
    assert stack.up().summary.result == "succeeded"


@pytest.mark.parametrize(("create", "error"), [(inline, errors.InlineSourceRuntimeError), (local, errors.RuntimeError)])
def test_a_program_that_raises(project, create, error):
    stack = create(project)
    stack.up()
    stack.set_config("broken", auto.ConfigValue("true"))
    events = []
    with pytest.raises(error) as raised:
        stack.up(on_event=events.append)

    # A traceback repeats the message only on a line that names the exception.
    assert str(raised.value).count("ValueError: the program gave up") == 1
    assert events[-1].cancel_event
    assert stack.info().result == "failed"
    assert project.objects() == ["a-1"]


@pytest.mark.long
def test_typescript_that_does_not_compile(project):
    project.with_node().settings("nodejs")
    project.write("package.json", '{"name": "demo"}')
    project.write("tsconfig.json", '{"compilerOptions": {"strict": true, "skipLibCheck": true, "types": []}}')
    project.write("index.ts", 'export const port: number = "eighty";')
    with pytest.raises(errors.CompilationError, match="index.ts"):
        auto.create_stack("dev", work_dir=str(project.folder)).preview()


def test_a_providers_error_is_a_plain_command_error(project):
    def program():
        pulumi.CustomResource("purlin:exec:Command", "a", {"create": "echo stack x already exists >&2; exit 1"})

    with pytest.raises(errors.CommandError, match="already exists") as raised:
        inline(project, run=program).up()
    assert not isinstance(raised.value, errors.StackAlreadyExistsError)
