# An output that has gone does not become text.
name: demo
runtime: yaml
resources:
  base: {type: pulumi:pulumi:StackReference, properties: {name: organization/demo/base}}
  file: {type: lab:Thing, properties: {value: "${base.outputs.gone}.conf"}}
