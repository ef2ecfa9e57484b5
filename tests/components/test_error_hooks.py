"""An error hook decides whether a failed operation is tried again."""

from .project import UP


def program(answer, inputs):
    return f"""
        def decide(args):
            note([args.failed_operation, args.errors])
            return {answer}

        hooks = pulumi.ResourceHookBinding(on_error=[pulumi.ErrorHook("decide", decide)])
        if V < 3:
            {inputs}
    """


FLAKY = 'Thing("a", Opts(hooks=hooks), value=V, failOnce=["create", "update", "delete"])'


def test_each_operation_can_be_retried(project):
    project.python(program("True", FLAKY))
    for version, operation in enumerate(["create", "update", "delete"], start=1):
        project.run(UP, V=version)
        [[failed, [error]]] = project.notes()
        assert failed == operation and "failed as scripted" in error
        assert project.calls() == [f"{operation} a-2"]


def test_giving_up_reports_the_providers_error(project):
    project.python(program("False", FLAKY)).fails(UP, "create of a-1 failed as scripted")
    assert len(project.notes()) == 1
    assert project.objects() == []


def test_the_hook_sees_every_error_so_far_newest_first(project):
    command = "echo x >> tries; echo attempt $(wc -l < tries) >&2; exit 1"
    resource = f'pulumi.CustomResource("purlin:exec:Command", "a", {{"create": "{command}"}}, Opts(hooks=hooks))'
    project.python(program("len(args.errors) < 3", resource)).fails(UP, "attempt 3")

    seen = [errors for _, errors in project.notes()]
    assert [len(errors) for errors in seen] == [1, 2, 3]
    assert "attempt 3" in seen[-1][0] and "attempt 1" in seen[-1][-1]


def test_a_hook_that_raises_ends_the_retries(project):
    project.python(program("1 / 0", FLAKY)).fails(UP, "decide", "division by zero")
    assert project.objects() == []
