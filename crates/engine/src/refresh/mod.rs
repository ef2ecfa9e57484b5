//! Brings records in line with their real objects. No object is changed.

mod doubts;
mod watch;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use futures_util::{StreamExt, stream};
use purlin_core::journal::{Effect, RecordId};
use purlin_core::program::{Fault, MOST_UNDER_WAY};
use purlin_core::provider::{Lookup, Object};
use purlin_core::step::{Op, Step};
use purlin_core::value::{carry_secrets, same_properties};
use purlin_core::{Diagnostic, Error, Record};
use purlin_planner::{change, differences};
use tracing::Instrument;

use self::watch::Watch;
use crate::driver::Driver;
use crate::executor::Executor;
use crate::goal::Goal;
use crate::providers::Providers;
use crate::records::store_object;
use crate::run::Run;
use crate::state::RunResult;

/// Reads objects, and brings their records up to date.
pub(crate) struct Refresher {
    pub run: Arc<Run>,
    pub providers: Arc<Providers>,
    pub executor: Arc<Executor>,
    /// The records to read again at the end, since a delete may have taken their objects.
    pub watched: Mutex<BTreeMap<RecordId, Watch>>,
}

/// Whether what a refresh finds is the result of the run, or only its starting point.
#[derive(Clone, Copy, PartialEq)]
enum Purpose {
    Result,
    Groundwork,
}

impl Refresher {
    pub async fn refresh(self: &Arc<Self>) -> RunResult {
        self.refresh_where(Purpose::Result, |_| true).await
    }

    /// Ahead of an update or destroy: everything if the user asked, and else what providers asked for.
    pub async fn refresh_ahead(self: &Arc<Self>) -> RunResult {
        let is_due = |record: &Record| self.run.options.refresh_first || record.refresh_before_update;
        self.refresh_where(Purpose::Groundwork, is_due).await?;
        self.reread_doubted(|record| is_due(record) || self.run.options.refresh_as_declared).await
    }

    async fn refresh_first(&self, id: RecordId) -> RunResult {
        self.refresh_one(id, self.run.record(id), Purpose::Groundwork).await
    }

    /// Refreshes a goal's prior record. If its object is gone, the resource is created as a new one.
    pub async fn refresh_prior(&self, goal: &mut Goal) -> RunResult {
        let Some(id) = goal.prior else { return Ok(()) };
        if self.run.options.scope.admits(goal.targeting) {
            self.refresh_late(id).await?;
        }
        let mut state = self.run.state();
        if state.ledger.is_removed(id) {
            goal.prior = None;
            state.declared.entry(goal.urn().clone()).and_modify(|declared| declared.record = None);
        }
        Ok(())
    }

    /// The caller must hold the record's lock.
    pub async fn refresh_late(&self, id: RecordId) -> RunResult {
        if !self.run.options.refresh_as_declared || self.run.state().ledger.is_removed(id) {
            return Ok(());
        }
        self.refresh_first(id).await
    }

    pub async fn refresh_undeclared(self: &Arc<Self>) -> RunResult {
        self.refresh_where(Purpose::Groundwork, |record| !self.run.state().declared.contains_key(&record.urn))
            .await
    }

    /// One failure does not stop the other reads, but nothing may be built on an incomplete refresh.
    async fn refresh_where(
        self: &Arc<Self>,
        purpose: Purpose,
        wanted: impl Fn(&Record) -> bool,
    ) -> RunResult {
        let mut records = self.run.records_in_scope();
        records.retain(|(_, record)| wanted(record));
        let read = |(id, record): (RecordId, Arc<Record>)| {
            let this = self.clone();
            self.run.detached(async move {
                let (urn, began) = (record.urn.clone(), this.run.stopwatch.now());
                let span = tracing::info_span!("refresh", %urn);
                let result = this.refresh_one(id, record, purpose).instrument(span).await;
                this.run.stopwatch.note_refresh(&urn, began);
                result.map_err(|fault| fault.map(|error| error.about(&urn)))
            })
        };
        let mut reads = stream::iter(records).map(read).buffer_unordered(MOST_UNDER_WAY);
        let mut result = Ok(());
        while let Some(read) = reads.next().await {
            if let Err(fault) = read {
                self.run.report(fault);
                result = Err(Fault::Stopped);
            }
        }
        result
    }

    async fn refresh_one(&self, id: RecordId, old: Arc<Record>, purpose: Purpose) -> RunResult {
        let mut step = Step::new(Op::Refresh, Some(old.clone()), old.clone());
        let mut number = None;
        if old.has_object() && !old.pending_replacement && !old.is_shared_reference() {
            let driver = self.providers.stored_driver(id).await?;
            let Driver::Plugin(provider) = &driver else {
                if self.run.options.refresh_as_declared && self.run.is_preview() {
                    return Ok(());
                }
                return Err(Error::new("its provider's stored configuration has unknown values").into());
            };
            let recorded = async {
                let found = self.run.ask(old.type_token.as_str(), async {
                    number = Some(self.run.announce_start(&step));
                    provider.read(Lookup::of(&old)).await
                });
                let mut found = found.await?;
                if !old.external {
                    let provider = self.run.state().ledger.provider_of(id);
                    match purpose {
                        Purpose::Result => self.providers.check_account(provider).await?,
                        Purpose::Groundwork => self.providers.check_place(provider).await?,
                    }
                }
                // A provider that cannot read only echoes the state, which does not show that the object is
                // now healthy.
                if let Some(object) = found.as_mut()
                    && !old.init_errors.is_empty()
                    && let Ok(false) = self.run.ask(old.type_token.as_str(), provider.can_read(&old)).await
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
            if let Err(fault) = &recorded {
                if let Some(number) = number {
                    self.run.announce_unfinished_read(number, step.clone(), fault);
                }
                return recorded;
            }
        } else {
            step.op = Op::Same;
        }
        match purpose {
            Purpose::Result => self.executor.done(number, step),
            Purpose::Groundwork if number.is_some() => {
                self.run.announce_end(number, Step { op: Op::Refresh, ..step }, true)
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
    ) -> RunResult {
        let old = step.record.clone();
        let Some(mut object) = found else {
            (step.op, step.old) = (Op::Delete, None);
            return self.run.commit(vec![Effect::Remove(id)]);
        };
        let mut record = Record::clone(&old);
        if let Some(mut inputs) = object.inputs.take()
            && !old.external
        {
            carry_secrets(&old.inputs, &mut inputs);
            record.inputs = inputs;
        }
        store_object(&self.run.events, &mut record, object);
        if !record.init_errors.is_empty() {
            let message = format!("it exists, but is not healthy: {}", record.init_errors.join("; "));
            self.run.events.say(Diagnostic::warning(message).about(&record.urn));
        }
        step.op = Op::Same;
        if record == *old {
            return Ok(());
        }
        // Outputs such as counters change all the time. It is drift when an update would want to undo it.
        let drifted = if old.external {
            !same_properties(&old.outputs, &record.outputs)
        } else {
            // If the provider cannot plan a return to the old inputs, the read still counts and the inputs
            // are compared.
            let plan = self.run.try_ask(record.type_token.as_str(), driver.plan(Some(&record), &old)).await?;
            change::complete_diff(plan.unwrap_or_default().diff, &record, &old).changed == Some(true)
        };
        if drifted {
            step.op = Op::Update;
            step.changes = differences::between(&old.inputs, &record.inputs);
            if step.changes.is_empty() {
                step.changes = differences::between(&old.outputs, &record.outputs);
            }
        }
        record.modified = self.run.now();
        step.record = Arc::new(record);
        self.run.commit(vec![Effect::Revise(id, step.record.clone())])
    }
}
