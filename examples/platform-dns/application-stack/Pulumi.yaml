name: application
runtime: yaml
config:
  aws:region: us-east-1
  zoneId: {type: string}
  zoneName: {type: string}
resources:
  blog:
    type: aws:route53:Record
    properties:
      zoneId: ${zoneId}
      name: blog.${zoneName}
      type: A
      ttl: 300
      records: [192.0.2.20]
