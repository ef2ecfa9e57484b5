//! Writes a new project's files, without harm to what is in the folder.

use std::path::{Path, PathBuf};

use purlin_core::{Error, Result, err};
use purlin_platform::access::Access;
use purlin_platform::files::WholeFile;

use super::template::{File, PROJECT_FILES};

pub fn check(folder: &Path, files: &[File], force: bool) -> Result<()> {
    let paths: Vec<_> = files.iter().map(|file| folder.join(&file.path)).collect();
    let exists = |path: &Path| path.symlink_metadata().is_ok();
    let in_the_way = |path: &PathBuf| {
        let parent = path.ancestors().skip(1).find(|parent| exists(parent) && !parent.is_dir());
        parent.map(Path::to_owned).or_else(|| path.is_dir().then(|| path.clone()))
    };
    // A project file of another spelling would hide the new one, or be hidden by it.
    let conflict = || {
        PROJECT_FILES.iter().map(|name| folder.join(name)).find(|path| exists(path) && !paths.contains(path))
    };
    if let Some(path) = paths.iter().find_map(in_the_way).or_else(conflict) {
        return Err(err!("{} is in the way of the template's files", path.display())
            .hint("move it, or choose another folder with --dir"));
    }
    let taken: Vec<_> = paths.iter().filter(|path| exists(path)).collect();
    if force || taken.is_empty() { Ok(()) } else { Err(would_overwrite(&taken)) }
}

pub fn would_overwrite(paths: &[&PathBuf]) -> Error {
    let list: String = paths.iter().map(|path| format!("\n  {}", path.display())).collect();
    err!("this would overwrite:{list}").hint("choose another folder with --dir, or pass --force")
}

/// A link is replaced, and what it leads to is left alone.
pub fn write(folder: &Path, files: &[File]) -> Result<()> {
    for file in files {
        let access = if file.is_program { Access::Program } else { Access::Usual };
        WholeFile { access, ..WholeFile::CACHE }.write(&folder.join(&file.path), &file.bytes)?;
    }
    Ok(())
}
