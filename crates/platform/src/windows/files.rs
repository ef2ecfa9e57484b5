use std::fs::File;
use std::io::{ErrorKind, Result};
use std::os::windows::fs::{FileExt, MetadataExt, symlink_dir, symlink_file};
use std::os::windows::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::SystemTime;

use fs_err::os::windows::fs::OpenOptionsExt;
use windows_sys::Win32::Foundation::ERROR_PRIVILEGE_NOT_HELD;
use windows_sys::Win32::Storage::FileSystem::FILE_FLAG_BACKUP_SEMANTICS;
use windows_sys::Win32::System::Threading::CREATE_NO_WINDOW;

use super::access::make_private;
use super::unsupported;

/// Waits for the end of its input. The path comes in a variable, which spares it any quoting.
const SWEEP: &str = r#"/d /v:off /s /c "set /p _= & del /f /q "%SWEPT%" & rmdir /s /q "%SWEPT%"""#;

pub fn open_folder(folder: &Path) -> Result<fs_err::File> {
    fs_err::OpenOptions::new().write(true).custom_flags(FILE_FLAG_BACKUP_SEMANTICS).open(folder)
}

pub fn sync_folder(folder: &Path) -> Result<()> {
    open_folder(folder)?.sync_all()
}

/// A file that is open for appending alone cannot be locked.
pub fn open_for_appending(path: &Path) -> Result<fs_err::File> {
    fs_err::OpenOptions::new().create(true).read(true).append(true).open(path)
}

/// Nor can it be made shorter.
pub fn truncate(file: &fs_err::File, length: u64) -> Result<()> {
    fs_err::OpenOptions::new().write(true).open(file.path())?.set_len(length)
}

pub fn read_exact_at(file: &File, buffer: &mut [u8], offset: u64) -> Result<()> {
    let mut done = 0;
    while done < buffer.len() {
        match file.seek_read(&mut buffer[done..], offset + done as u64)? {
            0 => return Err(ErrorKind::UnexpectedEof.into()),
            length => done += length,
        }
    }
    Ok(())
}

pub fn birth(path: &Path) -> Result<(u64, Option<SystemTime>)> {
    Ok((0, fs_err::symlink_metadata(path)?.created().ok()))
}

pub fn change_stamp(path: &Path) -> Result<String> {
    let file = fs_err::metadata(path)?;
    Ok(format!("{}/{}/{}", file.len(), file.creation_time(), file.last_write_time()))
}

pub fn link(target: &Path, path: &Path) -> Result<()> {
    // A link with forward slashes leads nowhere.
    let target = PathBuf::from_iter(target.components());
    let is_folder = path.parent().unwrap_or(path).join(&target).is_dir();
    if is_folder { symlink_dir(&target, path) } else { symlink_file(&target, path) }.map_err(|error| {
        let failure = format!("cannot make the link {}", path.display());
        match error.raw_os_error() == Some(ERROR_PRIVILEGE_NOT_HELD as i32) {
            true => unsupported(format!("{failure}: Windows allows that only in Developer Mode")),
            false => std::io::Error::new(error.kind(), format!("{failure}: {error}")),
        }
    })
}

pub fn write_pointer(target: &Path, path: &Path) -> Result<()> {
    fs_err::write(path, target.as_os_str().as_encoded_bytes())
}

pub fn read_pointer(path: &Path) -> Result<PathBuf> {
    let text = Some(fs_err::read_to_string(path)?).filter(|text| !text.is_empty());
    text.map(PathBuf::from).ok_or_else(|| ErrorKind::UnexpectedEof.into())
}

/// A shell with a console of its own, out of reach of Ctrl-C.
pub struct Sweeper(Option<Child>);

impl Sweeper {
    pub fn new(path: &Path) -> Self {
        let mut shell = Command::new("cmd");
        shell
            .raw_arg(SWEEP)
            .env("SWEPT", PathBuf::from_iter(path.components()))
            .creation_flags(CREATE_NO_WINDOW);
        Self(shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().ok())
    }
}

impl Drop for Sweeper {
    fn drop(&mut self) {
        if let Some(shell) = &mut self.0 {
            // It ends some time after the kill, and must not see the end of its input before.
            let _input = shell.stdin.take();
            _ = shell.kill().and_then(|()| shell.wait());
        }
    }
}

pub struct SecretFile {
    pub file: File,
    _sweeper: Sweeper,
}

impl SecretFile {
    pub fn create(path: &Path) -> Result<Self> {
        let file = fs_err::File::create(path)?.into();
        make_private(path).map(|()| Self { file, _sweeper: Sweeper::new(path) })
    }
}
