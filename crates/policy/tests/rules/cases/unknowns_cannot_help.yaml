# The known values are enough for each of these to be violated.
rules:
  - {type: "lab:Thing", name: &c0 "inputs.x == 1 && inputs.n == 3", condition: *c0}
  - {type: "lab:Thing", name: &c1 "inputs.list.all(each, each != 'a')", condition: *c1}
  - {type: "lab:Thing", name: &c2 "inputs.missing == 1", condition: *c2}
  - {type: "lab:Thing", name: &c3 "inputs.n", condition: *c3}
resources:
  - name: a
    inputs: {x: {fn::unknown: true}, list: [a, {fn::unknown: true}], map: {k: {fn::unknown: true}}, n: 2}
