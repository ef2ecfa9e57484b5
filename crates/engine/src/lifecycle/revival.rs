//! A replaced object that has not been deleted yet is taken back when the program returns to it.

use std::collections::HashMap;
use std::sync::Arc;

use purlin_core::identity::Identity;
use purlin_core::journal::RecordId;
use purlin_core::provider::Lookup;
use purlin_core::step::ReplaceReason;
use purlin_core::value::carry_secrets;
use purlin_core::{Error, Record, Snapshot, Urn};
use purlin_planner::change::Change;
use purlin_planner::identity::{self, signs};

use super::adopt::{Adoption, Source};
use super::{Assessment, Lifecycle};
use crate::driver::Driver;
use crate::goal::{Goal, Prior};
use crate::records::store_object;
use crate::state::RunResult;

const MAY_BE_OVERWRITTEN: &str = "a replacement may have overwritten this object";

/// The replaced objects that earlier runs left, oldest first.
pub(crate) struct Replaced(HashMap<Urn, Vec<RecordId>>);

impl Replaced {
    pub fn new(base: &Snapshot) -> Self {
        let mut by_urn: HashMap<_, Vec<_>> = HashMap::new();
        for (position, record) in base.records.iter().enumerate() {
            if is_replaced_object(record) {
                by_urn.entry(record.urn.clone()).or_default().push(RecordId(position));
            }
        }
        for ids in by_urn.values_mut() {
            ids.sort_by_key(|id| &base.records[id.0].created);
        }
        Self(by_urn)
    }
}

fn is_replaced_object(record: &Record) -> bool {
    record.condemned && !record.external && identity::holds_object(record)
}

/// Whether an earlier object will do for a replacement. The other reasons explicitly ask for a new object.
pub(crate) fn allows_revival(reason: &ReplaceReason) -> bool {
    matches!(
        reason,
        ReplaceReason::Properties(_) | ReplaceReason::ProviderChanged | ReplaceReason::AlreadyDeleted
    )
}

impl Lifecycle {
    /// An earlier object of the resource that exists, and that at most an update would fit to the goal.
    pub(super) async fn find_replaced(
        &self,
        goal: &Goal,
        driver: &Driver,
        draft: &Record,
    ) -> RunResult<Option<Adoption<'_>>> {
        let Driver::Plugin(provider) = driver else { return Ok(None) };
        for id in self.replaced_objects_of(goal) {
            let lock = self.locks.lock(Some(id)).await;
            let prior = Prior { id, record: self.run.record(id) };
            let is_intact = {
                let state = self.run.state();
                !state.ledger.is_removed(id)
                    && !state.pending.is_doubted(id)
                    && is_replaced_object(&prior.record)
            };
            if !is_intact
                || self.providers.provider_changed(goal, driver, &prior).await?
                || self.fit(goal, driver, draft, &prior.record).await?.is_none()
            {
                continue;
            }
            let (mut found, token) = (Record::clone(&prior.record), draft.type_token.as_str());
            if self.run.ask(token, provider.can_read(&found)).await? {
                let Some(mut object) = self.run.ask(token, provider.read(Lookup::of(&found))).await? else {
                    continue;
                };
                if let Some(mut inputs) = object.inputs.take() {
                    carry_secrets(&found.inputs, &mut inputs);
                    found.inputs = inputs;
                }
                store_object(&self.run.events, &mut found, object);
            } else if found.deleted_with.is_some() {
                // The object may have been deleted with its `deletedWith` resource, and no read can check that.
                continue;
            } else {
                match self.likeness_to_successor(id, goal).await? {
                    Some(Identity::Same(_)) => continue,
                    // It is stored with this, so that the update stays due if the run ends first.
                    Some(Identity::Unsure(_)) => found.init_errors.push(MAY_BE_OVERWRITTEN.into()),
                    _ => {}
                }
            }
            if let Some(assessment) = self.fit(goal, driver, draft, &found).await? {
                let source = Source::Replaced { id, _lock: lock };
                return Ok(Some(Adoption { found, assessment, source }));
            }
        }
        Ok(None)
    }

    /// The replacement's create may have been an upsert of the very object that it replaced.
    async fn likeness_to_successor(&self, id: RecordId, goal: &Goal) -> RunResult<Option<Identity>> {
        match goal.prior.filter(|current| identity::holds_object(&self.run.record(*current))) {
            Some(current) => Ok(Some(self.identities.identity_of(id, current).await?)),
            None => Ok(None),
        }
    }

    fn replaced_objects_of(&self, goal: &Goal) -> Vec<RecordId> {
        if self.replaced.0.is_empty() {
            return Vec::new();
        }
        let state = self.run.state();
        let ancestry = &state.declared[goal.urn()].ancestry;
        // An alias may also name a resource that the program still has under that name.
        let is_free = |urn: &&Urn| state.ledger.find(urn).is_none_or(|id| Some(id) == goal.prior);
        let stored = ancestry.prior.iter().map(|(_, urn)| urn);
        let urns = [goal.urn()].into_iter().chain(stored).chain(&ancestry.former_urns);
        let mut urns = Vec::from_iter(urns.filter(is_free));
        urns.sort();
        urns.dedup();
        let ids = urns.into_iter().filter_map(|urn| self.replaced.0.get(urn)).flatten().copied();
        ids.filter(|id| state.ledger.record(*id).type_token == goal.record.type_token).collect()
    }

    /// The change that would make `old` match the goal, or `None` if that takes a replacement.
    async fn fit(
        &self,
        goal: &Goal,
        driver: &Driver,
        draft: &Record,
        old: &Record,
    ) -> RunResult<Option<Assessment>> {
        // Protection would turn the answer "replace" into an error.
        let old = Record { protect: false, ..old.clone() };
        let assessment = self.assess(goal, driver, draft.clone(), &old, None).await?;
        Ok(Some(assessment).filter(|assessment| !matches!(assessment.change, Change::Replace(_))))
    }

    /// For a create whose name is taken. A replaced object may hold data, so it is never deleted to make room.
    pub(super) fn explain_clash(&self, wanted: &Arc<Record>, error: Error) -> Error {
        let wanted = self.run.describe_record(wanted.clone());
        let holder = self.replaced.0.values().flatten().find(|id| {
            let is_present =
                !self.run.state().ledger.is_removed(**id) && is_replaced_object(&self.run.record(**id));
            is_present && signs::may_collide(&self.run.describe_record(self.run.record(**id)), &wanted, &[])
        });
        let Some(holder) = holder.map(|id| self.run.record(*id)) else { return error };
        let hint = format!(
            "an earlier object of `{}` ({}) has that name: it was replaced, and is not deleted until an update finishes\n\
             to take it back, restore the inputs that it had; to have it deleted, first finish an update that does not need its name",
            holder.urn.name(),
            holder.id_or_empty()
        );
        error.each(|diagnostic| diagnostic.hint = Some(hint.clone()))
    }
}
