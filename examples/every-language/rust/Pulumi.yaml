name: every-language
runtime: rust
description: A page, a settings file that holds a secret, and a password

config:
  title:
    type: string
    default: Hello
  apiToken:
    type: string
    secret: true
