//! One deployment from start to end. This puts the parts together.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use purlin_core::program::Program;
use purlin_core::{ErrorClass, Urn};
use purlin_planner::{aliases, integrity};
use tracing::Instrument;

use crate::api::{Deployment, Operation, Outcome};
use crate::deletion::Deleter;
use crate::executor::Executor;
use crate::gate::Gate;
use crate::holders::Holders;
use crate::hooks::Hooks;
use crate::identity::Identities;
use crate::lifecycle::{Lifecycle, Replaced};
use crate::orphans::Orphans;
use crate::providers::Providers;
use crate::record_locks::RecordLocks;
use crate::refresh::Refresher;
use crate::registrar::{EngineMonitor, Registrar};
use crate::run::Run;
use crate::sharing::SharedResources;
use crate::state::{Progress, RunResult};
use crate::stopwatch::Timed;

/// How long providers get to answer after being asked to cancel.
const CANCEL_GRACE: Duration = Duration::from_secs(5);

pub(crate) struct Engine {
    run: Arc<Run>,
    providers: Arc<Providers>,
    sharing: Arc<SharedResources>,
    identities: Arc<Identities>,
    gate: Arc<Gate>,
    refresher: Arc<Refresher>,
    orphans: Arc<Orphans>,
    deleter: Arc<Deleter>,
    registrar: Arc<Registrar>,
}

/// Builds a part of the engine. It shares the parts that are named first, and owns the fields after the `;`.
macro_rules! part {
    ($part:ident: $($shared:ident),+ $(; $($field:ident: $value:expr),+)?) => {
        Arc::new($part { $($shared: $shared.clone(),)+ $($($field: $value,)+)? })
    };
}

impl Engine {
    /// Each part uses only those that are made before it.
    pub fn new(deployment: Deployment, operation: &Operation) -> Arc<Self> {
        let run = Run::new(deployment, operation.program().map(Program::alias_syntax).unwrap_or_default());
        let locks = Arc::new(RecordLocks::new(&run.base));
        let peers = run.options.sharing.peers.iter().map(|peer| &peer.snapshot);
        let providers = part!(Providers: run; plugins: Default::default(), accounts: Default::default());
        let sharing = part!(SharedResources: run; notes: Default::default());
        let identities = part!(Identities: run, providers, locks; cache: Default::default(), name_locks: Default::default());
        let holders = part!(Holders: run, providers, sharing, identities);
        let gate =
            part!(Gate: run, identities; plan_notes: Default::default(), policy_checks: Default::default());
        let hooks = part!(Hooks: run; registry: Default::default());
        let executor = part!(Executor: run, sharing, gate, hooks);
        let refresher = part!(Refresher: run, providers, executor; watched: Default::default());
        let orphans = part!(Orphans: run, providers, identities, gate, executor, refresher);
        let deleter = part!(Deleter:
            run, providers, sharing, identities, holders, gate, hooks, executor, refresher, orphans, locks
        );
        let lifecycle = part!(Lifecycle:
            run, providers, sharing, identities, gate, hooks, executor, refresher, orphans, deleter, locks;
            replaced: Replaced::new(&run.base), grouping_lock: Default::default()
        );
        let registrar = part!(Registrar:
            run, providers, sharing, gate, hooks, executor, orphans, lifecycle, locks;
            priors: aliases::Index::new(&run.base).with_types_of(peers), extras: Default::default()
        );
        Arc::new(Self { run, providers, sharing, identities, gate, refresher, orphans, deleter, registrar })
    }

    pub async fn execute(self: Arc<Self>, operation: Operation) -> Outcome {
        let canceller = tokio::spawn(self.clone().cancel_when_asked());
        if let Err(fault) = self.perform(operation.clone()).instrument(self.run.span.clone()).await {
            self.run.abort(fault);
        }
        self.run.tasks.close();
        self.run.tasks.wait().await;
        self.refresher.read_watched().await;
        if let Operation::Update(_) = operation
            && let Err(fault) = self.identities.confirm_provisional()
        {
            self.run.report(fault);
        }
        if let Some(program) = operation.program()
            && let Err(fault) = program.release().await
        {
            self.run.report(fault);
        }
        canceller.abort();
        let planned = self.gate.finish_plan();

        if self.run.interrupts.stop.is_cancelled() {
            self.run.state().failure = Some(ErrorClass::Cancelled);
        } else if self.run.options.expect_no_changes
            && self.run.state().counts.keys().any(|op| op.is_change())
        {
            self.run.state().failure.get_or_insert(ErrorClass::UnexpectedChanges);
        }
        let snapshot = self.run.state().ledger.snapshot();
        self.refresher.warn_of_doubts();
        self.orphans.warn_of_orphans(&snapshot.pending);
        let state = self.run.state();
        let is_preview = self.run.is_preview();
        let predicted =
            state.declared.iter().filter(|(_, declared)| is_preview && declared.progress.is_change());
        Outcome {
            snapshot,
            declared: state.declared.keys().cloned().collect(),
            predicted: predicted.map(|(urn, _)| urn.clone()).collect(),
            awaits_owner: state.awaits_owner,
            is_unsure: state.is_unsure,
            has_deviated: state.has_deviated,
            planned,
            counts: state.counts.clone(),
            timings: self.run.stopwatch.read(),
            failure: state.failure,
        }
    }

    async fn perform(self: &Arc<Self>, operation: Operation) -> RunResult {
        integrity::check_usable(&self.run.base).map_err(|error| {
            error.context("the state is not valid").hint("`purlin state repair` shows what would mend it")
        })?;
        let mut stored: Vec<_> = self.run.base.records.iter().map(|record| record.urn.clone()).collect();
        self.run.options.scope.check_replacements(&stored)?;
        stored.extend(self.run.base.pending.iter().map(|operation| operation.record.urn.clone()));
        if !matches!(operation, Operation::Update(_)) {
            self.run.options.scope.check_matches(&stored)?;
        }
        self.orphans.review_pending_operations().await?;
        match operation {
            Operation::Refresh(program) => {
                self.observe(program.as_deref()).await?;
                self.refresh_and_settle().await
            }
            Operation::Import(imports) => self.registrar.import_all(imports).await,
            Operation::Destroy(program) => {
                self.observe(program.as_deref()).await?;
                self.refresher.refresh_ahead().await?;
                self.run.state().has_logged_error = false;
                self.deleter.delete_unwanted(self.is_complete(program.as_deref()), |_| false).await
            }
            Operation::Update(program) => {
                self.run.naming()?;
                self.refresher.refresh_ahead().await?;
                self.update(program.as_ref(), stored).await
            }
        }
    }

    async fn run_program(self: &Arc<Self>, program: &dyn Program) -> RunResult {
        let timer = self.run.stopwatch.time(Timed::Program);
        if let Err(fault) = program.run(Arc::new(EngineMonitor(self.registrar.clone()))).await {
            self.run.abort(fault);
        }
        drop(timer);
        // A program that dies leaves its steps running, and their outcomes are still to be recorded.
        self.run.tasks.close();
        self.run.tasks.wait().await;
        self.registrar.settle_stack_outputs()?;
        self.run.refuse_if_halted()
    }

    async fn update(self: &Arc<Self>, program: &dyn Program, mut known: Vec<Urn>) -> RunResult {
        self.run_program(program).await?;
        self.sharing.list_skipped();
        self.registrar.warn_of_misspelt_types();
        known.extend(self.run.state().declared.keys().cloned());
        self.run.options.scope.check_matches(&known)?;
        if self.run.options.refresh_as_declared {
            self.refresher.refresh_undeclared().await?;
        }
        let is_complete = self.is_complete(Some(program));
        self.deleter.delete_unwanted(is_complete, |record| self.sharing.spares_as_dedicated(record)).await
    }

    async fn observe(self: &Arc<Self>, program: Option<&dyn Program>) -> RunResult {
        let Some(program) = program else { return Ok(()) };
        self.run.observing.store(true, Ordering::SeqCst);
        let result = self.run_program(program).await;
        self.run.observing.store(false, Ordering::SeqCst);
        // The program was only observed, so declaring a resource must not keep it from being deleted.
        let mut state = self.run.state();
        state.owners.clear();
        for declared in state.declared.values_mut() {
            declared.progress = Progress::Unchanged;
        }
        result
    }

    /// The plugin behind a component is a program of its own, which does not promise to declare everything.
    fn is_complete(&self, program: Option<&dyn Program>) -> bool {
        program.is_some_and(Program::declares_everything) && !self.registrar.has_remote_components()
    }

    async fn refresh_and_settle(self: &Arc<Self>) -> RunResult {
        for (urn, id) in &self.run.options.import_pending_creates {
            self.orphans.import_pending(urn, id).await?;
        }
        if self.run.options.clear_pending_creates {
            self.orphans.dismiss_orphans()?;
            self.run.records_in_scope().into_iter().try_for_each(|(id, _)| self.refresher.lift_doubts(id))?;
        }
        self.refresher.refresh().await?;
        self.orphans.adopt_leftovers(false).await
    }

    async fn cancel_when_asked(self: Arc<Self>) {
        self.run.interrupts.abandon.cancelled().await;
        self.run.halt.cancel();
        tokio::select! {
            () = async { self.providers.cancel_all().await; std::future::pending().await } => {}
            () = tokio::time::sleep(CANCEL_GRACE) => {}
        }
        self.run.given_up.cancel();
    }
}
