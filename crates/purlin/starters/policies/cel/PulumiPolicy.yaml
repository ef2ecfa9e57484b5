name: my-policies
version: 0.1.0
runtime: cel

rules:
  - name: long-passwords
    type: purlin:random:Password
    configSchema:
      properties:
        shortest: {type: integer, default: 16}
    condition: inputs.length >= config.shortest
    message: A password needs ${config.shortest} characters, and this one has ${inputs.length}.

  - name: few-deletes
    when: stack.name == "prod"
    condition: operations.filter(o, o.kind == "delete").size() <= 5
    message: One update may delete five resources at most.
