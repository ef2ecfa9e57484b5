//! Lets a run change the modes of only those files that it may write.

use std::io::Result;
use std::os::fd::OwnedFd;

use rustix::fs::{FileType, Mode, OFlags};
use rustix::io::Errno;

use super::Guards;
use super::call::{Answer, Call, path_to};

#[cfg(target_arch = "x86_64")]
pub(super) fn chmod(call: &Call, guards: &Guards) -> Result<Answer> {
    let [path, mode, ..] = call.arguments;
    change(&call.resolve(libc::AT_FDCWD, &call.read_path(path)?, OFlags::empty())?, mode, guards)
}

pub(super) fn fchmod(call: &Call, guards: &Guards) -> Result<Answer> {
    let [number, mode, ..] = call.arguments;
    change(&call.file(number)?, mode, guards)
}

pub(super) fn fchmodat(call: &Call, guards: &Guards, flags: i32) -> Result<Answer> {
    let [folder, path, mode, ..] = call.arguments;
    let path = call.read_path(path)?;
    if path.is_empty() && flags & libc::AT_EMPTY_PATH != 0 {
        return change(&call.file(folder)?, mode, guards);
    }
    let following = if flags & libc::AT_SYMLINK_NOFOLLOW == 0 { OFlags::empty() } else { OFlags::NOFOLLOW };
    change(&call.resolve(folder as i32, &path, following)?, mode, guards)
}

fn change(file: &OwnedFd, mode: u64, guards: &Guards) -> Result<Answer> {
    if FileType::from_raw_mode(rustix::fs::fstat(file)?.st_mode) == FileType::Symlink {
        return Err(Errno::OPNOTSUPP.into());
    }
    let path = std::fs::read_link(path_to(file))?;
    // A pipe has no path.
    if path.is_absolute() && !guards.write.iter().any(|allowed| path.starts_with(allowed)) {
        return Err(Errno::PERM.into());
    }
    rustix::fs::chmod(path_to(file), Mode::from_bits_truncate(mode as u32))?;
    Ok(Answer::Done)
}
