//! One deployment from start to end, and what all its steps share.

use std::collections::{HashMap, HashSet};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};
use std::time::Duration;

use purlin_core::config::Config;
use purlin_core::journal::{Entry, Journal, RecordId};
use purlin_core::program::{Fault, Program};
use purlin_core::provider::Host;
use purlin_core::step::{Op, Step};
use purlin_core::{
    Error, ErrorClass, Event, Events, PropertyPath, Record, Snapshot, StackRef, TypeToken, Urn, lock,
};
use purlin_planner::{aliases, integrity, naming};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::books::{Books, Fate};
use crate::deletion::Evictions;
use crate::gate::Gate;
use crate::monitor::Desk;
use crate::name_locks::NameLocks;
use crate::places::Places;
use crate::providers::Providers;
use crate::revival::Replaced;
use crate::slots::Slots;
use crate::stopwatch::{Account, Stopwatch};
use crate::{Deployment, Interrupts, Operation, Outcome, Settings};

/// How long providers get to answer after being asked to cancel.
const CANCEL_GRACE: Duration = Duration::from_secs(5);

pub(crate) type Attempt<T = ()> = Result<T, Fault>;

pub(crate) struct Run {
    pub stack: StackRef,
    pub config: Config,
    pub base: Snapshot,
    pub settings: Settings,
    pub journal: Option<Arc<dyn Journal>>,
    pub host: Arc<dyn Host>,
    pub events: Events,
    pub interrupts: Interrupts,
    /// No further step may start: there was a failure or an interrupt.
    pub halt: CancellationToken,
    /// Mutations that are still unanswered will stay so.
    pub given_up: CancellationToken,
    pub tasks: TaskTracker,
    pub slots: Slots,
    pub stopwatch: Stopwatch,
    pub providers: Providers,
    pub evictions: Evictions,
    pub name_locks: NameLocks,
    pub priors: aliases::Index,
    pub observing: AtomicBool,
    pub gate: Gate,
    pub places: Places,
    pub replaced: Replaced,
    pub stored_types: OnceLock<HashSet<TypeToken>>,
    /// Held while the shared stack records the components around a resource, so that each is recorded once.
    pub grouping_turn: tokio::sync::Mutex<()>,
    pub shared_in_base: OnceLock<HashSet<Urn>>,
    /// The inputs of each resource that come from its type's defaults.
    pub defaulted: Mutex<HashMap<Urn, Vec<PropertyPath>>>,
    naming: purlin_core::Result<naming::Rules>,
    books: Mutex<Books>,
    steps_announced: AtomicUsize,
}

impl Run {
    pub fn new(deployment: Deployment) -> Arc<Self> {
        let Deployment { stack, config, base, settings, journal, host, events, interrupts } = deployment;
        let pending = base.pending.iter().map(|operation| &operation.record);
        base.records.iter().chain(pending).for_each(|record| events.learn_secrets_of(record));
        Arc::new(Self {
            books: Mutex::new(Books::new(&base)),
            slots: Slots::new(&settings),
            stopwatch: Stopwatch::new(settings.timings),
            steps_announced: AtomicUsize::new(0),
            halt: interrupts.stop.child_token(),
            observing: AtomicBool::new(false),
            gate: Gate::default(),
            places: Places::default(),
            replaced: Replaced::new(&base),
            stored_types: OnceLock::new(),
            grouping_turn: tokio::sync::Mutex::new(()),
            shared_in_base: OnceLock::new(),
            defaulted: Mutex::default(),
            given_up: CancellationToken::new(),
            tasks: TaskTracker::new(),
            providers: Providers::default(),
            evictions: Evictions::new(&base),
            name_locks: NameLocks::default(),
            priors: aliases::Index::new(&base)
                .with_types_of(settings.sharing.peers.iter().map(|peer| &peer.snapshot)),
            naming: naming::Rules::parse(&config, &stack.project, &stack.name),
            stack,
            config,
            base,
            settings,
            journal,
            host,
            events,
            interrupts,
        })
    }

    pub async fn execute(self: Arc<Self>, operation: Operation) -> Outcome {
        let canceller = tokio::spawn(self.clone().cancel_when_asked());
        if let Err(fault) = self.perform(operation.clone()).await {
            self.abort(fault);
        }
        self.tasks.close();
        self.tasks.wait().await;
        self.read_watched().await;
        if let Operation::Update(_) = operation
            && let Err(fault) = self.confirm_provisional()
        {
            self.report(fault);
        }
        if let Operation::Update(program)
        | Operation::Refresh(Some(program))
        | Operation::Destroy(Some(program)) = operation
            && let Err(fault) = program.release().await
        {
            self.report(fault);
        }
        canceller.abort();
        let planned = self.finish_plan();

        if self.interrupts.stop.is_cancelled() {
            self.books().failure = Some(ErrorClass::Cancelled);
        } else if self.settings.expect_no_changes && self.books().counts.keys().any(|op| op.is_change()) {
            self.books().failure.get_or_insert(ErrorClass::UnexpectedChanges);
        }
        let snapshot = self.books().ledger.snapshot();
        self.list_doubts();
        self.list_orphans(&snapshot.pending);
        let books = self.books();
        let changed =
            books.declared.iter().filter(|(_, own)| matches!(own.fate, Fate::Changed | Fate::Replaced(_)));
        Outcome {
            snapshot,
            declared: books.declared.keys().cloned().collect(),
            predicted: changed.filter(|_| self.is_preview()).map(|(urn, _)| urn.clone()).collect(),
            awaits_owner: books.awaits_owner,
            is_unsure: books.is_unsure,
            has_deviated: books.has_deviated,
            planned,
            counts: books.counts.clone(),
            timings: self.stopwatch.read(),
            failure: books.failure,
        }
    }

    async fn perform(self: &Arc<Self>, operation: Operation) -> Attempt {
        integrity::check_usable(&self.base).map_err(|error| {
            error.context("the state is not valid").hint("`purlin state repair` shows what would mend it")
        })?;
        let mut stored: Vec<_> = self.base.records.iter().map(|record| record.urn.clone()).collect();
        self.settings.scope.check_replacements(&stored)?;
        stored.extend(self.base.pending.iter().map(|operation| operation.record.urn.clone()));
        if !matches!(operation, Operation::Update(_)) {
            self.settings.scope.check_matches(&stored)?;
        }
        self.review_pending_operations().await?;
        match operation {
            Operation::Refresh(program) => {
                self.observe(program.as_deref()).await?;
                self.refresh_and_settle().await
            }
            Operation::Import(imports) => self.import_all(imports).await,
            Operation::Destroy(program) => {
                self.observe(program.as_deref()).await?;
                self.refresh_ahead().await?;
                self.books().has_logged_error = false;
                self.delete_unwanted(|_| false).await
            }
            Operation::Update(program) => {
                self.naming()?;
                self.refresh_ahead().await?;
                self.update(program.as_ref(), stored).await
            }
        }
    }

    pub async fn run_program(self: &Arc<Self>, program: &dyn Program) -> Attempt {
        let lap = self.stopwatch.lap(Account::Program);
        if let Err(fault) = program.run(Arc::new(Desk(self.clone()))).await {
            self.abort(fault);
        }
        drop(lap);
        // A program that dies leaves its steps running, and their outcomes are still to be recorded.
        self.tasks.close();
        self.tasks.wait().await;
        self.settle_stack_outputs()?;
        if self.halt.is_cancelled() { Err(Fault::Stopped) } else { Ok(()) }
    }

    async fn update(self: &Arc<Self>, program: &dyn Program, mut known: Vec<Urn>) -> Attempt {
        self.run_program(program).await?;
        self.list_skipped();
        self.warn_of_misspelt_types();
        known.extend(self.books().declared.keys().cloned());
        self.settings.scope.check_matches(&known)?;
        if self.settings.refresh_as_declared {
            self.refresh_undeclared().await?;
        }
        self.delete_unwanted(|record| self.spares_as_dedicated(record)).await
    }

    async fn refresh_and_settle(self: &Arc<Self>) -> Attempt {
        for (urn, id) in &self.settings.import_pending_creates {
            self.import_pending(urn, id).await?;
        }
        if self.settings.clear_pending_creates {
            self.dismiss_orphans()?;
            self.records_in_scope().into_iter().try_for_each(|(id, _)| self.lift_doubts(id))?;
        }
        self.refresh().await?;
        self.adopt_leftovers(false).await
    }

    async fn cancel_when_asked(self: Arc<Self>) {
        self.interrupts.abandon.cancelled().await;
        self.halt.cancel();
        tokio::select! {
            () = async { self.providers.cancel_all().await; std::future::pending().await } => {}
            () = tokio::time::sleep(CANCEL_GRACE) => {}
        }
        self.given_up.cancel();
    }

    pub fn books(&self) -> MutexGuard<'_, Books> {
        lock(&self.books)
    }

    pub fn record(&self, id: RecordId) -> Arc<Record> {
        self.books().ledger.record(id).clone()
    }

    /// Whether the scope takes in a URN that may have no record.
    pub fn admits(&self, urn: &Urn) -> bool {
        self.settings.scope.admits(self.settings.scope.standing(&[urn], []))
    }

    /// A mistake in the setting does not stand in the way of a refresh or a destroy.
    pub fn naming(&self) -> purlin_core::Result<&naming::Rules> {
        self.naming.as_ref().map_err(Error::clone)
    }

    pub fn is_preview(&self) -> bool {
        self.journal.is_none()
    }

    pub fn commit(&self, entry: Entry) -> Attempt {
        self.commit_in(&mut self.books(), entry)
    }

    /// The ledger and the journal change under one lock, so they see entries in the same order.
    pub fn commit_in(&self, books: &mut Books, entry: Entry) -> Attempt {
        let entry = books.apply(entry)?;
        if let Some(journal) = self.journal.as_ref().filter(|_| !entry.is_empty()) {
            journal.append(entry);
        }
        Ok(())
    }

    /// Waits until all commits so far are durable. Without a journal nothing more may be done.
    pub async fn flush(&self) -> Attempt {
        let Some(journal) = &self.journal else { return Ok(()) };
        let _lap = self.stopwatch.lap(Account::Journal);
        journal.flush().await.map_err(|error| self.abort(error.into()))
    }

    /// Reports a failure, and lets the rest of the run go on.
    pub fn report(&self, fault: Fault) {
        let class = if let Fault::Error(error) = &fault { error.class } else { ErrorClass::General };
        self.books().failure.get_or_insert(class);
        if let Fault::Error(error) = fault {
            self.events.error(error);
        }
    }

    /// Reports a failed step, which ends the run unless the user asked to go on.
    pub fn fail(&self, fault: Fault) {
        self.report(fault);
        if !self.settings.continue_on_error {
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
        self.events.send(Event::StepEnded { number, step: self.with_defaults(step), succeeded });
    }

    /// Counts a step and announces that it went well.
    pub fn done(&self, number: Option<usize>, step: Step) {
        if step.op == Op::Same && self.is_observing() {
            return;
        }
        if let Some(op) = step.op.counted_as(step.replacement.is_some()).filter(|_| !step.is_hidden()) {
            *self.books().counts.entry(op).or_default() += 1;
        }
        self.name_followers(&step);
        self.note_step(&step);
        self.announce_end(number, step, true);
    }
}

pub(crate) fn now() -> Option<String> {
    Some(jiff::Timestamp::now().to_string())
}

/// Puts what a provider says of an object into its record.
pub(crate) fn absorb(events: &Events, record: &mut Record, object: purlin_core::provider::Object) {
    record.id = object.id.or(record.id.take());
    record.outputs = object.outputs;
    record.refresh_before_update = object.refresh_before_update;
    mark_secrets(record);
    events.mark_record(record);
    events.learn_secrets_of(record);
    // These are stored in clear, and a provider may quote an input in them.
    record.init_errors = object.init_errors.iter().map(|reason| events.redact(reason)).collect();
}

/// An output is secret if the input of its name is, and `additionalSecretOutputs` covers both.
pub(crate) fn mark_secrets(record: &mut Record) {
    for name in &record.additional_secret_outputs {
        record
            .inputs
            .get_mut(name)
            .into_iter()
            .chain(record.outputs.get_mut(name))
            .for_each(|value| value.secret = true);
    }
    purlin_core::value::carry_secrets(&record.inputs, &mut record.outputs);
}
