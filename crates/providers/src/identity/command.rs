//! Commands, whose objects are whatever they make: those of the built-in package, and of Pulumi's `command`.

use std::collections::HashSet;
use std::path::{Component, Path, PathBuf};

use purlin_core::identity::{Facts, Nature};
use purlin_core::{PropertyPath, Record, Value};
use sha2::{Digest, Sha256};

use super::Identifier;
use super::name::{self, Found};
use crate::builtin::real_path;

pub const PACKAGE: &str = "command";
/// What decides where a remote command takes effect. A connection's password and keys do not.
const CONNECTION: [&str; 3] = ["connection.host", "connection.port", "connection.user"];
/// Each runs the file that follows it.
const INTERPRETERS: [&str; 13] =
    [".", "bash", "exec", "node", "perl", "pwsh", "python", "python3", "ruby", "sh", "source", "sudo", "zsh"];

/// Where a command runs.
pub enum Site {
    /// Absolute, and without links.
    Folder(PathBuf),
    /// The command is in another project, whose folder is not known. The path is the same place in this project.
    Like(PathBuf),
    Host(String),
    Hidden,
}

impl Site {
    /// `folder` was worked out from `project`, which is the current project and may not be the record's.
    pub fn in_folder(folder: &Path, project: &Path, is_here: bool) -> Self {
        let [folder, project] = [folder, project].map(real_path);
        if !is_here && folder.starts_with(project) { Self::Like(folder) } else { Self::Folder(folder) }
    }
}

impl Identifier {
    pub(super) fn identify_command(&self, short_token: &str, record: &Record) -> Option<Facts> {
        let site = match short_token {
            "command:local:Command" => input(record, "dir").map(|dir| {
                Site::in_folder(&self.program_dir.join(dir), &self.program_dir, self.is_here(record))
            }),
            "command:remote:Command" => {
                let parts: Option<Vec<_>> = CONNECTION.into_iter().map(|path| input(record, path)).collect();
                parts.map(|parts| Site::Host(parts.join(name::BETWEEN_PARTS)))
            }
            // A copy stays on the host when its resource is deleted.
            "command:remote:CopyFile" | "command:remote:CopyToRemote" => {
                return Some(Facts { nature: Nature::Virtual, ..Facts::unknown(record) });
            }
            _ => return None,
        };
        Some(describe(record, &site.unwrap_or(Site::Hidden)))
    }
}

pub fn describe(record: &Record, site: &Site) -> Facts {
    let facts = Facts { family: PACKAGE.into(), ..Facts::default() };
    let create = digest_at(record, "create", site);
    if input(record, "delete").is_some_and(|script| script.is_empty()) {
        // Another command's `delete` can still take what this one makes.
        return Facts { nature: Nature::Virtual, members: Vec::from_iter(create), ..facts };
    }
    let digests = [digest_anywhere(record, site), digest_at(record, "delete", site), create];
    Facts { nature: Nature::Scripted(digests.into_iter().flatten().collect()), ..facts }
}

/// A script, and the values of the variables that it mentions. `None` if one of them cannot be seen.
pub fn texts_of_script(record: &Record, key: &str) -> Option<Vec<String>> {
    let script = input(record, key)?;
    let words = HashSet::<_>::from_iter(script.split(|c: char| !c.is_alphanumeric() && c != '_'));
    let mut texts = vec![Vec::from_iter(script.split_whitespace()).join(" ")];
    if let Some(environment) = record.inputs.get("environment").filter(|value| !value.is_null()) {
        for (_, value) in environment.as_object()?.iter().filter(|(name, _)| words.contains(name.as_str())) {
            texts.push(value.scalar_text()?);
        }
    }
    Some(texts)
}

/// Other variables, `stdin` and the interpreter may tell two objects apart, or be an edit. So they prove nothing.
fn digest_at(record: &Record, key: &str, site: &Site) -> Option<String> {
    let place = match site {
        Site::Folder(folder) => folder.to_string_lossy(),
        Site::Host(host) => host.into(),
        Site::Like(_) | Site::Hidden => return None,
    };
    let texts = texts_of_script(record, key).filter(|texts| !texts[0].is_empty())?;
    Some(digest((key, place, texts)))
}

/// What stays the same when the code moves to another project. `None` if it deletes something in its own folder.
fn digest_anywhere(record: &Record, site: &Site) -> Option<String> {
    let (Site::Folder(folder) | Site::Like(folder)) = site else { return None };
    let is_in_folder = |word: &str| match Path::new(word).components().next() {
        Some(Component::CurDir) => true,
        Some(Component::Normal(name)) => folder.join(name).exists(),
        _ => false,
    };
    let texts = texts_of_script(record, "delete")?;
    let (script, values) = texts.split_first()?;
    if operands(script).chain(values.iter().flat_map(|value| words(value))).any(is_in_folder) {
        return None;
    }
    let variables = record.inputs.get("environment").and_then(Value::as_object).into_iter().flatten();
    let variables = variables.map(|(name, value)| Some((name, value.scalar_text()?)));
    let inputs = ["create", "delete", "dir", "stdin"].into_iter().map(|key| input(record, key));
    Some(digest((variables.collect::<Option<Vec<_>>>()?, inputs.collect::<Option<Vec<_>>>()?)))
}

/// The words of a script, without the programs that it runs. Those may lie beside it and still act anywhere.
fn operands(script: &str) -> impl Iterator<Item = &str> {
    script.split([';', '&', '|', '(', ')']).flat_map(|command| {
        words(command).skip_while(|word| INTERPRETERS.contains(word) || word.starts_with('-')).skip(1)
    })
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| " ;&|<>()'\"=".contains(c)).filter(|word| !word.is_empty())
}

/// The parts are hashed because any of them may hold a secret.
fn digest(parts: impl std::fmt::Debug) -> String {
    hex::encode(Sha256::digest(format!("{parts:?}")))
}

/// Empty if it is left out, and `None` if it cannot be seen. It may be unchecked, so a number counts as its text.
pub fn input(record: &Record, path: &str) -> Option<String> {
    match name::find(&record.inputs, &PropertyPath::parse_leniently(path)) {
        Found::Absent => Some(String::new()),
        Found::Hidden => None,
        Found::Value(value) => value.scalar_text(),
    }
}
