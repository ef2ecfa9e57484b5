"""Every stack runs this same program. Purlin.yaml says what is shared."""

import pulumi
import pulumi_aws as aws
import pulumi_random as random

# Shared.
password = random.RandomPassword("password", length=24, special=False)
database = aws.rds.Instance(
    "database",
    instance_class="purlin:default",  # The SDK does not let this one be left out.
    username="shop",
    password=password.result,
    skip_final_snapshot=True,
)

# Imported.
uploads = aws.s3.Bucket.get("uploads", pulumi.Config().require("uploadsBucket"))

# Dedicated.
stack = pulumi.get_stack()
jobs = aws.sqs.Queue("jobs", tags={"uploads": uploads.bucket})
url = pulumi.Output.format("postgres://{}:{}@{}/{}", database.username, database.password, database.endpoint, stack)
aws.ssm.Parameter("database-url", name=f"/shop/{stack}/DATABASE_URL", type="SecureString", value=url)

pulumi.export("DATABASE_URL", url)
pulumi.export("queue", jobs.url)
