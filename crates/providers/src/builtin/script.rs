//! Hands a command's text to its interpreter without putting it among the arguments, which every user can list.

use std::path::Path;

use purlin_core::{Error, err};

/// Holds the text until the loader takes it out, so that the command's own children do not inherit it.
pub const VARIABLE: &str = "PURLIN_COMMAND_TEXT";

// Each loader fails if the variable is lost on the way, as it is through `sudo` or `ssh`.
const SHELL: &str = r#"eval "unset PURLIN_COMMAND_TEXT; ${PURLIN_COMMAND_TEXT?did not reach the shell}""#;
const PYTHON: &str = r#"exec(__import__("os").environ.pop("PURLIN_COMMAND_TEXT"))"#;
const NODE: &str =
    "eval([process.env.PURLIN_COMMAND_TEXT.toString(), delete process.env.PURLIN_COMMAND_TEXT][0])";
const PERL: &str =
    r#"eval(delete $ENV{PURLIN_COMMAND_TEXT} // die "PURLIN_COMMAND_TEXT did not reach perl"); die $@ if $@"#;
const RUBY: &str = r#"eval(ENV.delete("PURLIN_COMMAND_TEXT"))"#;
const POWERSHELL: &str =
    "Invoke-Expression @($env:PURLIN_COMMAND_TEXT, ($env:PURLIN_COMMAND_TEXT = $null))[0]";

/// The text to pass instead, which runs what is in [`VARIABLE`]. `None` for a language that purlin does not know.
pub fn loader(interpreter: &[&str]) -> Option<&'static str> {
    let (flag, words) = interpreter.split_last()?;
    let letters = flag.strip_prefix('-')?;
    let has = |letter| !letters.starts_with('-') && letters.contains(letter);
    // The language may follow a launcher, as in `env bash -c`.
    words.iter().find_map(|word| {
        let name = Path::new(word).file_stem()?.to_str()?;
        match name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.') {
            "sh" | "bash" | "dash" | "ash" | "ksh" | "mksh" | "zsh" if has('c') => Some(SHELL),
            "python" | "pypy" | "py" if has('c') => Some(PYTHON),
            "node" | "nodejs" if has('e') || has('p') || matches!(*flag, "--eval" | "--print") => Some(NODE),
            "perl" if has('e') || has('E') => Some(PERL),
            "ruby" if has('e') => Some(RUBY),
            "pwsh" | "powershell" if "command".starts_with(&letters.to_lowercase()) => Some(POWERSHELL),
            _ => None,
        }
    })
}

pub fn cannot_hide(key: &str) -> Error {
    err!(
        "`{key}` holds a secret, which this `interpreter` would get as an argument that every user of the machine can see"
    )
    .hint("pass the secret in `environment` or `stdin`, or use a POSIX shell, Python, Node, Perl, Ruby or PowerShell")
    .property(key)
}
