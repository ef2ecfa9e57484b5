use std::fs::File;
use std::io::Result;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::cleanup_shell::CleanupShell;

pub fn open_folder(folder: &Path) -> Result<fs_err::File> {
    fs_err::File::open(folder)
}

pub fn sync_folder(folder: &Path) -> Result<()> {
    open_folder(folder)?.sync_all()
}

pub fn open_for_appending(path: &Path) -> Result<fs_err::File> {
    fs_err::OpenOptions::new().create(true).append(true).open(path)
}

pub fn truncate(file: &fs_err::File, length: u64) -> Result<()> {
    file.set_len(length)
}

pub fn read_exact_at(file: &File, buffer: &mut [u8], offset: u64) -> Result<()> {
    file.read_exact_at(buffer, offset)
}

pub fn birth(path: &Path) -> Result<(u64, Option<SystemTime>)> {
    let file = fs_err::symlink_metadata(path)?;
    let time = file.created().ok();
    // With musl, the standard library does not ask for it.
    #[cfg(target_os = "linux")]
    let time = time.or_else(|| {
        use rustix::fs::{AtFlags, CWD, StatxFlags, statx};
        let found = statx(CWD, path, AtFlags::SYMLINK_NOFOLLOW, StatxFlags::BTIME).ok()?;
        let since =
            std::time::Duration::new(found.stx_btime.tv_sec.try_into().ok()?, found.stx_btime.tv_nsec);
        (found.stx_mask & StatxFlags::BTIME.bits() != 0).then(|| SystemTime::UNIX_EPOCH + since)
    });
    Ok((file.ino(), time))
}

pub fn change_stamp(path: &Path) -> Result<String> {
    let file = fs_err::metadata(path)?;
    let modified = format!("{}.{}", file.mtime(), file.mtime_nsec());
    Ok(format!("{}/{}/{modified}/{}.{}", file.ino(), file.len(), file.ctime(), file.ctime_nsec()))
}

pub fn link(target: &Path, path: &Path) -> Result<()> {
    fs_err::os::unix::fs::symlink(target, path)
}

pub fn write_pointer(target: &Path, path: &Path) -> Result<()> {
    link(target, path)
}

pub fn read_pointer(path: &Path) -> Result<PathBuf> {
    fs_err::read_link(path)
}

pub struct Sweeper {
    _cleanup: CleanupShell,
}

impl Sweeper {
    pub fn new(path: &Path) -> Self {
        Self { _cleanup: CleanupShell::new(r#"rm -rf -- "$0""#, path.as_os_str()) }
    }
}

pub struct SecretFile {
    pub file: File,
    _sweeper: Option<Sweeper>,
}

impl SecretFile {
    pub fn create(path: &Path) -> Result<Self> {
        use fs_err::os::unix::fs::OpenOptionsExt;
        // In a sandbox, purlin's open files are closed to its children.
        #[cfg(target_os = "linux")]
        if rustix::process::dumpable_behavior()? == rustix::process::DumpableBehavior::Dumpable {
            use std::os::fd::AsRawFd;
            let memory = rustix::fs::memfd_create("asset", rustix::fs::MemfdFlags::CLOEXEC)?;
            link(format!("/proc/{}/fd/{}", std::process::id(), memory.as_raw_fd()).as_ref(), path)?;
            return Ok(Self { file: memory.into(), _sweeper: None });
        }
        let file =
            fs_err::OpenOptions::new().write(true).create(true).truncate(true).mode(0o600).open(path)?;
        Ok(Self { file: file.into(), _sweeper: Some(Sweeper::new(path)) })
    }
}
