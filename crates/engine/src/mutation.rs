//! The only code that asks a provider to change anything, each time between an intent and an outcome.

use std::sync::Arc;

use purlin_core::hook::HookPoint;
use purlin_core::journal::{Effect, Entry, OperationId, RecordId};
use purlin_core::program::Fault;
use purlin_core::provider::{Failure, Intent, Object, Plan, Proposal, Provider};
use purlin_core::record::{Activity, PendingOperation};
use purlin_core::step::{Op, Step};
use purlin_core::{Diagnostic, Error, Record, Value};

use crate::books::Books;
use crate::creation::{Origin, WayOut, is_clash};
use crate::holders::Holders;
use crate::providers::Driver;
use crate::run::{Attempt, Run, absorb, now};
use crate::slots::Permit;

/// A create, an update, or the create of a replacement.
pub(crate) struct Write<'a> {
    pub step: Step,
    pub driver: &'a Driver,
    pub plan: Plan,
    pub placement: Placement,
    /// `None` for an update.
    pub origin: Option<Origin>,
}

/// Where a new record goes in the ledger.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Placement {
    New,
    Over(RecordId),
    /// Over a record whose object was deleted a moment ago. Even an interrupt lets this one run.
    IntoGap(RecordId),
    /// Next to a record, which is condemned.
    Beside(RecordId),
}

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
                .attempt(driver, proposal, &plan, origin.as_ref(), || {
                    _ = number.get_or_insert_with(|| self.announce_start(&step))
                })
                .await?;
            let is_answered = !matches!(result, Err(Failure::Unanswered(_)));
            let (object, error) = match result {
                Ok(object) => (Some(object), None),
                Err(Failure::Partial(error, object)) => (Some(*object), Some(error)),
                Err(Failure::Refused(error) | Failure::Unanswered(error)) => (None, Some(error)),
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

    /// One call to the provider, or its forecast. Also returns what closes its intent.
    async fn attempt(
        &self,
        driver: &Driver,
        proposal: Proposal<'_>,
        plan: &Plan,
        origin: Option<&Origin>,
        announce: impl FnOnce(),
    ) -> Attempt<(Entry, Result<Object, Failure>)> {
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

    /// The permit is given up meanwhile, since a hook may call on the engine. A call with no answer is never repeated.
    async fn consult_error_hooks<'a>(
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
            let records = self.owners_among(&holders.sharers).map(|(_, record)| record);
            let deleting = |record| PendingOperation { activity: Activity::Deleting, record };
            let intents =
                self.begin([step.record.clone()].into_iter().chain(records).map(deleting).collect()).await?;
            number.get_or_insert_with(|| self.announce_start(&step));
            let result = self.await_answer(&step.record, provider.delete(&step.record, &intents[0])).await;
            let mut entry = closing(&intents, &result);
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
            Some(Err(Failure::Refused(error))) if self.interrupts.abandon.is_cancelled() => {
                Err(unanswered(error))
            }
            Some(result) => result,
        }
    }

    /// A dependant may see the outcome only after this returns, by which time it is durable.
    async fn conclude(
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

    /// Writes a declared resource's record, in one entry with `entry`.
    pub(crate) fn place(
        &self,
        mut entry: Entry,
        record: &Arc<Record>,
        placement: Placement,
    ) -> Attempt<RecordId> {
        let mut books = self.books();
        let id = match placement {
            Placement::Over(id) | Placement::IntoGap(id) => {
                entry.push(Effect::Put(id, record.clone()));
                id
            }
            Placement::New | Placement::Beside(_) => {
                if let Placement::Beside(old) = placement {
                    entry.push(condemnation(&books, old, record));
                }
                entry.push(Effect::Add(record.clone()));
                books.ledger.next_record()
            }
        };
        self.commit_in(&mut books, entry)?;
        books.assign(&record.urn, id);
        Ok(id)
    }
}

/// The old record takes on its successor's URN, which ties the two together after a rename.
pub(crate) fn condemnation(books: &Books, id: RecordId, successor: &Record) -> Effect {
    let mut old = Record::clone(books.ledger.record(id));
    old.urn = successor.urn.clone();
    old.condemned = true;
    old.retain_on_delete |= successor.retain_on_delete;
    Effect::Revise(id, old.into())
}

/// Marks a record as one whose object has been deleted.
pub(crate) fn emptying(id: RecordId, record: &Record) -> Effect {
    Effect::Revise(id, Record { pending_replacement: true, ..record.clone() }.into())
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
