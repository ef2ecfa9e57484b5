//! The templates that are built in, from `crates/purlin/starters`.

/// Each file's name and text.
pub type Starter = &'static [(&'static str, &'static str)];

macro_rules! starter {
    ($name:literal: $($file:literal),*) => {
        ($name, &[$(($file, include_str!(concat!("../../../starters/", $name, "/", $file)))),*])
    };
}

pub const STARTERS: [(&str, Starter); 4] = [
    starter!("yaml": "Pulumi.yaml", ".gitignore"),
    starter!("python": "Pulumi.yaml", ".gitignore", "__main__.py", "builtin.py", "requirements.txt"),
    starter!("typescript": "Pulumi.yaml", ".gitignore", "index.ts", "builtin.ts", "package.json", "tsconfig.json"),
    starter!("go": "Pulumi.yaml", ".gitignore", "main.go", "builtin.go", "go.mod"),
];
