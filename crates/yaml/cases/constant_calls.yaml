# Constant calls and the properties that options list are checked too.
name: demo
runtime: yaml
resources:
  task: {type: lab:Thing, options: {additionalSecretOutputs: [valeu]}}
outputs:
  a: {fn::select: [-1, [a]]}
  b: {fn::readFile: nowhere}
  c:
    fn::secret:
      s3cr3t${x
