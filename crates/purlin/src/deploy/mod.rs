//! What `up`, `preview`, `refresh`, `destroy` and `import` share: preview, confirm, apply, save.

mod event_log;
pub mod flags;
pub mod history;
mod pass;
mod prepare;
mod publish;

use std::cell::Cell;
use std::sync::Arc;
use std::time::{Duration, Instant};

use purlin_core::journal::Journal;
use purlin_core::json::{Cipher, Secrets};
use purlin_core::{Error, ErrorClass, Result, Snapshot};
use purlin_engine::{Import, Interrupts, Outcome, Settings};
use purlin_report::Tally;
use purlin_state::{Stack, State, Writer};
use tokio::signal::unix::{SignalKind, signal};

use self::event_log::EventLog;
use self::flags::{Approval, Common};
use self::prepare::Prepared;
pub use self::prepare::{host_options, host_options_without_stack};
use crate::context::Context;
use crate::terminal::{declined, is_yes, needs_yes};

/// Values nest deeply, and are walked recursively.
const STACK_SIZE: usize = 16 << 20;

#[derive(Clone)]
pub enum Action {
    Update,
    Refresh { run_program: bool },
    Destroy { run_program: bool },
    Import(Vec<Import>),
}

impl Action {
    fn runs_program(&self) -> bool {
        matches!(
            self,
            Action::Update | Action::Refresh { run_program: true } | Action::Destroy { run_program: true }
        )
    }

    fn noun(&self) -> &'static str {
        match self {
            Action::Update => "update",
            Action::Refresh { .. } => "refresh",
            Action::Destroy { .. } => "destroy",
            Action::Import(_) => "import",
        }
    }

    fn under_way(&self) -> &'static str {
        match self {
            Action::Update => "Updating",
            Action::Refresh { .. } => "Refreshing",
            Action::Destroy { .. } => "Destroying",
            Action::Import(_) => "Importing",
        }
    }
}

pub struct Request<'a> {
    pub action: Action,
    pub common: &'a Common,
    /// `None` asks for a preview alone.
    pub approval: Option<&'a Approval>,
    pub settings: Settings,
    /// Hold the settings to the project's declarations.
    pub validate_config: bool,
}

/// Fails before anything has been touched if there will be nobody to confirm.
pub fn check_approval(context: &Context, approval: Option<&Approval>, common: &Common) -> Result<()> {
    let can_ask = context.terminal.interactive && !common.json;
    if approval.is_some_and(|approval| !context.skips_confirmation(approval.yes) && !can_ask) {
        Err(needs_yes())
    } else {
        Ok(())
    }
}

/// Returns the state afterwards, or as the preview foresees it.
pub fn run(context: &Context, stack: &Stack, request: Request<'_>) -> Result<Snapshot> {
    // The lock is held from before the preview, so that what is confirmed is what the update starts from.
    let began = Instant::now();
    let mut writer = request.approval.map(|_| context.lock(stack)).transpose()?;
    let state = writer.as_ref().map_or_else(|| stack.load(), Writer::state)?;
    let prepared = Prepared::new(context, stack, state, &request, writer.as_mut())?;
    block_on(async {
        let deployment = Deployment {
            context,
            request: &request,
            prepared: &prepared,
            event_log: request.common.event_log.as_deref().map(EventLog::open).transpose()?,
            interrupts: listen_for_interrupts()?,
            opening: Cell::new(Some(began.elapsed())),
        };
        deployment.run(writer.as_mut()).await
    })
}

/// On one thread: the engine mostly waits, and waking others would cost more than its work does.
pub fn block_on<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    let runtime =
        tokio::runtime::Builder::new_current_thread().enable_all().thread_stack_size(STACK_SIZE).build()?;
    let result = runtime.block_on(work);
    // A download that an interrupt left behind is not worth waiting for.
    runtime.shutdown_background();
    result
}

/// Dropping the work ends the processes that it has started.
pub async fn until_interrupted<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    let done = listen_for_interrupts()?.stop.run_until_cancelled(work).await;
    done.unwrap_or_else(|| Err(Error::new("interrupted").class(ErrorClass::Cancelled)))
}

fn listen_for_interrupts() -> Result<Interrupts> {
    let interrupts = Interrupts::default();
    let (mut interrupt, mut terminate, mut hang_up) =
        (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?, signal(SignalKind::hangup())?);
    let stages = [interrupts.stop.clone(), interrupts.abandon.clone()];
    tokio::spawn(async move {
        for stage in stages {
            tokio::select! {
                _ = interrupt.recv() => {}
                _ = terminate.recv() => {}
                _ = hang_up.recv() => {}
            }
            stage.cancel();
        }
    });
    Ok(interrupts)
}

struct Deployment<'a> {
    context: &'a Context,
    request: &'a Request<'a>,
    prepared: &'a Prepared,
    event_log: Option<EventLog>,
    interrupts: Interrupts,
    /// How long the state and its key took, until the first timings have shown that.
    opening: Cell<Option<Duration>>,
}

impl Deployment<'_> {
    async fn run(&self, writer: Option<&mut Writer>) -> Result<Snapshot> {
        let (Some(approval), Some(writer)) = (self.request.approval, writer) else {
            return self.preview().await.map(|(foreseen, ..)| foreseen);
        };
        let (keyring, state) = (&self.context.keyring, &self.prepared.state);
        let (mut cipher, mut tally, mut foresees_changes) = (keyring.open_on_demand(state)?, None, true);
        if !approval.skip_preview {
            let (_, preview, has_changes) = self.preview().await?;
            foresees_changes = has_changes;
            tally = Some(preview);
        }
        if foresees_changes {
            cipher = keyring.open_state(state)?;
        }
        if !self.context.skips_confirmation(approval.yes) {
            self.confirm(tally.as_ref()).await?;
        }
        let expected_steps =
            tally.map_or(self.prepared.state.snapshot.records.len(), |tally| tally.step_count());
        self.apply(writer, cipher, expected_steps).await
    }

    /// Also says whether anything would change.
    async fn preview(&self) -> Result<(Snapshot, Tally, bool)> {
        let (outcome, tally) = self.pass(None, self.prepared.state.snapshot.records.len()).await?;
        let has_changes = outcome.counts.keys().any(|op| op.is_change());
        let foreseen = self.judge(outcome, None)?;
        if let Action::Update = self.request.action {
            self.prepared.publisher.rehearse(self.context, &foreseen);
        }
        Ok((foreseen, tally, has_changes))
    }

    async fn confirm(&self, preview: Option<&Tally>) -> Result<()> {
        let terminal = self.context.terminal;
        let choices = if preview.is_some() { "yes/no/details" } else { "yes/no" };
        loop {
            let question = format!("Do you want to perform this {}? [{choices}]", self.request.action.noun());
            let asking = tokio::task::spawn_blocking(move || terminal.ask(&question));
            let answer = self
                .interrupts
                .stop
                .run_until_cancelled(asking)
                .await
                .and_then(Result::ok)
                .ok_or_else(declined)??;
            match (answer.trim().to_lowercase().as_str(), preview) {
                (answer, _) if is_yes(answer) => return terminal.print(""),
                ("d" | "details", Some(preview)) => {
                    terminal.print(&format!("{}\n", preview.details(&self.display(true, 0))))?
                }
                ("n" | "no" | "", _) => return Err(declined()),
                _ => {}
            }
        }
    }

    async fn apply(
        &self,
        writer: &mut Writer,
        cipher: Arc<dyn Cipher>,
        expected_steps: usize,
    ) -> Result<Snapshot> {
        let started = jiff::Timestamp::now();
        let journal = Arc::new(writer.open_journal(cipher.clone())?);
        let passed = self.pass(Some(journal.clone()), expected_steps).await;
        // Even if the journal has failed, the checkpoint may not, and the engine has all that the journal should.
        _ = journal.flush().await;
        let (outcome, _) = passed.inspect_err(|_| _ = writer.discard_journal())?;

        let saving = Instant::now();
        if outcome.failure.is_some() && outcome.snapshot == self.prepared.state.snapshot {
            writer.discard_journal()?;
        } else {
            let mut state = State::clone(&self.prepared.state);
            state.snapshot = outcome.snapshot.clone();
            writer.save(state, Secrets::Encrypted(cipher.as_ref()))?;
        }
        writer
            .record(history::entry(self.request, self.prepared, started, &outcome))
            .map_err(|error| error.context("the state is saved, but not the history"))?;
        writer
            .stack
            .change_uses(|uses| history::note_uses(uses, self.request, self.prepared, &outcome))
            .map_err(|error| error.context("the state is saved, but not what the stack uses"))?;
        let snapshot = self.judge(outcome, Some(saving.elapsed()))?;
        if let Action::Update = self.request.action {
            self.prepared.publisher.publish(self.context, &snapshot)?;
        }
        Ok(snapshot)
    }

    /// The reasons for a failure have been shown already. A preview has no `saving`.
    fn judge(&self, outcome: Outcome, saving: Option<Duration>) -> Result<Snapshot> {
        let noun = if saving.is_none() { "preview" } else { self.request.action.noun() };
        if let Some(timings) = &outcome.timings {
            let stages = [("state: opening", self.opening.take()), ("state: saving", saving)];
            let stages = Vec::from_iter(stages.into_iter().filter_map(|(name, took)| Some((name, took?))));
            self.context.terminal.note(purlin_report::timings::render(noun, timings, &stages));
        }
        let Some(class) = outcome.failure else { return Ok(outcome.snapshot) };
        let message = match class {
            ErrorClass::Cancelled => format!("{noun} cancelled"),
            ErrorClass::UnexpectedChanges if matches!(self.request.action, Action::Refresh { .. }) => {
                "no changes were expected but changes occurred".into()
            }
            ErrorClass::UnexpectedChanges => "no changes were expected but changes were proposed".into(),
            _ => return Err(Error::new(format!("{noun} failed"))),
        };
        Err(Error::new(message).class(class))
    }
}
