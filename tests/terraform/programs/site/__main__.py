"""A static site in a bucket."""

import json
import mimetypes
import os

import pulumi
import pulumi_aws as aws

bucket = aws.s3.Bucket("site")
website = aws.s3.BucketWebsiteConfiguration(
    "website",
    bucket=bucket.id,
    index_document={"suffix": "index.html"},
    error_document=aws.s3.BucketWebsiteConfigurationErrorDocumentArgs(key="404.html"),
    routing_rules=[{"condition": {"key_prefix_equals": "old/"}, "redirect": {"replace_key_prefix_with": "new/"}}],
)
access = aws.s3.BucketPublicAccessBlock("access", bucket=bucket.id, block_public_acls=True, block_public_policy=False)

for name in sorted(os.listdir("www")):
    path = os.path.abspath(os.path.join("www", name))
    aws.s3.BucketObject(
        name, bucket=bucket.id, source=pulumi.FileAsset(path), content_type=mimetypes.guess_type(name)[0]
    )

aws.s3.BucketObjectv2(
    "missing", bucket=bucket, key="404.html", source=pulumi.StringAsset("<h1>Not here</h1>"), content_type="text/html"
)
aws.s3.BucketObjectv2(
    "download",
    bucket=bucket,
    key="site.zip",
    source=pulumi.AssetArchive({"www": pulumi.FileArchive("www"), "NOTICE": pulumi.StringAsset("A copy")}),
)


def public_read(arn):
    statement = {"Effect": "Allow", "Principal": "*", "Action": ["s3:GetObject"], "Resource": [f"{arn}/*"]}
    return json.dumps({"Version": "2012-10-17", "Statement": [statement]})


aws.s3.BucketPolicy(
    "public", bucket=bucket.id, policy=bucket.arn.apply(public_read), opts=pulumi.ResourceOptions(depends_on=[access])
)

pulumi.export("bucket", bucket.bucket)
pulumi.export("index", website.index_document.suffix)
pulumi.export("url", pulumi.Output.concat("http://", website.website_endpoint))
