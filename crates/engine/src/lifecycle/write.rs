//! The step that creates or updates one object, with its hooks and retries.

use std::sync::Arc;

use purlin_core::Record;
use purlin_core::provider::{Failure, Object, Plan, Proposal};
use purlin_core::step::Step;
use purlin_planner::orphans::Note;

use super::Lifecycle;
use crate::driver::Driver;
use crate::executor::Placement;
use crate::gate::Admitted;
use crate::records::store_object;
use crate::state::RunResult;

/// A create, an update, or the create of a replacement.
pub(crate) struct Write<'a> {
    pub admitted: Admitted,
    pub driver: &'a Driver,
    pub plan: Plan,
    pub placement: Placement,
    /// `None` for an update.
    pub origin: Option<Origin>,
}

/// Where a create's inputs came from.
pub(crate) struct Origin {
    pub note: Note,
    /// For a retry: the record as the program gave it, in case the earlier attempt's name proves to be taken.
    pub fallback: Option<Record>,
}

impl Lifecycle {
    pub(super) async fn write(&self, write: Write<'_>) -> RunResult {
        let Write { mut admitted, driver, mut plan, mut placement, mut origin } = write;
        let (mut step, is_create) = (Step::clone(&admitted), origin.is_some());
        if let Some(provider) = step.record.provider.as_ref()
            && !self.run.is_preview()
        {
            let provider = self.run.state().ledger.find_provider(provider);
            Box::pin(self.providers.check_place(provider)).await?;
        }
        // The old object is gone already, so a halted run still makes its successor, unless it is abandoned.
        let fills_gap = matches!(placement, Placement::IntoGap(_));
        if !fills_gap || !self.run.halt.is_cancelled() {
            self.hooks.run_hooks_before(&admitted).await?;
        }
        let mut name_lock =
            if is_create { Some(self.identities.lock_for_create(&admitted.record).await) } else { None };
        let mut permit = self.run.permit(step.record.type_token.as_str()).await?;
        if !fills_gap || self.run.interrupts.abandon.is_cancelled() {
            self.run.refuse_if_halted()?;
        }
        let mut prior = step.old.clone().filter(|_| !is_create);
        let (mut number, mut placed, mut errors) = (None, None, Vec::new());
        if let Placement::Over(id) = placement
            && !is_create
        {
            self.executor.widen_dependencies(id, &admitted.record)?;
        }
        let error = loop {
            let alone = match placement {
                Placement::Over(id) => Some(self.locks.lock_for_call(id).await),
                _ => None,
            };
            let announce = || _ = number.get_or_insert_with(|| self.run.announce_start(&step));
            let note = origin.as_ref().map(|origin| &origin.note);
            let attempt =
                self.executor.attempt_write(&admitted, driver, prior.as_deref(), &plan, note, announce);
            let (entry, result) = attempt.await?;
            let is_answered = !matches!(result, Err(Failure::Unanswered(_)));
            let is_name_taken = matches!(result, Err(Failure::NameTaken(_)));
            let (object, error) = match result {
                Ok(object) => (Some(object), None),
                Err(Failure::Partial(error, object)) => (Some(*object), Some(error)),
                Err(failure) => (None, Some(failure.into_error())),
            };
            if let Some(object) = object {
                let proposal = Proposal { prior: prior.as_deref(), wanted: &admitted.record };
                step.record = Arc::new(self.record_after(proposal, object, error.is_some()));
                let id = self.executor.place(&admitted, entry, &step.record, placement)?;
                self.providers.install(id, driver, &step.record);
                if is_create && self.run.is_preview() {
                    self.run.state().forecasts.insert(id);
                }
                placed = Some(id);
            } else {
                self.run.commit(entry)?;
            }
            drop(alone);
            let Some(mut error) = error else { break None };
            if let Some(origin) = origin.as_mut()
                && is_name_taken
                && placed.is_none()
            {
                drop((permit, name_lock));
                let will_be_free = self.identities.delete_in_the_way(&admitted.record).is_some();
                let renamed = Box::pin(self.rename_retry(driver, origin, &admitted)).await;
                let is_renamed = renamed.is_some();
                if let Some(fresh) = renamed {
                    (admitted, plan) = fresh;
                }
                name_lock = Some(self.identities.lock_for_create(&admitted.record).await);
                permit = self.run.permit(step.record.type_token.as_str()).await?;
                if (is_renamed || will_be_free) && !self.run.halt.is_cancelled() {
                    continue;
                }
                error = self.explain_clash(&admitted.record, error);
            }
            let retry;
            (permit, retry) =
                self.executor.consult_error_hooks(permit, &step, &error, &mut errors, is_answered).await?;
            if !retry {
                break Some(error);
            }
            // If the failed create left an object, the retry updates it. A second create would leak it.
            if let Some(id) = placed {
                (prior, placement) = (Some(step.record.clone()), Placement::Over(id));
                plan = driver.plan(prior.as_deref(), &admitted.record).await?;
            }
        };
        let raced_with = name_lock.and_then(|name_lock| name_lock.raced_with());
        if let (Some(id), Some(deleted), Driver::Plugin(provider)) = (placed, raced_with, driver)
            && !self.run.is_preview()
            && provider.can_read(&step.record).await.unwrap_or(false)
        {
            self.refresher.watch(id, &deleted)?;
        }
        if let Some(id) = placed
            && error.is_none()
        {
            self.refresher.lift_doubts(id)?;
        }
        let concluded = self.executor.conclude(Some(permit), number, step, error).await;
        if let Some(id) = placed
            && is_create
        {
            let settled = self.orphans.settle_by_id(id, self.orphans.orphans_of(admitted.urn()), true).await;
            return concluded.and(settled.map(drop));
        }
        concluded
    }

    fn record_after(&self, proposal: Proposal<'_>, mut object: Object, failed: bool) -> Record {
        let mut record = proposal.wanted.clone();
        if failed && object.init_errors.is_empty() {
            object.init_errors.push("the operation did not finish".into());
        }
        if let Some(prior) = proposal.prior {
            record.views = prior.views.clone();
            object.id = object.id.filter(|_| object.id_follows_updates).or_else(|| prior.id.clone());
            if failed {
                // The old inputs stay, so that the next run sees the same difference and tries again.
                purlin_core::value::carry_secrets(&record.inputs, &mut object.outputs);
                record.inputs = prior.inputs.clone();
                record.add_dependencies_of(prior);
            }
        }
        if !object.view_steps.is_empty() {
            let mut state = self.run.state();
            state.view_steps.entry(record.urn.clone()).or_default().extend(object.view_steps.iter().cloned());
        }
        store_object(&self.run.events, &mut record, object);
        record.folder = self.run.host.identify(&record).folder;
        record.provisional = self.identities.may_be_mistaken(proposal.prior, &record);
        record.modified = self.run.now();
        record.created = record.created.or_else(|| record.modified.clone());
        record
    }
}
