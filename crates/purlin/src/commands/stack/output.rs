use clap::Args;
use purlin_core::json::{self, Secrets};
use purlin_core::{Error, Result, Value, suggest};
use purlin_state::{Stack, State};
use serde_json::{Map, Value as Json};

use crate::context::Context;

#[derive(Args)]
pub struct Output {
    /// Print only this output
    name: Option<String>,
    /// Print JSON
    #[arg(short, long)]
    json: bool,
    /// Print assignments for a POSIX shell
    #[arg(long, conflicts_with = "json")]
    shell: bool,
    /// Show secrets in clear
    #[arg(long)]
    show_secrets: bool,
}

impl Output {
    pub fn run(self, context: &Context, stack: &Stack) -> Result<()> {
        let (outputs, terminal) = (
            outputs(context, stack, &stack.load()?, self.name.as_deref(), self.show_secrets)?,
            context.terminal,
        );
        match self.name.as_ref().and_then(|name| outputs.get(name)) {
            _ if self.shell => {
                outputs.iter().try_for_each(|(name, value)| terminal.print(&assignment(name, value)?))
            }
            Some(value) if self.json => terminal.print_json(value),
            Some(value) => terminal.print(&bare(value)),
            None if self.json => terminal.print_json(&outputs),
            None => print_table(context, &outputs),
        }
    }
}

/// All of them, or the one that is named. No key is needed unless a secret is to be shown.
pub fn outputs(
    context: &Context,
    stack: &Stack,
    state: &State,
    only: Option<&str>,
    show_secrets: bool,
) -> Result<Map<String, Json>> {
    let mut outputs = state.snapshot.outputs().cloned().unwrap_or_default();
    if let Some(name) = only.filter(|name| !outputs.contains_key(*name)) {
        return Err(Error::new(format!("the stack has no output `{name}`"))
            .maybe_hint(suggest::near_or_all(name, outputs.keys().map(String::as_str))));
    }
    outputs.retain(|name, _| only.is_none_or(|only| only == name));
    if show_secrets && outputs.values().any(Value::contains_secret) {
        let cipher = context.keyring.open_state(&stack.name, state)?;
        outputs.values_mut().try_for_each(|value| json::unseal(value, cipher.as_ref()))?;
    }
    json::encode_properties(&outputs, if show_secrets { Secrets::Shown } else { Secrets::Masked })
}

pub fn print_table(context: &Context, outputs: &Map<String, Json>) -> Result<()> {
    context.terminal.print(&format!("Current stack outputs ({}):", outputs.len()))?;
    if outputs.is_empty() {
        return Ok(());
    }
    context.terminal.print_table(
        &["    OUTPUT", "VALUE"],
        outputs.iter().map(|(name, value)| vec![format!("    {name}"), bare(value)]),
    )
}

pub fn variable_for(name: &str) -> String {
    let variable = name.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    if variable.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_') {
        variable
    } else {
        format!("_{variable}")
    }
}

pub fn bare(value: &Json) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

/// The output is meant for `eval`, so neither the name nor the value may be able to run anything.
fn assignment(name: &str, value: &Json) -> Result<String> {
    let (variable, text) = (variable_for(name), bare(value));
    let quoted = shlex::try_quote(&text).map_err(|_| {
        Error::new(format!("the output `{name}` has a NUL character, which a shell cannot hold"))
    })?;
    Ok(format!("{variable}={quoted}"))
}
