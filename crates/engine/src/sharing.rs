//! What the shared stack and the others have in common: which resources are shared, and what may be deleted.

use std::collections::HashSet;

use purlin_core::identity::Identity;
use purlin_core::journal::RecordId;
use purlin_core::program::Role;
use purlin_core::record::Edge;
use purlin_core::{Diagnostic, Error, Record, Result, Urn, listed};
use purlin_planner::identity::{self, Place, Vantage};
use purlin_planner::sharing::{is_copy, is_managed};

use crate::books::Books;
use crate::borrow::as_borrowed;
use crate::declare::Goal;
use crate::run::Run;

#[derive(Clone, Default)]
pub(crate) struct Allegiance {
    /// It is named as shared, or is below something that is.
    pub is_shared: bool,
    /// The dedicated resource that it is or that it needs, and that the shared stack therefore lacks.
    pub dedicated: Option<Urn>,
}

impl Run {
    /// Marks a goal as shared or not. Outside the shared stack, a shared object is only borrowed.
    pub(crate) fn swear_in(&self, books: &mut Books, goal: &mut Goal) -> Result<Allegiance> {
        if !self.settings.sharing.is_on() {
            return Ok(Allegiance::default());
        }
        let (allegiance, record) = (self.allegiance_of(books, goal)?, &mut goal.record);
        record.shared = allegiance.is_shared && !record.external && !record.type_token.is_provider();
        if record.shared && !self.settings.sharing.is_owner {
            record.protect = false;
            if record.custom {
                *record = as_borrowed(record);
            }
        } else if !(record.shared || record.custom || record.urn.is_root()) {
            let least = Record::new(record.urn.clone(), record.type_token.clone(), false);
            books.groupings.insert(record.urn.clone(), Record { parent: record.parent.clone(), ..least });
        }
        Ok(allegiance)
    }

    /// Providers, lookups and components have no object of their own, so they can serve shared resources too.
    fn allegiance_of(&self, books: &Books, goal: &Goal) -> Result<Allegiance> {
        let (sharing, record) = (&self.settings.sharing, &goal.record);
        let of = |urn: &Urn| books.declared.get(urn).map(|declared| &declared.allegiance);
        let is_shared = sharing.selection.names(goal.urn())
            || record.parent.as_ref().and_then(of).is_some_and(|parent| parent.is_shared);
        let edges = record.edges().chain(goal.provider.iter().map(|urn| (Edge::Parent, urn)));
        let mut edges = edges.filter(|(edge, _)| record.custom || is_shared || *edge == Edge::Parent);
        let needed = edges.find_map(|(edge, urn)| {
            let is_grouping = edge != Edge::Parent && books.groupings.contains_key(urn);
            if is_grouping { Some(urn.clone()) } else { of(urn)?.dedicated.clone() }
        });
        match needed {
            Some(need) if is_shared && !self.is_observing() => {
                let (name, need) = (goal.urn().name(), need.name());
                Err(Error::new(format!(
                    "the shared resource `{name}` depends on `{need}`, which is dedicated"
                ))
                .hint(format!(
                    "add `{need}` to `shared.resources` in Purlin.yaml, or make `{name}` do without it"
                )))
            }
            // A lookup whose id never becomes known has it from something dedicated.
            _ if !is_shared
                && (is_managed(record) || !self.is_preview() && goal.role == Role::Read(None)) =>
            {
                Ok(Allegiance { is_shared, dedicated: Some(goal.urn().clone()) })
            }
            dedicated => Ok(Allegiance { is_shared, dedicated }),
        }
    }

    /// The stored resources that are shared, or that were when they were last updated.
    pub(crate) fn stored_shared(&self) -> &HashSet<Urn> {
        self.shared_in_base.get_or_init(|| {
            let marked = self.base.records.iter().filter(|record| record.shared).map(|record| &record.urn);
            self.settings.sharing.selection.members(&self.base).into_iter().chain(marked).cloned().collect()
        })
    }

    /// Whether a record that this stack still manages stands for an object that the shared stack has taken over.
    pub(crate) fn is_handed_over(&self, books: &Books, id: RecordId) -> bool {
        let (Some(owner), record) = (&self.settings.sharing.owner, books.ledger.record(id)) else {
            return false;
        };
        let Some(twin) = owner.lending(record).filter(|_| !record.external) else { return false };
        if is_copy(twin, record) {
            return true;
        }
        // The shared stack made its own, and the create found this one.
        let ours = books.ledger.provider_of(id).map(|provider| books.ledger.record(provider));
        let Some((ours, theirs)) = ours.zip(owner.provider_of(twin)) else { return false };
        let objects = [record, twin].map(|record| self.describe_record(record.clone()));
        let locations = [ours, theirs].map(|provider| self.host.locate(provider));
        let [a, b] = [(0, ours), (1, theirs)].map(|(side, provider)| Vantage {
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

    /// Whether a replaced object stays for the sake of stacks that have yet to move off it. If so, this says so.
    pub(crate) fn keep_for_stragglers(&self, record: &Record) -> bool {
        let users = self.settings.sharing.stragglers_of(record);
        let Some(first) = users.first() else { return false };
        let verb = if users.len() == 1 { "uses" } else { "use" };
        let message = format!(
            "the old `{}` ({}) is kept, since {} still {verb} it",
            record.urn.name(),
            record.id_or_empty(),
            listed(&users)
        );
        let hint = format!("after `purlin up --stack {first}`, the next update of this stack deletes it");
        self.events.say(Diagnostic::warning(message).hint(hint).about(&record.urn));
        true
    }

    /// A delete ahead of a replacement cannot wait for other stacks to move.
    pub(crate) fn bar_to_deleting_first(&self, record: &Record) -> Option<Error> {
        let sharing = &self.settings.sharing;
        let users = [sharing.users_of(record), sharing.stragglers_of(record)].concat();
        let first = users.first().filter(|_| !record.retain_on_delete)?;
        let (name, verb) = (record.urn.name(), if users.len() == 1 { "uses" } else { "use" });
        let message = format!(
            "the shared resource `{name}` would be deleted ahead of a replacement, but {} still {verb} it",
            listed(&users)
        );
        let hint = format!(
            "let the new one exist beside the old, with another name and without `deleteBeforeReplace`, or first update {first} to a program without `{name}`"
        );
        Some(Error::new(message).hint(hint).about(&record.urn))
    }

    /// Why the object of a record that is no longer wanted may not be deleted.
    pub(crate) fn bar_to_deleting(&self, books: &Books, id: RecordId) -> Option<Error> {
        let (sharing, record) = (&self.settings.sharing, books.ledger.record(id));
        let (name, users) = (record.urn.name(), sharing.users_of(record));
        if let Some(first) = users.first().filter(|_| !self.is_handed_over(books, id)) {
            let verb = if users.len() == 1 { "uses" } else { "use" };
            let hint = format!(
                "first update each such stack to a program without `{name}`, as with `purlin up --stack {first}`, or destroy it"
            );
            let message = format!(
                "the shared resource `{name}` would be deleted, but {} still {verb} it",
                listed(&users)
            );
            return Some(Error::new(message).hint(hint).about(&record.urn));
        }
        let owner = &sharing.owner.as_ref()?.name;
        (self.is_still_own(record) && !self.is_handed_over(books, id)).then(|| {
            Error::new(format!("`{name}` is now shared, so this stack does not delete the one that it made"))
                .hint(format!(
                    "run `purlin up --stack {owner}` and update this stack, or take it out of `shared.resources` to have it deleted"
                ))
                .about(&record.urn)
        })
    }

    /// The settings at hand may not say that a resource is shared, and its object is the shared stack's all the same.
    pub(crate) fn refuse_if_handed_over(&self, id: RecordId) -> Result<()> {
        let books = self.books();
        let (Some(owner), record) = (&self.settings.sharing.owner, books.ledger.record(id)) else {
            return Ok(());
        };
        if !self.is_handed_over(&books, id) || !owner.lending(record).is_some_and(|twin| twin.shared) {
            return Ok(());
        }
        let name = record.urn.name();
        Err(Error::new(format!(
            "`{name}` would be updated, but the stack {} has taken its object over",
            owner.name
        ))
        .hint(format!(
            "list it under `shared` in Purlin.yaml, or give this stack a new one with --replace {}",
            record.urn.quoted()
        )))
    }

    /// For a stack other than the shared one: whether it made this object before the resource became shared.
    pub(crate) fn is_still_own(&self, record: &Record) -> bool {
        self.settings.sharing.owner.is_some()
            && is_managed(record)
            && !record.pending_replacement
            && self.stored_shared().contains(&record.urn)
    }
}
