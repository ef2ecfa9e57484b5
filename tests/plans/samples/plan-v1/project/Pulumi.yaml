name: demo
runtime: yaml
config:
  password: {type: string, secret: true}
resources:
  app:
    type: lab:Thing
    properties:
      value: ${password}
      origin: ${artifacts:code.path}
outputs:
  password: ${app.value}
