//! The only code that asks a provider to change anything, each time between an intent and an outcome.

mod placement;
mod views;

use std::sync::Arc;

use purlin_core::hook::HookPoint;
use purlin_core::journal::{Effect, Entry, OperationId};
use purlin_core::provider::{Failure, Intent, Object, Plan, Proposal, Provider};
use purlin_core::record::{Activity, PendingOperation};
use purlin_core::step::{Op, Step};
use purlin_core::{Error, Record, Result, Value, err, signed};
use purlin_planner::orphans::Note;

use crate::driver::Driver;
use crate::gate::{Admitted, Gate};
use crate::hooks::Hooks;
use crate::run::Run;
use crate::sharing::SharedResources;
use crate::slots::Permit;
use crate::state::RunResult;

pub(crate) use self::placement::Placement;

/// Carries out admitted steps, and records them.
pub(crate) struct Executor {
    pub run: Arc<Run>,
    pub sharing: Arc<SharedResources>,
    pub gate: Arc<Gate>,
    pub hooks: Arc<Hooks>,
}

impl Executor {
    /// Calls the provider once, or predicts the result in a preview. Also returns the entry that ends the intent.
    pub async fn attempt_write(
        &self,
        admitted: &Admitted,
        driver: &Driver,
        prior: Option<&Record>,
        plan: &Plan,
        note: Option<&Note>,
        announce: impl FnOnce(),
    ) -> RunResult<(Entry, Result<Object, Failure>)> {
        let proposal = Proposal { prior, wanted: &admitted.record };
        match driver {
            Driver::Plugin(provider) if !self.run.is_preview() => {
                let intents = self.begin(vec![intent_to_write(proposal, note)]).await?;
                announce();
                let result =
                    self.await_answer(proposal.wanted, provider.apply(proposal, plan, &intents[0])).await;
                let result = result.and_then(|object| check_answer(object, proposal));
                Ok((end_intents(&intents, &result), result))
            }
            _ => {
                let wanted = proposal.wanted;
                let _timer = wanted.custom.then(|| self.run.stopwatch.call(wanted.type_token.as_str()));
                let new_id = || {
                    if self.run.is_preview() { signed::UNKNOWN.to_owned() } else { self.run.host.new_id() }
                };
                let forecast = self.run.unless_halted(driver.predict(proposal, plan, new_id)).await?;
                Ok((Entry::new(), forecast.map_err(Failure::Refused)))
            }
        }
    }

    /// Calls the provider's delete once. `sharers` are the object's other records, each of which gets an intent too.
    pub async fn attempt_delete(
        &self,
        admitted: &Admitted,
        provider: &dyn Provider,
        sharers: Vec<Arc<Record>>,
        announce: impl FnOnce(),
    ) -> RunResult<(Entry, Result<(), Failure>)> {
        let record = &admitted.record;
        let deleting = |record| PendingOperation { activity: Activity::Deleting, record };
        let intents = self.begin([record.clone()].into_iter().chain(sharers).map(deleting).collect()).await?;
        announce();
        let result = self.await_answer(record, provider.delete(record, &intents[0])).await;
        Ok((end_intents(&intents, &result), result))
    }

    /// Releases the permit while the hooks run, since they may call the engine. An unanswered call is never retried.
    pub async fn consult_error_hooks<'a>(
        &'a self,
        permit: Permit<'a>,
        step: &Step,
        error: &Error,
        errors: &mut Vec<String>,
        is_answered: bool,
    ) -> RunResult<(Permit<'a>, bool)> {
        if !is_answered || !step.record.hooks.contains_key(&HookPoint::OnError) {
            return Ok((permit, false));
        }
        drop(permit);
        let retry = self.hooks.should_retry(step, error, errors).await;
        Ok((self.run.permit(step.record.type_token.as_str()).await?, retry))
    }

    /// Returns once the intents are durable. One call has several if its object has several records.
    async fn begin(&self, operations: Vec<PendingOperation>) -> RunResult<Vec<Intent>> {
        let ids = {
            let mut state = self.run.state();
            let first = state.ledger.next_operation().0;
            let ids = (first..first + operations.len()).map(OperationId);
            self.run.commit_in(&mut state, operations.into_iter().map(Effect::Begin).collect())?;
            ids
        };
        if let Err(fault) = self.run.flush().await {
            self.run.commit(ids.map(Effect::End).collect())?;
            return Err(fault);
        }
        Ok(ids.map(Intent).collect())
    }

    async fn await_answer<T>(
        &self,
        record: &Record,
        call: impl Future<Output = Result<T, Failure>>,
    ) -> Result<T, Failure> {
        let _timer = self.run.stopwatch.call(record.type_token.as_str());
        let answer = self.run.given_up.run_until_cancelled(call).await;
        let unanswered = |error: Error| {
            Failure::Unanswered(error.hint("the outcome is unknown, so the operation is recorded as pending"))
        };
        match answer {
            None => Err(unanswered(Error::new("the provider did not stop when asked to"))),
            Some(Err(Failure::Unanswered(error))) => Err(unanswered(error)),
            // A call that was cut short says nothing of how far it got.
            Some(Err(Failure::Refused(error) | Failure::NameTaken(error)))
                if self.run.interrupts.abandon.is_cancelled() =>
            {
                Err(unanswered(error))
            }
            Some(result) => result,
        }
    }

    /// A dependant may see the outcome only after this returns, by which time it is durable.
    pub async fn conclude(
        &self,
        permit: Option<Permit<'_>>,
        number: Option<usize>,
        step: Step,
        error: Option<Error>,
    ) -> RunResult {
        // The permit is kept until a failure has halted the run, so that no waiting step slips in.
        if error.is_some() && !self.run.options.continue_on_error {
            self.run.halt.cancel();
        }
        drop(permit);
        let flushed = if number.is_some() { self.run.flush().await } else { Ok(()) };
        let Some(error) = error else {
            self.done(number, step.clone());
            flushed?;
            self.hooks.run_hooks_after(&step).await;
            return Ok(());
        };
        let error = error.about(step.urn());
        self.run.announce_end(number, step, false);
        Err(error.into())
    }

    /// Counts a step and announces that it went well.
    pub fn done(&self, number: Option<usize>, step: Step) {
        let view_steps = self.run.state().view_steps.remove(step.urn()).unwrap_or_default();
        if step.op == Op::Same && self.run.is_observing() {
            return;
        }
        if let Some(op) = step.op.counted_as(step.replacement.is_some())
            && !step.is_hidden()
        {
            *self.run.state().counts.entry(op).or_default() += 1;
        }
        self.sharing.warn_users_of_replacement(&step);
        self.gate.note_step(&step);
        let views = views::steps_beside(&step, view_steps);
        self.run.announce_end(number, step, true);
        for step in views {
            *self.run.state().counts.entry(step.op).or_default() += 1;
            self.run.announce_end(None, step, true);
        }
    }
}

/// What a later run needs if no outcome follows: how to repeat a create, or which record an update was for.
fn intent_to_write(Proposal { prior, wanted }: Proposal<'_>, note: Option<&Note>) -> PendingOperation {
    let Some(prior) = prior else {
        return note.cloned().unwrap_or_default().attach(wanted);
    };
    let mut record = wanted.clone();
    record.continue_from(prior);
    PendingOperation { activity: Activity::Updating, record: record.into() }
}

/// An operation stays pending for as long as its outcome is unknown.
fn end_intents<T>(intents: &[Intent], result: &Result<T, Failure>) -> Entry {
    let is_known = !matches!(result, Err(Failure::Unanswered(_)));
    if is_known { intents.iter().map(|intent| Effect::End(intent.0)).collect() } else { Entry::new() }
}

/// Catches a provider that claims success with an answer that cannot be stored.
fn check_answer(mut object: Object, proposal: Proposal<'_>) -> Result<Object, Failure> {
    if proposal.prior.is_none() && object.id.is_none() {
        let error = Error::new("the provider reported a successful create without an id");
        let hint =
            "the object may exist, so the create is recorded as pending; this is a fault in the provider";
        return Err(Failure::Unanswered(error.hint(hint)));
    }
    if let Some(key) = object.outputs.iter().find(|(_, value)| value.contains_unknown()).map(|(key, _)| key) {
        let error = err!("the provider left the output `{key}` unknown outside a preview");
        object.outputs.retain(|_, value| !Value::contains_unknown(value));
        return Err(Failure::Partial(error, Box::new(object)));
    }
    Ok(object)
}
