use std::fs::{DirBuilder, Metadata, Permissions};
use std::io::Result;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::Path;

use fs_err::os::unix::fs::OpenOptionsExt;
use tempfile::{Builder, NamedTempFile, TempDir};

use crate::access::Access;

const PRIVATE_FILE: u32 = 0o600;
const PRIVATE_FOLDER: u32 = 0o700;

pub fn staged_file(folder: &Path, prefix: &str, access: Access) -> Result<NamedTempFile> {
    let permissions = Permissions::from_mode(match access {
        Access::Usual => 0o666,
        Access::Program => 0o777,
        Access::Private => PRIVATE_FILE,
        Access::Mode(mode) => mode,
    });
    let file = Builder::new().prefix(prefix).permissions(permissions.clone()).tempfile_in(folder)?;
    // The umask may have removed bits from the mode that was asked for.
    if let Access::Mode(_) = access {
        file.as_file().set_permissions(permissions)?;
    }
    Ok(file)
}

pub fn open_private(path: &Path) -> Result<fs_err::File> {
    fs_err::OpenOptions::new().create(true).append(true).mode(PRIVATE_FILE).open(path)
}

pub fn private_folder(prefix: &str) -> Result<TempDir> {
    private_folder_in(&std::env::temp_dir(), prefix)
}

pub(crate) fn private_folder_in(parent: &Path, prefix: &str) -> Result<TempDir> {
    Builder::new().prefix(prefix).permissions(Permissions::from_mode(PRIVATE_FOLDER)).tempdir_in(parent)
}

pub fn create_private_folder(path: &Path) -> Result<()> {
    DirBuilder::new().recursive(true).mode(PRIVATE_FOLDER).create(path)
}

pub fn publish(path: &Path, is_program: bool) -> Result<()> {
    set_mode(path, if is_program { 0o755 } else { 0o644 })
}

pub fn check_modes() -> Result<()> {
    Ok(())
}

pub fn mode_of(file: &Metadata) -> u32 {
    file.permissions().mode() & 0o7777
}

pub fn set_mode(path: &Path, mode: u32) -> Result<()> {
    fs_err::set_permissions(path, Permissions::from_mode(mode))
}
