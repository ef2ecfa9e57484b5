# Each of these passes.
rules:
  - {type: "lab:Thing", name: &c0 "fromJson(inputs.document).a[1] == 2", condition: *c0}
  - {type: "lab:Thing", name: &c1 "fromJson(inputs.parsed).a == 1", condition: *c1}
  - {type: "lab:Thing", name: &c2 "compareVersions('5.7.mysql_aurora.2', '5.7') == 0", condition: *c2}
  - {type: "lab:Thing", name: &c3 "compareVersions('v8.0', '10') == -1", condition: *c3}
  - {type: "lab:Thing", name: &c4 "compareVersions('1.10', '1.9') == 1", condition: *c4}
  - {type: "lab:Thing", name: &c5 "resource.name.matches('^[a-z]$')", condition: *c5}
  - {type: "lab:Thing", name: &c6 "type(inputs.whole) == int && type(inputs.half) == double", condition: *c6}
  - {type: "lab:Thing", name: &c7 "inputs.?missing.orValue(3) == 3", condition: *c7}
  - {type: "lab:Thing", name: &c8 "stack.project + '/' + stack.name == 'demo/dev' && stack.command == 'up'", condition: *c8}
resources:
  - name: a
    inputs: {document: '{"a": [1, 2]}', parsed: {a: 1}, whole: 2, half: 0.5}
