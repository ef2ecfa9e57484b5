//! One run of the engine, with its own plugins and its own report.

use std::sync::Arc;

use purlin_core::journal::Journal;
use purlin_core::program::ProgramContext;
use purlin_core::redact::MASK;
use purlin_core::{Diagnostic, ErrorClass, Event, Events, Result, signed};
use purlin_engine::{EngineOptions, Operation, Outcome};
use purlin_languages::Setup;
use purlin_planner::plan_constraint::PlanConstraint;
use purlin_proto::event_stream::Delivery;
use purlin_proto::standby::{Standby, Standbys};
use purlin_providers::{LocalHost, RecordedPlugins};
use purlin_report::review::Review;
use purlin_report::{Conclusion, Display, Format, Reporter, Sink, Tally};
use tokio::sync::mpsc;
use tokio::task::JoinHandle;
use tokio_util::task::AbortOnDropHandle;

use super::event_log::HeldLines;
use super::extra_steps::ExtraStepPrompt;
use super::interlock::Interlock;
use super::{Action, Deployment, Prepared, waits};
use crate::policy::packs::{RunningPacks, context_without_program};
use crate::runtime::interrupted;
use crate::saved_plans::concealed;
use crate::ui::Stream;

pub enum Pass {
    /// A preview that nobody sees.
    Probe,
    Preview,
    Apply(Arc<dyn Journal>),
}

/// A pass that is set up and has not touched its journal.
pub(super) struct Ready {
    deployment: purlin_engine::Deployment,
    operation: Operation,
    host: Arc<LocalHost>,
    packs: RunningPacks,
    interlock: Option<Arc<Interlock>>,
    prompt: Option<JoinHandle<()>>,
    anticipating: Option<AbortOnDropHandle<()>>,
    reporter: Reporter,
    log: Option<Reporter>,
    delivery: Option<Delivery>,
    held: Option<HeldLines>,
    is_probe: bool,
    is_followed: bool,
    reviewer: Option<Reporter>,
}

/// What the engine has done. It is no `Result`, so that no error can come between a run and the saving of its state.
pub(super) struct Finished {
    pub outcome: Outcome,
    pub tally: Tally,
    /// Whether the review could be kept, where one is wanted.
    pub kept: Result<()>,
}

impl Deployment<'_> {
    /// For the passes that change nothing.
    pub(super) async fn dry_run(&self, pass: Pass, expected_steps: usize) -> Result<(Outcome, Tally)> {
        let Finished { outcome, tally, kept } = self.run_pass(self.set_up(pass, expected_steps).await?).await;
        kept.map(|()| (outcome, tally))
    }

    /// Runs a preview that nobody sees, and whose counts are not reported.
    pub(super) async fn probe(&self) -> Result<Outcome> {
        let (outcome, _) = self.dry_run(Pass::Probe, 0).await?;
        self.counts.take();
        Ok(outcome)
    }

    pub(super) async fn set_up(&self, pass: Pass, expected_steps: usize) -> Result<Ready> {
        let (prepared, is_probe) = (self.prepared, matches!(pass, Pass::Probe));
        let journal = if let Pass::Apply(journal) = pass { Some(journal) } else { None };
        let (preview, mut engine_options) = (journal.is_none(), self.engine_options(journal.is_none())?);
        engine_options.continue_on_error |= is_probe;
        engine_options.refresh_first &= !is_probe;
        engine_options.refresh_as_declared &= !is_probe;
        let mut display = self.display(preview, expected_steps);
        let sink: Sink = match self.channel {
            _ if is_probe => {
                display.format = Format::Plain;
                Box::new(std::io::sink())
            }
            Some(channel) => channel.sink(),
            // With --json, standard output is for the update itself.
            None if preview && self.job.approval.is_some() && self.job.options.json => {
                self.workspace.ui.sink(Stream::Messages)
            }
            None if self.job.options.summary => self.workspace.ui.sink(Stream::Messages),
            None => self.workspace.ui.sink(Stream::Output),
        };
        let (mut log, mut delivery, mut held) = (None, None, None);
        if let Some(event_log) = self.event_log.as_ref().filter(|_| !is_probe) {
            let is_skipped = preview && self.job.approval.is_some_and(|approval| approval.skip_preview);
            let (sink, sending): (Sink, _) = if is_skipped {
                (Box::new(held.insert(HeldLines::default()).clone()), None)
            } else {
                event_log.sink(self.workspace.ui.as_ref()).await?
            };
            log = Some(Reporter::start(Display { format: Format::EventStream, ..display.clone() }, sink)?);
            delivery = sending;
        }
        let mut reviewer = None;
        if self.job.plans.keeps_previews() {
            let review = Display { format: Format::Review, ..display.clone() };
            reviewer = Some(Reporter::start(review, Box::new(std::io::sink()))?);
        }
        let reporter = Reporter::start(display, sink)?;
        let events = join(&reporter, log.iter().chain(&reviewer), self.job.options.show_secrets);
        let shown = if preview { None } else { self.shown.borrow().clone() };
        let prompt = shown.map(|shown| self.ask_about_extra_steps(shown, &mut engine_options, &reporter));
        prepared.resolved.secrets.iter().for_each(|secret| events.learn_secret(secret));
        events.learn_secret_config(prepared.secret_config.clone());
        prepared.resolved.warnings.iter().for_each(|warning| events.say(warning.clone()));

        engine_options.other_stacks = self.other_stacks(&events)?.map(|others| Arc::new(others) as _);
        let (journal, interlock) = self.interlocked(journal, &engine_options.sharing)?;

        let mut options = prepared.host.clone();
        if let Some(setup) = &mut options.setup {
            setup.context.preview = preview;
            // Nobody would be told that a probe waits.
            setup.codebase.machine.debugged.retain(|_| !is_probe);
        }
        options.search.machine.debugged.retain(|_| !is_probe);
        let standbys = self.standbys(preview);
        let is_followed = standbys.next.is_some();
        options.standbys = standbys.clone();
        let setup = options.setup.clone();
        let (host, action) = (LocalHost::new(options, events.clone()), &self.request.action);
        let test = self.job.test.as_deref();
        let served = test.map_or(host.clone() as _, |test| test.host(&host));
        let setup = setup.as_ref().filter(|_| action.runs_program());
        let program =
            setup.map(|setup| purlin_languages::program(setup, served.clone(), standbys, events.clone()));
        // A YAML program asks for its providers at once.
        let is_slow_to_load = setup.is_some_and(|setup| !setup.codebase.is_yaml()) && test.is_none();
        let anticipating = is_slow_to_load.then(|| {
            let (host, specs) = (host.clone(), purlin_engine::plugins_of(&prepared.state.snapshot));
            AbortOnDropHandle::new(tokio::spawn(async move { _ = host.anticipate(specs).await }))
        });
        let packs =
            if is_probe { Ok(RunningPacks::default()) } else { self.start_policies(preview, &events).await };
        let packs = match packs {
            Ok(packs) => packs,
            Err(error) => {
                reporter.finish(Conclusion { counts: Default::default(), succeeded: false });
                return Err(error.each(|diagnostic| diagnostic.message = events.redact(&diagnostic.message)));
            }
        };
        engine_options.policies.extend(packs.policies.iter().cloned());
        let operation = match (action, program) {
            (Action::Update, Some(program)) => Operation::Update(program),
            (Action::Import(imports), _) => Operation::Import(imports.clone()),
            (Action::Destroy { .. }, program) => Operation::Destroy(program),
            (Action::Refresh { .. } | Action::Drift | Action::Update, program) => Operation::Refresh(program),
        };
        // A refresh is meant to record drift even when drift is a failure.
        engine_options.expect_no_changes &=
            !(preview && self.job.approval.is_some() && matches!(operation, Operation::Refresh(_)));
        let deployment = purlin_engine::Deployment {
            stack: prepared.stack.clone(),
            config: prepared.resolved.config.clone(),
            base: prepared.state.snapshot.clone(),
            options: engine_options,
            journal,
            host: served,
            events: events.clone(),
            interrupts: self.interrupts.clone(),
        };
        Ok(Ready {
            deployment,
            operation,
            host,
            packs,
            interlock,
            prompt,
            anticipating,
            reporter,
            log,
            delivery,
            held,
            is_probe,
            is_followed,
            reviewer,
        })
    }

    pub(super) async fn run_pass(&self, ready: Ready) -> Finished {
        let Ready { deployment, host, packs, .. } = ready;
        let (prepared, plans, action) = (self.prepared, &self.job.plans, &self.request.action);
        let (events, preview) = (deployment.events.clone(), deployment.journal.is_none());
        let watcher = tokio::spawn(waits::report(self.interrupts.clone(), events.clone()));
        let unseen = ready
            .is_probe
            .then(|| tokio::spawn(waits::report_unseen(self.workspace.ui.clone(), events.clone())));
        let mut outcome = deployment.run(ready.operation).await;
        unseen.inspect(|task| task.abort());
        drop(ready.anticipating);
        if let Some(interlock) = ready.interlock {
            interlock.conclude(&mut outcome, &events).await;
        }
        watcher.abort();
        if let Some(prompt) = ready.prompt {
            prompt.abort();
            _ = prompt.await;
        }
        if preview && let Ok(Some(remark)) = plans.remark(prepared, &host.found(), &packs.policies) {
            events.say(remark);
        }
        if action.is_update() && outcome.failure.is_none() {
            prepared.role.idle_entries(&outcome.declared).into_iter().for_each(|warning| events.say(warning));
        }
        if !preview && action.is_update() && self.job.test.is_none() {
            self.pin_new_packages(&host, &outcome, &events);
        }
        if self.interrupts.stop.is_cancelled() {
            host.kill().await
        } else if preview && ready.is_followed && outcome.failure.is_none() {
            // The next pass has plugins of its own, and need not wait for these to end.
            let host = host.clone();
            tokio::spawn(async move { host.shut_down().await });
        } else {
            host.shut_down().await
        }
        packs.end().await;
        self.counts.replace(outcome.counts.clone());
        let is_complete = outcome.failure.is_none_or(|class| class == ErrorClass::UnexpectedChanges);
        let conclusion = || Conclusion { counts: outcome.counts.clone(), succeeded: is_complete };
        let tally = ready.reporter.finish(conclusion());
        self.workspace.report_findings(&prepared.stack, &tally.audit);
        if let Some(test) = &self.job.test {
            test.note(&tally, self.engine_options.expect_no_changes);
        }
        if let Some(log) = ready.log {
            log.finish(conclusion());
        }
        if let Some(delivery) = ready.delivery {
            delivery.finish().await;
        }
        if let Some((held, event_log)) =
            ready.held.zip(self.event_log.as_ref()).filter(|_| outcome.failure.is_some())
        {
            _ = event_log
                .send(held, self.workspace.ui.as_ref())
                .await
                .map_err(|error| self.workspace.ui.warn(error));
        }
        let is_last = !preview || self.job.approval.is_none() || outcome.failure.is_some();
        if self.job.options.summary && is_last && !ready.is_probe {
            let result = match outcome.failure {
                None => "succeeded",
                Some(ErrorClass::Cancelled) => "canceled",
                Some(_) => "failed",
            };
            let summary = tally.summary_json(result, &conclusion(), self.job.options.display.show_sames);
            // A failure to write is reported when the command ends.
            _ = self.workspace.ui.print(&summary.to_string());
        }
        if let Some(round) =
            self.watch.filter(|_| self.job.approval.is_none() && is_complete && !ready.is_probe)
        {
            round.compare(std::mem::take(&mut outcome.planned), &events, self.workspace.ui.as_ref());
        }
        let kept = ready.reviewer.map_or(Ok(()), |reviewer| {
            let review = reviewer.finish(conclusion()).review(prepared.stack.label(), outcome.counts.clone());
            let steps = Vec::from_iter(outcome.planned.drain(..).map(|step| concealed(step, &events)));
            let review = Review { obstacle: (!is_complete).then(|| "the preview failed".into()), ..review };
            plans.keep(self.request, prepared, review, steps, &host.found())
        });
        Finished { outcome, tally, kept }
    }

    /// Takes what has been started for this pass, and makes room for what the next one will need.
    fn standbys(&self, preview: bool) -> Standbys {
        // In a run over many stacks, each pass has a runtime of its own, and its processes end with that.
        let is_followed = preview && self.job.approval.is_some() && self.index.is_none();
        let next = match &self.watch {
            _ if !self.job.options.debugged.is_empty() => None,
            _ if is_followed => Some(Arc::<Standby>::default()),
            Some(watch) => Some(watch.next.clone()),
            None => None,
        };
        Standbys { current: self.standby.replace(next.clone().unwrap_or_default()), next }
    }

    /// The stack now keeps its kind of provider, and the lock has the project's other stacks get the same.
    fn pin_new_packages(&self, host: &LocalHost, outcome: &Outcome, events: &Events) {
        let Some(Setup { codebase, client: None, .. }) = &self.prepared.setup else { return };
        let (before, after) = (&self.prepared.host.recorded_plugins, RecordedPlugins::of(&outcome.snapshot));
        let is_new = |package: &str| {
            after.has(package) && !before.has(package) && !codebase.project.packages.contains_key(package)
        };
        if let Err(error) = host.pin(codebase.project.root(), is_new) {
            events.say(Diagnostic::warning(format!("the providers are not pinned: {error}")));
        }
    }

    async fn start_policies(&self, preview: bool, events: &Events) -> Result<RunningPacks> {
        let prepared = self.prepared;
        let config = prepared.resolved.config.clone();
        let context = ProgramContext { config, preview, ..context_without_program(&prepared.stack) };
        let starting = prepared.policy_packs.start(context, self.request.action.is_destroy(), events);
        let packs = self.interrupts.stop.run_until_cancelled(starting).await.ok_or_else(interrupted)??;
        self.job.plans.require_packs(&prepared.stack, &packs.policies).map(|()| packs)
    }

    fn ask_about_extra_steps(
        &self,
        shown: Arc<PlanConstraint>,
        engine_options: &mut EngineOptions,
        reporter: &Reporter,
    ) -> JoinHandle<()> {
        let (sender, extra_steps) = mpsc::unbounded_channel();
        (engine_options.plan_constraint, engine_options.extra_steps) = (Some(shown), Some(sender));
        let prompt = ExtraStepPrompt {
            ui: self.workspace.ui.clone(),
            prompt_lock: self.job.prompt_lock.clone(),
            interrupts: self.interrupts.clone(),
            stack: self.label(),
            noun: self.request.action.noun(),
            asks_only_to_destroy: self.job.asks_only_to_destroy,
            interludes: reporter.interludes(),
        };
        tokio::spawn(prompt.run(extra_steps))
    }

    fn label(&self) -> String {
        let label = self.channel.map(|channel| channel.label.clone());
        label.unwrap_or_else(|| self.workspace.stack_label(&self.prepared.stack))
    }

    fn engine_options(&self, preview: bool) -> Result<EngineOptions> {
        let Prepared { role, upstream, state, defaults, .. } = self.prepared;
        Ok(EngineOptions {
            sharing: role.survey(self.workspace, upstream, &state.snapshot, &self.request.action)?,
            defaults: defaults.clone(),
            looks_ahead: upstream.previews.is_some(),
            makes_plan: preview
                && (self.job.plans.saves_plan() || self.is_held_to_preview() || self.watch.is_some()),
            ..self.engine_options.clone()
        })
    }

    pub(super) fn display(&self, preview: bool, expected_steps: usize) -> Display {
        let (options, action, ui) = (&self.job.options, &self.request.action, self.workspace.ui.as_ref());
        let format = match (options.json, preview, self.job.approval) {
            (true, false, _) => Format::EventStream,
            (true, true, None) => Format::Digest,
            (false, _, _) if ui.is_interactive() && !options.summary => Format::Terminal,
            _ => Format::Plain,
        };
        let config = self.prepared.resolved.config.iter().map(|(key, value)| {
            let text = if value.secret { MASK } else { &value.text };
            (key.clone(), text.replace(signed::UNKNOWN, "[unknown]"))
        });
        Display {
            format: self.channel.map_or(format, |channel| channel.format),
            palette: ui.palette(),
            title: format!("{} ({})", action.under_way(preview), self.label()),
            preview,
            expected_steps,
            show_ownership: self.prepared.role.is_on(),
            config: config.collect(),
            ..options.display.clone()
        }
    }
}

/// Sends events to every reporter. Only the screen may get secrets, since the others write files.
fn join<'r>(screen: &Reporter, others: impl Iterator<Item = &'r Reporter>, show_secrets: bool) -> Events {
    let mut inlets = Vec::from_iter(others.map(Reporter::event_sink));
    let unmasked_sink = show_secrets.then(|| screen.event_sink());
    inlets.extend((!show_secrets).then(|| screen.event_sink()));
    let to_all = move |event: Event| {
        if let Some((last, rest)) = inlets.split_last() {
            rest.iter().for_each(|event_sink| event_sink(event.clone()));
            last(event);
        }
    };
    Events::with_unmasked_sink(Box::new(to_all), unmasked_sink)
}
