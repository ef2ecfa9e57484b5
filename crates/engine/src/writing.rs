//! The step that creates or updates one object, with its hooks and retries.

use std::sync::Arc;

use purlin_core::journal::{Effect, RecordId};
use purlin_core::provider::{Failure, Object, Plan, Proposal};
use purlin_core::step::{Op, Step};
use purlin_core::{Diagnostic, Record};

use crate::creation::{Origin, WayOut, is_clash};
use crate::placement::Placement;
use crate::providers::Driver;
use crate::run::{Attempt, Run, absorb, now};

/// A create, an update, or the create of a replacement.
pub(crate) struct Write<'a> {
    pub step: Step,
    pub driver: &'a Driver,
    pub plan: Plan,
    pub placement: Placement,
    /// `None` for an update.
    pub origin: Option<Origin>,
}

impl Run {
    pub(crate) async fn write(&self, write: Write<'_>) -> Attempt {
        let Write { mut step, driver, mut plan, mut placement, mut origin } = write;
        let fills_gap = matches!(placement, Placement::IntoGap(_));
        if !fills_gap {
            self.clear(&step).await?;
        }
        if !fills_gap || !self.halt.is_cancelled() {
            self.run_hooks_before(&step).await?;
        }
        let mut names = if origin.is_some() { self.lock_names(&step.record).await } else { Vec::new() };
        let mut permit = self.permit(step.record.type_token.as_str()).await?;
        if !fills_gap || self.interrupts.abandon.is_cancelled() {
            self.allow(&step)?;
        }
        let (mut wanted, mut errors) = (step.record.clone(), Vec::new());
        let mut prior = step.old.clone().filter(|_| step.op == Op::Update);
        let (mut number, mut placed) = (None, None);
        if let Placement::Over(id) = placement
            && prior.is_some()
        {
            self.widen_dependencies(id, &wanted)?;
        }
        let error = loop {
            let proposal = Proposal { prior: prior.as_deref(), wanted: &wanted };
            let (entry, result) = self
                .attempt_write(driver, proposal, &plan, origin.as_ref(), || {
                    _ = number.get_or_insert_with(|| self.announce_start(&step))
                })
                .await?;
            let is_answered = !matches!(result, Err(Failure::Unanswered(_)));
            let (object, error) = match result {
                Ok(object) => (Some(object), None),
                Err(Failure::Partial(error, object)) => (Some(*object), Some(error)),
                Err(failure) => (None, Some(failure.into_error())),
            };
            if let Some(object) = object {
                step.record = Arc::new(self.record_after(proposal, object, error.is_some()));
                let id = self.place(entry, &step.record, self.reconsider(placement, driver, &step))?;
                self.providers.install(id, driver, &step.record);
                placed = Some(id);
            } else {
                self.commit(entry)?;
            }
            let Some(error) = error else { break None };
            if let Some(origin) =
                origin.as_mut().filter(|_| is_answered && placed.is_none() && is_clash(&error))
            {
                drop((permit, names));
                let way_out = Box::pin(self.avoid_clash(driver, origin, &step, placement)).await;
                names = self.lock_names(&step.record).await;
                permit = self.permit(step.record.type_token.as_str()).await?;
                if let Some(WayOut::Renamed(record, fresh_plan)) = &way_out {
                    (wanted, plan) = (record.clone(), Plan::clone(fresh_plan));
                }
                if way_out.is_some() {
                    continue;
                }
            }
            let retry;
            (permit, retry) =
                self.consult_error_hooks(permit, &step, &error, &mut errors, is_answered).await?;
            if !retry {
                break Some(error);
            }
            // An object that exists already is mended. A second create would leak it.
            if let Some(id) = placed {
                (prior, placement) = (Some(step.record.clone()), Placement::Over(id));
                plan = driver.plan(prior.as_deref(), &wanted).await?;
            }
        };
        drop(names);
        if let Some(id) = placed.filter(|_| error.is_none()) {
            self.lift_doubts(id)?;
        }
        let urn = step.urn().clone();
        let concluded = self.conclude(Some(permit), number, step, error).await;
        if let Some(id) = placed.filter(|_| origin.is_some()) {
            return concluded.and(self.settle_by_id(id, self.orphans_of(&urn), true).await.map(drop));
        }
        concluded
    }

    /// If an update is cut off, its object may already need what only the new inputs name.
    fn widen_dependencies(&self, id: RecordId, wanted: &Record) -> Attempt {
        let old = self.record(id);
        if wanted.property_dependencies == old.property_dependencies
            && wanted.dependencies == old.dependencies
        {
            return Ok(());
        }
        let mut record = Record::clone(&old);
        record.add_dependencies_of(wanted);
        self.commit(vec![Effect::Revise(id, record.into())])
    }

    /// If a replacement turns out to be the old object, its record takes the old one's place and nothing is deleted.
    fn reconsider(&self, placement: Placement, driver: &Driver, step: &Step) -> Placement {
        match (placement, driver, &step.old) {
            (Placement::Beside(id), Driver::Plugin(provider), Some(old))
                if !self.is_preview() && provider.is_same_object(old, &step.record) =>
            {
                let warning =
                    Diagnostic::warning("its replacement is the same object, so that is not deleted");
                self.events
                    .say(warning.hint("set `deleteBeforeReplace` to have it made afresh").about(step.urn()));
                Placement::Over(id)
            }
            _ => placement,
        }
    }

    fn record_after(&self, proposal: Proposal<'_>, mut object: Object, failed: bool) -> Record {
        let mut record = proposal.wanted.clone();
        if failed && object.init_errors.is_empty() {
            object.init_errors.push("the operation did not finish".into());
        }
        if let Some(prior) = proposal.prior {
            object.id = object.id.filter(|_| object.id_follows_updates).or_else(|| prior.id.clone());
            if failed {
                // The old inputs stay, so that the next run sees the same difference and tries again.
                purlin_core::value::carry_secrets(&record.inputs, &mut object.outputs);
                record.inputs = prior.inputs.clone();
                record.add_dependencies_of(prior);
            }
        }
        absorb(&self.events, &mut record, object);
        record.modified = now();
        record.created = record.created.or_else(|| record.modified.clone());
        if record.id.as_ref().is_some_and(|id| record.has_object() && self.events.redact(id) != *id)
            && !self.is_preview()
        {
            let message = "its id contains a secret, and ids are stored in clear";
            self.events.say(Diagnostic::warning(message).about(&record.urn));
        }
        record
    }
}
