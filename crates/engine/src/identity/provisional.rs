//! Which records have stood side by side in an update that finished. The user then meant them as two.

use std::collections::HashSet;

use purlin_core::Record;
use purlin_core::identity::Nature;
use purlin_core::journal::{Effect, Entry};
use purlin_planner::identity::signs;

use super::Identities;
use crate::state::RunResult;

impl Identities {
    /// Whether a write may bring a record onto the object of one that is about to be dropped. `old` is for an update.
    pub fn may_be_mistaken(&self, old: Option<&Record>, new: &Record) -> bool {
        let stored_types = self.cache.stored_types.get_or_init(|| {
            HashSet::from_iter(self.run.base.records.iter().map(|record| record.type_token.clone()))
        });
        if !new.has_object() || !stored_types.contains(&new.type_token) {
            return false;
        }
        match (self.run.host.identify(new).nature, old) {
            (Nature::Minted | Nature::Part | Nature::Virtual, _) => false,
            (_, None) => true,
            (_, Some(old)) if old.provisional => true,
            (Nature::Unknown, Some(old)) => {
                !signs::includes(&signs::leaves(&new.inputs), &signs::spelled_in_id(old))
            }
            (nature, Some(old)) => nature != self.run.host.identify(old).nature,
        }
    }

    /// Clears the provisional marks after a successful update, for each type that has no undeclared record left.
    pub fn confirm_provisional(&self) -> RunResult {
        let mut state = self.run.state();
        let provisional =
            Vec::from_iter(state.ledger.ids().filter(|id| state.ledger.record(*id).provisional));
        if provisional.is_empty() || state.failure.is_some() || self.run.halt.is_cancelled() {
            return Ok(());
        }
        let leftovers = state.ledger.ids().map(|id| (id, state.ledger.record(id)));
        let leftovers = leftovers.filter(|(id, record)| record.condemned || !state.owners.contains_key(id));
        let open_types = HashSet::<_>::from_iter(leftovers.map(|(_, record)| &record.type_token));
        let mut entry = Entry::new();
        for id in provisional {
            let record = state.ledger.record(id);
            if !open_types.contains(&record.type_token) {
                entry.push(Effect::Revise(id, Record { provisional: false, ..Record::clone(record) }.into()));
            }
        }
        self.run.commit_in(&mut state, entry)
    }
}
