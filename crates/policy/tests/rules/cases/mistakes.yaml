# All are reported at once, each at its place.
rules:
  - {name: syntax, type: "lab:Thing", condition: "inputs.value <"}
  - {name: variable, type: "lab:Thing", condition: "input.value < 1"}
  - {name: typeless, condition: "inputs.value < 1"}
  - {name: message, type: "lab:Thing", condition: "true", message: "${inputs"}
  - {name: level, type: "lab:Thing", condition: "true", enforcementLevel: mandatroy}
  - {name: key, type: "lab:Thing", condition: "true", conditon: x}
  - {name: severity, type: "lab:Thing", condition: "true", severity: hihg}
  - {name: both, type: "lab:Thing", cases: [{type: "lab:Thing", condition: "true"}]}
  - {name: empty, type: "lab:Thing"}
  - {name: twice, type: "lab:Thing", condition: "true"}
  - {name: twice, type: "lab:Thing", condition: "true"}
