# purlin plugin install terraform hashicorp/aws && purlin install && purlin up
name: rust-lambda
runtime: rust
description: A bucket and a function that knows its name, with generated bindings
