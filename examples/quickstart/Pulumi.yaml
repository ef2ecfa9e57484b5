name: quickstart
runtime: yaml
description: A small site, with a settings file that holds a generated password

config:
  title:
    type: string
    default: Hello from purlin
  port:
    type: integer
    default: 8000

resources:
  site:
    type: purlin:fs:Directory
    properties:
      path: out

  public:
    type: purlin:fs:Directory
    properties:
      path: ${site.path}/public

  adminPassword:
    type: purlin:random:Password
    properties:
      length: 24

  page:
    type: purlin:fs:File
    properties:
      path: ${public.path}/index.html
      content: |
        <!doctype html>
        <title>${title}</title>
        <h1>${title}</h1>

  # The password makes this content secret, so only the file's owner can read it.
  settings:
    type: purlin:fs:File
    properties:
      path: ${site.path}/settings.env
      content: |
        PORT=${port}
        ADMIN_PASSWORD=${adminPassword.result}

  # Runs again whenever the page changes.
  bundle:
    type: purlin:exec:Command
    properties:
      dir: ${site.path}
      create: tar -cf site.tar public
      delete: rm -f site.tar
      exists: test -f site.tar
      environment:
        PAGE_SHA256: ${page.sha256}

outputs:
  page: ${page.path}
  serve: python3 -m http.server ${port} --bind 127.0.0.1 --directory ${public.path}
  adminPassword: ${adminPassword.result}
