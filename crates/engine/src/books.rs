//! The state that a run's tasks share. It sits behind one lock, which is never held across a wait.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use purlin_core::hook::NamedHook;
use purlin_core::journal::{Effect, Entry, RecordId};
use purlin_core::program::{InvokeTransform, Transform};
use purlin_core::step::{Counts, Replacement, Step};
use purlin_core::{ErrorClass, Properties, Record, Result, Snapshot, Urn};
use purlin_planner::Ledger;
use purlin_planner::aliases::Ancestry;
use purlin_planner::pending::Tracker;
use purlin_planner::removal::Status;
use purlin_planner::renames::Newcomer;
use purlin_planner::targets::Standing;

use crate::construct::Bequest;
use crate::deletion::{Lookalikes, Watch};
use crate::sharing::Allegiance;

pub(crate) struct Books {
    pub ledger: Ledger,
    pub lookalikes: Lookalikes,
    /// The records to read again at the end, since a delete may have taken their objects.
    pub watched: BTreeMap<RecordId, Watch>,
    /// In a preview: the records whose objects are yet to be created.
    pub forecasts: HashSet<RecordId>,
    pub pending: Tracker,
    /// In a preview: the resources that would be created, and replace nothing.
    pub newcomers: Vec<Newcomer>,
    /// By the URN that the program uses, which an untargeted record may not have taken on yet.
    pub declared: HashMap<Urn, Declared>,
    /// The declared resource that each record belongs to, or belonged to until this run replaced it.
    pub owners: HashMap<RecordId, Urn>,
    pub stack_transforms: Vec<Arc<dyn Transform>>,
    pub invoke_transforms: Vec<Arc<dyn InvokeTransform>>,
    /// By name, and by whether they are for errors.
    pub hooks: HashMap<(String, bool), NamedHook>,
    /// The steps of components whose after-hooks wait for their outputs.
    pub awaiting_outputs: HashMap<Urn, Step>,
    /// What a plugin cannot be relied on to pass on when it registers a component that it constructs.
    pub bequests: HashMap<Urn, Bequest>,
    /// The provider that constructed each component, which also has its methods.
    pub constructors: HashMap<Urn, Urn>,
    /// Held back until the program has ended, when it is clear whether they are complete.
    pub stack_outputs: Option<Properties>,
    /// Where resources are shared: the components that are not, with the least record that would do for each.
    pub groupings: HashMap<Urn, Record>,
    pub awaits_owner: bool,
    pub has_deviated: bool,
    pub is_unsure: bool,
    pub has_logged_error: bool,
    pub counts: Counts,
    pub failure: Option<ErrorClass>,
}

pub(crate) struct Declared {
    pub fate: Fate,
    pub record: Option<RecordId>,
    pub ancestry: Ancestry,
    pub standing: Standing,
    pub allegiance: Allegiance,
    pub heritage: Arc<Heritage>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Fate {
    UnderWay,
    Unchanged,
    Changed,
    Replaced(Replacement),
    /// Outside the run's scope. Any record is as it was.
    Untargeted,
    /// It or something it needs failed. Any record is as the failure left it.
    Failed,
}

/// What a resource passes on to its children.
#[derive(Clone, Default)]
pub(crate) struct Heritage {
    pub protect: Option<bool>,
    pub retain_on_delete: Option<bool>,
    pub deleted_with: Option<Urn>,
    pub providers: BTreeMap<String, Urn>,
    /// Its own, then its ancestors' from the nearest up.
    pub transforms: Vec<Arc<dyn Transform>>,
}

impl Books {
    pub fn new(base: &Snapshot) -> Self {
        Self {
            ledger: Ledger::new(base),
            lookalikes: Lookalikes::default(),
            watched: BTreeMap::new(),
            forecasts: HashSet::new(),
            pending: Tracker::default(),
            newcomers: Vec::new(),
            declared: HashMap::new(),
            owners: HashMap::new(),
            stack_transforms: Vec::new(),
            invoke_transforms: Vec::new(),
            hooks: HashMap::new(),
            awaiting_outputs: HashMap::new(),
            bequests: HashMap::new(),
            constructors: HashMap::new(),
            stack_outputs: None,
            groupings: HashMap::new(),
            awaits_owner: false,
            has_deviated: false,
            is_unsure: false,
            has_logged_error: false,
            counts: Counts::new(),
            failure: None,
        }
    }

    /// Returns the entry to write, which also has what follows from these effects for pending operations.
    pub fn apply(&mut self, effects: Entry) -> Result<Entry> {
        let mut entry = Entry::with_capacity(effects.len());
        for effect in effects {
            match &effect {
                // Two resources can settle one orphan.
                Effect::End(id) if self.ledger.operation(*id).is_none() => continue,
                Effect::Add(_) => self.lookalikes.note_written(self.ledger.next_record()),
                Effect::Put(id, _) | Effect::Revise(id, _) => self.lookalikes.note_written(*id),
                _ => {}
            }
            self.ledger.apply(&effect)?;
            let consequences = self.pending.follow(&self.ledger, &effect);
            entry.push(effect);
            entry.extend(self.apply(consequences)?);
        }
        Ok(entry)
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
        if let Fate::Replaced(replacement) = &self.owner_of(id)?.fate {
            Some(replacement.clone())
        } else {
            None
        }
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
        let failed = self.declared.iter().filter(|(_, declared)| declared.fate == Fate::Failed);
        failed.flat_map(|(urn, declared)| declared.ancestry.former_urns.iter().chain([urn])).collect()
    }

    pub fn status_of(&self, id: RecordId) -> Status {
        match self.owner_of(id) {
            None => Status::Unwanted,
            Some(_) if self.ledger.record(id).condemned => Status::Replaced,
            Some(declared) if declared.fate == Fate::Failed => Status::Failed,
            Some(_) => Status::Wanted,
        }
    }
}
