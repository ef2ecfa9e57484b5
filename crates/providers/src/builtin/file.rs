//! `purlin:fs:File`.

use std::fs::Metadata;
use std::path::Path;

use async_trait::async_trait;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use purlin_core::identity::Facts;
use purlin_core::provider::{Diff, Failure, Lookup, Object, Proposal};
use purlin_core::{Error, Kind, Properties, Record, Result, Value, err};
use purlin_platform::access::{Access, mode_of};
use purlin_platform::files::{Existing, WholeFile};
use sha2::{Digest, Sha256};

use super::inputs::text;
use super::paths::{self, Target};
use super::{Builtin, ResourceType};
use crate::{HostOptions, assets, blocking};

/// The ways to give the content, of which exactly one is used.
const CONTENT_KEYS: [&str; 3] = ["content", "contentBase64", "source"];

pub struct File;

#[async_trait]
impl ResourceType for File {
    fn check(&self, builtin: &Builtin, inputs: &Properties) -> Result<()> {
        paths::check(builtin, inputs)?;
        if CONTENT_KEYS.iter().filter(|key| inputs.contains_key(key)).count() != 1 {
            return Err(Error::new("a file needs exactly one of `content`, `contentBase64` and `source`"));
        }
        inline_content(inputs).map(drop)
    }

    fn identify(&self, options: &HostOptions, record: &Record) -> Facts {
        paths::identify(options, record)
    }

    fn diff(&self, builtin: &Builtin, prior: &Record, inputs: &Properties) -> Result<Diff> {
        let mut diff = paths::diff(builtin, prior, inputs)?;
        // Content that has become secret needs its mode tightened, although no byte of it changes.
        if is_secret(inputs) && !was_written_as_secret(&prior.outputs) {
            diff.changed = Some(true);
        }
        Ok(diff)
    }

    fn predict(&self, proposal: Proposal<'_>) -> Properties {
        let inputs = &proposal.wanted.inputs;
        let content = inline_content(inputs).ok().flatten();
        outputs_of(inputs, content.as_deref(), paths::mode(inputs).ok().flatten())
    }

    async fn apply(&self, builtin: &Builtin, proposal: Proposal<'_>) -> Result<Object, Failure> {
        let mut target = Target::of_proposal(builtin, proposal)?;
        let (implied, folder) = (builtin.implied_folders.clone(), builtin.program_folder.clone());
        let (inputs, last_digest) =
            (proposal.wanted.inputs.clone(), proposal.prior.map(|prior| last_digest(&prior.outputs)));
        blocking(move || {
            let content = match inputs.get("source").map(|source| &source.kind) {
                Some(Kind::Asset(asset)) => assets::read_asset(asset, &folder)?,
                _ => inline_content(&inputs)?.unwrap_or_default(),
            };
            let found = target.metadata()?;
            match (&found, &last_digest) {
                (Some(_), None) => return Err(paths::already_there(&inputs)),
                (Some(found), Some(last)) if !is_ours(&target, found, &[last, &digest_of(&content)])? => {
                    let error = err!("{}, so it is not overwritten", target.describe_foreign());
                    let hint = "move it out of the way, and purlin writes its own";
                    return Err(error.hint(hint).property("path").into());
                }
                _ => {}
            }
            paths::make_parents(&target.place.path, &implied)?;
            let mode = write(&target.place.path, &content, &inputs, found.as_ref())?;
            target.claim()?;
            Ok(target.into_object(outputs_of(&inputs, Some(&content), Some(mode))))
        })
        .await
    }

    async fn delete(&self, builtin: &Builtin, record: &Record) -> Result<(), Failure> {
        let (target, last) = (Target::of_record(builtin, record)?, last_digest(&record.outputs));
        let warning = blocking::<_, Error>(move || {
            if let Some(found) = target.metadata()? {
                if !is_ours(&target, &found, &[&last])? {
                    return Ok(Some(target.left_alone()));
                }
                paths::unless_missing(fs_err::remove_file(&target.place.path))?;
            }
            Ok(target.kept_elsewhere())
        });
        builtin.warn(&record.urn, warning.await?);
        Ok(())
    }

    async fn read(&self, builtin: &Builtin, lookup: Lookup<'_>) -> Result<Option<Object>> {
        let mut target = Target::of_lookup(builtin, lookup)?;
        let mut inputs = lookup.inputs.cloned().unwrap_or_default();
        inputs.get_or_insert_with("path".into(), || paths::path_input(lookup.id, &target.place));
        let recorded = if paths::is_managed(lookup) { lookup.outputs.cloned() } else { None };
        let (is_import, events, urn) = (lookup.inputs.is_none(), builtin.events.clone(), lookup.urn.clone());
        blocking(move || {
            let Some(found) = paths::look(&mut target, recorded.is_some(), is_import)? else {
                return Ok(None);
            };
            let id = target.place.id.clone();
            // Someone else's content must neither enter the state nor pass for purlin's from then on.
            if let Some(outputs) = recorded.clone() {
                if !is_ours(&target, &found, &[&last_digest(&outputs)])? {
                    events.say(target.left_alone().about(&urn));
                    return Ok(Some(Object::new(Some(id), outputs)));
                }
                if found.is_symlink() {
                    let init_errors =
                        vec![format!("{id} has become a link, which an update replaces with the file")];
                    return Ok(Some(Object { init_errors, ..Object::new(Some(id), outputs) }));
                }
            }
            if !found.is_file() {
                return Err(err!("{id} is not a regular file"));
            }
            let content = fs_err::read(&target.place.path)?;
            paths::note_mode(&mut inputs, &found)?;
            note_content(&mut inputs, &content);
            let mut outputs = outputs_of(&inputs, Some(&content), Some(mode_of(&found)));
            if let Some(digest) = recorded.as_ref().and_then(|recorded| recorded.get("sha256"))
                && digest.same_as(&outputs["sha256"])
            {
                outputs.insert("sha256".into(), digest.clone());
            }
            Ok(Some(Object { inputs: Some(inputs), ..target.into_object(outputs) }))
        })
        .await
    }
}

/// Whether what is there may go: it is where purlin wrote it, or it has a content that is known.
fn is_ours(target: &Target, found: &Metadata, digests: &[&str]) -> Result<bool> {
    if (found.is_file() || found.is_symlink()) && target.is_claimed() {
        return Ok(true);
    }
    Ok(found.is_file() && digests.contains(&digest_of(&fs_err::read(&target.place.path)?).as_str()))
}

/// The inputs do not tell, since a config value that becomes secret is marked in the state at once.
fn was_written_as_secret(outputs: &Properties) -> bool {
    outputs.get("sha256").is_some_and(|digest| digest.secret)
}

fn last_digest(outputs: &Properties) -> String {
    text(outputs, "sha256").unwrap_or_default().to_owned()
}

fn digest_of(content: &[u8]) -> String {
    hex::encode(Sha256::digest(content))
}

/// Puts a whole new file in place, so that no reader sees half of it or a secret under a loose mode.
/// What a link at the path points to, and any other name of the old file, keep their content and mode.
fn write(path: &Path, content: &[u8], inputs: &Properties, old: Option<&Metadata>) -> Result<u32, Failure> {
    let kept = old.filter(|old| old.is_file()).map(mode_of);
    let mode = paths::mode(inputs)?.or(is_secret(inputs).then_some(0o600)).or(kept);
    let existing = if old.is_none() { Existing::Keep } else { Existing::Replace };
    let file = WholeFile { access: mode.map_or(Access::Usual, Access::Mode), existing, is_synced: true };
    if !file.write(path, content)? {
        return Err(paths::already_there(inputs));
    }
    Ok(mode_of(&fs_err::metadata(path).map_err(Error::from)?))
}

fn is_secret(inputs: &Properties) -> bool {
    CONTENT_KEYS.iter().filter_map(|key| inputs.get(key)).any(|value| value.secret)
}

/// `None` for an asset, and while unknown.
fn inline_content(inputs: &Properties) -> Result<Option<Vec<u8>>> {
    let Some(encoded) = text(inputs, "contentBase64") else {
        return Ok(text(inputs, "content").map(Vec::from));
    };
    let decoded = BASE64_STANDARD.decode(encoded.split_whitespace().collect::<String>());
    decoded.map(Some).map_err(|_| Error::new("`contentBase64` is not valid base64").property("contentBase64"))
}

/// Puts the real content into inputs that describe some other.
fn note_content(inputs: &mut Properties, content: &[u8]) {
    let described = match inputs.get("source").map(|source| &source.kind) {
        Some(Kind::Asset(asset)) => asset.hash == Some(digest_of(content)),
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
    let digest = content.map_or_else(Value::unknown, |content| digest_of(content).into());
    outputs.insert("sha256".into(), digest.secret_if(is_secret(inputs)));
    let size = content.map_or_else(Value::unknown, |content| (content.len() as f64).into());
    outputs.insert("size".into(), size);
    outputs.insert("mode".into(), mode.map_or_else(Value::unknown, paths::mode_value));
    outputs
}
