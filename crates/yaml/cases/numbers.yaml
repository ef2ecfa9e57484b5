# A scalar stays as it was typed unless a number is wanted.
name: demo
runtime: yaml
x-stack-values: {new: 1.20}
config: {old: 1.10, new: 1.9, ratio: {type: number, default: 0.50}}
variables:
  given: {version: 8.0, length: 0x10}
  inputs: {length: 010}
resources:
  one: {type: lab:Thing, properties: {length: '${given.length}'}}
  two: {type: lab:Thing, properties: '${inputs}'}
outputs:
  lengths: ['${one.length}', '${two.length}']
  text: v${given.version} ${old} ${new} ${ratio}
  typed: [1.10, 01234, 1e3, 0x1F, 1_000, +1, 12345678901234567890, no, 2026-01-02, 12:30, 1.5, 2.0]
