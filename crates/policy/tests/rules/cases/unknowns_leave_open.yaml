# Each of these depends on a value that is not known yet.
rules:
  - {type: "lab:Thing", name: &c0 "inputs.x == 1", condition: *c0}
  - {type: "lab:Thing", name: &c1 "1 != inputs.x", condition: *c1}
  - {type: "lab:Thing", name: &c2 "inputs.x", condition: *c2}
  - {type: "lab:Thing", name: &c3 "inputs.x != null", condition: *c3}
  - {type: "lab:Thing", name: &c4 "inputs.x.y > 1", condition: *c4}
  - {type: "lab:Thing", name: &c5 "has(inputs.x.y)", condition: *c5}
  - {type: "lab:Thing", name: &c6 "inputs.?x.orValue(1) == 1", condition: *c6}
  - {type: "lab:Thing", name: &c7 "!('b' in inputs.list)", condition: *c7}
  - {type: "lab:Thing", name: &c8 "inputs.list == ['a', 'b']", condition: *c8}
  - {type: "lab:Thing", name: &c9 "inputs.list.all(each, each != 'b')", condition: *c9}
  - {type: "lab:Thing", name: &c10 "inputs.x.all(each, false)", condition: *c10}
  - {type: "lab:Thing", name: &c11 "sets.contains(inputs.list, ['b'])", condition: *c11}
  - {type: "lab:Thing", name: &c12 "type(inputs.x) == string", condition: *c12}
  - {type: "lab:Thing", name: &c13 "size(inputs.x) > 0", condition: *c13}
  - {type: "lab:Thing", name: &c14 "inputs.x + 1 > 0", condition: *c14}
  - {type: "lab:Thing", name: &c15 "inputs.map == {'k': 1}", condition: *c15}
  - {type: "lab:Thing", name: &c16 "[1, 2][inputs.x] == 1", condition: *c16}
  - {type: "lab:Thing", name: &c17 "fromJson(inputs.x).a == 1", condition: *c17}
resources:
  - name: a
    inputs: {x: {fn::unknown: true}, list: [a, {fn::unknown: true}], map: {k: {fn::unknown: true}}, n: 2}
