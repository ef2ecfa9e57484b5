//! Real providers, some of whose calls fail. The seed and the resource decide which, and timing does not.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use purlin_core::journal::OperationId;
use purlin_core::provider::{Failure, Intent, Lookup, Object, Plan, Proposal, Provider};
use purlin_core::{Error, Record, Result, Snapshot, Urn, err, lock};
use purlin_planner::sharing::is_managed;
use sha2::{Digest, Sha256};

use crate::intercept::Interceptor;

/// In percent.
const FAILING: u64 = 30;
const VANISHING: u64 = 30;

/// What goes wrong in one run.
pub struct Faults {
    seed: u64,
    /// Tells the runs of one test apart.
    number: usize,
    /// Each is deleted just before it is read.
    victims: Mutex<HashMap<Urn, Arc<Record>>>,
    log: Mutex<Vec<String>>,
}

impl Faults {
    /// The victims come from `standing`. There is at least one, if any object there is the stack's to delete.
    pub fn new(seed: u64, number: usize, standing: Option<&Snapshot>) -> Self {
        let faults = Self { seed, number, victims: Mutex::default(), log: Mutex::default() };
        let is_deletable = |record: &&Arc<Record>| {
            record.has_object()
                && is_managed(record)
                && !record.retain_on_delete
                && !record.condemned
                && record.type_token.package() != "pulumi"
        };
        let mut records =
            Vec::from_iter(standing.iter().flat_map(|state| &state.records).filter(is_deletable));
        records
            .sort_by_cached_key(|record| (faults.roll("vanish", &record.urn), record.urn.name().to_owned()));
        for (place, record) in records.into_iter().enumerate() {
            if place == 0 || faults.roll("vanish", &record.urn) < VANISHING {
                lock(&faults.victims).insert(record.urn.clone(), record.clone());
            }
        }
        faults
    }

    /// Sorted.
    pub fn log(&self) -> Vec<String> {
        let mut log = lock(&self.log).clone();
        log.sort();
        log.dedup();
        log
    }

    /// From 0 to 99. The stack's name is left out, since it is new each time.
    fn roll(&self, what: &str, urn: &Urn) -> u64 {
        let Self { seed, number, .. } = self;
        let digest =
            Sha256::digest(format!("{seed} {number} {what} {} {}", urn.qualified_type(), urn.name()));
        u64::from_be_bytes(std::array::from_fn(|place| digest[place])) % 100
    }

    fn strikes(&self, call: &str, urn: &Urn) -> bool {
        self.roll(call, urn) < FAILING
    }

    fn fault(&self, what: &str, urn: &Urn) -> Error {
        lock(&self.log).push(format!("{}: {what}", urn.name()));
        err!("chaos: {what}")
    }

    /// Deletes an object without a journal entry, to make drift. If the provider cannot read, no refresh could notice.
    async fn remove_unseen(&self, real: &dyn Provider, record: &Record) -> Result<()> {
        if real.read(Lookup::of(record)).await?.is_some() && real.can_read(record).await? {
            let deleted = real.delete(record, &Intent(OperationId(usize::MAX))).await;
            let what = match deleted {
                Ok(()) => "deleted behind the stack's back",
                Err(_) => "could not be deleted by itself",
            };
            self.fault(what, &record.urn);
        }
        Ok(())
    }
}

#[async_trait]
impl Interceptor for Faults {
    /// No answer is ever lost, since that could leave an object which nothing can find again.
    async fn apply(
        &self,
        real: &dyn Provider,
        proposal: Proposal<'_>,
        plan: &Plan,
        intent: &Intent,
    ) -> Result<Object, Failure> {
        let (call, urn) = (if proposal.prior.is_some() { "update" } else { "create" }, &proposal.wanted.urn);
        if !self.strikes(call, urn) {
            return real.apply(proposal, plan, intent).await;
        }
        if self.roll("early", urn) < 50 {
            return Err(self.fault(&format!("its {call} was refused"), urn).into());
        }
        let object = real.apply(proposal, plan, intent).await?;
        Err(Failure::Partial(self.fault(&format!("its {call} failed at the very end"), urn), object.into()))
    }

    async fn delete(&self, real: &dyn Provider, record: &Record, intent: &Intent) -> Result<(), Failure> {
        if self.strikes("delete", &record.urn) {
            return Err(self.fault("its delete was refused", &record.urn).into());
        }
        real.delete(record, intent).await
    }

    async fn read(&self, real: &dyn Provider, lookup: Lookup<'_>) -> Result<Option<Object>> {
        let victim = lock(&self.victims).remove(lookup.urn);
        if let Some(record) = victim {
            self.remove_unseen(real, &record).await?;
        }
        if self.strikes("read", lookup.urn) {
            return Err(self.fault("its read failed", lookup.urn));
        }
        real.read(lookup).await
    }
}
