//! What `up`, `preview`, `refresh`, `destroy` and `import` share: preview, confirm, apply, save.

mod appeals;
mod channel;
mod distinct;
mod event_log;
pub mod flags;
pub mod history;
mod interlock;
mod interrupts;
mod neighbourhood;
mod pass;
mod prepare;
mod publish;
mod request;
mod sharing;
mod tags;
mod turn;

use std::cell::{Cell, RefCell};
use std::sync::Arc;
use std::time::{Duration, Instant};

use purlin_core::journal::Journal;
use purlin_core::json::{Cipher, Secrets};
use purlin_core::step::Counts;
use purlin_core::{Error, ErrorClass, Events, Result, Snapshot, count_of};
use purlin_engine::{Interrupts, Outcome, Settings};
use purlin_planner::conformity::Moves;
use purlin_planner::mandate::Mandate;
use purlin_providers::LocalHost;
use purlin_report::Tally;
use purlin_state::{Stack, State, Writer};

pub use self::channel::Channel;
pub use self::distinct::check_distinct_among;
use self::event_log::EventLog;
use self::flags::Approval;
use self::interrupts::listen_for_interrupts;
pub use self::interrupts::{
    STACK_SIZE, block_on, confirm, interrupt_through_input, listen_in_background, until_interrupted,
};
use self::pass::{Finished, Pass};
pub use self::prepare::{Prepared, host_options, host_options_of, host_options_without_stack};
pub use self::request::{Action, Request, check_approval};
pub use self::turn::{Findings, Turn};
use crate::context::Context;
use crate::foresight::Forecast;

/// Returns the state afterwards, or as the preview foresees it.
pub fn run(context: &Context, stack: &Stack, request: Request<'_>) -> Result<Snapshot> {
    // The lock is held from before the preview, so that what is confirmed is what the update starts from.
    let began = Instant::now();
    let mut writer = request.approval.map(|_| context.lock(stack)).transpose()?;
    let prepared = Prepared::new(context, stack, &request, writer.as_mut())?;
    block_on(async { deploy(&request, &prepared, writer.as_mut(), listen_for_interrupts()?, began).await })
}

/// For a caller that keeps the lock between runs, and decides what interrupts them.
pub fn run_locked(
    context: &Context,
    writer: &mut Writer,
    request: Request<'_>,
    interrupts: Interrupts,
) -> Result<Snapshot> {
    let (began, stack) = (Instant::now(), writer.stack.clone());
    let prepared = Prepared::new(context, &stack, &request, Some(writer))?;
    block_on(deploy(&request, &prepared, Some(writer), interrupts, began))
}

async fn deploy(
    request: &Request<'_>,
    prepared: &Prepared,
    writer: Option<&mut Writer>,
    interrupts: Interrupts,
    began: Instant,
) -> Result<Snapshot> {
    let deployment = Deployment {
        event_log: request.common.event_log.as_deref().map(EventLog::open).transpose()?,
        opening: Cell::new(Some(began.elapsed())),
        ..Deployment::new(request, prepared, interrupts)?
    };
    deployment.run(writer).await
}

struct Deployment<'a> {
    context: &'a Context,
    request: &'a Request<'a>,
    prepared: &'a Prepared,
    /// `None` if it has standard output to itself.
    channel: Option<&'a Channel>,
    event_log: Option<EventLog>,
    interrupts: Interrupts,
    /// How long the state and its key took, until the first timings have shown that.
    opening: Cell<Option<Duration>>,
    /// Those of the last pass.
    counts: RefCell<Counts>,
    /// The request's, and the plan's if there is one.
    settings: Settings,
    /// The preview that the user is asked about. The update is held to it.
    shown: RefCell<Option<Arc<Mandate>>>,
}

impl<'a> Deployment<'a> {
    fn new(request: &'a Request<'a>, prepared: &'a Prepared, interrupts: Interrupts) -> Result<Self> {
        let (context, (opening, counts, shown)) = (&prepared.context, Default::default());
        context.is_approved.then(|| context.planning.check_environments(prepared)).transpose()?;
        let settings = context.planning.bind(prepared, request.settings.clone())?;
        Ok(Self {
            context,
            request,
            prepared,
            channel: None,
            event_log: None,
            interrupts,
            opening,
            counts,
            settings,
            shown,
        })
    }

    /// A plan that was given has the last word.
    fn is_held_to_preview(&self) -> bool {
        let is_asked =
            |approval: &Approval| !approval.skip_preview && !self.context.skips_confirmation(approval.yes);
        self.request.changes_objects()
            && self.request.approval.is_some_and(is_asked)
            && self.settings.mandate.is_none()
    }

    async fn run(&self, writer: Option<&mut Writer>) -> Result<Snapshot> {
        let (Some(approval), Some(writer)) = (self.request.approval, writer) else {
            return self.preview().await.map(|(foreseen, ..)| foreseen);
        };
        self.open_key(false)?;
        let (tally, may_change) = self.look_first(approval).await?;
        let cipher = self.open_key(may_change)?;
        if !self.context.skips_confirmation(approval.yes) {
            let details = tally.as_ref().map(|tally| || tally.details(&self.display(true, 0)));
            confirm(self.context.terminal, &self.interrupts, self.request.action.noun(), details).await?;
        }
        self.context.planning.release.check_unchanged()?;
        let expected_steps =
            tally.map_or(self.prepared.state.snapshot.records.len(), |tally| tally.step_count());
        self.apply(writer, cipher, expected_steps).await
    }

    /// A wrong passphrase must show before the first change, and need not if there is none.
    fn open_key(&self, may_change: bool) -> Result<Arc<dyn Cipher>> {
        let (keyring, Prepared { stack, state, .. }) = (&self.context.keyring, self.prepared);
        if may_change { keyring.open_state(stack, state) } else { keyring.open_on_demand(stack, state) }
    }

    /// Previews unless that is skipped. Also says whether anything may change.
    async fn look_first(&self, approval: &Approval) -> Result<(Option<Tally>, bool)> {
        // What a preview can see of a deviation or a violation must show before the first change.
        if !approval.skip_preview || self.settings.mandate.is_some() || !self.prepared.policing.is_empty() {
            return self.preview().await.map(|(_, tally, has_changes)| (Some(tally), has_changes));
        }
        self.check_distinct().await?;
        if matches!(self.request.action, Action::Update)
            && (self.prepared.role.borrows() || self.may_be_unsure())
        {
            // Only the program can tell which shared resources it needs, or which resources it has dropped.
            let (outcome, tally) = self.look(Pass::Probe, 0).await?;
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
        let host = LocalHost::new(self.prepared.host.clone(), Events::new(drop));
        self.request.common.client.is_none()
            && purlin_engine::may_be_unsure(&self.prepared.state.snapshot, host.as_ref())
    }

    /// Also says whether anything would change.
    async fn preview(&self) -> Result<(Snapshot, Tally, bool)> {
        self.check_distinct().await?;
        self.spare_readers().await?;
        let before = &self.prepared.state.snapshot;
        let (mut outcome, tally) = self.look(Pass::Preview, before.records.len()).await?;
        if self.is_held_to_preview() {
            self.shown.replace(Some(Arc::new(Mandate::new(
                std::mem::take(&mut outcome.planned),
                Moves::default(),
            ))));
        }
        let has_changes = outcome.counts.keys().any(|op| op.is_change());
        if outcome.failure.is_none_or(|class| class == ErrorClass::UnexpectedChanges) {
            if let Some(foresight) = &self.context.foresight {
                let (after, predicted) = (outcome.snapshot.clone(), outcome.predicted.clone());
                foresight.note(&self.prepared.stack, Forecast { before: before.clone(), after, predicted });
            }
            if let Action::Update = self.request.action {
                self.prepared.publisher.rehearse(self.context, &outcome.snapshot);
            }
        }
        Ok((self.judge(outcome, &tally, None)?, tally, has_changes))
    }

    async fn apply(
        &self,
        writer: &mut Writer,
        cipher: Arc<dyn Cipher>,
        expected_steps: usize,
    ) -> Result<Snapshot> {
        let started = jiff::Timestamp::now();
        self.spare_readers().await?;
        self.announce_uses(writer)?;
        if let Action::Update = self.request.action {
            tags::store(writer, &self.prepared.resolved.config)?;
        }
        let journal = Arc::new(writer.open_journal(cipher.clone())?);
        let ready = self.set_up(Pass::Apply(journal.clone()), expected_steps).await;
        let Finished { outcome, tally, kept } =
            self.carry_out(ready.inspect_err(|_| _ = writer.discard_journal())?).await;
        // Even if the journal has failed, the checkpoint may not, and the engine has all that the journal should.
        _ = journal.flush().await;

        let saving = Instant::now();
        if outcome.failure.is_some() && outcome.snapshot == self.prepared.state.snapshot {
            writer.discard_journal()?;
        } else {
            let mut state = State::clone(&self.prepared.state);
            state.snapshot = outcome.snapshot.clone();
            writer.save(state, Secrets::Encrypted(cipher.as_ref()))?;
        }
        writer
            .record(history::entry(self.request, self.prepared, started, &outcome, &tally.audit))
            .map_err(|error| error.context("the state is saved, but not the history"))?;
        self.record_uses(writer, &outcome, cipher.as_ref())?;
        kept?;
        let snapshot = self.judge(outcome, &tally, Some(saving.elapsed()))?;
        if let Action::Update = self.request.action {
            self.prepared.publisher.publish(self.context, &snapshot)?;
        }
        Ok(snapshot)
    }

    /// The reasons for a failure have been shown already. A preview has no `saving`.
    fn judge(&self, outcome: Outcome, tally: &Tally, saving: Option<Duration>) -> Result<Snapshot> {
        let action = &self.request.action;
        let noun = if saving.is_none() { action.preview_noun() } else { action.noun() };
        if let Some(timings) = &outcome.timings {
            let stages = [("state: opening", self.opening.take()), ("state: saving", saving)];
            let stages = Vec::from_iter(stages.into_iter().filter_map(|(name, took)| Some((name, took?))));
            self.context.terminal.note(purlin_report::timings::render(noun, timings, &stages));
        }
        let Some(class) = outcome.failure else { return Ok(outcome.snapshot) };
        let message = match class {
            ErrorClass::Cancelled => format!("{noun} cancelled"),
            ErrorClass::UnexpectedChanges => action.surprise().into(),
            _ if let count @ 1.. = tally.audit.blocking() => {
                return Err(Error::new(format!(
                    "{noun} failed, with {}",
                    count_of(count, "mandatory policy violation")
                )));
            }
            _ if outcome.has_deviated && saving.is_none() => {
                return Err(Error::new(format!(
                    "the {} deviates from its plan, so nothing was changed",
                    action.noun()
                )));
            }
            _ if outcome.has_deviated => {
                return Err(Error::new(format!("the {noun} stopped where it would have left its plan")));
            }
            _ => return Err(Error::new(format!("{noun} failed"))),
        };
        Err(Error::new(message).class(class))
    }
}
