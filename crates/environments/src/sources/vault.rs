//! `vault-secrets`.

use purlin_cloud::vault::Vault;
use purlin_core::{Error, Result, err, suggest};
use purlin_http::{Call, segments};

use super::{each, optional, required};
use crate::{Environments, Value};

pub fn secrets(Environments { variables, .. }: &Environments, inputs: &Value) -> Result<Value> {
    // The user's own token goes only to the user's own address, since others may write the environment.
    let vault = match inputs.get("login") {
        Some(login) => {
            let (address, token) = (required(login, "address")?, required(login, "token")?);
            Vault::at(variables, address, token, optional(login, "namespace"))
        }
        None => Vault::of_user(variables),
    }?;
    each(inputs, "read", |entry| {
        let call = Call::get(vault.address(segments(required(entry, "path")?)?)?);
        let answer = vault.send(call, "read this path").map_err(|error| {
            error.hint("the path is that of the API: in a version 2 key/value engine, MOUNT/data/NAME")
        })?;
        let data = Value::from_json(&String::from_utf8_lossy(&answer.body))?.under("data");
        let data = data.ok_or_else(|| Error::new("Vault's answer has no `data`"))?;
        let value = if let Some(name) = optional(entry, "field") { field(&data, name)? } else { data };
        Ok(value.secret_if(true))
    })
}

/// A version 2 engine wraps the fields in `data` and `metadata`.
fn field(data: &Value, name: &str) -> Result<Value> {
    let fields = data.get("metadata").and(data.get("data")).unwrap_or(data);
    fields.get(name).or(data.get(name)).cloned().ok_or_else(|| {
        let known = fields.entries().into_iter().flat_map(|entries| entries.keys()).map(String::as_str);
        err!("the secret has no field `{name}`").maybe_hint(suggest::did_you_mean(name, known))
    })
}
