"""A database, and the URL with which to reach it."""

import pulumi
import pulumi_aws as aws
import pulumi_random as random

password = random.RandomPassword("password", length=24, special=False)
database = aws.rds.Instance(
    "orders",
    engine="postgres",
    instance_class=aws.rds.InstanceType.T3_MICRO,
    allocated_storage=20,
    db_name="orders",
    username="shop",
    password=password.result,
    skip_final_snapshot=True,
)
url = pulumi.Output.format(
    "postgres://{}:{}@{}/{}", database.username, database.password, database.endpoint, database.db_name
)
parameter = aws.ssm.Parameter("url", type=aws.ssm.ParameterType.SECURE_STRING, value=url)

pulumi.export("url", url)
pulumi.export("password", password.result)
pulumi.export("port", database.port)
pulumi.export("parameter", parameter.name)
