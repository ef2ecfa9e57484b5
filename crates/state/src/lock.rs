//! One writer for each stack.
//!
//! Pulumi's lock is a file in a folder, and says nothing of whether its owner lives. purlin writes one too,
//! to keep Pulumi out, and also holds a lock of the operating system, which ends with the process.

use std::fs::TryLockError;

use purlin_core::{Error, Result};
use serde::{Deserialize, Serialize};

use crate::layout::Keys;
use crate::store::Store;

/// Starts the names of the lock files that purlin writes. Pulumi prints the name, beside its advice
/// to run `pulumi cancel`, which would carry on without what is in the journal.
const OWN_PREFIX: &str = "use-purlin-cancel-not-pulumi-cancel-";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Holder {
    pid: u32,
    username: String,
    hostname: String,
    timestamp: String,
}

impl Holder {
    pub fn this_process(username: &str) -> Self {
        Self {
            pid: std::process::id(),
            username: username.to_owned(),
            hostname: rustix::system::uname().nodename().to_string_lossy().into_owned(),
            timestamp: jiff::Timestamp::now().to_string(),
        }
    }
}

pub struct Lock {
    store: Store,
    keys: Keys,
    own_key: String,
    _guard: fs_err::File,
}

impl Lock {
    /// `break_others` removes the locks of Pulumi processes, whose life cannot be checked.
    pub fn acquire(store: &Store, keys: &Keys, holder: &Holder, break_others: bool) -> Result<Self> {
        let guard = store.open(&keys.guard())?;
        match guard.file().try_lock() {
            Ok(()) => {}
            Err(TryLockError::WouldBlock) => {
                let hint = "that purlin is still running: wait for it, or interrupt it with Ctrl-C";
                return Err(locked_by(store, &lock_keys(store, keys)?).hint(hint));
            }
            Err(TryLockError::Error(error)) => {
                return Err(Error::from(error).context(format!("cannot lock {}", guard.path().display())));
            }
        }
        // Writing before looking means that of two who race, at least one sees the other.
        let own_key = format!("{}/{OWN_PREFIX}{}.json", keys.locks(), uuid::Uuid::new_v4());
        store.put(&own_key, &serde_json::to_vec(holder).map_err(|error| Error::new(error.to_string()))?)?;
        let lock = Self { store: store.clone(), keys: keys.clone(), own_key, _guard: guard };

        // The guard was free, so any other lock that a purlin wrote belongs to a dead one.
        let own_folder = format!("{}/{OWN_PREFIX}", keys.locks());
        let others = lock_keys(store, keys)?.into_iter().filter(|key| *key != lock.own_key);
        let (stale, rivals): (Vec<_>, Vec<_>) =
            others.partition(|key| break_others || key.starts_with(&own_folder));
        stale.iter().try_for_each(|key| store.delete(key))?;
        if !rivals.is_empty() {
            return Err(locked_by(store, &rivals).hint("if that process has ended, run `purlin cancel`"));
        }
        Ok(lock)
    }
}

impl Drop for Lock {
    /// While there is a journal the lock file stays, since Pulumi would not know to read the journal.
    fn drop(&mut self) {
        if !self.store.exists(&self.keys.journal()) {
            // A lock file that cannot be removed is taken over by the next run.
            _ = self.store.delete(&self.own_key);
        }
    }
}

pub fn lock_keys(store: &Store, keys: &Keys) -> Result<Vec<String>> {
    let names = store.list(&keys.locks())?.into_iter().filter(|name| name.ends_with(".json"));
    Ok(names.map(|name| format!("{}/{name}", keys.locks())).collect())
}

fn locked_by(store: &Store, keys: &[String]) -> Error {
    let describe = |key: &String| {
        let holder: Holder = serde_json::from_slice(&store.get(key).ok()??).ok()?;
        Some(format!(
            "{}@{} (pid {}) since {}",
            holder.username, holder.hostname, holder.pid, holder.timestamp
        ))
    };
    let holders: Vec<_> = keys.iter().filter_map(describe).collect();
    let holders = if holders.is_empty() { "another process".into() } else { holders.join(" and ") };
    Error::new(format!("the stack is currently locked by {holders}"))
}
