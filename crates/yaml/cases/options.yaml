# Each option reaches the engine, and a default provider goes to all that name none.
name: demo
runtime: yaml
variables:
  loud:
    fn::invoke: {function: lab:shout, arguments: {text: x}, return: text, options: {provider: "${west}"}}
resources:
  east: {type: pulumi:providers:lab, defaultProvider: true, options: {envVarMappings: {EAST_KEY: KEY}}}
  west: {type: pulumi:providers:lab, properties: {region: west}}
  base:
    type: lab:Thing
    properties: {value: "${loud}"}
    options: {provider: "${west}", replacementTrigger: 1, import: old-1}
  child:
    type: lab:Thing
    options:
      parent: ${base}
      aliases: [{name: former, noParent: true}]
      ignoreChanges: [value.kept]
      additionalSecretOutputs: [arn]
      customTimeouts: {create: 1m30s}
      protect: true
      retainOnDelete: true
      providers: ["${west}"]
  follower:
    type: lab:Thing
    options:
      replaceWith: ["${base}"]
      deleteBeforeReplace: true
      hideDiffs: [value]
      replaceOnChanges: [value]
      deletedWith: ${base}
      dependsOn: ["${child}"]
  seen: {type: lab:Thing, get: {id: "${follower.id}"}}
