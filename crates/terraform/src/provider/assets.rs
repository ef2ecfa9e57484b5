//! Assets and archives as files for the provider, each named by its content's hash.
//!
//! A provider takes a changed path for changed content, so the folder is no part of what is stored.

use std::collections::HashMap;
use std::fs::File;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock};

use purlin_core::{Context, Error, Kind, Properties, Result, Value, lock};
use purlin_platform::access::private_folder;
use purlin_platform::files::SecretFile;
use tokio::sync::OnceCell;

use crate::cty::Cty;

/// Writes an asset's content, or an archive as a zip file. It blocks.
pub type WriteAsset = Arc<dyn Fn(&Value, &mut File) -> Result<()> + Send + Sync>;

/// Stands for the folder in stored state.
const MARKER: &str = "<purlin assets>/";

pub struct Assets {
    write: WriteAsset,
    folder: OnceLock<Result<tempfile::TempDir>>,
    /// By path.
    placed: Mutex<HashMap<String, Arc<Placed>>>,
}

struct Placed {
    asset: Value,
    /// Set once the file is written. A secret one lasts only while it is held.
    written: OnceCell<Option<SecretFile>>,
}

impl Assets {
    pub fn new(write: WriteAsset) -> Self {
        Self { write, folder: OnceLock::new(), placed: Mutex::default() }
    }

    fn prefix(&self) -> Result<String> {
        let make = || Ok(private_folder("purlin-")?);
        let folder = self.folder.get_or_init(make).as_ref().map_err(Error::clone)?;
        Ok(format!("{}/", folder.path().display()))
    }

    /// Gives an asset its path. The file is written only when an operation needs it.
    pub fn place(&self, asset: &Value, secret: bool) -> Result<String> {
        let path = self.prefix()? + &file_name(asset).ok_or_else(|| Error::new("an asset has no hash"))?;
        let fresh = || Arc::new(Placed { asset: asset.clone().secret_if(secret), written: OnceCell::new() });
        lock(&self.placed).entry(path.clone()).or_insert_with(fresh);
        Ok(path)
    }

    /// Writes the files that a configuration names.
    pub async fn provide(&self, config: &Cty) -> Result<()> {
        let mut needed = Vec::new();
        collect(config, &lock(&self.placed), &mut needed);
        for (path, placed) in needed {
            let (write, asset) = (self.write.clone(), placed.asset.clone());
            let writing = || async {
                let task = tokio::task::spawn_blocking(move || {
                    if !asset.secret {
                        return write(&asset, &mut fs_err::File::create(path)?.into()).map(|()| None);
                    }
                    let mut secret = SecretFile::create(&path)?;
                    write(&asset, &mut secret.file).map(|()| Some(secret))
                });
                task.await.map_err(|error| Error::new(error.to_string()))?
            };
            placed.written.get_or_try_init(writing).await.context("cannot prepare an asset")?;
        }
        Ok(())
    }

    /// `None` for a path that is not purlin's, and null for an asset that the inputs no longer have.
    pub fn recall(&self, path: &str, inputs: &Properties) -> Option<Value> {
        let name = path.strip_prefix(&self.folder.get().and_then(|_| self.prefix().ok())?)?;
        let mut found = Value::default();
        for input in inputs.values() {
            input.walk(&mut |value| {
                if file_name(value).is_some_and(|file| file == name) {
                    found = value.clone().secret_if(input.contains_secret());
                }
            });
        }
        Some(found)
    }

    pub fn make_portable(&self, json: String) -> String {
        match self.folder.get().and_then(|_| self.prefix().ok()) {
            Some(prefix) => json.replace(&escaped(&prefix), MARKER),
            None => json,
        }
    }

    pub fn make_local(&self, json: &str) -> Result<String> {
        if !json.contains(MARKER) {
            return Ok(json.to_owned());
        }
        Ok(json.replace(MARKER, &escaped(&self.prefix()?)))
    }
}

fn file_name(asset: &Value) -> Option<String> {
    let (hash, ending) = match &asset.kind {
        Kind::Asset(asset) => (asset.hash.as_ref()?, ""),
        Kind::Archive(archive) => (archive.hash.as_ref()?, ".zip"),
        _ => return None,
    };
    hash.chars().all(|c| c.is_ascii_alphanumeric()).then(|| format!("{hash}{ending}"))
}

fn collect(value: &Cty, placed: &HashMap<String, Arc<Placed>>, needed: &mut Vec<(PathBuf, Arc<Placed>)>) {
    needed.extend(value.as_str().and_then(|path| Some((path.into(), placed.get(path)?.clone()))));
    for child in value.children() {
        collect(child, placed, needed);
    }
}

fn escaped(text: &str) -> String {
    let quoted = serde_json::Value::from(text).to_string();
    quoted[1..quoted.len() - 1].to_owned()
}
