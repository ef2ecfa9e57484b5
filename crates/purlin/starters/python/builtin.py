"""Types for two of purlin's built-in resources. `purlin schema purlin` lists the rest."""

import pulumi


class Password(pulumi.CustomResource):
    """A random password, which stays the same from one deployment to the next."""

    result: pulumi.Output[str]

    def __init__(self, name: str, *, length: pulumi.Input[int], opts: pulumi.ResourceOptions | None = None):
        # An output is declared by giving it no value.
        super().__init__("purlin:random:Password", name, {"length": length, "result": None}, opts)


class File(pulumi.CustomResource):
    """A file on the machine that runs purlin."""

    path: pulumi.Output[str]
    sha256: pulumi.Output[str]

    def __init__(
        self,
        name: str,
        *,
        path: pulumi.Input[str],
        content: pulumi.Input[str],
        opts: pulumi.ResourceOptions | None = None,
    ):
        super().__init__("purlin:fs:File", name, {"path": path, "content": content, "sha256": None}, opts)
