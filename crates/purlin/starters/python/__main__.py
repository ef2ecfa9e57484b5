import pulumi
from builtin import File, Password

port = pulumi.Config().get_int("port", 8000)

admin_password = Password("adminPassword", length=24)

# The password makes this content secret, so only the file's owner can read it.
settings = File(
    "settings",
    path=f"out/{pulumi.get_stack()}.env",
    content=pulumi.Output.format("PORT={}\nADMIN_PASSWORD={}\n", port, admin_password.result),
)

pulumi.export("settingsFile", settings.path)
pulumi.export("adminPassword", admin_password.result)
