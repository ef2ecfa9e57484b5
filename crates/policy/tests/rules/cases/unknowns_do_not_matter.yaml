# The known values are enough for each of these to pass.
rules:
  - {type: "lab:Thing", name: &c0 "inputs.x == 1 || inputs.n == 2", condition: *c0}
  - {type: "lab:Thing", name: &c1 "'a' in inputs.list", condition: *c1}
  - {type: "lab:Thing", name: &c2 "size(inputs.list) == 2", condition: *c2}
  - {type: "lab:Thing", name: &c3 "'k' in inputs.map", condition: *c3}
  - {type: "lab:Thing", name: &c4 "inputs.map != null", condition: *c4}
  - {type: "lab:Thing", name: &c5 "inputs.n + 1 == 3", condition: *c5}
resources:
  - name: a
    inputs: {x: {fn::unknown: true}, list: [a, {fn::unknown: true}], map: {k: {fn::unknown: true}}, n: 2}
