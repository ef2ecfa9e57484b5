//! The templates that are built in, from `crates/purlin/starters`.

use purlin_workspace::templates::catalog::Starter;

macro_rules! starter {
    ($name:literal: $($file:literal $(= $stored:literal)?),*) => {
        ($name, &[$(($file, starter!(@text $name $($stored)? $file))),*])
    };
    (@text $name:literal $stored:literal $($file:literal)?) => {
        include_str!(concat!("../../../starters/", $name, "/", $stored))
    };
}

pub const STARTERS: [(&str, Starter); 5] = [
    starter!("yaml": "Pulumi.yaml", ".gitignore"),
    starter!("python": "Pulumi.yaml", ".gitignore", "__main__.py", "builtin.py", "requirements.txt"),
    starter!("typescript": "Pulumi.yaml", ".gitignore", "index.ts", "builtin.ts", "package.json", "tsconfig.json"),
    starter!("go": "Pulumi.yaml", ".gitignore", "main.go", "builtin.go", "go.mod"),
    // `cargo install --git` would take a file named Cargo.toml for a package of this repository.
    starter!("rust": "Pulumi.yaml", ".gitignore", "src/main.rs", "Cargo.toml" = "Cargo.toml.in"),
];
