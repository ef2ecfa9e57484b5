import * as aws from "@pulumi/aws";
import * as pulumi from "@pulumi/pulumi";

const bucket = new aws.s3.Bucket("uploads", { forceDestroy: true });
const versioning = new aws.s3.BucketVersioning("uploads", {
  bucket: bucket.id,
  versioningConfiguration: { status: "Enabled" },
});
// An object from before the versioning would leave a delete marker, on which moto fails.
new aws.s3.BucketObjectv2("welcome", {
  bucket: versioning.bucket,
  key: "welcome.txt",
  source: new pulumi.asset.StringAsset("hello"),
});

const reader = new aws.iam.Role("reader", {
  assumeRolePolicy: aws.iam.assumeRolePolicyForPrincipal({ Service: "lambda.amazonaws.com" }),
  tags: { team: "web" },
});
const reading = aws.iam.getPolicyDocumentOutput({
  statements: [{ actions: ["s3:GetObject"], resources: [pulumi.interpolate`${bucket.arn}/*`] }],
});
new aws.iam.RolePolicy("reading", { name: "reading", role: reader.name, policy: reading.json });

const token = new aws.ssm.Parameter("token", {
  type: aws.ssm.ParameterType.SecureString,
  value: new pulumi.Config().requireSecret("token"),
});

export const bucketName: pulumi.Output<string> = bucket.bucket;
export const roleName: pulumi.Output<string> = reader.name;
export const parameterName: pulumi.Output<string> = token.name;
