//! Which files of a project are uploaded.

use std::collections::BTreeSet;
use std::path::{Component, Path, PathBuf};

use ignore::WalkBuilder;
use purlin_config::Project;
use purlin_core::{Error, ErrorClass, Result, StackRef, err};
use purlin_plans::artifacts::Release;
use purlin_vcs::Repository;

/// The worker installs or makes these again.
const LEFT_OUT: [&str; 5] = [".git", ".pulumi", ".purlin", "node_modules", "__pycache__"];
/// These files mark a virtualenv, and a cache such as cargo's `target`.
const MARKS_OF_MADE: [&str; 2] = ["pyvenv.cfg", "CACHEDIR.TAG"];

/// An upload. The paths are relative to the archive's root.
pub struct Packed {
    pub archive: Vec<u8>,
    pub folder: PathBuf,
    pub manifests: Vec<PathBuf>,
}

/// What git ignores stays behind, unless it is the stack's config, a manifest or an artifact.
pub fn pack(
    project: &Project,
    stack: &StackRef,
    root: Option<&Path>,
    manifests: &[PathBuf],
) -> Result<Packed> {
    let root = fs_err::canonicalize(root.unwrap_or_else(|| default_root(project.root())))?;
    let within = |path: &Path| {
        let found = fs_err::canonicalize(path)?.strip_prefix(&root).map(Path::to_owned);
        found.map_err(|_| {
            err!("{} is outside {}, which is what is uploaded", path.display(), root.display())
                .hint("name a folder that has both with --remote-root")
                .class(ErrorClass::Usage)
        })
    };
    let mut files = BTreeSet::from_iter(files_below(&root, true)?);
    let mut needed = vec![project.path.clone()];
    needed.extend(Some(project.stack_file_path(&stack.name)).filter(|path| path.exists()));
    needed.extend(Release::load(manifests)?.artifacts.into_iter().map(|artifact| artifact.path));
    for path in manifests {
        needed.extend(if path.is_dir() {
            files_below(path, false)?.iter().map(|file| path.join(file)).collect()
        } else {
            vec![path.clone()]
        });
    }
    files.extend(needed.iter().map(|path| within(path)).collect::<Result<Vec<_>>>()?);
    let manifests = manifests.iter().map(|path| within(path)).collect::<Result<_>>()?;
    Ok(Packed { folder: within(project.root())?, manifests, archive: purlin_fetch::pack(&root, files)? })
}

/// A `Purlin.yaml` above the project counts for it, so that has to go along.
fn default_root(project: &Path) -> &Path {
    let has_purlin_file =
        |folder: &&Path| ["Purlin.yaml", "Purlin.yml"].iter().any(|name| folder.join(name).exists());
    let repository = Repository::root_of(project);
    let folders =
        project.ancestors().take_while(|folder| repository.is_none_or(|root| folder.starts_with(root)));
    folders.filter(has_purlin_file).last().unwrap_or(project)
}

/// Where git cannot say what it would keep, its ignore files are read without it.
fn files_below(folder: &Path, heeds_git: bool) -> Result<Vec<PathBuf>> {
    let known = if heeds_git { purlin_vcs::files_in(folder) } else { None };
    let known = known.filter(|files| !files.is_empty()).map(BTreeSet::from_iter);
    let is_in_repository = Repository::root_of(folder).is_some();
    let mut walk = WalkBuilder::new(folder);
    walk.standard_filters(heeds_git && known.is_none()).hidden(false).ignore(false);
    walk.parents(is_in_repository).require_git(is_in_repository).filter_entry(|entry| {
        let is_made = MARKS_OF_MADE.iter().any(|mark| entry.path().join(mark).exists());
        !is_made && !LEFT_OUT.iter().any(|name| entry.file_name() == *name)
    });
    let mut files = Vec::new();
    for entry in walk.build() {
        let entry = entry.map_err(|error| Error::new(error.to_string()))?;
        let path = entry.path().strip_prefix(folder).unwrap_or(entry.path());
        // A submodule is listed as its folder.
        let is_known =
            known.as_ref().is_none_or(|known| path.ancestors().any(|ancestor| known.contains(ancestor)));
        let is_file = entry.file_type().is_some_and(|kind| kind.is_file() || kind.is_symlink());
        files.extend((is_known && is_file && entry.depth() > 0).then(|| path.to_owned()));
    }
    Ok(files)
}

/// Without `..` where that can be done with no look at the files.
pub fn plain(path: &Path) -> PathBuf {
    path.components().fold(PathBuf::new(), |mut plain, part| {
        if part != Component::ParentDir || !plain.pop() {
            plain.push(part);
        }
        plain
    })
}
