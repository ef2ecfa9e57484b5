//! Extension packages. A checkpoint lists each once, and its records refer to them by a digest.

use std::collections::BTreeMap;
use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use purlin_core::program::Extension;
use purlin_core::{Record, Result, err};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

pub type Extensions = BTreeMap<String, StoredExtension>;

/// Until `resolve`, a record from a checkpoint has this among its other fields.
pub const REFERENCE: &str = "extensionRef";

#[derive(Clone, Serialize, Deserialize, PartialEq)]
pub struct StoredExtension {
    name: String,
    version: String,
    /// In base64.
    value: Option<String>,
}

impl StoredExtension {
    pub fn encode(Extension { name, version, value }: &Extension) -> Self {
        Self { name: name.clone(), version: version.clone(), value: Some(BASE64_STANDARD.encode(value)) }
    }

    pub fn decode(self) -> Result<Arc<Extension>> {
        let Self { name, version, value } = self;
        let value = BASE64_STANDARD.decode(value.unwrap_or_default());
        let value = value.map_err(|_| err!("the value of the extension `{name}` is not base64"))?;
        Ok(Arc::new(Extension { name, version, value }))
    }
}

pub fn reference_to(Extension { name, version, value }: &Extension) -> String {
    hex::encode(Sha256::digest([name.as_bytes(), version.as_bytes(), value].join(&0)))
}

pub fn of<'r>(records: impl Iterator<Item = &'r Arc<Record>>) -> Extensions {
    let used = records.filter_map(|record| record.extension.as_deref());
    used.map(|extension| (reference_to(extension), StoredExtension::encode(extension))).collect()
}

pub fn resolve(record: &mut Arc<Record>, extensions: &Extensions) -> Result<()> {
    let Some(reference) = record.other_fields.get(REFERENCE) else { return Ok(()) };
    let found = reference.as_str().and_then(|reference| extensions.get(reference)).cloned();
    // Its provider will refuse the type, but the state must still open.
    let Some(found) = found else { return Ok(()) };
    let record = Arc::make_mut(record);
    record.other_fields.remove(REFERENCE);
    record.extension = Some(found.decode()?);
    Ok(())
}
