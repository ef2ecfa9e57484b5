name: ${PROJECT}
description: ${DESCRIPTION}
runtime: nodejs
template:
  description: A settings file with a generated password, in TypeScript
  config:
    port:
      description: The port that the service listens on
      default: 8000
