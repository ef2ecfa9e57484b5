//! Writing a file beside its place and then renaming it, so that nobody ever finds half of it.

use std::io::{ErrorKind, Write};
use std::path::Path;

use purlin_core::{Context, Result};

use crate::access::Access;
use crate::os::access::staged_file;

/// Starts the name of a file that is not yet in its place.
pub const STAGING_PREFIX: &str = ".purlin-staging-";

/// What becomes of a file that is there already. A link is replaced, and what it leads to is left alone.
#[derive(Clone, Copy, PartialEq)]
pub enum Existing {
    Replace,
    /// The new file gets the old one's permissions.
    Inherit,
    Keep,
}

#[derive(Clone, Copy)]
pub struct WholeFile {
    /// The file is never more open than this, not even while it is written.
    pub access: Access,
    pub existing: Existing,
    /// Whether the content is on the disk before it has the name. `sync_folder` makes the name durable.
    pub is_synced: bool,
}

impl WholeFile {
    pub const PRIVATE: Self = Self { access: Access::Private, existing: Existing::Replace, is_synced: true };
    /// For what can be made again.
    pub const CACHE: Self = Self { is_synced: false, ..Self::PRIVATE };
    /// For a file that others may share or edit.
    pub const SHARED: Self = Self { access: Access::Usual, existing: Existing::Inherit, is_synced: true };

    /// Makes the folders above it. False if a file that is to be kept was there.
    pub fn write(self, path: &Path, content: &[u8]) -> Result<bool> {
        let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        let attempt = || {
            if !folder.exists() {
                std::fs::create_dir_all(folder)?;
            }
            let mut file = staged_file(folder, STAGING_PREFIX, self.access)?;
            if self.existing == Existing::Inherit
                && let Ok(old) = path.metadata()
            {
                file.as_file().set_permissions(old.permissions())?;
            }
            file.write_all(content)?;
            if self.is_synced {
                file.as_file().sync_all()?;
            }
            let placed = if self.existing == Existing::Keep {
                file.persist_noclobber(path)
            } else {
                file.persist(path)
            };
            match placed {
                Err(failure) if failure.error.kind() == ErrorKind::AlreadyExists => Ok(false),
                placed => placed.map(|_| true).map_err(|failure| failure.error),
            }
        };
        attempt().with_context(|| format!("cannot write {}", path.display()))
    }
}
