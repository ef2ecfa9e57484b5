# A rule's own entry wins over `all`, which wins over what the rule says of itself.
rules:
  - name: default
    type: lab:Thing
    configSchema: {properties: {most: {type: integer, default: 5}}}
    condition: inputs.value <= config.most
    message: ${inputs.value} is over ${config.most}
  - name: raised
    type: lab:Thing
    configSchema: {properties: {most: {type: integer, default: 5}}}
    condition: inputs.value <= config.most
  - {name: enforced, type: "lab:Thing", condition: "false", description: A description stands in for a message.}
  - {name: disabled, type: "lab:Thing", condition: "false"}
config: {all: advisory, raised: {most: 10}, enforced: mandatory, disabled: disabled}
resources: [{name: a, inputs: {value: 7}}]
