config:
  greeting: Mocked

resources:
  - type: aws:s3:Bucket
    outputs: {bucket: site-1234}

assertions:
  - name: the page is in the site's bucket
    type: aws:s3:BucketObjectv2
    condition: inputs.bucket == "site-1234" && inputs.content.contains("Mocked")

  - name: there is one bucket, and it is exported
    condition: resources.filter(r, r.shortType == "aws:s3:Bucket").map(r, r.outputs.bucket) == [outputs.BUCKET]
