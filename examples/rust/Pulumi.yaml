name: rust-site
runtime: rust
description: A small site of built-in resources, in Rust. `purlin up --yes` deploys it to out/
