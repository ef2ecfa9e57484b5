//! The shared stack: it skips what is dedicated, and names the stacks that must follow a replacement.

use purlin_core::program::Alias;
use purlin_core::step::{Op, Step};
use purlin_core::{Diagnostic, Record, Urn, listed};
use purlin_planner::sharing::is_managed;

use super::SharedResources;
use crate::state::{Declared, RunState};

impl SharedResources {
    /// `state move` takes a resource out of its component, so the shared stack needs an alias to recognise it.
    pub fn alias_of_moved(&self, urn: &Urn) -> Option<Alias> {
        if !self.run.options.sharing.is_owner {
            return None;
        }
        let (bare, state) = (Urn::new(&self.run.stack, None, urn.type_name(), urn.name()), self.run.state());
        let id = state.ledger.find(&bare).filter(|id| !state.owners.contains_key(id))?;
        (is_managed(state.ledger.record(id)) && !state.ledger.record(id).shared).then_some(Alias::Urn(bare))
    }

    /// The outputs that come from dedicated resources are never stored, so they are no change.
    pub fn has_only_dedicated_unknowns(&self, state: &RunState) -> bool {
        let is_changing = |declared: &Declared| declared.ownership.is_shared && declared.progress.is_change();
        self.run.options.sharing.is_owner && !state.declared.values().any(is_changing)
    }

    /// Like `--target`, an update of the shared stack deletes nothing that is dedicated.
    pub fn spares_as_dedicated(&self, record: &Record) -> bool {
        self.run.options.sharing.is_owner
            && is_managed(record)
            && !record.shared
            && !self.stored_shared().contains(&record.urn)
    }

    pub fn list_skipped(&self) {
        let state = self.run.state();
        let is_dedicated = |urn: &&Urn| state.declared[*urn].ownership.dedicated.as_ref() == Some(*urn);
        let mut names = Vec::from_iter(state.declared.keys().filter(is_dedicated).map(Urn::name));
        names.sort_unstable();
        if self.run.options.sharing.is_owner && !names.is_empty() {
            self.run.events.say(Diagnostic::info(format!("Skipped as dedicated: {}", listed(&names))));
        }
    }

    pub fn warn_users_of_replacement(&self, step: &Step) {
        let replaced = step.old.as_ref().filter(|_| matches!(step.op, Op::Replace | Op::ImportReplacement));
        let users = replaced.map(|old| self.run.options.sharing.users_of(old)).unwrap_or_default();
        if let Some(first) = users.first() {
            let (name, users) = (step.urn().name(), listed(&users));
            let message = format!("the shared resource `{name}` is replaced, so {users} must follow");
            let hint = format!("the old one stays until each has been updated: purlin up --stack {first}");
            self.run.events.say(Diagnostic::warning(message).hint(hint).about(step.urn()));
        }
    }
}
