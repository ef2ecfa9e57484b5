import pulumi

remote = pulumi.ComponentResource(
    "component:index:ComponentCustomRefOutput",
    "remote",
    {"value": "a"},
    pulumi.ResourceOptions(version="13.3.7"),
    remote=True,
)
answer = pulumi.runtime.invoke_output("test:index:echo", {}, pulumi.InvokeOutputOptions(depends_on=[remote]))
answer.apply(lambda _: pulumi.CustomResource("test:index:Echo", "shows-that-the-invoke-ran"))
