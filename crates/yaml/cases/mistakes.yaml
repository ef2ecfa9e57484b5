# All mistakes are reported at once, before anything is registered.
name: demo
runtime: yaml
variables:
  loop: ${back}
  back: ${loop}
  bad: {fn::jion: [a, b]}
resources:
  fine: {type: lab:Thing}
  typo: {type: lab:Thnig}
  disk:
    type: lab:store:Disk
    properties:
      size: smal
      rules: [{prot: 80}, {port: http}]
    options: {protcet: true, dependsOn: [fine]}
  bare: {type: lab:store:Disk}
  secret: {type: lab:Thing, properties: {valeu: {fn::secret: s3cr3t}}}
outputs:
  a: at ${fine.ran}
  b: ${fien}
resorces: {}
