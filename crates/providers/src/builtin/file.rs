//! `purlin:fs:File`.

use std::io::{ErrorKind, Write};
use std::path::Path;

use async_trait::async_trait;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use purlin_core::provider::{Diff, Failure, Lookup, Object, Proposal};
use purlin_core::{Error, Kind, Properties, Record, Result, Value};
use purlin_platform::access::{Access, mode_of, staged_file};
use sha2::{Digest, Sha256};

use super::inputs::text;
use super::{Builtin, ResourceType, paths};
use crate::assets;

/// The ways to give the content, of which exactly one is used.
const CONTENT_KEYS: [&str; 3] = ["content", "contentBase64", "source"];

pub struct File;

#[async_trait]
impl ResourceType for File {
    fn check(&self, inputs: &Properties) -> Result<()> {
        paths::check(inputs)?;
        if CONTENT_KEYS.iter().filter(|key| inputs.contains_key(**key)).count() != 1 {
            return Err(Error::new("a file needs exactly one of `content`, `contentBase64` and `source`"));
        }
        inline_content(inputs).map(drop)
    }

    fn diff(&self, builtin: &Builtin, prior: &Record, inputs: &Properties) -> Diff {
        let mut diff = paths::diff(builtin, prior, inputs);
        // Content that has become secret needs its mode tightened, although no byte of it changes.
        if is_secret(inputs) && !is_secret(&prior.inputs) {
            diff.changed = Some(true);
        }
        diff
    }

    fn predict(&self, proposal: Proposal<'_>) -> Properties {
        let inputs = &proposal.wanted.inputs;
        outputs_of(
            inputs,
            inline_content(inputs).ok().flatten().as_deref(),
            paths::mode(inputs).ok().flatten(),
        )
    }

    async fn apply(&self, builtin: &Builtin, proposal: Proposal<'_>) -> Result<Object, Failure> {
        let (id, path) = paths::locate_wanted(builtin, proposal);
        let implied = builtin.implied_folders.clone();
        let (inputs, folder, is_new) =
            (proposal.wanted.inputs.clone(), builtin.program_folder.clone(), proposal.prior.is_none());
        let outputs = paths::blocking(move || {
            let content = match inputs.get("source").map(|source| &source.kind) {
                Some(Kind::Asset(asset)) => assets::read_asset(asset, &folder)?,
                _ => inline_content(&inputs)?.unwrap_or_default(),
            };
            paths::make_parents(&path, &implied)?;
            let mode = write(&path, &content, &inputs, is_new)?;
            Ok(outputs_of(&inputs, Some(&content), Some(mode)))
        });
        Ok(Object::new(Some(id), outputs.await?))
    }

    async fn delete(&self, builtin: &Builtin, record: &Record) -> Result<(), Failure> {
        let path = builtin.folder.join(record.id_or_empty());
        Ok(paths::blocking(move || paths::unless_missing(fs_err::remove_file(path)).map(drop)).await?)
    }

    async fn read(&self, builtin: &Builtin, lookup: Lookup<'_>) -> Result<Option<Object>> {
        let (id, path) = paths::locate(builtin, lookup.id);
        let mut inputs = lookup.inputs.cloned().unwrap_or_default();
        paths::blocking(move || {
            let Some(file) = paths::unless_missing(fs_err::metadata(&path))? else { return Ok(None) };
            if !file.is_file() {
                return Err(Error::new(format!("{id} is not a regular file")));
            }
            let content = fs_err::read(&path)?;
            inputs.entry("path".into()).or_insert_with(|| id.as_str().into());
            paths::note_mode(&mut inputs, &file)?;
            note_content(&mut inputs, &content);
            let outputs = outputs_of(&inputs, Some(&content), Some(mode_of(&file)));
            Ok(Some(Object { inputs: Some(inputs), ..Object::new(Some(id), outputs) }))
        })
        .await
    }
}

/// Puts a whole new file in place, so that no reader sees half of it or a secret under a loose mode.
fn write(path: &Path, content: &[u8], inputs: &Properties, is_new: bool) -> Result<u32> {
    // An imported path may be a link, and then it is the file behind it that is managed.
    let path = if is_new {
        path.to_owned()
    } else {
        std::fs::canonicalize(path).unwrap_or_else(|_| path.to_owned())
    };
    let folder = path.parent().unwrap_or(&path);

    let kept = path.metadata().ok().map(|file| mode_of(&file));
    let mode = paths::mode(inputs)?.or(is_secret(inputs).then_some(0o600)).or(kept);
    let attempt = || {
        let mut file = staged_file(folder, mode.map_or(Access::Usual, Access::Mode))?;
        file.write_all(content)?;
        file.as_file().sync_data()?;
        if is_new { file.persist_noclobber(&path) } else { file.persist(&path) }
            .map_err(|error| error.error)?
            .metadata()
    };
    match attempt() {
        Ok(file) => Ok(mode_of(&file)),
        Err(error) if error.kind() == ErrorKind::AlreadyExists => {
            Err(paths::already_there(text(inputs, "path").unwrap_or_default()))
        }
        Err(error) => Err(Error::from(error).context(format!("cannot write {}", path.display()))),
    }
}

fn is_secret(inputs: &Properties) -> bool {
    CONTENT_KEYS.iter().filter_map(|key| inputs.get(*key)).any(|value| value.secret)
}

/// `None` for an asset, and while unknown.
fn inline_content(inputs: &Properties) -> Result<Option<Vec<u8>>> {
    let decode = |encoded: &str| {
        let encoded: String = encoded.split_whitespace().collect();
        BASE64_STANDARD
            .decode(encoded)
            .map_err(|_| Error::new("`contentBase64` is not valid base64").property("contentBase64"))
    };
    Ok(text(inputs, "contentBase64")
        .map(decode)
        .transpose()?
        .or_else(|| Some(text(inputs, "content")?.into())))
}

/// Puts the real content into inputs that describe some other.
fn note_content(inputs: &mut Properties, content: &[u8]) {
    let described = match inputs.get("source").map(|source| &source.kind) {
        Some(Kind::Asset(asset)) => asset.hash == Some(hex::encode(Sha256::digest(content))),
        _ => inline_content(inputs).is_ok_and(|inline| inline.as_deref() == Some(content)),
    };
    if !described {
        let secret = is_secret(inputs);
        let (key, value) = match str::from_utf8(content) {
            Ok(text) if !inputs.contains_key("contentBase64") => ("content", Value::from(text)),
            _ => ("contentBase64", BASE64_STANDARD.encode(content).into()),
        };
        inputs.retain(|key, _| !CONTENT_KEYS.contains(&key.as_str()));
        inputs.insert(key.into(), value.secret_if(secret));
    }
}

fn outputs_of(inputs: &Properties, content: Option<&[u8]>, mode: Option<u32>) -> Properties {
    let mut outputs = inputs.clone();
    outputs.remove("source");
    // The hash of a short secret would give it away.
    let digest = content.map_or_else(Value::unknown, |content| hex::encode(Sha256::digest(content)).into());
    outputs.insert("sha256".into(), digest.secret_if(is_secret(inputs)));
    outputs
        .insert("size".into(), content.map_or_else(Value::unknown, |content| (content.len() as f64).into()));
    outputs.insert("mode".into(), mode.map_or_else(Value::unknown, paths::mode_value));
    outputs
}
