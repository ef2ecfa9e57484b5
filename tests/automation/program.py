"""The program that the Python tests deploy, both inline and as a project's __main__.py."""

import pulumi


def program():
    config = pulumi.Config()
    if config.get_bool("broken"):
        raise ValueError("the program " + "gave up")
    inputs = {"value": config.get("colour", "red"), "password": config.get_secret("password"), "arn": None}
    thing = pulumi.CustomResource("lab:index:Thing", "a", inputs)
    pulumi.log.info("a is registered")
    pulumi.export("colour", thing.value)
    pulumi.export("password", config.get_secret("password"))


if __name__ == "__main__":
    program()
