//! Makes a folder appear whole or not at all, with one run at work on it at a time.

use std::fs::File;
use std::path::{Path, PathBuf};

use purlin_core::{Context, Result};
use purlin_platform::files;

/// Holds `FOLDER.lock`, the lock that Pulumi takes too.
pub struct Staging {
    /// Its name is fixed, so that the next run clears what a killed one left.
    aside: PathBuf,
    _lock: File,
}

impl Staging {
    pub fn lock(folder: &Path) -> Result<Self> {
        fs_err::create_dir_all(folder.parent().unwrap_or(folder))?;
        let path = folder.with_added_extension("lock");
        let lock: File = files::open_for_appending(&path)?.into();
        lock.lock().with_context(|| format!("cannot lock {}", path.display()))?;
        let name = folder.file_name().unwrap_or_default().to_string_lossy();
        let aside = folder.with_file_name(format!(".{name}.staging"));
        _ = std::fs::remove_dir_all(&aside);
        Ok(Self { aside, _lock: lock })
    }

    pub fn fresh_folder(&self) -> Result<PathBuf> {
        fs_err::create_dir_all(&self.aside)?;
        Ok(fs_err::canonicalize(tempfile::tempdir_in(&self.aside)?.keep())?)
    }

    pub fn replace(&self, folder: &Path, fresh: &Path) -> Result<()> {
        self.discard(folder)?;
        fs_err::rename(fresh, folder).inspect_err(|_| _ = std::fs::rename(self.discarded(), folder))?;
        Ok(files::sync_folder(folder.parent().unwrap_or(folder))?)
    }

    pub fn discard(&self, folder: &Path) -> Result<()> {
        if folder.symlink_metadata().is_ok() {
            fs_err::create_dir_all(&self.aside)?;
            fs_err::rename(folder, self.discarded())?;
        }
        Ok(())
    }

    fn discarded(&self) -> PathBuf {
        self.aside.join("old")
    }
}

impl Drop for Staging {
    fn drop(&mut self) {
        _ = std::fs::remove_dir_all(&self.aside);
    }
}
