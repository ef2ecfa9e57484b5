# A value takes the schema's type where nothing is lost.
name: demo
runtime: yaml
x-stack-values: {release: 14}
config: {release: {type: integer}, port: {type: string, default: '8080'}}
resources:
  text: {type: lab:Thing, properties: {tier: '${release}'}}
  number: {type: lab:Thing, properties: {length: '${port}'}}
  vast: {type: lab:Thing, properties: {length: 7227701560655103597}}
  nested: {type: lab:store:Disk, properties: {size: small, rules: [{port: '${port}'}]}}
outputs:
  exponent: 1.5e+09
  policy: {fn::toJSON: {limit: 0.50, account: 012345678901}}
