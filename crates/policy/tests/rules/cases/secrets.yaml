# Conditions see a secret. Messages and errors do not.
rules:
  - {name: sees, type: "lab:Thing", condition: "inputs.value.size() == 6"}
  - {name: long, type: "lab:Thing", condition: "inputs.value.size() > 20", message: "${inputs.value.upperAscii()}"}
  - {name: subtracts, type: "lab:Thing", condition: "inputs.value.upperAscii() - 1 > 0"}
  - {name: key, type: "lab:Thing", condition: "{'a': true}[inputs.value.upperAscii()]"}
resources:
  - {name: a, inputs: {value: {fn::secret: s3cr3t}}}
