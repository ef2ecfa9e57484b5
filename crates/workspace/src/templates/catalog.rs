//! Finds the templates that a name, a folder or a git URL offers, and reads their files.

use std::path::{Path, PathBuf};

use purlin_config::text;
use purlin_core::{Error, ErrorClass, Result, err, suggest};
use purlin_fetch::git;
use purlin_platform::programs;
use walkdir::{DirEntry, WalkDir};

use super::template::{self, File, PROJECT_FILES};
use crate::workspace::Workspace;

/// What trying a template out in place leaves there.
const LEFT_OUT: [&str; 5] = [".git", "node_modules", "venv", ".venv", "__pycache__"];
/// It stands for a URL, which may hold a password.
const REPOSITORY: &str = "the repository";
const MAX_SIZE: u64 = 256 << 20;

pub struct Offer {
    pub name: String,
    origin: Origin,
}

enum Origin {
    Starter(Starter),
    Folder(PathBuf),
}

/// Returns at least one template.
pub fn find(
    workspace: &Workspace,
    built_in: &[(&str, Starter)],
    wanted: Option<&str>,
    offline: bool,
) -> Result<Vec<Offer>> {
    let starters = built_in.iter().filter(|(name, _)| wanted.is_none_or(|wanted| wanted == *name));
    let offer =
        |(name, files): &(&str, Starter)| Offer { name: name.to_string(), origin: Origin::Starter(files) };
    let starters = Vec::from_iter(starters.map(offer));
    let Some(wanted) = wanted.filter(|_| starters.is_empty()) else { return Ok(starters) };
    if workspace.folder.join(wanted).is_dir() {
        return offers_in(&workspace.folder.join(wanted), wanted);
    }
    if !git::is_url(wanted) {
        // A URL of an unknown kind may hold a password.
        let shown = wanted.rsplit('@').next().unwrap_or_default();
        return Err(err!("`{shown}` is not a starter, a folder or a git URL")
            .maybe_hint(suggest::did_you_mean(wanted, built_in.iter().map(|(name, _)| *name)))
            .hint("--list-templates shows the starters; Pulumi's own are at github.com/pulumi/templates/NAME")
            .class(ErrorClass::Usage));
    }
    let cache = workspace.plugins.cache().git_folder();
    let folder = match offline {
        true => git::last_checkout(wanted, &cache)?.ok_or_else(|| {
            Error::new("that repository has not been fetched yet").hint("run this once without --offline")
        })?,
        false => git::checkout(wanted, &cache)?,
    };
    offers_in(&folder, REPOSITORY)
}

fn offers_in(folder: &Path, label: &str) -> Result<Vec<Offer>> {
    let offer = |name: &str, folder: &Path| {
        project_file(folder)
            .map(|_| Offer { name: name.to_owned(), origin: Origin::Folder(folder.to_owned()) })
    };
    if let Some(only) = offer(label, folder) {
        return Ok(vec![only]);
    }
    let entries = WalkDir::new(folder).min_depth(1).max_depth(1).sort_by_file_name().into_iter().flatten();
    let folders = entries.filter(|entry| entry.file_type().is_dir());
    let offers = Vec::from_iter(folders.filter_map(|entry| offer(entry.file_name().to_str()?, entry.path())));
    if offers.is_empty() {
        return Err(err!("{label} has no Pulumi.yaml, and nor has any folder directly in it")
            .hint("name the template's own folder"));
    }
    Ok(offers)
}

fn project_file(folder: &Path) -> Option<PathBuf> {
    PROJECT_FILES.iter().map(|name| folder.join(name)).find(|path| path.is_file())
}

impl Offer {
    /// Empty for a broken template, which must not hide the others.
    /// Its name, unless it is a whole repository and so has none.
    pub fn name_or<'a>(&'a self, url: &'a str) -> &'a str {
        if self.name == REPOSITORY { url } else { &self.name }
    }

    pub fn description(&self) -> String {
        let text = match &self.origin {
            Origin::Starter(files) => files.first().map(|(_, text)| text.to_string()),
            Origin::Folder(folder) => project_file(folder).and_then(|path| text::read(&path).ok()),
        };
        text.and_then(template::description).unwrap_or_default()
    }

    pub fn files(&self) -> Result<Vec<File>> {
        let embedded = |(path, text): &(&str, &str)| File {
            path: path.into(),
            bytes: text.as_bytes().into(),
            is_program: false,
        };
        match &self.origin {
            Origin::Starter(files) => Ok(files.iter().map(embedded).collect()),
            Origin::Folder(folder) => read_folder(&fs_err::canonicalize(folder)?),
        }
    }
}

fn read_folder(root: &Path) -> Result<Vec<File>> {
    let entries = WalkDir::new(root).min_depth(1).sort_by_file_name().into_iter();
    let (mut files, mut size) = (Vec::new(), 0);
    let is_kept =
        |entry: &DirEntry| !LEFT_OUT.iter().any(|name| entry.file_name().eq_ignore_ascii_case(name));
    for entry in entries.filter_entry(is_kept) {
        let entry = entry.map_err(std::io::Error::from)?;
        if entry.file_type().is_dir() {
            continue;
        }
        let path = entry.path().strip_prefix(root).unwrap_or(entry.path()).to_owned();
        // A link could otherwise copy the user's keys into a project that is then published.
        let real = entry.path().canonicalize().ok().filter(|real| real.starts_with(root) && real.is_file());
        let real = real.ok_or_else(|| {
            err!("{path:?} in the template is not a file, or a link to one of its files")
                .hint("replace it with a plain file")
        })?;
        size += fs_err::metadata(&real)?.len();
        if size > MAX_SIZE {
            return Err(err!("the template is larger than {} MB", MAX_SIZE >> 20)
                .hint("check that you named the right folder"));
        }
        files.push(File { path, bytes: fs_err::read(&real)?, is_program: programs::is_executable(&real) });
    }
    Ok(files)
}

/// Each file's name and text.
pub type Starter = &'static [(&'static str, &'static str)];
