//! Config values that come many at once, as JSON: from `set-all --json`, or from the history.

use std::collections::BTreeMap;

use purlin_config::Data;
use purlin_config::stack_file::Address;
use purlin_core::{Error, ErrorClass, Result, err};
use serde::Deserialize;
use serde_json::Value as Json;

use super::StackConfig;
use crate::keyring::PastKeys;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Given {
    value: Option<String>,
    object_value: Option<Json>,
    #[serde(default)]
    secret: bool,
}

impl StackConfig<'_> {
    pub fn set_from_json(&mut self, json: &str) -> Result<()> {
        // The parser's own message could quote a secret.
        let given: BTreeMap<String, Given> = serde_json::from_str(json).map_err(|error| {
            err!("--json is malformed at line {}, column {}", error.line(), error.column())
                .hint(r#"it should look like {"KEY": {"value": "text", "secret": false}}"#)
                .class(ErrorClass::Usage)
        })?;
        for (key, Given { value, object_value, secret }) in given {
            let json = object_value.or(value.map(Json::from));
            let json =
                json.ok_or_else(|| err!("`{key}` has no `value` in --json").class(ErrorClass::Usage))?;
            let data = self.data_of(json, secret)?;
            self.file.set(&Address::parse(&self.stack.name.project, &key, false)?, data)?;
        }
        Ok(())
    }

    pub fn restore(&mut self, force: bool) -> Result<()> {
        let last = self.stack.history(0, 1)?.pop().ok_or_else(|| {
            Error::new("the stack has had no update to take settings from")
                .hint("set them with `purlin config set`")
        })?;
        if !force && self.file.path.exists() {
            let mut names =
                (1..).map(|count| format!("{}{}", self.file.path.display(), ".bak".repeat(count)));
            let backup = names.find(|name| !std::path::Path::new(name).exists()).unwrap_or_default();
            fs_err::copy(&self.file.path, &backup)?;
            self.workspace.ui.note(format!("The earlier settings are in {backup}"));
        }
        self.ensure_key()?;
        let whole = |key| Address { key, within: Vec::new() };
        let stale = self.file.settings().into_keys().filter(|key| !last.config.contains_key(key));
        stale.for_each(|key| self.file.remove(&whole(key)));
        let stack = self.stack.clone();
        let earlier = PastKeys::new(self.workspace, &stack);
        for (key, stored) in last.config {
            let data = self.data_of(serde_json::from_str(stored.get()).unwrap_or_default(), false)?;
            // The key may have been changed since, and the file must not get values that it cannot open.
            let data = data.map_secrets(&mut |ciphertext| {
                let cipher = self.cipher()?;
                if cipher.decrypt(ciphertext).is_ok() {
                    return Ok(Data::secure(ciphertext.into()));
                }
                cipher.encrypt(&earlier.decrypt_config_value(last.version, ciphertext)?).map(Data::secure)
            })?;
            self.file.set(&whole(key), data)?;
        }
        Ok(())
    }

    /// In a secret, each scalar is encrypted, as text.
    fn data_of(&mut self, json: Json, secret: bool) -> Result<Data> {
        let plain = match json {
            Json::Null => return Ok(Data::Null),
            Json::Array(items) => {
                let items = items.into_iter().map(|item| self.data_of(item, secret));
                return items.collect::<Result<_>>().map(Data::List);
            }
            Json::Object(entries) => {
                let entries = entries.into_iter().map(|(key, value)| Ok((key, self.data_of(value, secret)?)));
                return entries.collect::<Result<_>>().map(Data::Map);
            }
            Json::Bool(value) => Data::Bool(value),
            Json::Number(number) => Data::Number(number.to_string()),
            Json::String(text) => Data::Text(text),
        };
        Ok(if secret { Data::secure(self.cipher()?.encrypt(&plain.to_text())?) } else { plain })
    }
}
