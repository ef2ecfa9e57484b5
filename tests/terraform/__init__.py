"""End-to-end tests of Terraform providers. As a package, it can share a pytest run with tests/cli."""
