//! A private folder for files that may hold secrets, which goes away however purlin ends.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use purlin_core::Result;
use purlin_environments::exports::Exports;
use purlin_platform::access;
use purlin_platform::files::Sweeper;
use tempfile::TempDir;

pub type Exported = BTreeMap<String, OsString>;

pub struct Scratch {
    folder: TempDir,
    _sweeper: Sweeper,
}

impl Scratch {
    pub fn new() -> Result<Self> {
        let folder = access::private_folder("purlin-env-")?;
        Ok(Self { _sweeper: Sweeper::new(folder.path()), folder })
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    pub fn write(&self, name: &str, content: &[u8]) -> Result<PathBuf> {
        let path = self.folder.path().join(name);
        purlin_platform::files::WholeFile::CACHE.write(&path, content)?;
        Ok(path)
    }

    /// Leaves the files for the user to remove.
    pub fn keep(self) -> PathBuf {
        self.folder.keep()
    }

    /// An environment's variables, with its files written out and their paths among them.
    pub fn for_exports(exports: &Exports) -> Result<(Exported, Option<Self>)> {
        let texts = exports.variables.iter().map(|(name, value)| (name.clone(), value.to_text(true).into()));
        let mut variables = Exported::from_iter(texts);
        if exports.files.is_empty() {
            return Ok((variables, None));
        }
        let scratch = Self::new()?;
        for (index, (name, content)) in exports.files.iter().enumerate() {
            variables.insert(name.clone(), scratch.write(&format!("file-{index}"), content)?.into());
        }
        Ok((variables, Some(scratch)))
    }
}
