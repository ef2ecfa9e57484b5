name: platform
runtime: yaml
config:
  aws:region: us-east-1
resources:
  main:
    type: aws:route53:Zone
    properties:
      name: example.test
outputs:
  zoneId: ${main.zoneId}
  zoneName: ${main.name}
