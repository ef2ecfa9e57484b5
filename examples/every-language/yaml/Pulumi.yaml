name: every-language
runtime: yaml
description: A page, a settings file that holds a secret, and a password

config:
  title:
    type: string
    default: Hello
  apiToken:
    type: string
    secret: true

resources:
  site:
    type: purlin:fs:Directory
    properties:
      path: out

  page:
    type: purlin:fs:File
    properties:
      path: ${site.path}/index.html
      content: <h1>${title}</h1>

  settings:
    type: purlin:fs:File
    properties:
      path: ${site.path}/settings.env
      content: API_TOKEN=${apiToken}
    options:
      dependsOn:
        - ${page}

  admin:
    type: purlin:random:Password
    properties:
      length: 24

outputs:
  page: ${page.path}
  checksum: ${page.sha256}
  adminPassword: ${admin.result}
