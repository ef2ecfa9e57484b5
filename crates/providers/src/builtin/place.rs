//! Where a path leads on this machine.

use std::path::{Component, Path, PathBuf};

use purlin_core::{Result, err};
use purlin_launch::Machine;
use purlin_platform::system::HOME_VARIABLE;

/// What paths start from.
#[derive(Clone, Copy)]
pub struct Roots<'a> {
    /// The project's folder, so that moving the program moves no file.
    pub project: &'a Path,
    pub machine: &'a Machine,
}

#[derive(Clone)]
pub struct Place {
    /// Relative within the project, which lets the project be moved or cloned elsewhere.
    pub id: String,
    /// Absolute, and the same however it was spelt. Links are resolved, except for one at the path itself.
    pub path: PathBuf,
}

impl Place {
    pub fn parent(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }
}

impl Roots<'_> {
    /// For a path as a person writes it, in which `~` is the home folder.
    pub fn locate(self, written: &str) -> Result<Place> {
        let Ok(rest) = Path::new(written).strip_prefix("~") else { return Ok(self.locate_id(written)) };
        let home = self.machine.variable(HOME_VARIABLE).map(Path::new).filter(|home| home.is_absolute());
        let home = home.ok_or_else(|| {
            err!("{written} is in the home folder, but {HOME_VARIABLE} does not name one")
                .hint(format!("set {HOME_VARIABLE}, or write the whole path"))
        })?;
        Ok(self.locate_id(&home.join(rest).to_string_lossy()))
    }

    /// In an id, `~` is a folder of that name.
    pub fn locate_id(self, id: &str) -> Place {
        let path = without_dots(&self.project.join(id));
        let id = match path.strip_prefix(self.project) {
            Ok(inside) if inside.as_os_str().is_empty() => Path::new("."),
            Ok(inside) => inside,
            Err(_) => Path::new(id),
        };
        Place { id: id.to_string_lossy().into_owned(), path: resolve_links(&path) }
    }
}

pub fn is_in_home(written: &str) -> bool {
    Path::new(written).starts_with("~")
}

/// The same however a folder was spelt, also if it is itself a link.
pub fn real_path(folder: &Path) -> PathBuf {
    std::fs::canonicalize(folder).unwrap_or_else(|_| resolve_links(&without_dots(folder)))
}

fn without_dots(written: &Path) -> PathBuf {
    let mut path = PathBuf::new();
    for part in written.components() {
        // Behind a link, `..` does not lead back to where the link is.
        if part == Component::ParentDir && path.file_name().is_some() && !path.is_symlink() {
            path.pop();
        } else {
            path.push(part);
        }
    }
    path
}

/// Resolves as much of the path as exists.
fn resolve_links(path: &Path) -> PathBuf {
    let resolve = |existing: &Path| {
        let mut real = std::fs::canonicalize(existing).ok()?;
        real.extend(path.strip_prefix(existing).ok()?);
        Some(real)
    };
    path.ancestors().skip(usize::from(path.is_symlink())).find_map(resolve).unwrap_or_else(|| path.to_owned())
}
