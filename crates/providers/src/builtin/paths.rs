//! What files and folders have in common: a path, which is also the id, and a mode.

use std::fs::Metadata;
use std::io::ErrorKind;
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};

use purlin_core::provider::{Diff, Proposal};
use purlin_core::{Error, Properties, Record, Result, Value};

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

pub fn mode_of(file: &Metadata) -> u32 {
    file.permissions().mode() & 0o7777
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

/// A new path is a new object. A replacement for any other reason needs the old one out of the way.
pub fn diff(prior: &Record, inputs: &Properties) -> Diff {
    let parts = |inputs| {
        Some(
            Path::new(text(inputs, "path")?)
                .components()
                .filter(|part| *part != Component::CurDir)
                .collect::<Vec<_>>(),
        )
    };
    let (old, new) = (parts(&prior.inputs), parts(inputs));
    Diff { delete_first: old == new, ..replacing_for((old != new).then_some("path")) }
}

/// The path as written, and as it is on this machine.
pub fn locate<'a>(builtin: &Builtin, proposal: Proposal<'a>) -> (&'a str, PathBuf) {
    let written = text(&proposal.wanted.inputs, "path").unwrap_or_default();
    (written, builtin.folder.join(written))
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
        .hint(format!("remove it, or adopt it with the option `import: {written}`; if the resource was renamed, give it an alias"))
        .property("path")
}

/// Runs file system work off the threads that serve the run.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(|error| Error::new(error.to_string()))?
}
