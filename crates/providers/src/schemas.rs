//! Schemas are slow to fetch, so each is kept for the whole command, and on disk if its plugin is a release.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use purlin_core::provider::PluginSpec;
use purlin_core::schema::Schema;
use purlin_core::{Result, lock};
use sha2::{Digest, Sha256};

use crate::discovery::Found;

/// The plugin, and for a parameterised one the package.
type Key = (PathBuf, PluginSpec);

pub struct SchemaCache {
    folder: PathBuf,
    parsed: Mutex<HashMap<Key, Option<Arc<Schema>>>>,
}

impl SchemaCache {
    pub fn new(folder: PathBuf) -> Self {
        Self { folder, parsed: Mutex::default() }
    }

    pub(crate) async fn get(
        &self,
        spec: &PluginSpec,
        plugin: &Found,
        fetch: impl Future<Output = Result<Option<String>>>,
    ) -> Result<Option<Arc<Schema>>> {
        let is_parameterised = spec.choice.parameters.is_some()
            || spec.choice.extension.is_some()
            || !plugin.parameters.is_empty();
        let key = (plugin.path.clone(), if is_parameterised { spec.clone() } else { PluginSpec::default() });
        if let Some(known) = lock(&self.parsed).get(&key) {
            return Ok(known.clone());
        }
        let file = if is_parameterised { None } else { self.file_for(plugin) };
        let stored = file.as_ref().and_then(|file| Schema::parse(&std::fs::read_to_string(file).ok()?).ok());
        let schema = match stored {
            Some(schema) => Some(schema),
            None => {
                let text = fetch.await?;
                // A cache that cannot be written only costs time.
                if let Some((file, text)) = file.zip(text.as_ref()) {
                    _ = purlin_platform::files::WholeFile::CACHE.write(&file, text.as_bytes());
                }
                text.map(|text| Schema::parse(&text)).transpose()?
            }
        };
        let schema = schema.filter(describes_something).map(Arc::new);
        lock(&self.parsed).insert(key, schema.clone());
        Ok(schema)
    }

    /// A plugin outside the cache may be a script whose code changes behind it, so it gets no file.
    fn file_for(&self, plugin: &Found) -> Option<PathBuf> {
        let (version, file) = (plugin.version.as_ref()?, plugin.path.metadata().ok()?);
        let identity =
            format!("{} {version} {} {:?}", plugin.path.display(), file.len(), file.modified().ok()?);
        Some(self.folder.join(format!("{}.json", hex::encode(Sha256::digest(identity)))))
    }
}

/// Some providers answer with an empty schema when they mean that they have none.
pub fn describes_something(schema: &Schema) -> bool {
    schema.resources.tokens().chain(schema.functions.tokens()).next().is_some()
}
