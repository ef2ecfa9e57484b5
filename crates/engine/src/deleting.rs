//! The step that deletes one object, with its hooks and retries.

use std::sync::Arc;

use purlin_core::Record;
use purlin_core::journal::{Effect, RecordId};
use purlin_core::provider::{Failure, Object, Provider};
use purlin_core::step::Step;

use crate::holders::Holders;
use crate::placement::emptying;
use crate::run::{Attempt, Run, absorb};

/// A delete, or what stands in for one.
pub(crate) struct Deletion {
    pub step: Step,
    /// `None` where only the record goes.
    pub provider: Option<Arc<dyn Provider>>,
    /// Applied once the object is gone.
    pub effect: Effect,
    pub holders: Holders,
}

impl Run {
    pub(crate) async fn delete(&self, Deletion { mut step, provider, effect, holders }: Deletion) -> Attempt {
        step.retained |= holders.keeper.is_some();
        if let Effect::Remove(id) | Effect::Revise(id, _) = &effect {
            self.clear_deletion(*id, &step).await?;
            self.note_deletion(*id, &step);
        }
        self.run_hooks_before(&step).await?;
        if let Some(keeper) = holders.keeper {
            self.explain_keeping(&step.record, keeper);
        }
        let Some(provider) = provider.filter(|_| !self.is_preview() && holders.keeper.is_none()) else {
            self.commit(vec![effect])?;
            return self.conclude(None, None, step, None).await;
        };
        let mut permit = self.permit(step.record.type_token.as_str()).await?;
        self.allow(&step)?;
        self.owners_among(&holders.suspects).try_for_each(|(id, _)| self.cast_doubt(id))?;
        let (mut number, mut errors) = (None, Vec::new());
        let error = loop {
            let sharers = self.owners_among(&holders.sharers).map(|(_, record)| record).collect();
            let announce = || _ = number.get_or_insert_with(|| self.announce_start(&step));
            let (mut entry, result) =
                self.attempt_delete(provider.as_ref(), &step.record, sharers, announce).await?;
            entry.extend(self.outcome_of_delete(&result, &effect));
            if result.is_ok() {
                entry.extend(self.owners_among(&holders.sharers).map(|(id, record)| emptying(id, &record)));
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

    /// `effect` if the object is gone, and else what the provider says is left of it.
    fn outcome_of_delete(&self, result: &Result<(), Failure>, effect: &Effect) -> Option<Effect> {
        match (result, effect) {
            (Ok(()), _) => Some(effect.clone()),
            (Err(Failure::Partial(_, remains)), Effect::Remove(id) | Effect::Revise(id, _))
                if !remains.outputs.is_empty() =>
            {
                let mut record = Record::clone(self.books().ledger.record(*id));
                let remains =
                    Object { id: None, init_errors: record.init_errors.clone(), ..Object::clone(remains) };
                absorb(&self.events, &mut record, remains);
                Some(Effect::Revise(*id, record.into()))
            }
            _ => None,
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
