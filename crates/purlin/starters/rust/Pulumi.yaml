name: ${PROJECT}
description: ${DESCRIPTION}
runtime: rust
template:
  description: A settings file with a generated password, in Rust
  config:
    port:
      description: The port that the service listens on
      default: 8000
