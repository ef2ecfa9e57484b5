//! The files of one deployment, which are deleted when it ends.

use std::path::{Path, PathBuf};

use purlin_platform::access;
use purlin_platform::sandbox::{self, Sandbox};
use tempfile::TempDir;
use walkdir::WalkDir;

use super::Worker;
use super::isolation::FOLDER_PREFIX;
use crate::refusal::Result;

const PRIVATE: u32 = 0o700;

pub struct JobFolder {
    /// It has no link in its path.
    pub root: PathBuf,
    pub temp: PathBuf,
    made: Vec<TempDir>,
}

impl JobFolder {
    pub fn create(worker: &Worker, deployment: i64) -> Result<Self> {
        let prefix = format!("{FOLDER_PREFIX}{deployment}-");
        let folder = tempfile::Builder::new().prefix(&prefix).tempdir_in(&worker.work.folder)?;
        // It will have the deployment's token. A wrapper may run it as another user, who must get in.
        if worker.work.wrapper.is_empty() && access::check_modes().is_ok() {
            access::set_mode(folder.path(), PRIVATE)?;
        }
        let root = fs_err::canonicalize(folder.path())?;
        let (mut temp, mut made) = (root.join("tmp"), vec![folder]);
        fs_err::create_dir(&temp)?;
        // In the sandbox, a plugin cannot fall back on the system's temporary folder for its socket.
        if worker.isolation.has_sandbox()
            && let Some(shorter) = sandbox::shorter_temp_folder(&temp)?
        {
            temp = shorter.path().to_owned();
            made.push(shorter);
        }
        Ok(Self { root, temp, made })
    }

    pub fn remove(self) -> Result<()> {
        for folder in self.made {
            if fs_err::remove_dir_all(folder.path()).is_err() {
                let sandbox = Sandbox { write: vec![folder.path().into()], ..Sandbox::default() };
                sandbox.run(|| make_removable(folder.path()))?;
                folder.close()?;
            }
        }
        Ok(())
    }
}

/// Go, for one, leaves folders that cannot be written.
fn make_removable(root: &Path) {
    for entry in WalkDir::new(root).into_iter().flatten() {
        if entry.file_type().is_dir() {
            _ = access::set_mode(entry.path(), PRIVATE);
        }
    }
}
