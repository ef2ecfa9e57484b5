//! The files of Terraform's `local` provider.

use std::path::{Component, Path, PathBuf};

use purlin_core::identity::{Facts, Nature, Reach};
use purlin_core::value::properties;
use purlin_core::{Record, TypeToken};

use super::table::Entry;
use super::{Identifier, by_table};
use crate::{HostOptions, builtin};

pub const PACKAGE: &str = "local";

const FAMILY: &str = "local_file";

/// Describes such a file as one of the built-in package, whose folders may hold it. Other facts pass unchanged.
pub fn join_built_in_files(options: &HostOptions, record: &Record, facts: Facts) -> Facts {
    if facts.family == FAMILY
        && let (Nature::Named(Some(path)), Ok(token)) = (&facts.nature, TypeToken::parse(builtin::FILE))
    {
        let inputs = properties([("path", path.as_str().into())]);
        let file = Record { inputs, ..Record::new(record.urn.clone(), token, true) };
        return Facts { folder: facts.folder, ..builtin::identify(options, &file) };
    }
    facts
}

impl Identifier {
    pub(super) fn identify_file(&self, entry: &Entry, record: &Record) -> Facts {
        let facts = by_table(entry, record);
        let Nature::Named(Some(written)) = &facts.nature else { return facts };
        let text = |path: &Path| path.to_string_lossy().into_owned();
        let name = self.resolve(Path::new(written), record).as_deref().map(text);
        let folder = Path::new(written).is_relative().then(|| text(&self.program_dir));
        Facts { nature: Nature::Named(name), reach: Reach::World, folder, ..facts }
    }

    /// `None` for a relative path of another project, if the record does not have that project's folder.
    fn resolve(&self, written: &Path, record: &Record) -> Option<PathBuf> {
        let is_elsewhere = written.is_relative() && !self.is_here(record);
        let folder = if is_elsewhere { Path::new(record.folder.as_ref()?) } else { &self.program_dir };
        let mut path = PathBuf::new();
        for part in folder.join(written).components() {
            if part == Component::ParentDir {
                path.pop();
            } else {
                path.push(part);
            }
        }
        Some(path)
    }
}
