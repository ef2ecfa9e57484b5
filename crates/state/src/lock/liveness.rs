//! Lets others on the same machine see at once whether a lease's holder lives, where its expiry would take a while.

use purlin_platform::system::host_name;
use purlin_store::Folder;

use super::try_lock;
use crate::BackendOptions;
use crate::journal::digest;

/// A file that its process keeps locked. It stays for as long as its lease is in the store as held.
pub struct LivenessFile(fs_err::File);

impl LivenessFile {
    /// `None` if the file cannot be made or locked. Others then have to wait for the lease to expire.
    pub fn start(options: &BackendOptions, id: &str) -> Option<Self> {
        let file = Folder::new(options.local_files.clone()).open(&key(id)).ok()?;
        try_lock(&file).ok()?.then_some(Self(file))
    }

    /// `None` if the holder is on another machine.
    pub fn is_beating(options: &BackendOptions, id: &str) -> Option<bool> {
        let file = fs_err::File::open(options.local_files.join(key(id))).ok()?;
        Some(!try_lock(&file).ok()?)
    }

    pub fn remove(&self) {
        _ = fs_err::remove_file(self.0.path());
    }

    pub fn remove_of(options: &BackendOptions, id: &str) {
        _ = fs_err::remove_file(options.local_files.join(key(id)));
    }
}

/// The key includes the host's name, since machines may share a home without sharing its locks.
fn key(id: &str) -> String {
    format!("holders/{}", digest(&[host_name().as_encoded_bytes(), id.as_bytes()].concat()))
}
