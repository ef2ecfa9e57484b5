# A rule that cannot be evaluated is violated.
rules:
  - {type: "lab:Thing", name: &c0 "fromJson('{') == 1", condition: *c0}
  - {type: "lab:Thing", name: &c1 "compareVersions('latest', '1') == 0", condition: *c1}
  - {type: "lab:Thing", name: &c2 "'a'.matches('(')", condition: *c2}
resources: [{name: a}]
