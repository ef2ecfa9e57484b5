# The built-in functions, and text with references in it.
name: demo
runtime: yaml
config:
  n: 1048576
  ratio: {type: number, default: 0.5}
  zones: {type: List<String>, default: [a, b]}
  code: {type: string, default: "007"}
variables:
  object: {list: [1, {a.b: deep}], "${code}": computed}
  shout: {fn::lab:shout: {text: hey}}
resources:
  thing: {type: lab:Thing, name: real-name, properties: {value: {fn::split: [",", "x,y"]}, tier: 1.10}}
outputs:
  text: group${n} ${ratio} $${kept} $5 ${code} ${pulumi.project}/${pulumi.stack}/${pulumi.organization}
  typed: ["${n}", "${zones}", '${object.list[1]["a.b"]}', '${object["007"]}', "${thing.tier}"]
  join: {fn::join: ["-", "${thing.value}"]}
  select: {FN::SELECT: [1, "${zones}"]}
  json: {fn::toJSON: {b: "<${n}>", a: [1, true, null]}}
  base64: [{fn::toBase64: héllo}, {fn::fromBase64: aMOpbGxv}]
  files: [{fn::readFile: note.txt}, {fn::filebase64: note.txt}, {fn::filebase64sha256: note.txt}]
  sha1: {fn::sha1: abc}
  lengths: [{fn::length: "é🇩🇪"}, {fn::length: "${zones}"}, {fn::length: "${object}"}]
  single: [{fn::singleOrNone: []}, {fn::singleOrNone: [x]}]
  about: [{fn::pulumiResourceName: "${thing}"}, {fn::pulumiResourceType: "${thing}"}, "${thing.id}"]
  open: {fn::unsecret: {fn::secret: 12}}
  hidden: {fn::join: ["", [{fn::secret: s3cr3t}, "!"]]}
  shout: ${shout.text}
  foreign: {Fn::GetAtt: [a, b]}
