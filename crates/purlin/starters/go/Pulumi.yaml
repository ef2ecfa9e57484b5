name: ${PROJECT}
description: ${DESCRIPTION}
runtime: go
template:
  description: A settings file with a generated password, in Go
  config:
    port:
      description: The port that the service listens on
      default: 8000
