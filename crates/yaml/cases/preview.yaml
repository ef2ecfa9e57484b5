# What is made of an unknown value is unknown, and a function waits for the resources that it uses.
name: demo
runtime: yaml
x-preview: true
resources:
  first: {type: lab:Thing, properties: {value: known}}
  second: {type: lab:Thing, properties: {value: "at ${first.arn}", tier: "${first.value}"}}
outputs:
  early: {fn::lab:shout: {text: now}}
  late: {fn::lab:shout: {text: "${first.value}"}}
  picked: {fn::select: [0, [known, "${first.id}"]]}
  key: {fn::stackReference: [organization/demo/base, key]}
