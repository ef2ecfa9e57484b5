name: demo
runtime: yaml
resources:
  suffix:
    type: random:RandomId
    properties:
      byteLength: 4
  site:
    type: aws:s3:Bucket
  page:
    type: aws:s3:BucketObjectv2
    properties:
      bucket: ${site.bucket}
      key: ${suffix.hex}.html
      source:
        fn::stringAsset: <h1>Hello</h1>
outputs:
  key: ${page.key}
