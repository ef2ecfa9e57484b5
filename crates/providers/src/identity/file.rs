//! The files of Terraform's `local` provider.

use std::path::{Component, Path, PathBuf};

use purlin_core::Record;
use purlin_core::identity::{Facts, Nature, Reach};

use super::table::Entry;
use super::{Identifier, by_table};

pub const PACKAGE: &str = "local";

impl Identifier {
    pub(super) fn identify_file(&self, entry: &Entry, record: &Record) -> Facts {
        let facts = by_table(entry, record);
        let Nature::Named(Some(written)) = &facts.nature else { return facts };
        let path = self.resolve(Path::new(written), record);
        let name = path.map(|path| path.to_string_lossy().into_owned());
        Facts { nature: Nature::Named(name), reach: Reach::World, ..facts }
    }

    /// `None` for a relative path of another project, whose folder is not known.
    fn resolve(&self, written: &Path, record: &Record) -> Option<PathBuf> {
        if written.is_relative() && self.project.as_ref().is_some_and(|name| name != record.urn.project()) {
            return None;
        }
        let mut path = PathBuf::new();
        for part in self.program_dir.join(written).components() {
            if part == Component::ParentDir {
                path.pop();
            } else {
                path.push(part);
            }
        }
        Some(path)
    }
}
