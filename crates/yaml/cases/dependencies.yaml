# A dependency survives a null, a reference and a trigger. A null that is written out is dropped.
name: demo
runtime: yaml
variables: {floor: '>=3.0.0'}
pulumi: {requiredVersion: '${floor}'}
resources:
  first: {type: lab:Thing, properties: {value: {kept: a, dropped: null}}}
  unset: {type: lab:Thing, properties: {tier: '${first.tier}'}}
  holder: {type: lab:Thing, properties: {value: '${first}'}}
  user: {type: lab:Thing, properties: {tier: '${holder.value.arn}'}}
  triggered: {type: lab:Thing, options: {replacementTrigger: '${first.arn}'}}
outputs: {nothing: null}
