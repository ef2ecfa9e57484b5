"""What each customer gets. The stack's name is the customer's."""

import pulumi

SEATS = {"basic": 5, "premium": 100}


class Password(pulumi.CustomResource):
    result: pulumi.Output[str]

    def __init__(self, name: str) -> None:
        super().__init__("purlin:random:Password", name, {"result": None})


def program() -> None:
    plan = pulumi.Config().require("plan")
    if plan not in SEATS:
        raise pulumi.RunError(f"there is no plan called {plan}")

    key = Password("apiKey")
    path = f"out/{pulumi.get_stack()}.env"
    content = pulumi.Output.format("SEATS={0}\nAPI_KEY={1}\n", SEATS[plan], key.result)
    pulumi.CustomResource("purlin:fs:File", "settings", {"path": path, "content": content})

    pulumi.export("settings", path)
    pulumi.export("apiKey", key.result)
