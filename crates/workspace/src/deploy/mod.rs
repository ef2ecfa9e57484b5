//! One stack's deployment, as `up`, `preview`, `refresh`, `destroy` and `import` run it.

mod channel;
mod distinct;
mod event_log;
mod extra_steps;
pub mod history;
mod interlock;
mod job;
mod other_stacks;
mod pass;
mod prepare;
mod publish;
mod request;
pub(crate) mod sequence;
mod sharing;
mod stack_run;
mod tags;
mod waits;

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::{Duration, Instant};

use purlin_core::journal::Journal;
use purlin_core::json::{Cipher, Secrets};
use purlin_core::step::Counts;
use purlin_core::{Context, Error, ErrorClass, Result, Snapshot, count_of};
use purlin_engine::{EngineOptions, Interrupts, Outcome};
use purlin_planner::conformity::Moves;
use purlin_planner::credentials::is_credential;
use purlin_planner::plan_constraint::PlanConstraint;
use purlin_proto::standby::Standby;
use purlin_report::Tally;
use purlin_state::{SharedIndex, Stack, State, Writer};

pub use self::channel::Channel;
pub use self::distinct::check_distinct_among;
use self::event_log::EventLog;
pub use self::job::{Approval, Job, Options};
use self::pass::{Finished, Pass};
pub use self::prepare::{Prepared, host_options};
pub use self::request::{Action, Request};
use self::sequence::{Phases, preview_confirm_apply};
pub use self::stack_run::{StackOutcome, StackRun};
use crate::runtime::block_on;
use crate::upstream::previews::PreviewedStack;
use crate::watch::Round;
use crate::workspace::Workspace;

/// Returns the state afterwards, or as the preview foresees it.
pub fn run(workspace: &Workspace, stack: &Stack, request: Request<'_>) -> Result<Snapshot> {
    // The lock is held from before the preview, so that what is confirmed is what the update starts from.
    let began = Instant::now();
    let mut writer = request.job.approval.map(|_| workspace.lock(stack)).transpose()?;
    let prepared = Prepared::new(workspace, stack, &request, writer.as_mut(), None)?;
    block_on(async {
        deploy(&request, &prepared, writer.as_mut(), workspace.ui.listen_for_interrupts()?, began, None).await
    })
}

/// One deployment of a watch, whose runtime outlives it.
pub(crate) fn run_round(
    workspace: &Workspace,
    stack: &Stack,
    request: Request<'_>,
    round: &Round<'_>,
) -> Result<()> {
    let began = Instant::now();
    request.job.repositories.forget();
    let mut writer = request.job.approval.map(|_| workspace.lock(stack)).transpose()?;
    let prepared = Prepared::new(workspace, stack, &request, writer.as_mut(), None)?;
    let deploying =
        deploy(&request, &prepared, writer.as_mut(), round.interrupts.clone(), began, Some(round));
    round.runtime.block_on(deploying).map(drop)
}

/// For a caller that keeps the lock between runs, and decides what interrupts them.
pub fn run_locked(
    workspace: &Workspace,
    writer: &mut Writer,
    request: Request<'_>,
    interrupts: Interrupts,
) -> Result<Snapshot> {
    let (began, stack) = (Instant::now(), writer.stack.clone());
    let prepared = Prepared::new(workspace, &stack, &request, Some(writer), None)?;
    block_on(deploy(&request, &prepared, Some(writer), interrupts, began, None))
}

async fn deploy(
    request: &Request<'_>,
    prepared: &Prepared,
    writer: Option<&mut Writer>,
    interrupts: Interrupts,
    began: Instant,
    watch: Option<&Round<'_>>,
) -> Result<Snapshot> {
    let deployment = Deployment {
        standby: watch.map(|round| round.ready.take()).unwrap_or_default().into(),
        watch,
        event_log: request.job.options.event_log.as_deref().map(EventLog::open).transpose()?,
        opening: Cell::new(Some(began.elapsed())),
        ..Deployment::new(request, prepared, interrupts)?
    };
    let phases = OneStack { deployment: &deployment, writer, tally: None, cipher: None };
    preview_confirm_apply(deployment.workspace, request.job, &request.action, &deployment.interrupts, phases)
        .await
}

pub(crate) fn counts_by_name(counts: &Counts) -> BTreeMap<String, usize> {
    counts.iter().map(|(op, count)| (op.name().to_owned(), *count)).collect()
}

struct OneStack<'a> {
    deployment: &'a Deployment<'a>,
    /// `None` for a preview alone.
    writer: Option<&'a mut Writer>,
    tally: Option<Tally>,
    cipher: Option<Arc<dyn Cipher>>,
}

impl Phases for OneStack<'_> {
    type Outcome = Snapshot;

    async fn preview(&mut self) -> Result<ControlFlow<Snapshot>> {
        let deployment = self.deployment;
        let (Some(approval), Some(_)) = (deployment.job.approval, &self.writer) else {
            return Ok(ControlFlow::Break(deployment.preview().await?.0));
        };
        deployment.open_key(false)?;
        if !approval.skip_preview {
            deployment.workspace.keyring.derive_ahead(&deployment.prepared.state);
        }
        let (tally, may_change) = deployment.check_before_apply(approval).await?;
        (self.tally, self.cipher) = (tally, Some(deployment.open_key(may_change)?));
        Ok(ControlFlow::Continue(()))
    }

    fn details(&self) -> Option<impl Fn() -> String> {
        self.tally.as_ref().map(|tally| || tally.details(&self.deployment.display(true, 0)))
    }

    fn destroys_something(&self) -> bool {
        self.tally.as_ref().is_none_or(Tally::destroys_something)
    }

    async fn apply(&mut self) -> Result<Snapshot> {
        let (Some(writer), Some(cipher)) = (self.writer.take(), self.cipher.take()) else {
            return Err(Error::new("internal error: the update has no lock or no key"));
        };
        let records = &self.deployment.prepared.state.snapshot.records;
        let expected_steps = self.tally.take().map_or(records.len(), |tally| tally.step_count());
        self.deployment.apply(writer, cipher, expected_steps).await
    }
}

struct Deployment<'a> {
    workspace: &'a Workspace,
    job: &'a Job,
    request: &'a Request<'a>,
    prepared: &'a Prepared,
    /// Present in a run over many stacks.
    index: Option<&'a Arc<SharedIndex>>,
    /// `None` if it has standard output to itself.
    channel: Option<&'a Channel>,
    event_log: Option<EventLog>,
    interrupts: Interrupts,
    /// How long it took to open the state and its key. Only the first report of timings shows it.
    opening: Cell<Option<Duration>>,
    /// The counts of the last pass.
    counts: RefCell<Counts>,
    /// The request's options, with those of the saved plan if there is one.
    engine_options: EngineOptions,
    /// The preview that the user is asked about. The update is held to it.
    shown: RefCell<Option<Arc<PlanConstraint>>>,
    /// The processes that wait for the next pass.
    standby: RefCell<Arc<Standby>>,
    /// Present if this is one of a watch's deployments.
    watch: Option<&'a Round<'a>>,
}

impl<'a> Deployment<'a> {
    fn new(request: &'a Request<'a>, prepared: &'a Prepared, interrupts: Interrupts) -> Result<Self> {
        let (workspace, (opening, counts, shown)) = (&prepared.workspace, Default::default());
        let job = request.job;
        if job.options.is_approved {
            job.plans.check_environments(prepared)?;
        }
        let engine_options = job.plans.bind(prepared, request.engine_options.clone())?;
        Ok(Self {
            workspace,
            request,
            job,
            prepared,
            index: None,
            channel: None,
            event_log: None,
            interrupts,
            opening,
            counts,
            engine_options,
            shown,
            standby: RefCell::default(),
            watch: None,
        })
    }

    /// Whether the update may do only what the user has seen and confirmed. A saved plan takes the preview's place.
    fn is_held_to_preview(&self) -> bool {
        self.request.changes_objects()
            && self.job.must_ask(self.workspace)
            && self.job.approval.is_some_and(|approval| !approval.skip_preview)
            && self.engine_options.plan_constraint.is_none()
    }

    /// Opens the key at once if anything may change, so that a wrong passphrase shows before the first change.
    fn open_key(&self, may_change: bool) -> Result<Arc<dyn Cipher>> {
        let (keyring, Prepared { stack, state, .. }) = (&self.workspace.keyring, self.prepared);
        if may_change { keyring.open_state(stack, state) } else { keyring.open_on_demand(stack, state) }
    }

    /// Previews unless that is skipped. Also says whether anything may change.
    async fn check_before_apply(&self, approval: Approval) -> Result<(Option<Tally>, bool)> {
        // What a preview can see of a deviation or a violation must show before the first change.
        if !approval.skip_preview
            || self.engine_options.plan_constraint.is_some()
            || !self.prepared.policy_packs.is_empty()
        {
            return self.preview().await.map(|(_, tally, has_changes)| (Some(tally), has_changes));
        }
        self.check_distinct().await?;
        if self.request.action.is_update() && (self.prepared.role.uses_shared() || self.may_be_unsure()) {
            // Only the program can tell which shared resources it needs, or which resources it has dropped.
            let (outcome, tally) = self.dry_run(Pass::Probe, 0).await?;
            if outcome.awaits_owner || outcome.is_unsure {
                self.counts.take();
                let diagnostics = tally.errors().cloned().collect();
                return Err(Error { diagnostics, ..Error::default() });
            }
        }
        Ok((None, true))
    }

    /// A program in the caller's own process may not expect to run twice. Its update stops at the delete instead.
    fn may_be_unsure(&self) -> bool {
        self.job.options.client.is_none()
            && purlin_engine::may_be_unsure(&self.prepared.state.snapshot, self.identifier().as_ref())
    }

    /// Also says whether anything would change.
    async fn preview(&self) -> Result<(Snapshot, Tally, bool)> {
        self.check_distinct().await?;
        self.check_readers().await?;
        let before = &self.prepared.state.snapshot;
        let (mut outcome, tally) = self.dry_run(Pass::Preview, before.records.len()).await?;
        if self.is_held_to_preview() {
            let shown = PlanConstraint::new(std::mem::take(&mut outcome.planned), Moves::default());
            self.shown.replace(Some(Arc::new(shown)));
        }
        let has_changes = outcome.counts.keys().any(|op| op.is_change());
        if outcome.failure.is_none_or(|class| class == ErrorClass::UnexpectedChanges) {
            if let Some(previews) = &self.prepared.upstream.previews {
                let (after, predicted) = (outcome.snapshot.clone(), outcome.predicted.clone());
                let previewed = PreviewedStack { before: before.clone(), after, predicted };
                previews.note(&self.prepared.stack, previewed);
            }
            if let Action::Update = self.request.action {
                self.prepared.publisher.dry_run(self.workspace, &self.prepared.upstream, &outcome.snapshot);
            }
        }
        Ok((self.conclude(outcome, &tally, None)?, tally, has_changes))
    }

    async fn apply(
        &self,
        writer: &mut Writer,
        cipher: Arc<dyn Cipher>,
        expected_steps: usize,
    ) -> Result<Snapshot> {
        let started = jiff::Timestamp::now();
        self.check_readers().await?;
        self.announce_uses(writer)?;
        if let Action::Update = self.request.action {
            tags::store(writer, &self.prepared.resolved.config)?;
        }
        let begun = history::begun(self.request, self.prepared, started);
        let journal = Arc::new(writer.open_journal(cipher.clone(), Some(begun.clone()))?);
        let ready = self.set_up(Pass::Apply(journal.clone()), expected_steps).await;
        let Finished { outcome, tally, kept } =
            self.run_pass(ready.inspect_err(|_| _ = writer.discard_journal())?).await;
        // Even if the journal has failed, the checkpoint may not, and the engine has all that the journal should.
        _ = journal.flush().await;

        let saving = Instant::now();
        if (outcome.failure.is_some() || self.prepared.is_as_stored)
            && self.prepared.has_all_of(&outcome.snapshot)
        {
            writer.discard_journal()?;
        } else {
            let mut state = State::clone(&self.prepared.state);
            state.snapshot = outcome.snapshot.clone();
            writer.save(state, Secrets::Encrypted(cipher.as_ref()))?;
        }
        let update = history::finished(begun, &outcome, &tally.audit);
        writer.record(update).context("the state is saved, but not the history")?;
        self.record_uses(writer, &outcome, cipher.as_ref())?;
        kept?;
        let snapshot = self.conclude(outcome, &tally, Some(saving.elapsed()))?;
        if let Action::Update = self.request.action {
            self.prepared.publisher.publish(self.workspace, &self.prepared.upstream, &snapshot)?;
        }
        Ok(snapshot)
    }

    /// The reasons for a failure have been shown already. A preview has no `saving`.
    fn conclude(&self, outcome: Outcome, tally: &Tally, saving: Option<Duration>) -> Result<Snapshot> {
        let action = &self.request.action;
        let noun = if saving.is_none() { action.preview_noun() } else { action.noun() };
        if let Some(timings) = &outcome.timings {
            let stages = [("state: opening", self.opening.take()), ("state: saving", saving)];
            let stages = Vec::from_iter(stages.into_iter().filter_map(|(name, took)| Some((name, took?))));
            self.workspace.ui.note(purlin_report::timings::render(noun, timings, &stages));
        }
        let Some(class) = outcome.failure else { return Ok(outcome.snapshot) };
        let (message, class) = match class {
            ErrorClass::Cancelled => (format!("{noun} cancelled"), class),
            ErrorClass::UnexpectedChanges => (action.unexpected_changes().into(), class),
            _ => (self.describe_failure(&outcome, tally, noun, saving.is_none()), ErrorClass::General),
        };
        let hint = self.may_have_stale_credentials().filter(|_| class == ErrorClass::General);
        let error = Error::new(message).class(class).maybe_hint(hint);
        Err(Error { cause: tally.errors().next().cloned().map(Box::new), ..error })
    }

    /// Only the program knows today's settings of a provider that it makes itself.
    fn may_have_stale_credentials(&self) -> Option<String> {
        let is_plain = matches!(
            self.request.action,
            Action::Refresh { run_program: false } | Action::Destroy { run_program: false, .. }
        );
        let mut explicit = self.prepared.state.snapshot.records.iter().filter(|record| {
            is_plain && record.type_token.is_provider() && !record.urn.is_default_provider()
        });
        let name = explicit.find(|provider| provider.inputs.keys().any(|key| is_credential(key)))?.urn.name();
        Some(format!(
            "the provider `{name}` has the credentials of the last update; --run-program gives it today's"
        ))
    }

    fn describe_failure(&self, outcome: &Outcome, tally: &Tally, noun: &str, is_preview: bool) -> String {
        match (tally.audit.blocking(), outcome.has_deviated) {
            (count @ 1.., _) => {
                format!("{noun} failed, with {}", count_of(count, "mandatory policy violation"))
            }
            (_, true) if is_preview => {
                format!("the {} deviates from its plan, so nothing was changed", self.request.action.noun())
            }
            (_, true) => format!("the {noun} stopped where it would have left its plan"),
            (_, false) => format!("{noun} failed"),
        }
    }
}
