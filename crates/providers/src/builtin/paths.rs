//! What files and folders have in common: a path, which is also the id, and a mode.

use std::collections::HashSet;
use std::fs::Metadata;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use purlin_core::identity::{Facts, Nature, ObjectKey, Reach};
use purlin_core::provider::{Diff, Failure, Lookup, Object, Proposal};
use purlin_core::{Diagnostic, Error, Properties, Record, Result, Urn, Value, err, lock};
use purlin_platform::access::{check_modes, mode_of};

use super::inputs::text;
use super::ownership::Ownership;
use super::place::{Place, is_in_home};
use super::{Builtin, DIRECTORY, FILE, is_here, replacing_for, roots};
use crate::HostOptions;

/// The place of a file or folder, with what its record proves about it.
pub struct Target {
    pub place: Place,
    pub ownership: Ownership,
    is_file: bool,
}

impl Target {
    fn new(builtin: &Builtin, urn: &Urn, place: Place, outputs: Option<&Properties>) -> Result<Self> {
        let stored = outputs.map(Ownership::stored).transpose()?;
        let is_vouched_for =
            matches!(stored, Some(None)) && builtin.write_times.vouches_for(&place.id, &place.path);
        let ownership = stored.flatten().unwrap_or_default();
        let mut target = Self { place, ownership, is_file: urn.type_name() == FILE };
        if is_vouched_for {
            target.claim()?;
        }
        Ok(target)
    }

    pub fn of_record(builtin: &Builtin, record: &Record) -> Result<Self> {
        let place = builtin.roots().locate_id(record.id_or_empty());
        Self::new(builtin, &record.urn, place, Some(&record.outputs))
    }

    pub fn of_proposal(builtin: &Builtin, Proposal { prior, wanted }: Proposal<'_>) -> Result<Self> {
        if let Some(prior) = prior {
            return Self::of_record(builtin, prior);
        }
        let place = builtin.roots().locate(text(&wanted.inputs, "path").unwrap_or_default())?;
        Self::new(builtin, &wanted.urn, place, None)
    }

    pub fn of_lookup(builtin: &Builtin, lookup: Lookup<'_>) -> Result<Self> {
        if is_managed(lookup) {
            return Self::new(builtin, lookup.urn, builtin.roots().locate_id(lookup.id), lookup.outputs);
        }
        Self::new(builtin, lookup.urn, builtin.roots().locate(lookup.id)?, None)
    }

    fn folder(&self) -> &Path {
        if self.is_file { self.place.parent() } else { &self.place.path }
    }

    /// Whether purlin made this very folder, or wrote the file into this very folder.
    pub fn is_claimed(&self) -> bool {
        self.ownership.covers(self.folder())
    }

    pub fn claim(&mut self) -> Result<()> {
        let folder = self.folder().to_owned();
        self.ownership.claim(&self.place.path, &folder)
    }

    /// The object with these outputs, to which its proof of ownership is added.
    pub fn into_object(self, mut outputs: Properties) -> Object {
        self.ownership.store(&mut outputs);
        Object::new(Some(self.place.id), outputs)
    }

    /// What is at the path itself, which may be a link.
    pub fn metadata(&self) -> Result<Option<Metadata>> {
        unless_missing(fs_err::symlink_metadata(&self.place.path))
    }

    /// Names what is at the path as someone else's, and says where purlin's own is.
    pub fn describe_foreign(&self) -> String {
        let path = &self.place.path;
        let ours = if self.is_file { "file that purlin wrote" } else { "folder that purlin made" };
        let what = if path.is_symlink() { "is a link, and not" } else { "cannot be shown to be" };
        let elsewhere = self.ownership.elsewhere(path).map(|last| format!(" at {last}")).unwrap_or_default();
        format!("{} {what} the {ours}{elsewhere}", path.display())
    }

    pub fn left_alone(&self) -> Diagnostic {
        Diagnostic::warning(format!("{}, so it is left alone", self.describe_foreign()))
    }

    /// For a delete that finds nothing, or only a copy.
    pub fn kept_elsewhere(&self) -> Option<Diagnostic> {
        let last = self.ownership.elsewhere(&self.place.path)?;
        Some(Diagnostic::warning(format!("{last}, where purlin last wrote it, is left alone")))
    }
}

/// Whether a lookup is for a record that purlin manages. An import has no outputs, and a `get` repeats its inputs.
pub fn is_managed(lookup: Lookup<'_>) -> bool {
    lookup.inputs.is_some_and(|inputs| inputs.contains_key("path"))
        && lookup.outputs.is_some_and(|outputs| outputs.contains_key("mode"))
}

/// What a refresh, an import or a `get` finds. Only a `get`, which changes nothing, looks behind a link.
pub fn look(target: &mut Target, is_managed: bool, is_import: bool) -> Result<Option<Metadata>> {
    if is_managed {
        return target.metadata();
    }
    let path = &target.place.path;
    if is_import && let Ok(behind) = fs_err::read_link(path) {
        return Err(err!("{} is a link to {}", target.place.id, behind.display())
            .hint("purlin changes nothing through a link, so import what it points to"));
    }
    let found = unless_missing(fs_err::metadata(path))?;
    if is_import && found.is_some() {
        target.claim()?;
    }
    Ok(found)
}

/// The `path` input for an object that was looked up by `written`.
pub fn path_input(written: &str, place: &Place) -> Value {
    match (is_in_home(written), is_in_home(&place.id)) {
        (true, _) => written.into(),
        (false, true) => format!("./{}", place.id).into(),
        (false, false) => place.id.as_str().into(),
    }
}

pub fn identify(options: &HostOptions, record: &Record) -> Facts {
    let path = path_of(options, record);
    let name = |path: &Path| path.to_string_lossy().into_owned();
    let folders = path.iter().flat_map(|path| path.ancestors().skip(1));
    let container = |folder: &Path| ObjectKey { family: DIRECTORY.into(), name: name(folder) };
    Facts {
        containers: folders.map(container).collect(),
        nature: Nature::Named(path.as_deref().map(name)),
        reach: Reach::World,
        ..Facts::unknown(record)
    }
}

fn path_of(options: &HostOptions, record: &Record) -> Option<PathBuf> {
    let id = record.id.as_deref().filter(|id| !id.is_empty());
    let (path, is_id) = match id {
        Some(id) if !record.outputs.is_empty() => (id, true),
        _ => (text(&record.inputs, "path").or(id)?, false),
    };
    if !is_here(options, record) && Path::new(path).is_relative() {
        // Only the record knows where another project's folder is.
        return Ownership::stored(&record.outputs).ok()??.path.map(PathBuf::from);
    }
    let roots = roots(options);
    Some(if is_id { roots.locate_id(path) } else { roots.locate(path).ok()? }.path)
}

pub fn check(builtin: &Builtin, inputs: &Properties) -> Result<()> {
    if let Some(written) = text(inputs, "path") {
        builtin.roots().locate(written).map_err(|error| error.property("path"))?;
        if written.starts_with('~') && !is_in_home(written) && written.contains('/') {
            return Err(Error::new("`path` cannot start at another user's home folder")
                .hint("write the whole path, or put `./` in front for a folder whose name starts with `~`")
                .property("path"));
        }
    }
    if text(inputs, "path") == Some("") {
        return Err(Error::new("`path` must not be empty").property("path"));
    }
    if inputs.get("path").is_some_and(|path| path.secret && !builtin.events.is_marked_by_match(path)) {
        let message = "`path` must not be secret, since a file's name shows to whoever can list its folder";
        return Err(Error::new(message).property("path"));
    }
    if inputs.contains_key("mode") {
        check_modes().map_err(|error| Error::from(error).hint("leave `mode` out").property("mode"))?;
    }
    mode(inputs).map(drop)
}

pub fn mode(inputs: &Properties) -> Result<Option<u32>> {
    let parse = |text: &str| {
        u32::from_str_radix(text, 8).ok().filter(|mode| *mode <= 0o7777 && text.len() >= 3).ok_or_else(|| {
            err!("`mode` must be three or four octal digits, not {text}")
                .hint("write it in quotes, as in \"0644\"")
                .property("mode")
        })
    };
    text(inputs, "mode").map(parse).transpose()
}

pub fn mode_value(mode: u32) -> Value {
    format!("{mode:04o}").into()
}

/// Puts the real mode into inputs that name a different one.
pub fn note_mode(inputs: &mut Properties, file: &Metadata) -> Result<()> {
    if mode(inputs)?.is_some_and(|mode| mode != mode_of(file)) {
        inputs.insert("mode".into(), mode_value(mode_of(file)));
    }
    Ok(())
}

/// A new path is a new object. The old one must go first if it is in the way, or holds the new one.
pub fn diff(builtin: &Builtin, prior: &Record, inputs: &Properties) -> Result<Diff> {
    let Target { place: Place { path: old, .. }, ownership, .. } = Target::of_record(builtin, prior)?;
    let new = text(inputs, "path").map(|written| builtin.roots().locate(written)).transpose()?;
    // A record that lacks the proof of ownership gains it while the object's age still shows it.
    let mut outputs = prior.outputs.clone();
    ownership.store(&mut outputs);
    let has_moved = new.as_ref().is_none_or(|new| new.path != old);
    Ok(Diff {
        // The same text may lead elsewhere now, as `~` does for another user.
        changed: has_moved.then_some(true),
        delete_first: new.as_ref().is_some_and(|new| new.path.starts_with(&old)),
        expected: (outputs.len() > prior.outputs.len()).then_some(outputs),
        ..replacing_for(has_moved.then_some("path"))
    })
}

/// Makes the folders above `path`, and notes those that were not there.
pub fn make_parents(path: &Path, implied: &Mutex<HashSet<PathBuf>>) -> Result<()> {
    let mut implied = lock(implied);
    implied.extend(path.ancestors().skip(1).take_while(|folder| !folder.exists()).map(Path::to_owned));
    Ok(path.parent().map_or(Ok(()), fs_err::create_dir_all)?)
}

pub fn unless_missing<T>(result: std::io::Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(None),
        result => Ok(Some(result?)),
    }
}

/// Creating never overwrites: what is there is someone else's until it is imported.
pub fn already_there(inputs: &Properties) -> Failure {
    let written = text(inputs, "path").unwrap_or_default();
    let hint = format!(
        "if the resource was renamed, give it an alias; otherwise remove it, or adopt it with `import: {written}`"
    );
    Failure::NameTaken(err!("{written} exists already").hint(hint).property("path"))
}
