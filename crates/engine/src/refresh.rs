//! Brings records in line with their real objects. No object is changed.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use futures_util::{StreamExt, stream};
use purlin_core::journal::{Effect, RecordId};
use purlin_core::program::{Fault, MOST_UNDER_WAY};
use purlin_core::provider::{Diff, Lookup, Object};
use purlin_core::step::{Op, Step};
use purlin_core::value::{carry_secrets, same_properties};
use purlin_core::{Diagnostic, Error, Record};
use purlin_planner::{change, differences};

use crate::declare::Goal;
use crate::providers::Driver;
use crate::run::{Attempt, Run, absorb, now};

/// Whether what a refresh finds is the result of the run, or only its starting point.
#[derive(Clone, Copy, PartialEq)]
enum Purpose {
    Result,
    Groundwork,
}

impl Run {
    pub(crate) async fn refresh(self: &Arc<Self>) -> Attempt {
        self.refresh_where(Purpose::Result, |_| true).await
    }

    /// Ahead of an update or destroy: everything if the user asked, and else what providers asked for.
    pub(crate) async fn refresh_ahead(self: &Arc<Self>) -> Attempt {
        let is_due = |record: &Record| self.settings.refresh_first || record.refresh_before_update;
        self.refresh_where(Purpose::Groundwork, is_due).await?;
        self.reread_doubted(|record| is_due(record) || self.settings.refresh_as_declared).await
    }

    pub(crate) async fn refresh_first(&self, id: RecordId) -> Attempt {
        self.refresh_one(id, self.record(id), Purpose::Groundwork).await
    }

    /// If the object is gone, the goal goes on as a new one.
    pub(crate) async fn refresh_prior(&self, goal: &mut Goal) -> Attempt {
        let Some(id) = goal.prior else { return Ok(()) };
        if self.settings.scope.admits(goal.standing) {
            self.refresh_late(id).await?;
        }
        let mut books = self.books();
        if books.ledger.is_removed(id) {
            goal.prior = None;
            books.declared.entry(goal.urn().clone()).and_modify(|declared| declared.record = None);
        }
        Ok(())
    }

    /// The caller holds the record's turn.
    pub(crate) async fn refresh_late(&self, id: RecordId) -> Attempt {
        if !self.settings.refresh_as_declared || self.books().ledger.is_removed(id) {
            return Ok(());
        }
        self.refresh_first(id).await
    }

    pub(crate) async fn refresh_undeclared(self: &Arc<Self>) -> Attempt {
        self.refresh_where(Purpose::Groundwork, |record| !self.books().declared.contains_key(&record.urn))
            .await
    }

    /// One failure does not stop the other reads, but nothing may be built on an incomplete refresh.
    async fn refresh_where(self: &Arc<Self>, purpose: Purpose, wanted: impl Fn(&Record) -> bool) -> Attempt {
        let mut records = self.records_in_scope();
        records.retain(|(_, record)| wanted(record));
        let read = |(id, record): (RecordId, Arc<Record>)| {
            let run = self.clone();
            self.detached(async move {
                let (urn, began) = (record.urn.clone(), Instant::now());
                let result = run.refresh_one(id, record, purpose).await;
                run.stopwatch.note_refresh(&urn, began);
                result.map_err(|fault| fault.map(|error| error.about(&urn)))
            })
        };
        let mut reads = stream::iter(records).map(read).buffer_unordered(MOST_UNDER_WAY);
        let mut result = Ok(());
        while let Some(read) = reads.next().await {
            if let Err(fault) = read {
                self.report(fault);
                result = Err(Fault::Stopped);
            }
        }
        result
    }

    pub(crate) fn records_in_scope(&self) -> Vec<(RecordId, Arc<Record>)> {
        let (books, scope) = (self.books(), &self.settings.scope);
        let mut standings = HashMap::new();
        let in_scope = books.ledger.ids().filter(|id| {
            let needs = books.ledger.needs(*id).filter_map(|need| standings.get(&need).copied());
            let standing = scope.standing(&[&books.ledger.record(*id).urn], needs);
            standings.insert(*id, standing);
            scope.admits(standing)
        });
        in_scope.map(|id| (id, books.ledger.record(id).clone())).collect()
    }

    async fn refresh_one(&self, id: RecordId, old: Arc<Record>, purpose: Purpose) -> Attempt {
        let mut step = Step::new(Op::Refresh, Some(old.clone()), old.clone());
        let mut number = None;
        if old.has_object() && !old.pending_replacement && !old.is_borrowed() {
            let driver = self.stored_driver(id).await?;
            let Driver::Plugin(provider) = &driver else {
                if self.settings.refresh_as_declared && self.is_preview() {
                    return Ok(());
                }
                return Err(Error::new("its provider's stored configuration has unknown values").into());
            };
            let recorded = async {
                let found = self.ask(old.type_token.as_str(), async {
                    number = Some(self.announce_start(&step));
                    provider.read(Lookup::of(&old)).await
                });
                let mut found = found.await?;
                if !old.external {
                    let provider = self.books().ledger.provider_of(id);
                    self.check_account(provider).await?;
                }
                // An echo of the state does not show that a half-done operation has come right.
                if let Some(object) = found.as_mut().filter(|_| !old.init_errors.is_empty())
                    && self
                        .ask(old.type_token.as_str(), provider.can_read(&old))
                        .await
                        .is_ok_and(|can_read| !can_read)
                {
                    object.init_errors = old.init_errors.clone();
                }
                let is_conclusive = match &found {
                    Some(object) => self.is_conclusive(id, provider.as_ref(), object).await?,
                    None => false,
                };
                self.record_findings(id, &driver, found, &mut step).await?;
                if is_conclusive { self.lift_doubts(id) } else { Ok(()) }
            }
            .await;
            if recorded.is_err() {
                number.into_iter().for_each(|number| self.announce_end(Some(number), step.clone(), false));
                return recorded;
            }
        } else {
            step.op = Op::Same;
        }
        match purpose {
            Purpose::Result => self.done(number, step),
            Purpose::Groundwork if number.is_some() => {
                self.announce_end(number, Step { op: Op::Refresh, ..step }, true)
            }
            Purpose::Groundwork => {}
        }
        Ok(())
    }

    async fn record_findings(
        &self,
        id: RecordId,
        driver: &Driver,
        found: Option<Object>,
        step: &mut Step,
    ) -> Attempt {
        let old = step.record.clone();
        let Some(mut object) = found else {
            (step.op, step.old) = (Op::Delete, None);
            return self.commit(vec![Effect::Remove(id)]);
        };
        let mut record = Record::clone(&old);
        if let Some(mut inputs) = object.inputs.take().filter(|_| !old.external) {
            carry_secrets(&old.inputs, &mut inputs);
            record.inputs = inputs;
        }
        absorb(&self.events, &mut record, object);
        if !record.init_errors.is_empty() {
            let message = format!("it exists, but is not healthy: {}", record.init_errors.join("; "));
            self.events.say(Diagnostic::warning(message).about(&record.urn));
        }
        step.op = Op::Same;
        if record == *old {
            return Ok(());
        }
        // Outputs such as counters change all the time. It is drift when an update would want to undo it.
        let drifted = if old.external {
            !same_properties(&old.outputs, &record.outputs)
        } else {
            // What was read is kept even if there is no way back to the old inputs, which are then compared.
            let diff = match self.ask(record.type_token.as_str(), driver.plan(Some(&record), &old)).await {
                Err(Fault::Error(_)) => Diff::default(),
                plan => plan?.diff,
            };
            change::complete_diff(diff, &record, &old).changed == Some(true)
        };
        if drifted {
            step.op = Op::Update;
            step.changes = differences::between(&old.inputs, &record.inputs);
            if step.changes.is_empty() {
                step.changes = differences::between(&old.outputs, &record.outputs);
            }
        }
        record.modified = now();
        step.record = Arc::new(record);
        self.commit(vec![Effect::Revise(id, step.record.clone())])
    }
}
