//! Lets others on the same machine see at once whether a lease's holder lives, where its expiry would take a while.

use purlin_store::Folder;

use super::try_lock;
use crate::Settings;
use crate::journal::digest;

/// A file that its process keeps locked.
pub struct Pulse(fs_err::File);

impl Pulse {
    /// `None` where there is no place for it, which only makes others wait.
    pub fn start(settings: &Settings, id: &str) -> Option<Self> {
        let file = Folder::new(settings.local_files.clone()).open(&key(id)).ok()?;
        let pulse = Self(file);
        try_lock(&pulse.0).ok()?.then_some(pulse)
    }

    /// `None` if the holder is on another machine. A dead holder's file is cleared away.
    pub fn is_beating(settings: &Settings, id: &str) -> Option<bool> {
        let path = settings.local_files.join(key(id));
        let file = fs_err::File::open(path).ok()?;
        let is_free = try_lock(&file).ok()?;
        drop(is_free.then(|| Self(file)));
        Some(!is_free)
    }
}

impl Drop for Pulse {
    fn drop(&mut self) {
        _ = fs_err::remove_file(self.0.path());
    }
}

/// With the host's name, since machines may share a home without sharing its locks.
fn key(id: &str) -> String {
    format!("holders/{}", digest(&[rustix::system::uname().nodename().to_bytes(), id.as_bytes()].concat()))
}
