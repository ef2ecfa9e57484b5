# Only a rule that reads `operation` sees a delete, so what breaks any other rule can be deleted but not kept.
rules:
  - {name: small, type: "lab:Thing", condition: "inputs.value < 10", message: "${resource.name} has ${inputs.value}"}
  - {name: keep, type: "lab:Thing", condition: "operation.kind != 'delete'"}
  - {name: one-delete, condition: "operations.filter(o, o.kind == 'delete').size() <= 1"}
  - {name: two-deletes, condition: "operations.filter(o, o.kind == 'delete').size() <= 2"}
  - {name: one-stays, condition: "resources.map(r, r.name) == ['kept']"}
resources:
  - {name: kept, operation: same, inputs: {value: 20}}
  - {name: large, operation: delete, inputs: {value: 30}}
  - {name: little, operation: delete, inputs: {value: 1}}
