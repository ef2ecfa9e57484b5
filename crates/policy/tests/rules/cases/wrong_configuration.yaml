rules:
  - {name: typed, condition: "true", configSchema: {properties: {most: {type: integer}}}}
  - {name: required, condition: "true", configSchema: {required: most}}
config: {typed: {most: many}}
