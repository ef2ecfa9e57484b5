//! What files and folders have in common: a path, which is also the id, and a mode.

use std::collections::HashSet;
use std::fs::Metadata;
use std::io::ErrorKind;
use std::path::{Component, Path, PathBuf};
use std::sync::Mutex;

use purlin_core::provider::{Diff, Proposal};
use purlin_core::{Error, Properties, Record, Result, Value, lock};
use purlin_platform::access::{check_modes, mode_of};

use super::inputs::text;
use super::{Builtin, replacing_for};

pub fn check(inputs: &Properties) -> Result<()> {
    if text(inputs, "path") == Some("") {
        return Err(Error::new("`path` must not be empty").property("path"));
    }
    if inputs.get("path").is_some_and(|path| path.secret) {
        return Err(Error::new(
            "`path` must not be secret, since it becomes the id and ids are stored in clear",
        )
        .property("path"));
    }
    if inputs.contains_key("mode") {
        check_modes().map_err(|error| Error::from(error).hint("leave `mode` out").property("mode"))?;
    }
    mode(inputs).map(drop)
}

pub fn mode(inputs: &Properties) -> Result<Option<u32>> {
    let parse = |text: &str| {
        u32::from_str_radix(text, 8).ok().filter(|mode| *mode <= 0o7777 && text.len() >= 3).ok_or_else(|| {
            Error::new(format!("`mode` must be three or four octal digits, not {text}"))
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
pub fn diff(builtin: &Builtin, prior: &Record, inputs: &Properties) -> Diff {
    let old = locate(builtin, prior.id_or_empty()).1;
    let new = text(inputs, "path").map(|written| locate(builtin, written).1);
    let delete_first = new.as_ref().is_some_and(|new| new.starts_with(&old));
    Diff { delete_first, ..replacing_for((new != Some(old)).then_some("path")) }
}

/// The id of a path, which is the same however the path is spelt, and its place on this machine.
pub fn locate(builtin: &Builtin, written: &str) -> (String, PathBuf) {
    let mut path = PathBuf::new();
    for part in builtin.folder.join(written).components() {
        // Behind a link, `..` does not lead back to where the link is.
        if part == Component::ParentDir && path.file_name().is_some() && !path.is_symlink() {
            path.pop();
        } else {
            path.push(part);
        }
    }
    // An id that is relative lets the project be moved or cloned elsewhere.
    let id = match path.strip_prefix(&builtin.folder) {
        Ok(inside) if inside.as_os_str().is_empty() => Path::new("."),
        Ok(inside) => inside,
        Err(_) => Path::new(written),
    };
    (id.to_string_lossy().into_owned(), path)
}

pub fn locate_wanted(builtin: &Builtin, proposal: Proposal<'_>) -> (String, PathBuf) {
    locate(builtin, text(&proposal.wanted.inputs, "path").unwrap_or_default())
}

/// Makes the folders above `path`, and notes those that were not there.
pub fn make_parents(path: &Path, implied: &Mutex<HashSet<PathBuf>>) -> Result<()> {
    let mut implied = lock(implied);
    implied.extend(path.ancestors().skip(1).take_while(|folder| !folder.exists()).map(Path::to_owned));
    Ok(path.parent().map_or(Ok(()), fs_err::create_dir_all)?)
}

pub fn unless_missing<T>(result: std::io::Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        result => Ok(Some(result?)),
    }
}

/// Creating never overwrites: what is there is someone else's until it is imported.
pub fn already_there(written: &str) -> Error {
    Error::new(format!("{written} exists already"))
        .hint(format!("if the resource was renamed, give it an alias; otherwise remove it, or adopt it with `import: {written}`"))
        .property("path")
}

/// Runs file system work off the threads that serve the run.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(|error| Error::new(error.to_string()))?
}
