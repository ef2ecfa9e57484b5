# It needs terraform-provider-aws, AWS credentials, and a region:
#
#   purlin plugin install terraform hashicorp/aws
#   AWS_REGION=eu-west-1 purlin up
name: aws-buckets
runtime: yaml
description: Two S3 buckets with generated names

resources:
  webBucket:
    type: aws:s3:Bucket

  appBucket:
    type: aws:s3:Bucket

outputs:
  web: ${webBucket.bucket}
  app: ${appBucket.bucket}
