//! Follows the operations that earlier runs left pending, as this run changes the records that they concern.

use std::collections::{BTreeMap, HashMap};

use purlin_core::journal::{Effect, Entry, OperationId, RecordId};
use purlin_core::record::Activity;
use purlin_core::{Record, Urn};

use crate::Ledger;
use crate::orphans::Note;

#[derive(Default)]
pub struct Tracker {
    orphans: BTreeMap<Urn, Vec<OperationId>>,
    /// The updates and deletes that may or may not have reached each record's object.
    doubts: BTreeMap<RecordId, Vec<OperationId>>,
}

impl Tracker {
    /// Also returns the entry that ends what needs no following, and completes the orphans' notes.
    pub fn new(ledger: &Ledger) -> (Self, Entry) {
        let (mut tracker, mut entry) = (Self::default(), Entry::new());
        let mut by_id: HashMap<_, Vec<_>> = HashMap::new();
        if ledger.pending().next().is_some() {
            for id in ledger.ids() {
                by_id.entry(ledger.record(id).id_or_empty()).or_default().push(id);
            }
        }
        let with_id = |id: &str| by_id.get(id).into_iter().flatten().copied();
        let mut next = ledger.next_operation();
        for (mut id, operation) in ledger.pending() {
            let record = &operation.record;
            match operation.activity {
                Activity::Creating => {
                    let note = Note::of(record);
                    let mut providers = record.provider.iter().flat_map(|provider| with_id(&provider.id));
                    if let Some(provider) = providers.next()
                        && note.provider.is_none()
                    {
                        let note = Note { provider: Some(ledger.record(provider).inputs.clone()), ..note };
                        entry.extend([Effect::End(id), Effect::Begin(note.attach(record))]);
                        (id, next) = (next, OperationId(next.0 + 1));
                    }
                    tracker.orphans.entry(record.urn.clone()).or_default().push(id);
                }
                Activity::Updating | Activity::Deleting => {
                    let by_urn = ledger.find(&record.urn).filter(|_| record.id.is_none());
                    match tracker.subject(ledger, record, with_id(record.id_or_empty()).chain(by_urn)) {
                        Some(subject) => tracker.doubts.entry(subject).or_default().push(id),
                        None => entry.push(Effect::End(id)),
                    }
                }
                Activity::Reading | Activity::Importing => entry.push(Effect::End(id)),
            }
        }
        (tracker, entry)
    }

    /// Finds the record that an operation was for. Ids and URNs can be shared, so the time of creation counts most.
    fn subject(
        &self,
        ledger: &Ledger,
        called_with: &Record,
        candidates: impl Iterator<Item = RecordId>,
    ) -> Option<RecordId> {
        let provider_id = |record: &Record| record.provider.as_ref().map(|provider| provider.id.clone());
        let fit = |id: &RecordId| {
            let record = ledger.record(*id);
            (
                record.created.is_some() && record.created == called_with.created,
                record.urn == called_with.urn,
                provider_id(record) == provider_id(called_with),
                record.condemned == called_with.condemned,
                !self.doubts.contains_key(id),
            )
        };
        let best = candidates.filter(|id| ledger.record(*id).has_object()).max_by_key(fit)?;
        let (same_age, same_urn, ..) = fit(&best);
        let is_undated =
            called_with.created.is_none() && ledger.record(best).type_token == called_with.type_token;
        ((same_age || same_urn || is_undated) && !ledger.record(best).pending_replacement).then_some(best)
    }

    /// What must happen together with an effect that has just been applied. It is applied next.
    pub fn follow(&mut self, ledger: &Ledger, effect: &Effect) -> Entry {
        let deployed = match effect {
            Effect::Remove(id) => return self.lift(*id),
            Effect::Revise(id, record) if record.pending_replacement => return self.lift(*id),
            Effect::Add(record) | Effect::Put(_, record) if !record.condemned => record,
            Effect::Confirm(id) => ledger.record(*id),
            _ => return Entry::new(),
        };
        let mut entry = Entry::new();
        for id in self.orphans.get_mut(&deployed.urn).into_iter().flatten() {
            let Some(orphan) = ledger.operation(*id).map(|operation| &operation.record) else { continue };
            let note = Note::of(orphan);
            let overtaken = note.clone().overtaken(orphan, deployed);
            if overtaken != note {
                let renewed = OperationId(ledger.next_operation().0 + entry.len() / 2);
                entry.push(Effect::End(std::mem::replace(id, renewed)));
                entry.push(Effect::Begin(overtaken.attach(orphan)));
            }
        }
        entry
    }

    pub fn doubt(&mut self, id: RecordId, operation: OperationId) {
        self.doubts.entry(id).or_default().push(operation);
    }

    /// The entry that ends the doubts about a record.
    pub fn lift(&mut self, id: RecordId) -> Entry {
        self.doubts.remove(&id).into_iter().flatten().map(Effect::End).collect()
    }

    /// The entry that ends one doubt about a record.
    pub fn lift_one(&mut self, id: RecordId, operation: OperationId) -> Entry {
        let mut others = self.doubts.remove(&id).unwrap_or_default();
        others.retain(|other| *other != operation);
        if !others.is_empty() {
            self.doubts.insert(id, others);
        }
        vec![Effect::End(operation)]
    }

    pub fn doubted(&self) -> impl Iterator<Item = RecordId> {
        self.doubts.keys().copied()
    }

    pub fn is_doubted(&self, id: RecordId) -> bool {
        self.doubts.contains_key(&id)
    }

    pub fn was_cut_off(&self, ledger: &Ledger, id: RecordId, activity: Activity) -> bool {
        let mut operations =
            self.doubts.get(&id).into_iter().flatten().filter_map(|id| ledger.operation(*id));
        operations.any(|operation| operation.activity == activity)
    }

    /// The pending creates of a URN, some of which may have been settled since.
    pub fn orphans_of(&self, urn: &Urn) -> &[OperationId] {
        self.orphans.get(urn).map_or(&[], Vec::as_slice)
    }

    pub fn orphan_urns(&self) -> impl Iterator<Item = &Urn> {
        self.orphans.keys()
    }
}
