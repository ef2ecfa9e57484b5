//! What the shared stack and the others have in common: which resources are shared, and what may be deleted.

mod owner;

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, OnceLock};

use purlin_core::identity::Identity;
use purlin_core::journal::RecordId;
use purlin_core::program::Role;
use purlin_core::record::Edge;
use purlin_core::{Diagnostic, Error, Record, Result, Urn, err, listed, lock};
use purlin_planner::identity::{self, Located, Place};
use purlin_planner::sharing::{is_copy, is_managed};

use crate::goal::Goal;
use crate::records::as_shared_reference;
use crate::run::Run;
use crate::state::{Ownership, RunState};

/// Says which resources are shared between stacks, and what that forbids.
pub(crate) struct SharedResources {
    pub run: Arc<Run>,
    pub notes: SharingNotes,
}

#[derive(Default)]
pub(crate) struct SharingNotes {
    /// The components that are not shared, each with the minimal record that the shared stack would store for it.
    groupings: Mutex<HashMap<Urn, Record>>,
    shared_in_base: OnceLock<HashSet<Urn>>,
}

impl SharedResources {
    /// The record for a component that is not shared, if a shared resource below it should need one.
    pub fn grouping(&self, urn: &Urn) -> Option<Record> {
        lock(&self.notes.groupings).get(urn).cloned()
    }

    /// Marks a goal as shared or not. Outside the shared stack, a shared resource is only a reference.
    pub fn classify(&self, state: &RunState, goal: &mut Goal) -> Result<Ownership> {
        if !self.run.options.sharing.is_on() {
            return Ok(Ownership::default());
        }
        let (ownership, record) = (self.ownership_of(state, goal)?, &mut goal.record);
        record.shared = ownership.is_shared && !record.external && !record.type_token.is_provider();
        if record.shared && !self.run.options.sharing.is_owner {
            record.protect = false;
            if record.custom {
                *record = as_shared_reference(record);
            }
        } else if !(record.shared || record.custom || record.urn.is_root()) {
            let least = Record::new(record.urn.clone(), record.type_token.clone(), false);
            lock(&self.notes.groupings)
                .insert(record.urn.clone(), Record { parent: record.parent.clone(), ..least });
        }
        Ok(ownership)
    }

    /// Providers, lookups and components have no object of their own, so they can serve shared resources too.
    fn ownership_of(&self, state: &RunState, goal: &Goal) -> Result<Ownership> {
        let (sharing, record) = (&self.run.options.sharing, &goal.record);
        let of = |urn: &Urn| state.declared.get(urn).map(|declared| &declared.ownership);
        let is_shared = sharing.selection.names(goal.urn())
            || record.parent.as_ref().and_then(of).is_some_and(|parent| parent.is_shared);
        let edges = record.edges().chain(goal.provider.iter().map(|urn| (Edge::Parent, urn)));
        let mut edges = edges.filter(|(edge, _)| record.custom || is_shared || *edge == Edge::Parent);
        let needed = edges.find_map(|(edge, urn)| {
            let is_grouping = edge != Edge::Parent && lock(&self.notes.groupings).contains_key(urn);
            if is_grouping { Some(urn.clone()) } else { of(urn)?.dedicated.clone() }
        });
        match needed {
            Some(need) if is_shared && !self.run.is_observing() => {
                let (name, need) = (goal.urn().name(), need.name());
                let hint = format!(
                    "add `{need}` to `shared.resources` in Purlin.yaml, or make `{name}` do without it"
                );
                Err(err!("the shared resource `{name}` depends on `{need}`, which is dedicated").hint(hint))
            }
            // If a lookup's id is still unknown in an update, the id comes from a dedicated resource.
            _ if !is_shared
                && (is_managed(record) || !self.run.is_preview() && goal.role == Role::Read(None)) =>
            {
                Ok(Ownership { is_shared, dedicated: Some(goal.urn().clone()) })
            }
            dedicated => Ok(Ownership { is_shared, dedicated }),
        }
    }

    /// The stored resources that are shared, or that were when they were last updated.
    fn stored_shared(&self) -> &HashSet<Urn> {
        self.notes.shared_in_base.get_or_init(|| {
            let Run { base, options, .. } = &*self.run;
            let marked = base.records.iter().filter(|record| record.shared).map(|record| &record.urn);
            options.sharing.selection.members(base).into_iter().chain(marked).cloned().collect()
        })
    }

    /// Whether a record that this stack still manages stands for an object that the shared stack has taken over.
    pub fn is_handed_over(&self, state: &RunState, id: RecordId) -> bool {
        let (Some(owner), record) = (&self.run.options.sharing.owner, state.ledger.record(id)) else {
            return false;
        };
        let Some(twin) = owner.shared_record_of(record).filter(|_| !record.external) else { return false };
        if is_copy(twin, record) {
            return true;
        }
        // The shared stack ran its own create, which may have reached this very object.
        let ours = state.ledger.provider_of(id).map(|provider| state.ledger.record(provider));
        let Some((ours, theirs)) = ours.zip(owner.provider_of(twin)) else { return false };
        let objects = [record, twin].map(|record| self.run.describe_record(record.clone()));
        let locations = [ours, theirs].map(|provider| self.run.host.locate(provider));
        let [a, b] = [(0, ours), (1, theirs)].map(|(side, provider)| Located {
            facts: &objects[side].facts,
            settings: &provider.inputs,
            location: &locations[side],
        });
        let place = identity::place(a, b, true);
        let by_facts = identity::by_facts(&objects[0], &objects[1], &place);
        !matches!(place, Place::Different(_))
            && matches!(
                by_facts.or_else(|| identity::by_records(record, twin, &place)),
                Some(Identity::Same(_))
            )
    }

    /// Whether a replaced object is kept because other stacks still use it. If it is, the user is warned.
    pub fn keep_for_other_stacks(&self, record: &Record) -> bool {
        let users = self.run.options.sharing.users_of_replaced(record);
        let Some(first) = users.first() else { return false };
        let (name, id) = (record.urn.name(), record.id_or_empty());
        let message = format!("the old `{name}` ({id}) is kept, since {}", still_use_it(&users));
        let hint = format!("after `purlin up --stack {first}`, the next update of this stack deletes it");
        self.run.events.say(Diagnostic::warning(message).hint(hint).about(&record.urn));
        true
    }

    /// A delete ahead of a replacement cannot wait for other stacks to move.
    pub fn refusal_to_delete_first(&self, record: &Record) -> Option<Error> {
        let sharing = &self.run.options.sharing;
        let users = [sharing.users_of(record), sharing.users_of_replaced(record)].concat();
        let first = users.first().filter(|_| !record.retain_on_delete)?;
        let (name, users) = (record.urn.name(), still_use_it(&users));
        let message =
            format!("the shared resource `{name}` would be deleted ahead of a replacement, but {users}");
        let hint = format!(
            "let the new one exist beside the old, with another name and without `deleteBeforeReplace`, or first update {first} to a program without `{name}`"
        );
        Some(Error::new(message).hint(hint).about(&record.urn))
    }

    /// Why the object of a record that is no longer wanted may not be deleted.
    pub fn refusal_to_delete(&self, state: &RunState, id: RecordId) -> Option<Error> {
        let (sharing, record) = (&self.run.options.sharing, state.ledger.record(id));
        let (name, users) = (record.urn.name(), sharing.users_of(record));
        if let Some(first) = users.first()
            && !self.is_handed_over(state, id)
        {
            let hint = format!(
                "first update each such stack to a program without `{name}`, as with `purlin up --stack {first}`, or destroy it"
            );
            let message =
                format!("the shared resource `{name}` would be deleted, but {}", still_use_it(&users));
            return Some(Error::new(message).hint(hint).about(&record.urn));
        }
        let owner = &sharing.owner.as_ref()?.name;
        (self.is_still_own(record) && !self.is_handed_over(state, id)).then(|| {
            err!("`{name}` is now shared, so this stack does not delete the one that it made")
                .hint(format!(
                    "run `purlin up --stack {owner}` and update this stack, or take it out of `shared.resources` to have it deleted"
                ))
                .about(&record.urn)
        })
    }

    /// Refuses to update an object that the shared stack has taken over, even if this checkout does not list
    /// it as shared.
    pub fn refuse_if_handed_over(&self, id: RecordId) -> Result<()> {
        let state = self.run.state();
        let (Some(owner), record) = (&self.run.options.sharing.owner, state.ledger.record(id)) else {
            return Ok(());
        };
        if !self.is_handed_over(&state, id) || !owner.shared_record_of(record).is_some_and(|twin| twin.shared)
        {
            return Ok(());
        }
        let (name, urn) = (record.urn.name(), record.urn.quoted());
        let hint = format!(
            "list it under `shared` in Purlin.yaml, or give this stack a new one with --replace {urn}"
        );
        Err(err!("`{name}` would be updated, but the stack {} has taken its object over", owner.name)
            .hint(hint))
    }

    /// For a stack other than the shared one: whether it made this object before the resource became shared.
    pub fn is_still_own(&self, record: &Record) -> bool {
        self.run.options.sharing.owner.is_some()
            && is_managed(record)
            && !record.pending_replacement
            && self.stored_shared().contains(&record.urn)
    }
}

fn still_use_it(stacks: &[&str]) -> String {
    format!("{} still {} it", listed(stacks), if stacks.len() == 1 { "uses" } else { "use" })
}
