//! Landlock can only allow a whole tree. To leave something out of one, all that is beside it is allowed instead.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

/// Paths that exist, have no link in them, and contain nothing that is hidden.
pub struct Allowed {
    pub read: BTreeSet<PathBuf>,
    pub write: BTreeSet<PathBuf>,
}

pub fn resolve(read: &[PathBuf], write: &[PathBuf], hidden: &[PathBuf]) -> Allowed {
    let hidden = Vec::from_iter(hidden.iter().filter_map(|path| path.canonicalize().ok()));
    let allow = |paths: &[PathBuf], writable: &BTreeSet<PathBuf>| {
        let mut allowed = BTreeSet::new();
        // What lies in a writable folder is allowed already, and an earlier run could have made it a link.
        for path in paths.iter().filter(|path| !passes_through(path, writable)) {
            if let Ok(real) = path.canonicalize() {
                add_around(real, &hidden, &mut allowed);
            }
        }
        allowed
    };
    let writable = allow(write, &BTreeSet::new());
    Allowed { read: allow(read, &writable), write: allow(write, &writable) }
}

fn passes_through(path: &Path, folders: &BTreeSet<PathBuf>) -> bool {
    let mut above = path.ancestors().skip(1).filter_map(|folder| folder.canonicalize().ok());
    !folders.is_empty() && above.any(|real| real.ancestors().any(|folder| folders.contains(folder)))
}

fn add_around(path: PathBuf, hidden: &[PathBuf], allowed: &mut BTreeSet<PathBuf>) {
    if hidden.contains(&path) {
        return;
    }
    if !hidden.iter().any(|secret| secret.starts_with(&path)) {
        allowed.insert(path);
        return;
    }
    for entry in path.read_dir().into_iter().flatten().flatten() {
        // A link counts as the place that it leads to, which is allowed or not by itself.
        if entry.file_type().is_ok_and(|kind| kind.is_dir() || kind.is_file()) {
            add_around(entry.path(), hidden, allowed);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    fn allowed(read: &[&str], write: &[&str], hidden: &[&str]) -> [Vec<String>; 2] {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap();
        for name in ["opt/tool", "opt/var/data/jobs", "opt/var/other", "cache", "private"] {
            std::fs::create_dir_all(root.join(name)).unwrap();
        }
        for (link, target) in [("opt/link", "opt/var/data"), ("cache/planted", "private")] {
            symlink(root.join(target), root.join(link)).unwrap();
        }
        let paths = |names: &[&str]| Vec::from_iter(names.iter().map(|name| root.join(name)));
        let Allowed { read, write } = resolve(&paths(read), &paths(write), &paths(hidden));
        let name = |path: &PathBuf| path.strip_prefix(&root).unwrap().display().to_string();
        [read, write].map(|paths| paths.iter().map(name).collect())
    }

    #[test]
    fn a_hidden_folder_is_left_out_of_a_tree_however_it_is_named() {
        for hidden in ["opt/var/data", "opt/link"] {
            let [read, write] = allowed(&["opt", "opt/link", "missing"], &["opt/var"], &[hidden]);
            assert_eq!(read, ["opt/tool", "opt/var/other"]);
            assert_eq!(write, ["opt/var/other"]);
        }
    }

    #[test]
    fn what_is_named_within_a_hidden_folder_is_allowed() {
        assert_eq!(allowed(&[], &["opt/var/data/jobs"], &["opt/var/data"])[1], ["opt/var/data/jobs"]);
    }

    #[test]
    fn a_link_in_a_writable_folder_allows_nothing() {
        let [read, write] = allowed(&["cache/planted"], &["cache", "cache/planted"], &[]);
        assert!(read.is_empty());
        assert_eq!(write, ["cache"]);
    }
}
