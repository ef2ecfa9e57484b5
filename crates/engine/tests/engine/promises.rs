//! What must hold of every run, whatever goes wrong in it. It is judged by the journal and the cloud alone.

use std::sync::{Arc, Weak};

use purlin_core::graph;
use purlin_core::journal::{Effect, Entry, RecordId};
use purlin_core::provider::Intent;
use purlin_core::record::{Activity, PendingOperation};
use purlin_core::{Properties, Record, Snapshot, Urn};
use purlin_engine::Outcome;
use purlin_planner::{Ledger, integrity};

use crate::cloud::{Real, handle_in};
use crate::program::Kind;
use crate::world::Facts;

pub struct Witness {
    ledger: Ledger,
    /// The state after each prefix of the journal, with the number of operations begun by then.
    prefixes: Vec<(Snapshot, usize)>,
    /// How many entries a kill would leave at least.
    pub durable: usize,
    deletes: Vec<Delete>,
    /// The records whose objects had been deleted already.
    repeated: Vec<Record>,
    pub program_has_ended: bool,
}

struct Delete {
    /// The resource through whose record it was made.
    urn: Urn,
    handle: String,
    serial: usize,
    /// Whether it makes room for a create, and so cannot wait for the program to end.
    is_ahead: bool,
    /// The objects that referred to it when the call began, and by which input.
    dependants: Vec<(usize, &'static str)>,
}

impl Default for Witness {
    fn default() -> Self {
        Self::new(&Snapshot::default())
    }
}

impl Witness {
    pub fn base(&self) -> &Snapshot {
        &self.prefixes[0].0
    }

    pub fn new(base: &Snapshot) -> Self {
        Self {
            ledger: Ledger::new(base),
            prefixes: vec![(base.clone(), base.pending.len())],
            durable: 0,
            deletes: Vec::new(),
            repeated: Vec::new(),
            program_has_ended: false,
        }
    }

    pub fn appended(&self) -> usize {
        self.prefixes.len() - 1
    }

    fn latest(&self) -> &Snapshot {
        &self.prefixes[self.appended()].0
    }
}

fn holds(record: &Record, handle: &str) -> bool {
    handle_in(record) == Some(handle) && !record.pending_replacement
}

fn made(operation: &PendingOperation, real: &Real) -> bool {
    let PendingOperation { activity, record } = operation;
    *activity == Activity::Creating
        && record.type_token == real.origin.type_token
        && record.inputs == real.origin.inputs
}

impl Facts {
    pub fn watch_intent(&mut self, call: &str, Intent(operation): &Intent) {
        if operation.0 >= self.witness.prefixes[self.witness.durable].1 {
            self.broken.push(format!("{call} ran ahead of its intent"));
        }
    }

    pub fn start_changing(&mut self, record: &Record) -> Arc<Record> {
        let record = Arc::new(record.clone());
        self.changing.push(Arc::downgrade(&record));
        record
    }

    /// A provider may fail on an object that is half changed, or describe what it never was.
    pub fn watch_read(&mut self, urn: &Urn, id: &str, outputs: Option<&Properties>) {
        let is_read = |record: Arc<Record>| {
            record.urn == *urn && record.id.as_deref() == Some(id) && outputs == Some(&record.outputs)
        };
        if self.changing.iter().filter_map(Weak::upgrade).any(is_read) {
            self.broken.push(format!("{} was read while it was being changed", urn.name()));
        }
    }

    pub fn watch_delete(&mut self, record: &Record) {
        let (handle, objects) = (handle_in(record).unwrap(), &self.cloud.objects);
        if record.retain_on_delete {
            self.broken.push(format!("{handle} was deleted although it is retained"));
        }
        if self.cloud.deleted.contains(handle) {
            self.witness.repeated.push(record.clone());
        }
        let Some(serial) = objects.get(handle).map(|real| real.serial) else { return };
        let ties = objects.values().flat_map(|real| real.ties.iter().map(move |tie| (real.serial, tie)));
        // Objects that refer to each other in a circle have no right order.
        let mut needed = vec![serial];
        while let Some((_, (_, next))) =
            ties.clone().find(|(own, (_, target))| needed.contains(own) && !needed.contains(target))
        {
            needed.push(*next);
        }
        let dependants = ties.filter(|(own, (_, target))| **target == serial && !needed.contains(own));
        // One whose delete has failed, and that the program has since let go, is like any retained dependant.
        let is_let_go = |serial: &usize| {
            objects.values().any(|real| real.serial == *serial && real.is_released)
                && self.witness.deletes.iter().any(|delete| delete.serial == *serial)
        };
        // A create that got no answer may have tied an object that a record has, and nothing shows whether it did.
        let is_tied_unseen = |serial: &usize| {
            let mut own = objects.iter().filter(|(_, real)| real.serial == *serial);
            own.any(|(handle, real)| {
                self.state.pending.iter().any(|operation| made(operation, real))
                    && self.state.records.iter().any(|record| holds(record, handle))
            })
        };
        let dependants = dependants.filter(|(own, _)| !is_let_go(own) && !is_tied_unseen(own));
        let dependants = dependants.map(|(own, (key, _))| (own, *key)).collect();
        let is_ahead = !self.witness.program_has_ended;
        let urn = record.urn.clone();
        self.witness.deletes.push(Delete { urn, handle: handle.into(), serial, is_ahead, dependants });
    }

    pub fn watch_entry(&mut self, entry: Entry) {
        let ended =
            entry.iter().find_map(|effect| if let Effect::End(id) = effect { Some(*id) } else { None });
        for effect in &entry {
            match effect {
                Effect::Remove(id) => self.watch_removal(*id, ended.is_some()),
                Effect::Revise(id, record) if record.pending_replacement => self.release(*id),
                _ => {}
            }
            if let Err(error) = self.witness.ledger.apply(effect) {
                self.broken.push(format!("an entry does not fit: {error}"));
            }
        }
        let snapshot = self.witness.ledger.snapshot();
        self.broken
            .extend(integrity::check(&snapshot).err().map(|error| format!("a prefix is invalid: {error}")));
        self.witness.prefixes.push((snapshot, self.witness.ledger.next_operation().0));
    }

    fn watch_removal(&mut self, id: RecordId, follows_a_call: bool) {
        let gone = self.witness.ledger.record(id).clone();
        let is_its_own =
            |delete: &Delete| delete.urn == gone.urn && Some(&*delete.handle) == handle_in(&gone);
        let has_vanished = handle_in(&gone).is_some_and(|handle| !self.cloud.objects.contains_key(handle))
            && !(follows_a_call && self.witness.deletes.iter().any(is_its_own));
        let records = &self.witness.latest().records;
        let is_last = records.iter().filter(|record| record.urn == gone.urn).count() == 1;
        let dependant = records.iter().find(|record| record.edges().any(|(_, urn)| *urn == gone.urn));
        let ledger = &self.witness.ledger;
        let needs = |id| Vec::from_iter(ledger.needs(id).chain(ledger.dependencies(id)));
        let is_in_circle = !gone.later_property_dependencies.is_empty()
            || needs(id).into_iter().any(|need| graph::leads_to(need, id, needs));
        if let Some(dependant) = dependant.filter(|_| is_last && !has_vanished && !is_in_circle) {
            self.broken.push(format!(
                "{} went before its dependant {}",
                gone.urn.name(),
                dependant.urn.name()
            ));
        }
        self.release(id);
    }

    /// With these two options the user says that a record may go without a delete.
    fn release(&mut self, id: RecordId) {
        let record = self.witness.ledger.record(id);
        let may_go = record.retain_on_delete
            || record.deleted_with.is_some()
            || self.retained.contains(&format!("key-{}", record.urn.name().trim_end_matches('_')));
        if let Some(real) = handle_in(record)
            .filter(|handle| holds(record, handle) && !record.external)
            .and_then(|handle| self.cloud.objects.get_mut(handle))
        {
            real.is_released |= may_go;
        }
    }

    /// Stores what the journal holds. A kill keeps what is durable, and any part of the rest.
    pub fn close_run(&mut self, outcome: Option<&Outcome>, has_table: bool) {
        let Witness { prefixes, durable, .. } = &self.witness;
        let is_cut = outcome.is_none() || self.journal_breaks_after.is_some() && self.weather.blow.is_some();
        let kept = if is_cut { self.dice.0.usize(*durable..prefixes.len()) } else { prefixes.len() - 1 };
        self.state = prefixes[kept].0.clone();
        if outcome.is_some_and(|outcome| outcome.snapshot != self.witness.ledger.snapshot()) {
            self.broken.push("the journal does not give the run's result".into());
        }
        if is_cut {
            self.cloud.deleted.clear();
        }
        // Without facts or reads, nothing can show that two records hold one object. Each is deleted, as in Pulumi,
        // and facts that come after the first delete cannot tell what it took.
        let is_unseen = |record: &&Record| !has_table && Kind::of(&record.urn) == Some(Kind::Blind);
        for record in self.witness.repeated.iter().filter(|record| !is_unseen(record)) {
            self.broken.push(format!("{} was deleted twice", handle_in(record).unwrap()));
        }
        for handle in
            self.state.records.iter().map(|record| &**record).filter(is_unseen).filter_map(handle_in)
        {
            self.cloud.deleted.remove(handle);
        }
        self.check_order_of_deletes(has_table);
        self.check_nothing_is_forgotten();
        self.check_nothing_is_lost();
        assert!(self.broken.is_empty(), "{}", self.broken.join("\n"));
    }

    /// What can be updated in place may outlive an object that is deleted ahead of its replacement.
    fn check_order_of_deletes(&mut self, has_table: bool) {
        let deletes = &self.witness.deletes;
        for Delete { handle, is_ahead, dependants, .. } in deletes {
            if !has_table && self.cloud.overwritten_unseen.contains(handle) {
                continue;
            }
            let binding = dependants.iter().filter(|(_, key)| *key == "bound" || !is_ahead);
            for late in binding.filter_map(|(serial, _)| deletes.iter().find(|other| other.serial == *serial))
            {
                if has_table || !self.cloud.overwritten_unseen.contains(&late.handle) {
                    self.broken.push(format!("{handle} was deleted before its dependant {}", late.handle));
                }
            }
        }
    }

    fn check_nothing_is_forgotten(&mut self) {
        let mut orphans: Vec<_> = self.state.pending.iter().collect();
        self.cloud.objects.retain(|handle, real| {
            if self.state.records.iter().any(|record| holds(record, handle)) {
                real.is_released = false;
            } else if let Some(place) =
                orphans.iter().position(|operation| made(operation, real)).filter(|_| !real.is_released)
            {
                orphans.remove(place);
            } else if !real.is_released {
                self.broken
                    .push(format!("{handle} exists, and the state has neither its record nor its create"));
            }
            !real.is_released
        });
    }

    /// A record whose object this run deleted must say so, or have an operation of unknown outcome.
    fn check_nothing_is_lost(&mut self) {
        let Snapshot { records, pending } = &self.state;
        for Delete { handle, .. } in
            self.witness.deletes.iter().filter(|delete| !self.cloud.objects.contains_key(&delete.handle))
        {
            let doubts =
                pending.iter().filter(|own| own.activity == Activity::Deleting && holds(&own.record, handle));
            if records.iter().filter(|record| holds(record, handle)).count() > doubts.count() {
                self.broken.push(format!("{handle} was deleted, but a record still holds it"));
            }
        }
    }
}
