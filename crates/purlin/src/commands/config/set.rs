//! `config set`, and values as the command line gives them.

use std::io::{IsTerminal, Read};

use clap::{Args, ValueEnum};
use purlin_config::stack_file::Address;
use purlin_config::{Data, data};
use purlin_core::{Diagnostic, Error, ErrorClass, Result};

use super::Settings;
use crate::context::Context;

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
    pub fn apply(self, settings: &mut Settings<'_>, is_path: bool) -> Result<()> {
        let address = Address::parse(&settings.stack.name.project, &self.key, is_path)?;
        let text = self.read_value(settings.context)?;
        if !self.secret && !self.plaintext {
            refuse_secret(&self.key, &text, &self.key)?;
        }
        let is_suspect =
            looks_secret(&self.key, &text) || settings.file.get(&address).is_some_and(Data::is_secret);
        if is_suspect && !self.secret && !self.plaintext {
            let message = format!("`{}` looks like a secret, and is now stored in clear", self.key);
            let hint = "set it again with --secret, or pass --plaintext if that is meant";
            settings.context.terminal.say(&Diagnostic::warning(message).hint(hint));
        }
        match self.r#type {
            Some(wanted) => settings.file.set(&address, wanted.convert(text)?),
            None => settings.set(&address, text, self.secret),
        }
    }

    fn read_value(&self, context: &Context) -> Result<String> {
        match &self.value {
            Some(value) => Ok(value.clone()),
            None if !std::io::stdin().is_terminal() => {
                let mut text = String::new();
                std::io::stdin()
                    .read_to_string(&mut text)
                    .map_err(|error| Error::from(error).context("cannot read the value"))?;
                Ok(text
                    .strip_suffix('\n')
                    .map_or(text.as_str(), |line| line.strip_suffix('\r').unwrap_or(line))
                    .to_owned())
            }
            None if !context.terminal.interactive => Err(Error::new("a value is needed")
                .hint("give it after the key, or on standard input")
                .class(ErrorClass::Usage)),
            None if self.secret => context.terminal.ask_secretly("value:"),
            None => context.terminal.ask("value:"),
        }
    }
}

impl ValueType {
    fn convert(self, text: String) -> Result<Data> {
        match (self, Data::infer(&text)) {
            (ValueType::String, _) => Ok(Data::Text(text)),
            (ValueType::Bool, typed @ Data::Bool(_)) | (ValueType::Int, typed @ Data::Number(_)) => Ok(typed),
            (ValueType::Float, _) if data::is_json_number(&text) => Ok(Data::Number(text)),
            _ => {
                Err(Error::new(format!("`{text}` is not of the type given with --type"))
                    .class(ErrorClass::Usage))
            }
        }
    }
}

pub fn looks_secret(key: &str, text: &str) -> bool {
    let key = key.to_lowercase();
    ["password", "passwd", "secret", "token"].iter().any(|word| key.contains(word))
        && text.len() >= 12
        && !text.contains(' ')
}

/// For a value that would be stored in clear at `place`. What merely might be a secret gets only a warning.
pub fn refuse_secret(key: &str, text: &str, place: &dyn std::fmt::Display) -> Result<()> {
    let kinds = [char::is_ascii_lowercase, char::is_ascii_uppercase, char::is_ascii_digit];
    let is_mixed = kinds.iter().all(|is_kind| text.chars().filter(is_kind).count() >= 2);
    if looks_secret(key, text) && is_mixed && !text.contains("://") {
        return Err(Error::new(format!("the value of `{place}` looks like a secret"))
            .hint("pass --secret to encrypt it, or --plaintext to store it in clear")
            .class(ErrorClass::Usage));
    }
    Ok(())
}

/// Splits at the first `=` outside brackets. The error does not quote the pair, which may be a secret.
pub fn split_pair(pair: &str) -> Result<(&str, &str)> {
    let mut bracketed = false;
    let equals = pair.find(|c| {
        bracketed = (bracketed || c == '[') && c != ']';
        c == '=' && !bracketed
    });
    let (key, value) = pair.split_at(
        equals.ok_or_else(|| Error::new("each value must be given as KEY=VALUE").class(ErrorClass::Usage))?,
    );
    Ok((key.strip_prefix('"').and_then(|key| key.strip_suffix('"')).unwrap_or(key), &value[1..]))
}
