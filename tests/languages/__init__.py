"""End-to-end tests of programs in each language. As a package, it lends its fixtures to other folders."""
