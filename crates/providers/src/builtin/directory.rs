//! `purlin:fs:Directory`.

use std::io::ErrorKind;

use async_trait::async_trait;
use purlin_core::identity::Facts;
use purlin_core::provider::{Diff, Failure, Lookup, Object, Proposal};
use purlin_core::{Diagnostic, Error, Properties, Record, Result, Value, err, lock};
use purlin_platform::access::{mode_of, set_mode};

use super::inputs::{flag, text};
use super::paths::{self, Target};
use super::place::is_in_home;
use super::{Builtin, ResourceType};
use crate::{HostOptions, blocking};

pub struct Directory;

#[async_trait]
impl ResourceType for Directory {
    fn check(&self, builtin: &Builtin, inputs: &Properties) -> Result<()> {
        paths::check(builtin, inputs)
    }

    fn identify(&self, options: &HostOptions, record: &Record) -> Facts {
        // A value that is unknown or sealed may be true.
        let force = record.inputs.get("forceDestroy");
        let deletes_contents = force.is_some_and(|force| !force.is_null() && force.as_bool() != Some(false));
        Facts { deletes_contents, ..paths::identify(options, record) }
    }

    fn diff(&self, builtin: &Builtin, prior: &Record, inputs: &Properties) -> Result<Diff> {
        paths::diff(builtin, prior, inputs)
    }

    fn predict(&self, proposal: Proposal<'_>) -> Properties {
        outputs_of(&proposal.wanted.inputs, paths::mode(&proposal.wanted.inputs).ok().flatten())
    }

    async fn apply(&self, builtin: &Builtin, proposal: Proposal<'_>) -> Result<Object, Failure> {
        let mut target = Target::of_proposal(builtin, proposal)?;
        let (implied, inputs, is_new) =
            (builtin.implied_folders.clone(), proposal.wanted.inputs.clone(), proposal.prior.is_none());
        blocking(move || {
            let path = target.place.path.clone();
            paths::make_parents(&path, &implied)?;
            let is_made = match fs_err::create_dir(&path) {
                Ok(()) => true,
                Err(error) if error.kind() == ErrorKind::AlreadyExists => lock(&implied).remove(&path),
                Err(error) => return Err(Error::from(error).into()),
            };
            if is_made {
                target.claim()?;
            } else if is_new {
                return Err(paths::already_there(&inputs));
            }
            let mode = apply_mode(&target, paths::mode(&inputs)?)?;
            Ok(target.into_object(outputs_of(&inputs, Some(mode))))
        })
        .await
    }

    async fn delete(&self, builtin: &Builtin, record: &Record) -> Result<(), Failure> {
        let (target, force) = (Target::of_record(builtin, record)?, flag(&record.inputs, "forceDestroy"));
        // Its path now means the home folder. The program has not asked for this replacement, so the data stays.
        let is_misplaced = record.condemned
            && text(&record.inputs, "path").is_some_and(is_in_home)
            && is_in_home(record.id_or_empty());
        if is_misplaced
            && fs_err::read_dir(&target.place.path).is_ok_and(|mut entries| entries.next().is_some())
        {
            let message = format!("./{} is left alone, with what is in it", target.place.id);
            let hint = "move what you need into the home folder, and delete the rest";
            builtin.warn(&record.urn, Some(Diagnostic::warning(message).hint(hint)));
            return Ok(());
        }
        builtin.warn(&record.urn, blocking(move || remove(&target, force)).await?);
        Ok(())
    }

    async fn read(&self, builtin: &Builtin, lookup: Lookup<'_>) -> Result<Option<Object>> {
        let mut target = Target::of_lookup(builtin, lookup)?;
        let (is_managed, is_import) = (paths::is_managed(lookup), lookup.inputs.is_none());
        let Some(found) = paths::look(&mut target, is_managed, is_import)? else { return Ok(None) };
        let id = target.place.id.clone();
        if found.is_symlink() {
            builtin.warn(lookup.urn, Some(target.left_alone()));
            return Ok(Some(Object::new(Some(id), lookup.outputs.cloned().unwrap_or_default())));
        }
        if !found.is_dir() {
            return Err(err!("{id} is not a folder"));
        }
        let mut inputs = lookup.inputs.cloned().unwrap_or_default();
        inputs.get_or_insert_with("path".into(), || lookup.id.into());
        paths::note_mode(&mut inputs, &found)?;
        let outputs = outputs_of(&inputs, Some(mode_of(&found)));
        Ok(Some(Object { inputs: Some(inputs), ..target.into_object(outputs) }))
    }
}

/// Returns the mode that the folder then has.
fn apply_mode(target: &Target, wanted: Option<u32>) -> Result<u32> {
    let path = &target.place.path;
    let found = paths::unless_missing(fs_err::metadata(path))?.filter(|found| found.is_dir());
    match (found.as_ref().map(mode_of), wanted) {
        (Some(mode), _) if wanted.is_none_or(|wanted| wanted == mode) => Ok(mode),
        (Some(_), Some(wanted)) if !path.is_symlink() => {
            set_mode(path, wanted)?;
            Ok(mode_of(&fs_err::metadata(path)?))
        }
        _ => Err(err!("{}, so it is not changed", target.describe_foreign())
            .hint("put the folder back, or move this out of the way")
            .property("path")),
    }
}

/// Returns a warning about what stays. An empty folder goes whoever made it, since nothing is lost with it.
fn remove(target: &Target, force: bool) -> Result<Option<Diagnostic>> {
    let Some(found) = target.metadata()? else { return Ok(target.kept_elsewhere()) };
    if !found.is_dir() {
        return Ok(Some(target.left_alone()));
    }
    let (path, is_ours) = (&target.place.path, target.is_claimed());
    match if force && is_ours { fs_err::remove_dir_all(path) } else { fs_err::remove_dir(path) } {
        Err(error) if error.kind() == ErrorKind::DirectoryNotEmpty && !is_ours => {
            Ok(Some(target.left_alone()))
        }
        Err(error) if error.kind() == ErrorKind::DirectoryNotEmpty => {
            let hint = "empty it, or deploy it with `forceDestroy: true` first; a file in it should take its path from the folder's `path`";
            Err(err!("{} is not empty", target.place.id).hint(hint))
        }
        result => paths::unless_missing(result).map(|_| target.kept_elsewhere()),
    }
}

fn outputs_of(inputs: &Properties, mode: Option<u32>) -> Properties {
    let mut outputs = inputs.clone();
    outputs.insert("mode".into(), mode.map_or_else(Value::unknown, paths::mode_value));
    outputs
}
