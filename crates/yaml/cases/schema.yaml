# A schema is applied as a generated SDK would apply it.
name: demo
runtime: yaml
resources:
  disk: {type: lab:store:Disk, properties: {size: small, key: s3cr3t}}
