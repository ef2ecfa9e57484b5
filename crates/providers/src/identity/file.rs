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
        return builtin::identify(options, &file);
    }
    facts
}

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
        if written.is_relative() && !self.is_here(record) {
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
