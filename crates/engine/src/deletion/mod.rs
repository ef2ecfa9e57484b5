//! The one way in which a record goes, whether ahead of a replacement (`early`) or at the end of a run (`last`).
//!
//! `Holders` gives the verdict on its object, the gate admits the step, and `delete` carries it out.

mod early;
mod last;
mod unreached;

use std::sync::Arc;

use purlin_core::journal::{Effect, RecordId};
use purlin_core::provider::{Failure, Lookup, Object, Provider};
use purlin_core::record::Activity;
use purlin_core::step::Step;
use purlin_core::{Error, Record};

use crate::driver::Driver;
use crate::executor::Executor;
use crate::gate::Gate;
use crate::holders::{Holders, Verdict};
use crate::hooks::Hooks;
use crate::identity::Identities;
use crate::orphans::Orphans;
use crate::providers::Providers;
use crate::record_locks::RecordLocks;
use crate::records::{mark_deleted, store_object, written_at};
use crate::refresh::Refresher;
use crate::run::Run;
use crate::sharing::SharedResources;
use crate::state::RunResult;

/// Deletes objects, ahead of a replacement or at the end of a run.
pub(crate) struct Deleter {
    pub run: Arc<Run>,
    pub providers: Arc<Providers>,
    pub sharing: Arc<SharedResources>,
    pub identities: Arc<Identities>,
    pub holders: Arc<Holders>,
    pub gate: Arc<Gate>,
    pub hooks: Arc<Hooks>,
    pub executor: Arc<Executor>,
    pub refresher: Arc<Refresher>,
    pub orphans: Arc<Orphans>,
    pub locks: Arc<RecordLocks>,
}

struct Deletion {
    id: RecordId,
    step: Step,
    verdict: Verdict,
    /// Applied once the object is gone.
    effect: Effect,
}

impl Deleter {
    #[tracing::instrument(skip_all, fields(urn = %step.urn()))]
    async fn delete(&self, Deletion { id, step, verdict, effect }: Deletion) -> RunResult {
        let admitted = self.gate.admit_deletion(id, step, &verdict).await?;
        let step = Step::clone(&admitted);
        self.hooks.run_hooks_before(&admitted).await?;
        if let Some(explanation) = verdict.explanation() {
            self.run.events.say(explanation.clone());
        }
        let provider = if verdict.needs_call() { self.provider_for_delete(id).await? } else { None };
        let provider = match provider {
            Some(provider) if !self.has_gone_already(id, provider.as_ref()).await? => provider,
            _ => {
                let correction = self.inform_keeper(&step.record, &verdict);
                self.run.commit(correction.into_iter().chain([effect]).collect())?;
                return self.executor.conclude(None, None, step, None).await;
            }
        };
        let mut permit = self.run.permit(step.record.type_token.as_str()).await?;
        self.run.refuse_if_halted()?;
        for (lookalike, _) in self.owners_among(verdict.lookalikes()) {
            self.refresher.watch(lookalike, &step.record)?;
        }
        let (mut number, mut errors) = (None, Vec::new());
        let error = loop {
            let alone = self.locks.lock_for_call(id).await;
            let sharers = self.owners_among(verdict.sharers()).map(|(_, record)| record).collect();
            let announce = || _ = number.get_or_insert_with(|| self.run.announce_start(&step));
            let (mut entry, result) =
                self.executor.attempt_delete(&admitted, provider.as_ref(), sharers, announce).await?;
            entry.extend(self.outcome_of_delete(id, &result, &effect));
            if result.is_ok() {
                let sharers = self.owners_among(verdict.sharers());
                entry.extend(sharers.map(|(id, record)| mark_deleted(id, &record)));
            }
            self.run.commit(entry)?;
            drop(alone);
            let is_answered = !matches!(result, Err(Failure::Unanswered(_)));
            let Err(error) = result.map_err(Failure::into_error) else { break None };
            let retry;
            (permit, retry) =
                self.executor.consult_error_hooks(permit, &step, &error, &mut errors, is_answered).await?;
            if !retry {
                break Some(error);
            }
        };
        self.executor.conclude(Some(permit), number, step, error).await
    }

    /// Gives the record that keeps an object the values that were written to it last, so that its next diff is true,
    /// and the sources of the object's values, so that it is deleted before them.
    fn inform_keeper(&self, going: &Record, verdict: &Verdict) -> Option<Effect> {
        let keeper = verdict.keeper().filter(|keeper| !self.run.state().ledger.is_removed(*keeper))?;
        let old = self.run.record(keeper);
        let mut record = Record::clone(&old);
        if verdict.is_keeper_outdated() && written_at(&old) < written_at(going) {
            let Record { id, secret_id, inputs, outputs, modified, .. } = going.clone();
            record = Record { id, secret_id, inputs, outputs, modified, ..record };
        }
        for (key, source) in verdict.bindings() {
            let is_known = old.input_sources().any(|(own, _)| own == key);
            if !is_known && record.inputs.get(key) == going.inputs.get(key) {
                if !record.later_dependencies.contains(source) {
                    record.later_dependencies.push(source.clone());
                }
                record.later_property_dependencies.entry(key.clone()).or_default().push(source.clone());
            }
        }
        (record != *old).then(|| Effect::Revise(keeper, record.into()))
    }

    /// The provider to call for a delete. A preview has none.
    async fn provider_for_delete(&self, id: RecordId) -> RunResult<Option<Arc<dyn Provider>>> {
        if self.run.is_preview() {
            return Ok(None);
        }
        let provider = self.run.state().ledger.provider_of(id);
        self.providers.check_place(provider).await?;
        match self.providers.stored_driver(id).await? {
            Driver::Plugin(provider) => Ok(Some(provider)),
            _ => Err(Error::new("its provider's stored configuration has unknown values").into()),
        }
    }

    /// Whether another record's delete has taken the object. If that is only possible, a read settles it.
    async fn has_gone_already(&self, id: RecordId, provider: &dyn Provider) -> RunResult<bool> {
        let record = self.run.record(id);
        if record.pending_replacement || !self.refresher.was_cut_off(id, Activity::Deleting) {
            return Ok(record.pending_replacement);
        }
        let read = self.run.try_ask(record.type_token.as_str(), provider.read(Lookup::of(&record))).await?;
        Ok(read.is_some_and(|found| found.is_none()))
    }

    /// Returns `effect` if the object is gone. After a partial delete, it records what is left of the object.
    fn outcome_of_delete(
        &self,
        id: RecordId,
        result: &Result<(), Failure>,
        effect: &Effect,
    ) -> Option<Effect> {
        match result {
            Ok(()) => Some(effect.clone()),
            Err(Failure::Partial(_, remains)) if !remains.outputs.is_empty() => {
                let mut record = Record::clone(&self.run.record(id));
                let remains =
                    Object { id: None, init_errors: record.init_errors.clone(), ..Object::clone(remains) };
                store_object(&self.run.events, &mut record, remains);
                Some(Effect::Revise(id, record.into()))
            }
            Err(_) => None,
        }
    }

    /// Those of the records that still claim to manage an object.
    fn owners_among(&self, ids: &[RecordId]) -> impl Iterator<Item = (RecordId, Arc<Record>)> {
        let present = ids.iter().filter(|id| !self.run.state().ledger.is_removed(**id));
        let records = present.map(|id| (*id, self.run.record(*id)));
        records.filter(|(_, record)| !record.external && !record.pending_replacement)
    }
}
