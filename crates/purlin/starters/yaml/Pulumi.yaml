name: ${PROJECT}
description: ${DESCRIPTION}
runtime: yaml
template:
  description: A settings file with a generated password, in YAML
  config:
    port:
      description: The port that the service listens on
      default: 8000

config:
  port:
    type: integer
    default: 8000

resources:
  adminPassword:
    type: purlin:random:Password
    properties:
      length: 24

  # The password makes this content secret, so only the file's owner can read it.
  settings:
    type: purlin:fs:File
    properties:
      path: out/${pulumi.stack}.env
      content: |
        PORT=${port}
        ADMIN_PASSWORD=${adminPassword.result}

outputs:
  settingsFile: ${settings.path}
  adminPassword: ${adminPassword.result}
