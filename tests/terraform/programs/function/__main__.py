"""Two functions with their role, and a topic that calls one of them."""

import pulumi
import pulumi_aws as aws

trust = aws.iam.get_policy_document(
    statements=[
        {"actions": ["sts:AssumeRole"], "principals": [{"type": "Service", "identifiers": ["lambda.amazonaws.com"]}]}
    ]
)
role = aws.iam.Role("runner", assume_role_policy=trust.json)
logging = aws.iam.RolePolicyAttachment(
    "logging", role=role, policy_arn=aws.iam.ManagedPolicy.AWS_LAMBDA_BASIC_EXECUTION_ROLE
)
topic = aws.sns.Topic("events")
aws.iam.RolePolicy(
    "publishing",
    role=role.id,
    policy={
        "Version": "2012-10-17",
        "Statement": [{"Effect": "Allow", "Action": "sns:Publish", "Resource": topic.arn}],
    },
)

greeter = aws.lambda_.Function(
    "greeter",
    role=role.arn,
    runtime=aws.lambda_.Runtime.PYTHON3D12,
    handler="handler.main",
    code=pulumi.FileArchive("./app"),
    timeout=20,
    environment={"variables": {"TOPIC_ARN": topic.arn, "api_key": pulumi.Config().require_secret("apiKey")}},
    opts=pulumi.ResourceOptions(depends_on=[logging]),
)
inline = aws.lambda_.Function(
    "inline",
    role=role.arn,
    runtime="python3.12",
    handler="index.main",
    code=pulumi.AssetArchive(
        {
            "index.py": pulumi.StringAsset("def main(event, context):\n    return event\n"),
            "handler.py": pulumi.FileAsset("app/handler.py"),
        }
    ),
)
aws.lambda_.Permission(
    "from-topic", action="lambda:InvokeFunction", function=greeter, principal="sns.amazonaws.com", source_arn=topic.arn
)
aws.sns.TopicSubscription("calls", topic=topic, protocol="lambda", endpoint=greeter.arn)

pulumi.export("role", role.name)
pulumi.export("topic", topic.arn)
pulumi.export("greeter", greeter.name)
pulumi.export("inline", inline.name)
pulumi.export("variables", greeter.environment.variables)
