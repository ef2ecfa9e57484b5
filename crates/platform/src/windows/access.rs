//! Windows has access lists in place of modes. A new file inherits its folder's, unless it is to be private.

use std::fs::{Metadata, OpenOptions};
use std::io::{Error, Result};
use std::os::windows::ffi::OsStrExt;
use std::os::windows::fs::OpenOptionsExt;
use std::path::Path;
use std::ptr::null_mut;

use tempfile::{Builder, NamedTempFile, TempDir};
use windows_sys::Win32::Foundation::LocalFree;
use windows_sys::Win32::Security::Authorization::{
    ConvertStringSecurityDescriptorToSecurityDescriptorW as parse_descriptor, SDDL_REVISION_1,
};
use windows_sys::Win32::Security::{DACL_SECURITY_INFORMATION, SetFileSecurityW};
use windows_sys::Win32::Storage::FileSystem::FILE_SHARE_DELETE;
use windows_sys::core::{PCWSTR, w};

use super::unsupported;
use crate::access::Access;

/// Inherits nothing. Gives all rights to the owner and the system, also over what is made inside.
const PRIVATE: PCWSTR = w!("D:P(A;OICI;FA;;;OW)(A;OICI;FA;;;SY)");
const FILE_MODE: u32 = 0o666;
const FOLDER_MODE: u32 = 0o777;

pub fn staged_file(folder: &Path, prefix: &str, access: Access) -> Result<NamedTempFile> {
    let is_private = match access {
        Access::Usual | Access::Program | Access::Mode(FILE_MODE) => false,
        Access::Private | Access::Mode(0o600) => true,
        Access::Mode(_) => return Err(no_modes()),
    };
    if !is_private {
        return Builder::new().prefix(prefix).tempfile_in(folder);
    }
    // Nobody can open it for reading before it has its list. It can still be renamed.
    let create = |path: &Path| {
        OpenOptions::new().read(true).write(true).create_new(true).share_mode(FILE_SHARE_DELETE).open(path)
    };
    let file = Builder::new().prefix(prefix).make_in(folder, create)?;
    make_private(file.path()).map(|()| file)
}

pub fn open_private(path: &Path) -> Result<fs_err::File> {
    let is_new = !path.exists();
    let file = fs_err::OpenOptions::new().create(true).append(true).open(path)?;
    is_new.then(|| make_private(path)).transpose().map(|_| file)
}

pub fn private_folder(prefix: &str) -> Result<TempDir> {
    let folder = Builder::new().prefix(prefix).tempdir()?;
    make_private(folder.path()).map(|()| folder)
}

pub fn create_private_folder(path: &Path) -> Result<()> {
    if path.is_dir() {
        return Ok(());
    }
    std::fs::create_dir_all(path)?;
    make_private(path)
}

/// The folder's list decides who reads it, and its name whether it runs.
pub fn publish(_: &Path, _is_program: bool) -> Result<()> {
    Ok(())
}

pub fn check_modes() -> Result<()> {
    Err(no_modes())
}

pub fn mode_of(file: &Metadata) -> u32 {
    if file.is_dir() { FOLDER_MODE } else { FILE_MODE }
}

pub fn set_mode(_: &Path, _: u32) -> Result<()> {
    Err(no_modes())
}

fn no_modes() -> Error {
    unsupported("files on Windows have no mode")
}

#[allow(unsafe_code)]
pub(super) fn make_private(path: &Path) -> Result<()> {
    // In this form it may be of any length.
    let name = Vec::from_iter(fs_err::canonicalize(path)?.as_os_str().encode_wide().chain([0]));
    let mut descriptor = null_mut();
    // SAFETY: both texts end in a zero. The descriptor is used only if it was made, and is freed once.
    let failure = unsafe {
        let is_set = parse_descriptor(PRIVATE, SDDL_REVISION_1, &mut descriptor, null_mut()) != 0
            && SetFileSecurityW(name.as_ptr(), DACL_SECURITY_INFORMATION, descriptor) != 0;
        let failure = (!is_set).then(Error::last_os_error);
        LocalFree(descriptor);
        failure
    };
    failure
        .map_or(Ok(()), |error| Err(Error::other(format!("cannot make {} private: {error}", path.display()))))
}
