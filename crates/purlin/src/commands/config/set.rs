//! `config set`, and values as the command line gives them.

use std::io::{IsTerminal, Read};

use clap::{Args, ValueEnum};
use purlin_config::stack_file::Address;
use purlin_config::{Data, data};
use purlin_core::{Context, Diagnostic, Result};
use purlin_workspace::Workspace;
use purlin_workspace::config::{StackConfig, looks_secret, refuse_secret};

use crate::errors::usage;

#[derive(Args)]
pub struct Set {
    /// The setting's name
    key: String,
    /// The value [default: standard input, which keeps a secret out of the shell's history]
    #[arg(allow_negative_numbers = true)]
    value: Option<String>,
    /// Encrypt the value
    #[arg(long)]
    secret: bool,
    /// Store the value in clear, which is the default
    #[arg(long, conflicts_with = "secret")]
    plaintext: bool,
    /// Store the value as this type
    #[arg(long, value_enum, conflicts_with = "secret")]
    r#type: Option<ValueType>,
}

#[derive(Clone, Copy, ValueEnum)]
enum ValueType {
    String,
    Bool,
    Int,
    Float,
}

impl Set {
    pub fn apply(self, config: &mut StackConfig<'_>, is_path: bool) -> Result<()> {
        let address = Address::parse(&config.stack.name.project, &self.key, is_path)?;
        let text = self.read_value(config.workspace)?;
        if !self.secret && !self.plaintext {
            refuse_secret(&self.key, &text, &self.key)?;
        }
        let is_suspect =
            looks_secret(&self.key, &text) || config.file.get(&address).is_some_and(Data::is_secret);
        if is_suspect && !self.secret && !self.plaintext {
            let message = format!("`{}` looks like a secret, and is now stored in clear", self.key);
            let hint = "set it again with --secret, or pass --plaintext if that is meant";
            config.workspace.ui.say(&Diagnostic::warning(message).hint(hint));
        }
        match self.r#type {
            Some(wanted) => config.file.set(&address, wanted.convert(text)?),
            None => config.set(&address, text, self.secret),
        }
    }

    fn read_value(&self, workspace: &Workspace) -> Result<String> {
        match &self.value {
            Some(value) => Ok(value.clone()),
            None if !std::io::stdin().is_terminal() => {
                let mut text = String::new();
                std::io::stdin().read_to_string(&mut text).context("cannot read the value")?;
                Ok(without_line_end(&text).to_owned())
            }
            None if !workspace.ui.is_interactive() => {
                Err(usage("a value is needed").hint("give it after the key, or on standard input"))
            }
            None if self.secret => workspace.ui.ask_secretly("value:"),
            None => workspace.ui.ask("value:"),
        }
    }
}

impl ValueType {
    fn convert(self, text: String) -> Result<Data> {
        match (self, Data::infer(&text)) {
            (ValueType::String, _) => Ok(Data::Text(text)),
            (ValueType::Bool, typed @ Data::Bool(_)) | (ValueType::Int, typed @ Data::Number(_)) => Ok(typed),
            (ValueType::Float, _) if data::is_json_number(&text) => Ok(Data::Number(text)),
            _ => Err(usage(format!("`{text}` is not of the type given with --type"))),
        }
    }
}

pub fn without_line_end(text: &str) -> &str {
    text.strip_suffix("\r\n").or(text.strip_suffix('\n')).unwrap_or(text)
}

/// Splits at the first `=` outside quotes and brackets. The error does not quote the pair, which may be a secret.
pub fn split_pair(pair: &str) -> Result<(&str, &str)> {
    if let Some(quoted) = pair.strip_prefix('"').and_then(|rest| rest.split_once('"'))
        && let Some(value) = quoted.1.strip_prefix('=')
    {
        return Ok((quoted.0, value));
    }
    let mut bracketed = false;
    let equals = pair.find(|c| {
        bracketed = (bracketed || c == '[') && c != ']';
        c == '=' && !bracketed
    });
    let (key, value) = pair.split_at(equals.ok_or_else(|| usage("each value must be given as KEY=VALUE"))?);
    Ok((key.strip_prefix('"').and_then(|key| key.strip_suffix('"')).unwrap_or(key), &value[1..]))
}
