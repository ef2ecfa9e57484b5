//! The only code that asks a provider to change anything, each time between an intent and an outcome.

use std::sync::Arc;

use purlin_core::hook::HookPoint;
use purlin_core::journal::{Effect, Entry, OperationId};
use purlin_core::program::Fault;
use purlin_core::provider::{Failure, Intent, Object, Plan, Proposal, Provider};
use purlin_core::record::{Activity, PendingOperation};
use purlin_core::step::Step;
use purlin_core::{Error, Record, Value};

use crate::creation::Origin;
use crate::gate::Admitted;
use crate::providers::Driver;
use crate::run::{Attempt, Run};
use crate::slots::Permit;

impl Run {
    /// One call to the provider, or its forecast. Also returns what closes its intent.
    pub(crate) async fn attempt_write(
        &self,
        admitted: &Admitted,
        driver: &Driver,
        prior: Option<&Record>,
        plan: &Plan,
        origin: Option<&Origin>,
        announce: impl FnOnce(),
    ) -> Attempt<(Entry, Result<Object, Failure>)> {
        let proposal = Proposal { prior, wanted: &admitted.record };
        match driver {
            Driver::Plugin(provider) if !self.is_preview() => {
                let intents = self.begin(vec![intent_to_write(proposal, origin)]).await?;
                announce();
                let result =
                    self.await_answer(proposal.wanted, provider.apply(proposal, plan, &intents[0])).await;
                let result = result.and_then(|object| vet(object, proposal));
                Ok((closing(&intents, &result), result))
            }
            _ => {
                let _lap =
                    proposal.wanted.custom.then(|| self.stopwatch.call(proposal.wanted.type_token.as_str()));
                let forecast =
                    self.halt.run_until_cancelled(driver.predict(proposal, plan, self.is_preview())).await;
                Ok((Entry::new(), Ok(forecast.ok_or(Fault::Stopped)??)))
            }
        }
    }

    /// Likewise for a delete. `sharers` are the other records of the object, each of which gets an intent too.
    pub(crate) async fn attempt_delete(
        &self,
        admitted: &Admitted,
        provider: &dyn Provider,
        sharers: Vec<Arc<Record>>,
        announce: impl FnOnce(),
    ) -> Attempt<(Entry, Result<(), Failure>)> {
        let record = &admitted.record;
        let deleting = |record| PendingOperation { activity: Activity::Deleting, record };
        let intents = self.begin([record.clone()].into_iter().chain(sharers).map(deleting).collect()).await?;
        announce();
        let result = self.await_answer(record, provider.delete(record, &intents[0])).await;
        Ok((closing(&intents, &result), result))
    }

    /// The permit is given up meanwhile, since a hook may call on the engine. A call with no answer is never repeated.
    pub(crate) async fn consult_error_hooks<'a>(
        &'a self,
        permit: Permit<'a>,
        step: &Step,
        error: &Error,
        errors: &mut Vec<String>,
        is_answered: bool,
    ) -> Attempt<(Permit<'a>, bool)> {
        if !is_answered || !step.record.hooks.contains_key(&HookPoint::OnError) {
            return Ok((permit, false));
        }
        drop(permit);
        let retry = self.should_retry(step, error, errors).await;
        Ok((self.permit(step.record.type_token.as_str()).await?, retry))
    }

    /// Returns once the intents are durable. One call has several if its object has several records.
    async fn begin(&self, operations: Vec<PendingOperation>) -> Attempt<Vec<Intent>> {
        let ids = {
            let mut books = self.books();
            let first = books.ledger.next_operation().0;
            let ids = (first..first + operations.len()).map(OperationId);
            self.commit_in(&mut books, operations.into_iter().map(Effect::Begin).collect())?;
            ids
        };
        if let Err(fault) = self.flush().await {
            self.commit(ids.map(Effect::End).collect())?;
            return Err(fault);
        }
        Ok(ids.map(Intent).collect())
    }

    async fn await_answer<T>(
        &self,
        record: &Record,
        call: impl Future<Output = Result<T, Failure>>,
    ) -> Result<T, Failure> {
        let _lap = self.stopwatch.call(record.type_token.as_str());
        let answer = self.given_up.run_until_cancelled(call).await;
        let unanswered = |error: Error| {
            Failure::Unanswered(error.hint("the outcome is unknown, so the operation is recorded as pending"))
        };
        match answer {
            None => Err(unanswered(Error::new("the provider did not stop when asked to"))),
            Some(Err(Failure::Unanswered(error))) => Err(unanswered(error)),
            // A call that was cut short says nothing of how far it got.
            Some(Err(Failure::Refused(error) | Failure::NameTaken(error)))
                if self.interrupts.abandon.is_cancelled() =>
            {
                Err(unanswered(error))
            }
            Some(result) => result,
        }
    }

    /// A dependant may see the outcome only after this returns, by which time it is durable.
    pub(crate) async fn conclude(
        &self,
        permit: Option<Permit<'_>>,
        number: Option<usize>,
        step: Step,
        error: Option<Error>,
    ) -> Attempt {
        // The permit is kept until a failure has halted the run, so that no waiting step slips in.
        if error.is_some() && !self.settings.continue_on_error {
            self.halt.cancel();
        }
        drop(permit);
        let flushed = if number.is_some() { self.flush().await } else { Ok(()) };
        let Some(error) = error else {
            self.done(number, step.clone());
            flushed?;
            self.run_hooks_after(&step).await;
            return Ok(());
        };
        let error = error.about(step.urn());
        self.announce_end(number, step, false);
        Err(error.into())
    }
}

/// What a later run needs if no outcome follows: how to repeat a create, or which record an update was for.
fn intent_to_write(Proposal { prior, wanted }: Proposal<'_>, origin: Option<&Origin>) -> PendingOperation {
    let Some(prior) = prior else {
        return origin.map(|origin| origin.note.clone()).unwrap_or_default().attach(wanted);
    };
    let record = Record { id: prior.id.clone(), created: prior.created.clone(), ..wanted.clone() };
    PendingOperation { activity: Activity::Updating, record: record.into() }
}

/// An operation stays pending for as long as its outcome is unknown.
fn closing<T>(intents: &[Intent], result: &Result<T, Failure>) -> Entry {
    let is_known = !matches!(result, Err(Failure::Unanswered(_)));
    intents.iter().filter(|_| is_known).map(|intent| Effect::End(intent.0)).collect()
}

/// Catches a provider that claims success with an answer that cannot be stored.
fn vet(mut object: Object, proposal: Proposal<'_>) -> Result<Object, Failure> {
    if proposal.prior.is_none() && object.id.is_none() {
        return Err(Failure::Unanswered(
            Error::new("the provider reported a successful create without an id").hint(
                "the object may exist, so the create is recorded as pending; this is a fault in the provider",
            ),
        ));
    }
    if let Some(key) = object.outputs.iter().find(|(_, value)| value.contains_unknown()).map(|(key, _)| key) {
        let error = Error::new(format!("the provider left the output `{key}` unknown outside a preview"));
        object.outputs.retain(|_, value| !Value::contains_unknown(value));
        return Err(Failure::Partial(error, Box::new(object)));
    }
    Ok(object)
}
