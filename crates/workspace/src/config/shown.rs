//! Config values as they are printed.

use std::collections::BTreeMap;

use purlin_config::Data;
use purlin_core::Result;
use purlin_core::redact::MASK;
use serde::Serialize;
use serde_json::value::RawValue;

use super::StackConfig;

type Decrypt<'a> = dyn Fn(&str) -> Result<String> + 'a;

/// One config value in `--json` output.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Shown {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub value: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    object_value: Option<Box<RawValue>>,
    secret: bool,
}

impl Shown {
    /// Without a way to decrypt, a secret has no value.
    pub fn new(stored: &Data, decrypt: Option<&Decrypt<'_>>) -> Result<Self> {
        let secret = stored.is_secret();
        let data = match decrypt {
            Some(decrypt) => Some(stored.map_secrets(&mut |ciphertext| decrypt(ciphertext).map(Data::Text))?),
            None => (!secret).then(|| stored.clone()),
        };
        let structured = data.as_ref().filter(|data| data.is_structured());
        let object_value = structured.and_then(|data| RawValue::from_string(data.to_json()).ok());
        Ok(Self { value: data.map(|data| data.to_text()), object_value, secret })
    }
}

impl StackConfig<'_> {
    pub fn list(&self, show_secrets: bool, json: bool) -> Result<()> {
        let decrypt = |ciphertext: &str| self.decrypt(ciphertext);
        let mut shown = BTreeMap::new();
        let mut rows = Vec::new();
        let declarations = &self.workspace.require_project()?.config;
        for (key, mut data) in self.merged()? {
            if !show_secrets && declarations.iter().any(|declared| declared.secret && declared.key == key) {
                data = Data::secure(String::new());
            }
            let setting = Shown::new(&data, show_secrets.then_some(&decrypt))?;
            let masked = data.map_secrets(&mut |_| Ok(Data::Text(MASK.into())))?.to_text();
            let name = key.strip_prefix(&format!("{}:", self.stack.name.project)).unwrap_or(&key);
            rows.push(vec![name.to_owned(), setting.value.clone().unwrap_or(masked)]);
            shown.insert(key, setting);
        }
        let ui = &self.workspace.ui;
        if json { ui.print_json(&shown) } else { ui.print_table(&["KEY", "VALUE"], rows) }
    }
}
