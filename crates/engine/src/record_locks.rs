//! The locks of each record, and the order in which they may be taken.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, OnceLock};

use purlin_core::journal::RecordId;
use purlin_core::record::Edge;
use purlin_core::{Snapshot, graph};
use purlin_planner::Ledger;
use tokio::sync::{Mutex, MutexGuard, OwnedMutexGuard};

/// Both lists are by the ids of the records that the run began with.
pub(crate) struct RecordLocks {
    /// Held by whoever is working on a record. Its holder only ever waits for the lock of a
    /// record that depended on it, and those edges have no cycles.
    locks: Vec<Mutex<()>>,
    /// Held across one call on the record's object. Its holder has a permit already, and waits for no other lock.
    calls: std::sync::Mutex<HashMap<RecordId, Arc<Mutex<()>>>>,
    dependants: OnceLock<Vec<Vec<RecordId>>>,
}

impl RecordLocks {
    pub fn new(base: &Snapshot) -> Self {
        let locks = base.records.iter().map(|_| Mutex::new(())).collect();
        Self { locks, calls: Default::default(), dependants: OnceLock::new() }
    }

    pub async fn lock(&self, id: Option<RecordId>) -> Option<MutexGuard<'_, ()>> {
        let lock = self.locks.get(id?.0)?;
        let _waiting = lock.try_lock().is_err().then(|| crate::run::waiting_for("a delete that involves it"));
        Some(lock.lock().await)
    }

    /// Keeps a read apart from an update or a delete, since a provider may fail on an object that is half changed.
    pub async fn lock_for_call(&self, id: RecordId) -> OwnedMutexGuard<()> {
        let lock = purlin_core::lock(&self.calls).entry(id).or_default().clone();
        let _waiting =
            lock.try_lock().is_err().then(|| crate::run::waiting_for("another call on its object"));
        lock.lock_owned().await
    }

    pub fn dependants(&self, base: &Snapshot, id: RecordId) -> &[RecordId] {
        let index = self.dependants.get_or_init(|| dependants_in(&Ledger::new(base)));
        index.get(id.0).map_or(&[], Vec::as_slice)
    }
}

/// By record, those that depend on it. An edge that would close a cycle is left out, the least certain first.
fn dependants_in(ledger: &Ledger) -> Vec<Vec<RecordId>> {
    let mut edges = Vec::new();
    for dependant in ledger.ids() {
        let options =
            ledger.edges(dependant).filter(|(edge, _)| matches!(edge, Edge::DeletedWith | Edge::ReplaceWith));
        let binding = BTreeSet::from_iter(
            (ledger.input_sources(dependant).map(|(_, need)| need))
                .chain(options.map(|(_, need)| need))
                .chain(ledger.provider_of(dependant)),
        );
        for need in BTreeSet::from_iter(ledger.needs(dependant).chain(ledger.dependencies(dependant))) {
            let is_loose = !binding.contains(&need);
            let is_stale = !ledger.record(dependant).may_have_input_from(ledger.record(need));
            edges.push(((is_loose, is_stale, need > dependant), need, dependant));
            // A stored edge cannot say which record of a URN it means, so it counts for the live one too.
            edges.extend(
                ledger.successor(need).map(|live| ((is_loose, true, live > dependant), live, dependant)),
            );
        }
    }
    edges.sort_by_key(|(uncertainty, ..)| *uncertainty);
    let (mut index, mut may_have_cycle) = (vec![Vec::new(); ledger.next_record().0], false);
    for (_, need, dependant) in edges {
        may_have_cycle |= need >= dependant;
        if !may_have_cycle || !graph::leads_to(dependant, need, |id| index[id.0].iter().copied()) {
            index[need.0].push(dependant);
        }
    }
    index
}
