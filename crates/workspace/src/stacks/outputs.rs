//! A stack's outputs, as JSON and as variables.

use purlin_core::json::{self, Secrets};
use purlin_core::{Result, Value, err, suggest};
use purlin_state::{Stack, State};
use serde_json::{Map, Value as Json};

use crate::workspace::Workspace;

/// All of them, or the one that is named. No key is needed unless a secret is to be shown.
pub fn outputs(
    workspace: &Workspace,
    stack: &Stack,
    state: &State,
    only: Option<&str>,
    show_secrets: bool,
) -> Result<Map<String, Json>> {
    let mut outputs = state.snapshot.outputs().cloned().unwrap_or_default();
    if let Some(name) = only.filter(|name| !outputs.contains_key(name)) {
        return Err(err!("the stack has no output `{name}`")
            .maybe_hint(suggest::near_or_all(name, outputs.keys().map(String::as_str))));
    }
    outputs.retain(|name, _| only.is_none_or(|only| only == name));
    if show_secrets && outputs.values().any(Value::contains_secret) {
        let cipher = workspace.keyring.open_state(&stack.name, state)?;
        outputs.values_mut().try_for_each(|value| json::unseal(value, cipher.as_ref()))?;
    }
    json::encode_properties(&outputs, if show_secrets { Secrets::Shown } else { Secrets::Masked })
}

pub fn variable_for(name: &str) -> String {
    let variable = name.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    let is_valid = variable.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_');
    if is_valid { variable } else { format!("_{variable}") }
}

pub fn bare(value: &Json) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}
