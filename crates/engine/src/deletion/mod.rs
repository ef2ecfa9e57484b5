//! The one way in which a record goes, whether ahead of a replacement (`early`) or at the end of a run (`last`).
//!
//! `holders` gives the verdict on its object, the gate admits the step, and `delete` carries it out.

mod early;
mod explanations;
mod holders;
mod identity;
mod last;
mod watch;

use std::sync::Arc;

pub(crate) use early::{Evictions, probe_of};
pub(crate) use holders::Verdict;
pub(crate) use identity::Lookalikes;
use purlin_core::journal::{Effect, RecordId};
use purlin_core::program::Fault;
use purlin_core::provider::{Failure, Lookup, Object, Provider};
use purlin_core::record::Activity;
use purlin_core::step::Step;
use purlin_core::{Error, Record};
pub(crate) use watch::Watch;

use self::holders::written_at;
use crate::placement::emptying;
use crate::providers::Driver;
use crate::run::{Attempt, Run, absorb};

struct Deletion {
    id: RecordId,
    step: Step,
    verdict: Verdict,
    /// Applied once the object is gone.
    effect: Effect,
}

impl Run {
    async fn delete(&self, Deletion { id, step, verdict, effect }: Deletion) -> Attempt {
        let admitted = self.admit_deletion(id, step, &verdict).await?;
        let step = Step::clone(&admitted);
        self.run_hooks_before(&admitted).await?;
        if let Some(explanation) = verdict.explanation() {
            self.events.say(explanation.clone());
        }
        let provider = if verdict.needs_call() { self.deleter_for(id).await? } else { None };
        let provider = match provider {
            Some(provider) if !self.has_gone_already(id, provider.as_ref()).await? => provider,
            _ => {
                let correction = verdict.outdated().and_then(|keeper| self.hand_down(&step.record, keeper));
                self.commit(correction.into_iter().chain([effect]).collect())?;
                return self.conclude(None, None, step, None).await;
            }
        };
        let mut permit = self.permit(step.record.type_token.as_str()).await?;
        self.refuse_if_halted()?;
        for (lookalike, _) in self.owners_among(verdict.lookalikes()) {
            self.watch(lookalike, &step.record)?;
        }
        let (mut number, mut errors) = (None, Vec::new());
        let error = loop {
            let sharers = self.owners_among(verdict.sharers()).map(|(_, record)| record).collect();
            let announce = || _ = number.get_or_insert_with(|| self.announce_start(&step));
            let (mut entry, result) =
                self.attempt_delete(&admitted, provider.as_ref(), sharers, announce).await?;
            entry.extend(self.outcome_of_delete(id, &result, &effect));
            if result.is_ok() {
                entry.extend(self.owners_among(verdict.sharers()).map(|(id, record)| emptying(id, &record)));
            }
            self.commit(entry)?;
            let is_answered = !matches!(result, Err(Failure::Unanswered(_)));
            let Err(error) = result.map_err(Failure::into_error) else { break None };
            let retry;
            (permit, retry) =
                self.consult_error_hooks(permit, &step, &error, &mut errors, is_answered).await?;
            if !retry {
                break Some(error);
            }
        };
        self.conclude(Some(permit), number, step, error).await
    }

    /// Gives the record that keeps an object the values that were written to it last, so that its next diff is true.
    fn hand_down(&self, writer: &Record, keeper: RecordId) -> Option<Effect> {
        let Record { id, inputs, outputs, modified, .. } = writer.clone();
        let old = self.record(keeper);
        let record = Record { id, inputs, outputs, modified, ..Record::clone(&old) };
        (written_at(&old) < written_at(writer)).then(|| Effect::Revise(keeper, record.into()))
    }

    /// The provider to call for a delete. A preview has none.
    async fn deleter_for(&self, id: RecordId) -> Attempt<Option<Arc<dyn Provider>>> {
        if self.is_preview() {
            return Ok(None);
        }
        let provider = self.books().ledger.provider_of(id);
        self.check_account(provider).await?;
        match self.stored_driver(id).await? {
            Driver::Plugin(provider) => Ok(Some(provider)),
            _ => Err(Error::new("its provider's stored configuration has unknown values").into()),
        }
    }

    /// Whether another record's delete has taken the object. If that is only possible, a read settles it.
    async fn has_gone_already(&self, id: RecordId, provider: &dyn Provider) -> Attempt<bool> {
        let record = self.record(id);
        if record.pending_replacement || !self.was_cut_off(id, Activity::Deleting) {
            return Ok(record.pending_replacement);
        }
        match self.ask(record.type_token.as_str(), provider.read(Lookup::of(&record))).await {
            Err(Fault::Error(_)) => Ok(false),
            found => Ok(found?.is_none()),
        }
    }

    /// `effect` if the object is gone, and else what the provider says is left of it.
    fn outcome_of_delete(
        &self,
        id: RecordId,
        result: &Result<(), Failure>,
        effect: &Effect,
    ) -> Option<Effect> {
        match result {
            Ok(()) => Some(effect.clone()),
            Err(Failure::Partial(_, remains)) if !remains.outputs.is_empty() => {
                let mut record = Record::clone(&self.record(id));
                let remains =
                    Object { id: None, init_errors: record.init_errors.clone(), ..Object::clone(remains) };
                absorb(&self.events, &mut record, remains);
                Some(Effect::Revise(id, record.into()))
            }
            Err(_) => None,
        }
    }

    /// Those of the records that still claim to manage an object.
    fn owners_among(&self, ids: &[RecordId]) -> impl Iterator<Item = (RecordId, Arc<Record>)> {
        let present = ids.iter().filter(|id| !self.books().ledger.is_removed(**id));
        present
            .map(|id| (*id, self.record(*id)))
            .filter(|(_, record)| !record.external && !record.pending_replacement)
    }
}
