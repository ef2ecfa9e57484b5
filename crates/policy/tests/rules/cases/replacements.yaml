rules:
  - name: not-in-prod
    type: lab:Thing
    when: stack.tags.?env.orValue('') == 'prod'
    condition: operation.kind != 'replace'
    message: "${operation.changed}: ${operation.old.size} to ${operation.new.size}"
  - name: not-in-staging
    type: lab:Thing
    when: stack.tags.?env.orValue('') == 'staging'
    condition: operation.kind != 'replace'
tags: {env: prod}
resources:
  - {name: db, operation: replace, old: {size: 2}, inputs: {size: 3}}
  - {name: web, operation: update, old: {size: 2}, inputs: {size: 3}}
