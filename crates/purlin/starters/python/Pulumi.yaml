name: ${PROJECT}
description: ${DESCRIPTION}
runtime:
  name: python
  options:
    toolchain: pip
    virtualenv: venv
template:
  description: A settings file with a generated password, in Python
  config:
    port:
      description: The port that the service listens on
      default: 8000
