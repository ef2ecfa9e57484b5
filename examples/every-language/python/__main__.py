import pulumi

# The built-in package has no SDK. An output is declared by passing None for it.


class Directory(pulumi.CustomResource):
    path: pulumi.Output[str]

    def __init__(self, name: str, path: pulumi.Input[str]) -> None:
        super().__init__("purlin:fs:Directory", name, {"path": path})


class File(pulumi.CustomResource):
    path: pulumi.Output[str]
    sha256: pulumi.Output[str]

    def __init__(
        self, name: str, path: pulumi.Input[str], content: pulumi.Input[str], opts: pulumi.ResourceOptions | None = None
    ) -> None:
        super().__init__("purlin:fs:File", name, {"path": path, "content": content, "sha256": None}, opts)


class Password(pulumi.CustomResource):
    result: pulumi.Output[str]

    def __init__(self, name: str, length: int) -> None:
        super().__init__("purlin:random:Password", name, {"length": length, "result": None})


config = pulumi.Config()
site = Directory("site", path="out")
page = File("page", path=pulumi.Output.concat(site.path, "/index.html"), content=f"<h1>{config.require('title')}</h1>")
File(
    "settings",
    path=pulumi.Output.concat(site.path, "/settings.env"),
    content=pulumi.Output.concat("API_TOKEN=", config.require_secret("apiToken")),
    opts=pulumi.ResourceOptions(depends_on=[page]),
)
admin = Password("admin", length=24)

pulumi.export("page", page.path)
pulumi.export("checksum", page.sha256)
pulumi.export("adminPassword", admin.result)
