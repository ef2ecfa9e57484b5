use purlin::{Archive, Asset, json};
use purlin_aws::iam::{Role, RoleArgs, RolePolicy, RolePolicyArgs};
use purlin_aws::lambda::inputs::FunctionEnvironmentArgs;
use purlin_aws::lambda::{Function, FunctionArgs};
use purlin_aws::s3::{Bucket, BucketArgs};

const CODE: &str = "import os\n\ndef main(event, context):\n    return os.environ['BUCKET']\n";

fn main() -> std::process::ExitCode {
    purlin::run(|ctx| {
        let bucket = Bucket::new(ctx, "uploads", BucketArgs::new());

        let policy = |statement| json!({ "Version": "2012-10-17", "Statement": [statement] });
        let lambda = json!({ "Service": "lambda.amazonaws.com" });
        let trust = policy(json!({ "Effect": "Allow", "Action": "sts:AssumeRole", "Principal": lambda }));
        let role =
            Role::new(ctx, "handler", RoleArgs::new().assume_role_policy(trust).tags([("team", "web")]));
        let reading = bucket.arn().map(move |arn| {
            policy(json!({ "Effect": "Allow", "Action": "s3:GetObject", "Resource": format!("{arn}/*") }))
        });
        RolePolicy::new(ctx, "read", RolePolicyArgs::new().role(role.name()).policy(reading));

        let function = FunctionArgs::new()
            .role(role.arn())
            .runtime("python3.12")
            .handler("handler.main")
            .code(Archive::of([("handler.py", Asset::text(CODE))]))
            .environment(FunctionEnvironmentArgs::new().variables([("BUCKET", bucket.bucket())]));
        let function = Function::new(ctx, "handler", function);

        ctx.export("bucket", bucket.bucket());
        ctx.export("function", function.name());
        Ok(())
    })
}
