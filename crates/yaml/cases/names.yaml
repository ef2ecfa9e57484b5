# A name is defined once, and not in terms of itself.
name: demo
runtime: yaml
resources:
  kept: {type: lab:Thing}
  twin: {type: lab:Thing, name: kept}
variables:
  kept: 1
  a: ${a}
  pulumi: 2
