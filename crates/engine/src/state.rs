//! The state that a run's tasks share. It sits behind one lock, which is never held across a wait.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use purlin_core::journal::{Effect, Entry, OperationId, RecordId};
use purlin_core::program::{Fault, Transform};
use purlin_core::step::{Counts, Replacement};
use purlin_core::view::ViewStep;
use purlin_core::{ErrorClass, Result, Snapshot, Urn};
use purlin_planner::Ledger;
use purlin_planner::aliases::Ancestry;
use purlin_planner::pending::Tracker;
use purlin_planner::removal::Status;
use purlin_planner::renames::Newcomer;
use purlin_planner::targets::Targeting;

#[derive(Default)]
pub(crate) struct RunState {
    pub ledger: Ledger,
    /// The records written since this was last taken. `None` until an index of the records needs to know.
    pub written: Option<Vec<RecordId>>,
    /// In a preview: the records whose objects are yet to be created.
    pub forecasts: HashSet<RecordId>,
    pub pending: Tracker,
    /// The cut-off creates whose objects are being adopted, or deleted ahead of what they are bound to.
    pub claimed_orphans: HashSet<OperationId>,
    /// In a preview: the resources that would be created, and replace nothing.
    pub newcomers: Vec<Newcomer>,
    /// By the URN that the program uses, which an untargeted record may not have taken on yet.
    pub declared: HashMap<Urn, Declared>,
    /// The declared resource that each record belongs to, or belonged to until this run replaced it.
    pub owners: HashMap<RecordId, Urn>,
    /// What providers have said of each resource's views, until its step is shown.
    pub view_steps: HashMap<Urn, Vec<ViewStep>>,
    pub awaits_owner: bool,
    pub has_deviated: bool,
    pub is_unsure: bool,
    pub has_logged_error: bool,
    pub counts: Counts,
    pub failure: Option<ErrorClass>,
}

pub(crate) struct Declared {
    pub progress: Progress,
    pub record: Option<RecordId>,
    pub ancestry: Ancestry,
    pub targeting: Targeting,
    pub ownership: Ownership,
    pub inheritance: Arc<Inheritance>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Progress {
    UnderWay,
    Unchanged,
    Changed,
    Replaced(Replacement),
    /// The resource is outside the run's scope. Its record, if it has one, is unchanged.
    Untargeted,
    /// The resource or one that it needs failed. Its record, if it has one, is as the failure left it.
    Failed,
}

impl Progress {
    /// Whether the run has written the resource or, in a preview, would write it.
    pub fn is_change(&self) -> bool {
        matches!(self, Self::Changed | Self::Replaced(_))
    }
}

/// What a resource passes on to its children.
#[derive(Clone, Default)]
pub(crate) struct Inheritance {
    pub protect: Option<bool>,
    pub retain_on_delete: Option<bool>,
    pub deleted_with: Option<Urn>,
    pub providers: BTreeMap<String, Urn>,
    /// The resource's own transforms, then those of its ancestors from the nearest up.
    pub transforms: Vec<Arc<dyn Transform>>,
}

impl RunState {
    /// Whether the caller is the first to want an orphan's object, and so may have it.
    pub fn claim_orphan(&mut self, operation: OperationId) -> bool {
        self.ledger.operation(operation).is_some() && self.claimed_orphans.insert(operation)
    }

    pub fn new(base: &Snapshot) -> Self {
        Self { ledger: Ledger::new(base), ..Self::default() }
    }

    /// Returns the entry to write, which also has what follows from these effects for pending operations.
    pub fn apply(&mut self, effects: Entry) -> Result<Entry> {
        let mut entry = Entry::with_capacity(effects.len());
        for effect in effects {
            match &effect {
                // Two resources can settle one orphan.
                Effect::End(id) if self.ledger.operation(*id).is_none() => continue,
                Effect::Add(_) => self.note_written(self.ledger.next_record()),
                Effect::Put(id, _) | Effect::Revise(id, _) => self.note_written(*id),
                _ => {}
            }
            self.ledger.apply(&effect)?;
            let consequences = self.pending.follow(&self.ledger, &effect);
            entry.push(effect);
            entry.extend(self.apply(consequences)?);
        }
        Ok(entry)
    }

    fn note_written(&mut self, id: RecordId) {
        if let Some(written) = &mut self.written {
            written.push(id);
        }
    }

    /// The record that stands for a URN in the program.
    pub fn record_of(&self, urn: &Urn) -> Option<RecordId> {
        match self.declared.get(urn) {
            Some(declared) => declared.record,
            None => self.ledger.find(urn),
        }
    }

    pub fn owner_of(&self, id: RecordId) -> Option<&Declared> {
        self.declared.get(self.owners.get(&id)?)
    }

    /// How this run replaced the record, if it did.
    pub fn replacement_of(&self, id: RecordId) -> Option<Replacement> {
        let Progress::Replaced(replacement) = &self.owner_of(id)?.progress else { return None };
        Some(replacement.clone())
    }

    pub fn assign(&mut self, urn: &Urn, id: RecordId) {
        self.owners.insert(id, urn.clone());
        if let Some(declared) = self.declared.get_mut(urn) {
            declared.record = Some(id);
        }
    }

    /// Whether a declared resource has an object that others can use.
    pub fn exists(&self, declared: &Declared) -> bool {
        declared.record.is_some_and(|id| !self.ledger.record(id).pending_replacement)
    }

    /// The names, present and former, of the resources that have failed.
    pub fn failed_urns(&self) -> HashSet<&Urn> {
        let failed = self.declared.iter().filter(|(_, declared)| declared.progress == Progress::Failed);
        failed.flat_map(|(urn, declared)| declared.ancestry.former_urns.iter().chain([urn])).collect()
    }

    pub fn status_of(&self, id: RecordId) -> Status {
        match self.owner_of(id) {
            None => Status::Unwanted,
            Some(_) if self.ledger.record(id).condemned => Status::Replaced,
            Some(declared) if declared.progress == Progress::Failed => Status::Failed,
            Some(_) => Status::Wanted,
        }
    }
}

#[derive(Clone, Default)]
pub(crate) struct Ownership {
    /// The resource is listed as shared, or is a descendant of one that is.
    pub is_shared: bool,
    /// The dedicated resource that this one is or needs. The shared stack skips both.
    pub dedicated: Option<Urn>,
}

pub(crate) type RunResult<T = ()> = Result<T, Fault>;
