"""A program can rewrite the function calls that it makes."""

from .project import UP


def test_transforms_change_arguments_and_provider_in_order(project):
    project.python("""
        far = Provider("far", region="far")

        def first(call):
            return pulumi.InvokeTransformResult({"text": f"{call.args['text']} via {call.token}"}, call.opts)

        def second(call):
            return pulumi.InvokeTransformResult({"text": call.args["text"] + "!"}, pulumi.InvokeOptions(provider=far))

        for transform in (first, lambda call: None, second):
            pulumi.runtime.register_invoke_transform(transform)
        # The provider has to exist by the time a transform names it.
        pulumi.export("result", far.id.apply(lambda _: shout("hi")))
    """).run(UP)
    assert project.outputs() == {"result": {"text": "HI VIA LAB:INDEX:SHOUT!", "region": "far"}}


def test_an_error_in_a_transform_fails_the_call(project):
    project.python("""
        pulumi.runtime.register_invoke_transform(lambda call: 1 / 0)
        Thing("a", value=shout("hi")["text"])
    """).fails(UP, "division by zero")
    assert project.objects() == []
