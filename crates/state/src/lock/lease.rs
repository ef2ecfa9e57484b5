//! The right to write a remote stack, which lasts for as long as its holder keeps renewing it.
//!
//! Time only decides when a lease may be taken over. What keeps the old holder out afterwards is the seal on
//! its journal and the new version of the checkpoint, which need no clock.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use purlin_core::{Result, err, lock};
use purlin_store::{Blob, Condition, Remote, Version, check_version};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::liveness::LivenessFile;
use super::{Claim, Holder};
use crate::journal::superseded;
use crate::{Stack, checkpoint};

const VERSION: u64 = 1;
const RENEWALS_PER_TERM: u32 = 10;
/// Some stores keep time in whole seconds.
const CLOCK_GRAIN: Duration = Duration::from_secs(1);

#[derive(Clone, Serialize, Deserialize)]
struct LeaseTerms {
    version: u64,
    id: String,
    status: Status,
    /// How long the lease lasts after each write.
    seconds: u32,
    /// Makes each write differ from the last.
    renewals: u64,
    holder: Holder,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
enum Status {
    Held,
    Released,
    /// Free, but a write to the checkpoint may still be on its way.
    Abandoned,
}

pub struct Lease {
    held_lease: Arc<Mutex<HeldLease>>,
    /// Dropping it stops the renewals.
    _renewing: mpsc::Sender<()>,
    liveness: Option<LivenessFile>,
}

struct HeldLease {
    remote: Remote,
    key: String,
    terms: LeaseTerms,
    version: Version,
}

/// What was taken and whether the last holder left in good order, or else the holder who is still alive.
type Taken<T> = Result<Result<(T, bool), Holder>>;

impl Lease {
    pub fn acquire(remote: &Remote, stack: &Stack, holder: &Holder, claim: &Claim<'_>) -> Taken<Self> {
        let (key, id, holder) = (stack.keys.lease(), Uuid::new_v4().to_string(), holder.clone());
        let seconds = stack.options.lease_seconds;
        let terms = LeaseTerms { version: VERSION, id, status: Status::Held, seconds, renewals: 0, holder };
        let liveness = LivenessFile::start(&stack.options, &terms.id);
        let taken = Self::take(remote, stack, &terms, claim);
        if !matches!(taken, Ok(Ok(_)))
            && let Some(liveness) = &liveness
        {
            liveness.remove();
        }
        match taken? {
            Ok((version, was_released)) => {
                let held_lease = HeldLease { remote: remote.clone(), key, terms, version };
                Ok(Ok((Self::keep_renewing(held_lease, liveness)?, was_released)))
            }
            Err(holder) => Ok(Err(holder)),
        }
    }

    fn take(remote: &Remote, stack: &Stack, terms: &LeaseTerms, claim: &Claim<'_>) -> Taken<Version> {
        let key = stack.keys.lease();
        loop {
            let blob = remote.get(&key)?;
            let old = blob.as_ref().map(|blob| parse(blob, &remote.locate(&key))).transpose()?;
            if let (Some(old @ LeaseTerms { status: Status::Held, .. }), Some(blob)) = (&old, &blob) {
                match watch(remote, stack, old, blob, claim)? {
                    Sign::Alive => return Ok(Err(old.holder.clone())),
                    Sign::MovedOn => continue,
                    Sign::Gone => {}
                }
            }
            let condition = blob.map_or(Condition::Absent, |blob| Condition::Unchanged(blob.version));
            if let Some(version) = remote.put(&key, &checkpoint::pretty(terms)?, condition)? {
                if let Some(old) = &old {
                    LivenessFile::remove_of(&stack.options, &old.id);
                }
                return Ok(Ok((version, old.is_none_or(|old| old.status == Status::Released))));
            }
        }
    }

    fn keep_renewing(held_lease: HeldLease, liveness: Option<LivenessFile>) -> Result<Self> {
        let interval = held_lease.terms.length() / RENEWALS_PER_TERM;
        let (held_lease, (renewing, stopped)) = (Arc::new(Mutex::new(held_lease)), mpsc::channel());
        let shared = held_lease.clone();
        std::thread::Builder::new().name("lease".into()).spawn(move || {
            while stopped.recv_timeout(interval) == Err(RecvTimeoutError::Timeout) {
                // If the lease is lost, the next write that matters is refused and says so.
                _ = lock(&shared).write();
            }
        })?;
        Ok(Self { held_lease, _renewing: renewing, liveness })
    }

    pub fn renew(&self) -> Result<()> {
        lock(&self.held_lease).write()
    }

    pub fn release(&self, is_settled: bool) -> Result<()> {
        let mut held_lease = lock(&self.held_lease);
        held_lease.terms.status = if is_settled { Status::Released } else { Status::Abandoned };
        held_lease.write().map(|()| self.liveness.iter().for_each(LivenessFile::remove))
    }
}

impl HeldLease {
    fn write(&mut self) -> Result<()> {
        self.terms.renewals += 1;
        let content = checkpoint::pretty(&self.terms)?;
        loop {
            let condition = Condition::Unchanged(self.version.clone());
            if let Some(version) = self.remote.put(&self.key, &content, condition)? {
                self.version = version;
                return Ok(());
            }
            // An earlier renewal may have arrived although it seemed to fail.
            let is_this_lease = |blob: &Blob| parse(blob, "").is_ok_and(|found| found.id == self.terms.id);
            self.version = self.remote.get(&self.key)?.filter(is_this_lease).ok_or_else(superseded)?.version;
        }
    }
}

impl LeaseTerms {
    fn length(&self) -> Duration {
        Duration::from_secs(self.seconds.into())
    }
}

enum Sign {
    Alive,
    Gone,
    /// The lease is no longer the one that was being watched.
    MovedOn,
}

/// Waits until a lease is renewed or has run out, unless this machine can tell sooner.
fn watch(remote: &Remote, stack: &Stack, terms: &LeaseTerms, seen: &Blob, claim: &Claim<'_>) -> Result<Sign> {
    let is_beating = LivenessFile::is_beating(&stack.options, &terms.id);
    if is_beating == Some(false) {
        return Ok(Sign::Gone);
    }
    let age = Duration::try_from(remote.now()?.duration_since(seen.modified)).unwrap_or_default();
    let (started, left) = (Instant::now(), (terms.length() + CLOCK_GRAIN).saturating_sub(age));
    let interval = terms.length() / RENEWALS_PER_TERM;
    let is_overdue = || age + started.elapsed() > interval * 2 + CLOCK_GRAIN;
    if is_beating == Some(true) && !is_overdue() {
        return Ok(Sign::Alive);
    }
    let is_still_held = |now: LeaseTerms| now.id == terms.id && now.status == Status::Held;
    let (key, mut told) = (stack.keys.lease(), false);
    while let Some(left) = left.checked_sub(started.elapsed()) {
        if is_overdue() && !std::mem::replace(&mut told, true) {
            let (holder, seconds) = (&terms.holder, left.as_secs() + 1);
            (claim.on_wait)(&format!(
                "The stack is locked by {holder}, who has gone silent. Taking it over in {seconds} s."
            ));
        }
        std::thread::sleep((interval / 4).min(left));
        match remote.get(&key)? {
            Some(blob) if blob.version == seen.version => {}
            Some(blob) if parse(&blob, "").is_ok_and(is_still_held) => return Ok(Sign::Alive),
            _ => return Ok(Sign::MovedOn),
        }
    }
    Ok(Sign::Gone)
}

fn parse(blob: &Blob, place: &str) -> Result<LeaseTerms> {
    check_version(&blob.bytes, VERSION, &format!("the lease {place}"))?;
    serde_json::from_slice(&blob.bytes).map_err(|_| {
        err!("the lease {place} is malformed").hint("make sure that no update is running, and delete it")
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_sample_of_version_1_opens() {
        let bytes = include_bytes!("../../tests/samples/lease-v1.json").to_vec();
        let terms =
            parse(&Blob { bytes, modified: Default::default(), version: Version::default() }, "").unwrap();
        assert!(terms.status == Status::Held && terms.seconds == 30 && terms.holder.username == "tester");
    }
}
