//! A change to a config file that waits beside it, because it is right only once the state has changed too.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use purlin_core::Result;
use sha2::{Digest, Sha256};

use crate::{StackFile, edit, text};

const SUFFIX: &str = ".staged";

impl StackFile {
    /// Writes the unsaved changes into a copy, in place of any earlier one.
    pub fn stage(&self) -> Result<()> {
        let changed = edit::rewrite(&self.document, &self.data)?;
        text::touch(&self.path)?;
        let target = fs_err::canonicalize(&self.path)?;
        for entry in fs_err::read_dir(folder_of(&target))? {
            let (path, name) = entry.map(|entry| (entry.path(), entry.file_name()))?;
            if name.to_str().is_some_and(|name| name.starts_with(&prefix(&target)) && name.ends_with(SUFFIX))
            {
                fs_err::remove_file(path)?;
            }
        }
        let copy = self.copy_of(&target);
        // The copy starts with the permissions and the byte-order mark that it is to keep.
        fs_err::copy(&target, &copy)?;
        text::write(&copy, &changed)?;
        Ok(purlin_platform::files::sync_folder(folder_of(&target))?)
    }

    /// The copy that was staged from exactly this text, if there is one.
    pub fn staged(&self, project: &str) -> Option<Self> {
        let copy = self.copy_of(&fs_err::canonicalize(&self.path).ok()?);
        copy.exists().then(|| Self::load(&copy, project).ok())?
    }

    /// Puts that copy in the file's place in one step, unless another process just has, and reads the file again.
    pub fn commit(self, project: &str) -> Result<Self> {
        let target = fs_err::canonicalize(&self.path)?;
        match fs_err::rename(self.copy_of(&target), &target) {
            Err(error) if error.kind() != ErrorKind::NotFound => Err(error.into()),
            _ => Self::load(&self.path, project),
        }
    }

    /// The digest in the name keeps a copy from replacing a file that has been edited since.
    fn copy_of(&self, target: &Path) -> PathBuf {
        let digest = hex::encode(&Sha256::digest(&self.document.file.text)[..8]);
        folder_of(target).join(format!("{}{digest}{SUFFIX}", prefix(target)))
    }
}

fn prefix(target: &Path) -> String {
    format!(".{}.", target.file_name().unwrap_or_default().display())
}

fn folder_of(target: &Path) -> &Path {
    target.parent().unwrap_or(target)
}
