//! `purlin:fs:Directory`.

use std::io::ErrorKind;

use async_trait::async_trait;
use purlin_core::provider::{Diff, Failure, Lookup, Object, Proposal};
use purlin_core::{Error, Properties, Record, Result, Value, lock};
use purlin_platform::access::{mode_of, set_mode};

use super::inputs::flag;
use super::{Builtin, ResourceType, paths};

pub struct Directory;

#[async_trait]
impl ResourceType for Directory {
    fn check(&self, inputs: &Properties) -> Result<()> {
        paths::check(inputs)
    }

    fn diff(&self, builtin: &Builtin, prior: &Record, inputs: &Properties) -> Diff {
        paths::diff(builtin, prior, inputs)
    }

    fn predict(&self, proposal: Proposal<'_>) -> Properties {
        outputs_of(&proposal.wanted.inputs, paths::mode(&proposal.wanted.inputs).ok().flatten())
    }

    async fn apply(&self, builtin: &Builtin, proposal: Proposal<'_>) -> Result<Object, Failure> {
        let (id, path) = paths::locate_wanted(builtin, proposal);
        let (implied, inputs, is_new) =
            (builtin.implied_folders.clone(), proposal.wanted.inputs.clone(), proposal.prior.is_none());
        let made = paths::blocking(move || {
            paths::make_parents(&path, &implied)?;
            match fs_err::create_dir(&path) {
                Err(error)
                    if error.kind() == ErrorKind::AlreadyExists
                        && is_new
                        && !lock(&implied).remove(&path) =>
                {
                    return Err(paths::already_there(&id));
                }
                Err(error) if error.kind() != ErrorKind::AlreadyExists => return Err(error.into()),
                _ => {}
            }
            paths::mode(&inputs)?.map(|mode| set_mode(&path, mode)).transpose()?;
            Ok(Object::new(Some(id), outputs_of(&inputs, Some(mode_of(&fs_err::metadata(&path)?)))))
        });
        Ok(made.await?)
    }

    async fn delete(&self, builtin: &Builtin, record: &Record) -> Result<(), Failure> {
        let (id, force) = (record.id_or_empty().to_owned(), flag(&record.inputs, "forceDestroy"));
        let path = builtin.folder.join(&id);
        let removed = paths::blocking(move || {
            match if force { fs_err::remove_dir_all(path) } else { fs_err::remove_dir(path) } {
            Err(error) if error.kind() == ErrorKind::DirectoryNotEmpty => Err(Error::new(format!("{id} is not empty"))
                .hint("empty it, or deploy it with `forceDestroy: true` first; a file in it should take its path from the folder's `path`")),
            result => paths::unless_missing(result).map(drop),
        }
        });
        Ok(removed.await?)
    }

    async fn read(&self, builtin: &Builtin, lookup: Lookup<'_>) -> Result<Option<Object>> {
        let (id, path) = paths::locate(builtin, lookup.id);
        let Some(folder) = paths::blocking(move || paths::unless_missing(fs_err::metadata(path))).await?
        else {
            return Ok(None);
        };
        if !folder.is_dir() {
            return Err(Error::new(format!("{} is not a folder", lookup.id)));
        }
        let mut inputs = lookup.inputs.cloned().unwrap_or_default();
        inputs.entry("path".into()).or_insert_with(|| lookup.id.into());
        paths::note_mode(&mut inputs, &folder)?;
        let outputs = outputs_of(&inputs, Some(mode_of(&folder)));
        Ok(Some(Object { inputs: Some(inputs), ..Object::new(Some(id), outputs) }))
    }
}

fn outputs_of(inputs: &Properties, mode: Option<u32>) -> Properties {
    let mut outputs = inputs.clone();
    outputs.insert("mode".into(), mode.map_or_else(Value::unknown, paths::mode_value));
    outputs
}
