//! One writer for each stack.
//!
//! Pulumi's lock is a file in a folder, and says nothing of whether its owner lives. purlin writes one too,
//! to keep Pulumi out, and keeps other purlins out with something that ends when its holder does: a lock of
//! the operating system in a folder, and a lease elsewhere.

mod lease;
mod liveness;

use std::fmt;
use std::fs::TryLockError;
use std::time::{Duration, Instant};

use purlin_core::{Error, Result, err};
use purlin_platform::system::host_name;
use purlin_store::{STAGING_PREFIX, Store};
use serde::{Deserialize, Serialize};

use self::lease::Lease;
use crate::Stack;

/// Starts the names of the lock files that purlin writes. Pulumi prints the name, beside its advice
/// to run `pulumi cancel`, which would carry on without what is in the journal.
const OWN_PREFIX: &str = "use-purlin-cancel-not-pulumi-cancel-";
const LONGEST_PAUSE: Duration = Duration::from_secs(2);
const PURLIN_HINT: &str =
    "that purlin is still running: add --lock-timeout 10m to wait for it, or interrupt it with Ctrl-C";
const PULUMI_HINT: &str = "add --lock-timeout 10m to wait; if that process has ended, run `purlin cancel`";

/// Who wants a stack, and how long they will wait for it.
pub struct Claim<'a> {
    pub username: String,
    pub patience: Duration,
    /// It is called with each new reason to wait.
    pub on_wait: &'a dyn Fn(&str),
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
struct Holder {
    pid: u32,
    username: String,
    hostname: String,
    timestamp: String,
}

impl Holder {
    fn this_process(username: &str) -> Self {
        Self {
            pid: std::process::id(),
            username: username.to_owned(),
            hostname: host_name().to_string_lossy().into_owned(),
            timestamp: format!("{:.0}", jiff::Timestamp::now()),
        }
    }
}

impl fmt::Display for Holder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}@{} (pid {}) since {}", self.username, self.hostname, self.pid, self.timestamp)
    }
}

/// Who holds a stack that could not be locked.
enum LockConflict {
    Purlin(String),
    Pulumi(String),
}

enum Guard {
    System { _file: fs_err::File },
    Lease(Lease),
}

pub struct Lock {
    stack: Stack,
    own_key: String,
    /// Pulumi would not know to read a journal, so the lock file stays for as long as there may be one.
    pub has_journal: bool,
    /// Some request of this holder's or an earlier one's may yet reach the checkpoint.
    pub is_unsettled: bool,
    guard: Guard,
}

impl Lock {
    /// `break_others` removes the locks of Pulumi processes, whose life cannot be checked.
    pub fn acquire(stack: &Stack, claim: &Claim<'_>, break_others: bool) -> Result<Self> {
        stack.store.check_writable()?;
        let (started, mut pause, mut told) = (Instant::now(), Duration::from_millis(50), false);
        loop {
            let (holders, hint) = match Self::attempt(stack, claim, break_others)? {
                Ok(lock) => return Ok(lock),
                Err(LockConflict::Purlin(holder)) => (holder, PURLIN_HINT),
                Err(LockConflict::Pulumi(holders)) => (holders, PULUMI_HINT),
            };
            let Some(left) = claim.patience.checked_sub(started.elapsed()) else {
                return Err(err!("the stack is currently locked by {holders}").hint(hint));
            };
            if !std::mem::replace(&mut told, true) {
                (claim.on_wait)(&format!("Waiting for the stack, which is locked by {holders}"));
            }
            // Waiters who began together should not keep coming back together.
            let share = f64::from(uuid::Uuid::new_v4().as_bytes()[0]) / 512.0;
            std::thread::sleep(pause.mul_f64(0.5 + share).min(left));
            pause = (pause * 2).min(LONGEST_PAUSE);
        }
    }

    fn attempt(stack: &Stack, claim: &Claim<'_>, break_others: bool) -> Result<Result<Self, LockConflict>> {
        let Stack { store, keys, .. } = stack;
        let holder = Holder::this_process(&claim.username);
        let (guard, is_unsettled) = match store {
            Store::Folder(folder) => {
                let file = folder.open(&keys.guard())?;
                if !try_lock(&file)? {
                    return Ok(Err(LockConflict::Purlin(describe(store, &stack.lock_keys()?)?)));
                }
                (Guard::System { _file: file }, false)
            }
            Store::Remote(remote) => match Lease::acquire(remote, stack, &holder, claim)? {
                Ok((lease, was_released)) => (Guard::Lease(lease), !was_released),
                Err(holder) => return Ok(Err(LockConflict::Purlin(holder.to_string()))),
            },
        };
        // Writing before looking means that of two who race, at least one sees the other.
        let own_key = format!("{}/{OWN_PREFIX}{}.json", keys.locks(), uuid::Uuid::new_v4());
        let mut lock = Self { stack: stack.clone(), own_key, has_journal: false, is_unsettled, guard };
        let content = serde_json::to_vec(&holder).map_err(|error| Error::new(error.to_string()))?;
        store.put(&lock.own_key, &content)?;

        // The guard was free, so any other lock that a purlin wrote is no longer in force.
        let named = |key: &str, start: &str| key[keys.locks().len() + 1..].starts_with(start);
        let mut others = store.keys_in(&keys.locks())?;
        others.retain(|key| *key != lock.own_key && (key.ends_with(".json") || named(key, STAGING_PREFIX)));
        let is_stale = |key: &String| break_others || named(key, OWN_PREFIX) || named(key, STAGING_PREFIX);
        let (stale, rivals): (Vec<_>, Vec<_>) = others.into_iter().partition(is_stale);
        if !rivals.is_empty() {
            return Ok(Err(LockConflict::Pulumi(describe(store, &rivals)?)));
        }
        if !stale.is_empty() {
            lock.confirm()?;
            lock.has_journal = true;
            store.delete_all(&stale)?;
        }
        Ok(Ok(lock))
    }

    /// Fails if the stack has passed to another writer. Unconditional writes call this first.
    pub fn confirm(&self) -> Result<()> {
        match &self.guard {
            Guard::System { .. } => Ok(()),
            Guard::Lease(lease) => lease.renew(),
        }
    }
}

impl Drop for Lock {
    /// Failures are ignored, because the next run takes over a lock that was not released.
    fn drop(&mut self) {
        if !self.has_journal {
            _ = self.stack.store.delete(&self.own_key);
        }
        if let Guard::Lease(lease) = &self.guard {
            _ = lease.release(!self.is_unsettled);
        }
    }
}

impl Stack {
    pub(crate) fn lock_keys(&self) -> Result<Vec<String>> {
        Ok(self.store.keys_in(&self.keys.locks())?.into_iter().filter(|key| key.ends_with(".json")).collect())
    }
}

fn try_lock(file: &fs_err::File) -> Result<bool> {
    match file.file().try_lock() {
        Ok(()) => Ok(true),
        Err(TryLockError::WouldBlock) => Ok(false),
        Err(TryLockError::Error(error)) => {
            Err(Error::from(error).context(format!("cannot lock {}", file.path().display())))
        }
    }
}

fn describe(store: &Store, keys: &[String]) -> Result<String> {
    let files = store.get_all(keys)?.into_iter().flatten();
    let holders = files.filter_map(|blob| serde_json::from_slice::<Holder>(&blob.bytes).ok());
    let holders = Vec::from_iter(holders.map(|holder| holder.to_string()));
    Ok(if holders.is_empty() { "another process".into() } else { holders.join(" and ") })
}
