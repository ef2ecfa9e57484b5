# What each source takes, as JSON Schema. The names are ESC's.
shared:
  - &text {type: string}
  - &object {type: object, additionalProperties: false}
  - &keys
    <<: *object
    required: [accessKeyId, secretAccessKey]
    properties: {accessKeyId: *text, secretAccessKey: *text, sessionToken: *text}

pulumi-stacks:
  <<: *object
  required: [stacks]
  properties:
    stacks:
      type: object
      additionalProperties: {<<: *object, required: [stack], properties: {stack: *text}}

terraform-state:
  <<: *object
  required: [backend]
  properties:
    backend:
      <<: *object
      minProperties: 1
      maxProperties: 1
      properties:
        s3:
          <<: *object
          required: [bucket, key]
          properties: {login: *keys, bucket: *text, key: *text, region: *text}
        remote:
          <<: *object
          required: [organization, workspace, token]
          properties: {hostname: *text, organization: *text, workspace: *text, token: *text}
        local: {<<: *object, required: [path], properties: {path: *text}}

vault-secrets:
  <<: *object
  required: [read]
  properties:
    login:
      <<: *object
      required: [address, token]
      properties: {address: *text, token: *text, namespace: *text}
    read:
      type: object
      additionalProperties: {<<: *object, required: [path], properties: {path: *text, field: *text}}

aws-secrets:
  <<: *object
  required: [get]
  properties:
    region: *text
    login: *keys
    get:
      type: object
      additionalProperties:
        <<: *object
        required: [secretId]
        properties: {secretId: *text, versionId: *text, versionStage: *text}

aws-parameter-store:
  <<: *object
  required: [get]
  properties:
    region: *text
    login: *keys
    get:
      type: object
      additionalProperties: {<<: *object, required: [name], properties: {name: *text, decrypt: {type: boolean}}}

aws-login:
  <<: *object
  minProperties: 1
  maxProperties: 1
  properties:
    static: *keys
    oidc:
      <<: *object
      required: [roleArn, sessionName]
      properties:
        roleArn: *text
        sessionName: *text
        duration: *text
        policyArns: {type: array, items: *text}
        subjectAttributes: {type: array, items: *text}
