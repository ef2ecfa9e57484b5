//! What all parts of the engine share during one deployment: its options, its state and journal, its events, and its end.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};

use purlin_core::config::Config;
use purlin_core::journal::{Entry, Journal, RecordId};
use purlin_core::program::{AliasSyntax, Fault};
use purlin_core::provider::Host;
use purlin_core::step::{Op, Step};
use purlin_core::value::MAX_DEPTH;
use purlin_core::{
    Error, ErrorClass, Event, Events, Kind, PropertyPath, Record, Result, Snapshot, StackRef, Urn, err, lock,
    signed,
};
use purlin_planner::identity::Described;
use purlin_planner::naming;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tracing::Instrument;

use crate::api::{Deployment, EngineOptions, Interrupts};
use crate::goal::Goal;
use crate::slots::{Permit, Slots};
use crate::state::{RunResult, RunState};
use crate::stopwatch::{Stopwatch, Timed};

/// A span that says why a step is not going ahead.
pub(crate) fn waiting_for(what: &str) -> tracing::Span {
    tracing::debug_span!("wait", "for" = %what)
}

pub(crate) struct Run {
    pub stack: StackRef,
    pub config: Config,
    pub base: Snapshot,
    pub options: EngineOptions,
    pub journal: Option<Arc<dyn Journal>>,
    pub host: Arc<dyn Host>,
    pub events: Events,
    pub interrupts: Interrupts,
    /// No further step may start: there was a failure or an interrupt.
    pub halt: CancellationToken,
    /// The run has stopped waiting for providers to answer their creates, updates and deletes.
    pub given_up: CancellationToken,
    pub tasks: TaskTracker,
    /// The parent of the spans of all tasks.
    pub span: tracing::Span,
    pub alias_syntax: AliasSyntax,
    pub slots: Slots,
    pub stopwatch: Stopwatch,
    /// The program runs only for its providers and hooks, ahead of a refresh or destroy.
    pub observing: AtomicBool,
    /// The inputs of each resource that come from its type's defaults.
    pub defaulted: Mutex<HashMap<Urn, Vec<PropertyPath>>>,
    naming: Result<naming::Rules>,
    state: Mutex<RunState>,
    steps_announced: AtomicUsize,
}

impl Run {
    pub fn new(deployment: Deployment, alias_syntax: AliasSyntax) -> Arc<Self> {
        let Deployment { stack, config, base, options, journal, host, events, interrupts } = deployment;
        let pending = base.pending.iter().map(|operation| &operation.record);
        for record in base.records.iter().chain(pending) {
            events.learn_secrets_of(record);
        }
        Arc::new(Self {
            state: Mutex::new(RunState::new(&base)),
            slots: Slots::new(options.parallel, &options.limits),
            stopwatch: Stopwatch::new(host.clone(), options.timings),
            steps_announced: AtomicUsize::new(0),
            halt: interrupts.stop.child_token(),
            observing: AtomicBool::new(false),
            defaulted: Mutex::default(),
            given_up: CancellationToken::new(),
            tasks: TaskTracker::new(),
            span: tracing::info_span!("deployment", %stack, preview = journal.is_none()),
            naming: naming::Rules::parse(&config, &stack.project, &stack.name),
            alias_syntax,
            stack,
            config,
            base,
            options,
            journal,
            host,
            events,
            interrupts,
        })
    }

    pub fn state(&self) -> MutexGuard<'_, RunState> {
        lock(&self.state)
    }

    pub fn record(&self, id: RecordId) -> Arc<Record> {
        self.state().ledger.record(id).clone()
    }

    /// Whether the scope takes in a URN that may have no record.
    pub fn admits(&self, urn: &Urn) -> bool {
        self.options.scope.admits(self.options.scope.targeting(&[urn], []))
    }

    /// The autonaming rules. A mistake in them is reported only here, so that it cannot block a refresh or a destroy.
    pub fn naming(&self) -> Result<&naming::Rules> {
        self.naming.as_ref().map_err(Error::clone)
    }

    /// The time, as records have it.
    pub fn now(&self) -> Option<String> {
        Some(jiff::Timestamp::try_from(self.host.now()).ok()?.to_string())
    }

    pub fn is_preview(&self) -> bool {
        self.journal.is_none()
    }

    pub fn commit(&self, entry: Entry) -> RunResult {
        self.commit_in(&mut self.state(), entry)
    }

    /// The ledger and the journal change under one lock, so they see entries in the same order.
    pub fn commit_in(&self, state: &mut RunState, entry: Entry) -> RunResult {
        let entry = state.apply(entry)?;
        if let Some(journal) = self.journal.as_ref()
            && !entry.is_empty()
        {
            journal.append(entry);
        }
        Ok(())
    }

    /// Waits until all commits so far are durable. If the journal fails, the run ends.
    pub async fn flush(&self) -> RunResult {
        let Some(journal) = &self.journal else { return Ok(()) };
        let _timer = self.stopwatch.time(Timed::Journal);
        journal.flush().instrument(waiting_for("the journal")).await.map_err(|error| self.abort(error.into()))
    }

    /// Reports a failure, and lets the rest of the run go on.
    pub fn report(&self, fault: Fault) {
        let class = if let Fault::Error(error) = &fault { error.class } else { ErrorClass::General };
        self.state().failure.get_or_insert(class);
        if let Fault::Error(error) = fault {
            self.events.error(error);
        }
    }

    /// Reports a failed step, which ends the run unless the user asked to go on.
    pub fn fail(&self, fault: Fault) {
        self.report(fault);
        if !self.options.continue_on_error {
            self.halt.cancel();
        }
    }

    pub fn abort(&self, fault: Fault) -> Fault {
        self.report(fault);
        self.halt.cancel();
        Fault::Stopped
    }

    /// Returns the number that the step's end must carry.
    pub fn announce_start(&self, step: &Step) -> usize {
        let number = self.steps_announced.fetch_add(1, Ordering::Relaxed);
        self.events.send(Event::StepStarted { number, step: self.with_defaults(step.clone()) });
        number
    }

    pub fn announce_end(&self, number: Option<usize>, step: Step, succeeded: bool) {
        let number = number.unwrap_or_else(|| self.steps_announced.fetch_add(1, Ordering::Relaxed));
        if step.op != Op::Same {
            tracing::info!(urn = %step.urn(), op = ?step.op, succeeded, "step");
        }
        self.events.send(Event::StepEnded { number, step: self.with_defaults(step), succeeded });
    }

    /// A read that was only cut short has not failed.
    pub fn announce_unfinished_read(&self, number: usize, step: Step, fault: &Fault) {
        match fault {
            Fault::Stopped => self.events.send(Event::StepDropped { number }),
            Fault::Error(_) => self.announce_end(Some(number), step, false),
        }
    }

    /// Whether the program is running ahead of a refresh or destroy, only to supply provider config and hooks.
    pub fn is_observing(&self) -> bool {
        self.observing.load(Ordering::SeqCst)
    }

    /// Fails if the run has halted. A step checks this again after it has waited for a lock or a permit.
    pub fn refuse_if_halted(&self) -> RunResult {
        if self.halt.is_cancelled() { Err(Fault::Stopped) } else { Ok(()) }
    }

    /// Waits for work that can safely be dropped, and drops it if the run halts first.
    pub async fn unless_halted<F: Future>(&self, work: F) -> RunResult<F::Output> {
        self.halt.run_until_cancelled(work).await.ok_or(Fault::Stopped)
    }

    /// Runs work as a task of its own. A caller that went away in mid-create would otherwise lose the id.
    pub fn detached<T: Send + 'static>(
        &self,
        work: impl Future<Output = RunResult<T>> + Send + 'static,
    ) -> impl Future<Output = RunResult<T>> {
        let task = (!self.halt.is_cancelled()).then(|| self.tasks.spawn(work.instrument(self.span.clone())));
        let crashed = |error| Err(self.abort(err!("internal error: {error}").into()));
        async move { task.ok_or(Fault::Stopped)?.await.unwrap_or_else(crashed) }
    }

    pub async fn permit(&self, token: &str) -> RunResult<Permit<'_>> {
        let mut permit = Permit::new();
        for semaphore in self.slots.semaphores_for(token) {
            let is_full = semaphore.available_permits() == 0;
            let _waiting =
                is_full.then(|| (self.stopwatch.time(Timed::Queue), waiting_for("--parallel, or a limit")));
            permit.push(semaphore.acquire().await.map_err(|_| Fault::Stopped)?);
        }
        Ok(permit)
    }

    /// Like `ask`, but a component has no provider to wait for.
    pub async fn consult<T>(
        &self,
        about: &Record,
        question: impl Future<Output = Result<T>>,
    ) -> RunResult<T> {
        if about.custom { self.ask(about.type_token.as_str(), question).await } else { Ok(question.await?) }
    }

    /// Makes a call that changes nothing, and so can be dropped when the run halts.
    pub async fn ask<T>(&self, token: &str, question: impl Future<Output = Result<T>>) -> RunResult<T> {
        let answer = async {
            let _permit = self.permit(token).await?;
            let _timer = self.stopwatch.call(token);
            Ok(question.await?)
        };
        self.halt.run_until_cancelled(answer).await.unwrap_or(Err(Fault::Stopped))
    }

    /// For a call that the run can do without: its failure is traced, and gives `None`.
    pub async fn try_ask<T>(
        &self,
        token: &str,
        question: impl Future<Output = Result<T>>,
    ) -> RunResult<Option<T>> {
        match self.ask(token, question).await {
            Err(Fault::Error(error)) => {
                tracing::info!(%token, %error, "going on without a provider's answer");
                Ok(None)
            }
            answer => answer.map(Some),
        }
    }

    pub fn describe_record(&self, record: Arc<Record>) -> Described {
        Described { facts: self.host.identify(&record), record }
    }

    pub fn with_defaults(&self, step: Step) -> Step {
        let filled = lock(&self.defaulted).get(step.urn()).filter(|_| !step.record.external).cloned();
        Step { type_defaults: filled.unwrap_or_default(), ..step }
    }

    /// Readies values from a program for providers and for storage.
    pub async fn accept_values(&self, values: &mut purlin_core::Properties) -> RunResult {
        if let Some((key, _)) = values.iter().find(|(_, value)| value.depth() > MAX_DEPTH) {
            return Err(err!("`{key}` is nested more than {MAX_DEPTH} levels deep").into());
        }
        // An unknown config value reaches the program as this text, which the program may have put in a longer string.
        for value in values.values_mut().filter(|_| self.options.looks_ahead) {
            value.walk_mut(&mut |value| {
                if value.as_str().is_some_and(|text| text.contains(signed::UNKNOWN)) {
                    value.kind = Kind::Unknown;
                }
            });
        }
        self.events.mark_secret_config(values);
        self.events.learn_secrets(values.values());
        Ok(self.unless_halted(self.host.hash_assets(values)).await??)
    }

    /// The goal's record with its edges as the ledger names them. Edges into other stacks fall away.
    pub fn draft(&self, goal: &Goal) -> Result<Record> {
        let state = self.state();
        let stored = |urn: &Urn| state.record_of(urn).map(|id| state.ledger.record(id));
        let mut record = goal.record.clone();
        record.redirect_edges(|_, urn| {
            stored(urn).map(|need| need.urn.clone()).filter(|need| need != goal.urn())
        });
        if let Some(urn) = &goal.provider {
            let provider = stored(urn).filter(|provider| provider.type_token.is_provider());
            let provider = provider.ok_or_else(|| err!("its provider has not been registered: {urn}"))?;
            record.provider = Some(provider.as_provider());
        }
        Ok(record)
    }

    pub fn records_in_scope(&self) -> Vec<(RecordId, Arc<Record>)> {
        let (state, scope) = (self.state(), &self.options.scope);
        let mut targetings = HashMap::new();
        let in_scope = state.ledger.ids().filter(|id| {
            let needs = state.ledger.needs(*id).filter_map(|need| targetings.get(&need).copied());
            let targeting = scope.targeting(&[&state.ledger.record(*id).urn], needs);
            targetings.insert(*id, targeting);
            scope.admits(targeting)
        });
        in_scope.map(|id| (id, state.ledger.record(id).clone())).collect()
    }
}
