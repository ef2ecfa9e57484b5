//! The forms in which `open`, `get` and `diff` print values.

use std::collections::BTreeMap;

use clap::ValueEnum;
use purlin_core::{PropertyPath, Result, err};
use purlin_environments::Evaluation;
use purlin_environments::formats::{UNKNOWN, double_quoted, shell_quoted};

use crate::errors::usage;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Format {
    Json,
    Yaml,
    /// JSON, with each value's secrecy and origin
    Detailed,
    /// One value, bare
    String,
    /// The variables, as NAME="value"
    Dotenv,
    /// The variables, for `eval` in a POSIX shell
    Shell,
}

impl Format {
    pub fn lists_variables(self) -> bool {
        matches!(self, Self::Dotenv | Self::Shell)
    }

    pub fn check(self, path: &PropertyPath) -> Result<()> {
        if self.lists_variables() && !path.0.is_empty() {
            return Err(usage("the formats dotenv and shell take no path")
                .hint("for one value, use the format string"));
        }
        Ok(())
    }

    /// Writes no file, so a file's path is unknown.
    pub fn render(self, evaluation: &Evaluation, path: &PropertyPath, show_secrets: bool) -> Result<String> {
        let value = evaluation.value.lookup(&path.0)?;
        let text = match self {
            Self::Json => value.to_data(show_secrets).to_pretty_json(2),
            Self::Yaml => value.to_data(show_secrets).to_yaml(0),
            Self::Detailed => value.to_detailed(show_secrets).to_pretty_json(2),
            Self::String => value.to_text(show_secrets),
            Self::Dotenv | Self::Shell => {
                let exports = evaluation.exports()?;
                let texts =
                    exports.variables.into_iter().map(|(name, value)| (name, value.to_text(show_secrets)));
                let files = exports.files.into_keys().map(|name| (name, UNKNOWN.into()));
                return self.assignments(texts.chain(files).collect());
            }
        };
        Ok(if text.ends_with('\n') { text } else { text + "\n" })
    }

    /// The result is meant for `eval`, so a name must not be able to run anything.
    pub fn assignments(self, variables: BTreeMap<String, String>) -> Result<String> {
        let also_allowed = if self == Self::Shell { "_" } else { "_.-" };
        let line = |(name, text): (&String, &String)| {
            let is_valid = name.chars().all(|c| c.is_ascii_alphanumeric() || also_allowed.contains(c));
            match self {
                _ if !is_valid || name.starts_with(|c: char| c.is_ascii_digit()) => {
                    Err(err!("`{name}` cannot be a variable's name in this format")
                        .hint("rename it, or use `purlin env run`"))
                }
                Self::Shell => Ok(format!("export {name}={}\n", shell_quoted(text))),
                _ => Ok(format!("{name}={}\n", double_quoted(text))),
            }
        };
        variables.iter().map(line).collect()
    }
}
