use std::ffi::OsString;
use std::process::Command;

use clap::Args;
use purlin_core::path::closing_brace;
use purlin_core::redact::Redactor;
use purlin_core::{Error, ErrorClass, PropertyPath, Result};
use purlin_environments::Value;
use purlin_workspace::scratch::Scratch;

use super::open::Lifetime;
use super::{EnvSession, no_environment};
use crate::child;
use crate::errors::usage;

#[derive(Args)]
#[command(override_usage = "purlin env run [OPTIONS] <ENVIRONMENT> -- <COMMAND>...")]
pub struct Run {
    /// The environment, as PROJECT/NAME, with @REVISION or @TAG for an earlier one
    #[arg(value_name = "ENVIRONMENT")]
    words: Vec<OsString>,
    /// The command, which runs with no shell. In its arguments, `${PATH.TO.VALUE}` stands for that value
    #[arg(last = true)]
    command: Vec<OsString>,
    /// Leave the command its terminal, and so mask no secrets in its output
    #[arg(short, long)]
    interactive: bool,
    #[command(flatten)]
    _lifetime: Lifetime,
}

impl Run {
    pub fn run(self, session: &EnvSession<'_>) -> Result<()> {
        let mut words = session.named.iter().map(OsString::from).chain(self.words);
        let name = words.next().ok_or_else(no_environment)?;
        let mut words = words.chain(self.command);
        let program = words.next().ok_or_else(|| usage("no command is named").hint("give it after `--`"))?;
        let evaluation = session.open(&name.to_string_lossy())?;
        let exports = evaluation.exports()?;
        session.warn(&exports.warnings);

        let mut redactor = Redactor::default();
        for secret in &evaluation.secrets {
            redactor.learn(secret);
        }
        let mut reveal = |value: &Value| {
            let text = value.to_text(true);
            if value.contains_secret() {
                redactor.learn(&text);
            }
            text
        };
        for value in exports.variables.values() {
            reveal(value);
        }
        // As in ESC, an environment that sets PATH does not hide the commands that the user has.
        let folders =
            session.workspace.variables.0.get("PATH").filter(|_| exports.variables.contains_key("PATH"));
        let mut candidates =
            folders.into_iter().flat_map(std::env::split_paths).map(|folder| folder.join(&program));
        let found = candidates.find(|path| !program.as_encoded_bytes().contains(&b'/') && path.is_file());
        let mut command = Command::new(found.map_or_else(|| program.clone(), Into::into));
        for word in words {
            let filled = word.to_str().map(|text| fill(text, &evaluation.value, &mut reveal));
            command.arg(filled.map_or(word, OsString::from));
        }
        let (variables, _files) = Scratch::for_exports(&exports)?;
        command.envs(variables);
        let masks_output = !self.interactive && !evaluation.secrets.is_empty();
        match child::run(command, masks_output.then_some(redactor))? {
            0 => Ok(()),
            code => Err(Error::default().class(ErrorClass::Passed(code))),
        }
    }
}

/// A `${...}` that is no value of the environment is left for the command, which may be a shell.
fn fill(argument: &str, values: &Value, reveal: &mut impl FnMut(&Value) -> String) -> String {
    let (mut filled, mut rest) = (String::new(), argument);
    while let Some((before, after)) = rest.split_once("${") {
        let found = closing_brace(after).filter(|_| !before.ends_with('$')).and_then(|end| {
            Some((values.lookup(&PropertyPath::parse(&after[..end]).ok()?.0).ok()?, &after[end + 1..]))
        });
        filled.push_str(before.strip_suffix('$').unwrap_or(before));
        filled.push_str(&found.as_ref().map_or("${".into(), |(value, _)| reveal(value)));
        rest = found.map_or(after, |(_, rest)| rest);
    }
    filled + rest
}
