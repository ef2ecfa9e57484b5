//! A private folder for files that may hold secrets, which goes away however purlin ends.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use fs_err::os::unix::fs::OpenOptionsExt;
use purlin_core::Result;
use purlin_environments::exports::Exports;
use tempfile::TempDir;

pub type Variables = BTreeMap<String, OsString>;

pub struct Scratch {
    folder: TempDir,
    _sweeper: LastWill,
}

impl Scratch {
    pub fn new() -> Result<Self> {
        let private = std::fs::Permissions::from_mode(0o700);
        let folder = tempfile::Builder::new().prefix("purlin-env-").permissions(private).tempdir()?;
        Ok(Self { _sweeper: LastWill::new(r#"rm -rf -- "$0""#, folder.path().as_os_str()), folder })
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    pub fn write(&self, name: &str, content: &[u8]) -> Result<PathBuf> {
        let path = self.folder.path().join(name);
        fs_err::OpenOptions::new()
            .write(true)
            .create(true)
            .truncate(true)
            .mode(0o600)
            .open(&path)?
            .write_all(content)?;
        Ok(path)
    }

    /// Leaves the files for the user to remove.
    pub fn keep(self) -> PathBuf {
        self.folder.keep()
    }

    /// An environment's variables, with its files written out and their paths among them.
    pub fn for_exports(exports: &Exports) -> Result<(Variables, Option<Self>)> {
        let texts = exports.variables.iter().map(|(name, value)| (name.clone(), value.to_text(true).into()));
        let mut variables = Variables::from_iter(texts);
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

/// A shell that runs a command if purlin dies while this is held. A machine with no shell goes without.
pub struct LastWill(Option<Child>);

impl LastWill {
    /// The command finds `argument` in `$0`.
    pub fn new(command: &str, argument: &OsStr) -> Self {
        let mut shell = Command::new("/bin/sh");
        shell.arg("-c").arg(format!("trap '' INT TERM HUP; read -r _ || {command}")).arg(argument);
        shell.env_clear().env("PATH", "/usr/bin:/bin").current_dir("/").process_group(0);
        Self(shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().ok())
    }
}

impl Drop for LastWill {
    fn drop(&mut self) {
        if let Some(shell) = &mut self.0 {
            _ = shell.kill().and_then(|()| shell.wait());
        }
    }
}
