//! One run of the engine, with its own plugins and its own report.

use std::sync::Arc;

use purlin_core::journal::Journal;
use purlin_core::redact::MASK;
use purlin_core::{Diagnostic, Events, Result, signed};
use purlin_engine::{Interrupts, Operation, Outcome, Settings};
use purlin_providers::LocalHost;
use purlin_report::{Conclusion, Display, Format, Reporter, Sink, Tally};

use super::{Action, Deployment};

pub enum Pass {
    /// A preview that nobody sees.
    Probe,
    Preview,
    Apply(Arc<dyn Journal>),
}

impl Deployment<'_> {
    pub(super) async fn pass(&self, pass: Pass, expected_steps: usize) -> Result<(Outcome, Tally)> {
        let (prepared, is_probe) = (self.prepared, matches!(pass, Pass::Probe));
        let journal = if let Pass::Apply(journal) = pass { Some(journal) } else { None };
        let (preview, mut settings) = (journal.is_none(), self.settings()?);
        settings.continue_on_error |= is_probe;
        let mut display = self.display(preview, expected_steps);
        let sink: Sink = match self.channel {
            _ if is_probe => {
                display.format = Format::Plain;
                Box::new(std::io::sink())
            }
            Some(channel) => channel.sink(),
            // With --json, standard output is for the update itself.
            None if preview && self.request.approval.is_some() && self.request.common.json => {
                Box::new(std::io::stderr())
            }
            None => Box::new(std::io::stdout()),
        };
        let (mut log, mut delivery) = (None, None);
        if let Some(event_log) = self.event_log.as_ref().filter(|_| !is_probe) {
            let (sink, sending) = event_log.sink().await?;
            log = Some(Reporter::start(Display { format: Format::EventStream, ..display.clone() }, sink)?);
            delivery = sending;
        }
        let reporter = Reporter::start(display, sink)?;
        let events = join(&reporter, log.as_ref(), self.request.common.show_secrets);
        prepared.resolved.secrets.iter().for_each(|secret| events.learn_secret(secret));

        let mut options = prepared.host.clone();
        options.setup.iter_mut().for_each(|setup| setup.briefing.preview = preview);
        let (host, action) = (LocalHost::new(options, events.clone()), &self.request.action);
        let program = prepared
            .setup
            .as_ref()
            .filter(|_| action.runs_program())
            .map(|setup| setup.program(host.clone(), events.clone()));
        let operation = match (action, program) {
            (Action::Update, Some(program)) => Operation::Update(program),
            (Action::Import(imports), _) => Operation::Import(imports.clone()),
            (Action::Destroy { .. }, program) => Operation::Destroy(program),
            (Action::Refresh { .. } | Action::Drift | Action::Update, program) => Operation::Refresh(program),
        };
        // A refresh is meant to record drift even when drift is a failure.
        settings.expect_no_changes &=
            !(preview && self.request.approval.is_some() && matches!(operation, Operation::Refresh(_)));
        let deployment = purlin_engine::Deployment {
            stack: prepared.stack.clone(),
            config: prepared.resolved.config.clone(),
            base: prepared.state.snapshot.clone(),
            settings,
            journal,
            host: host.clone(),
            events: events.clone(),
            interrupts: self.interrupts.clone(),
        };
        let acknowledger = tokio::spawn(acknowledge(self.interrupts.clone(), events.clone()));
        let outcome = deployment.run(operation).await;
        acknowledger.abort();
        if matches!(action, Action::Update) && outcome.failure.is_none() {
            prepared.role.idle_entries(&outcome.declared).into_iter().for_each(|warning| events.say(warning));
        }
        host.shut_down().await;
        self.counts.replace(outcome.counts.clone());
        let is_complete =
            outcome.failure.is_none_or(|class| class == purlin_core::ErrorClass::UnexpectedChanges);
        let conclusion = || Conclusion { counts: outcome.counts.clone(), succeeded: is_complete };
        let tally = reporter.finish(conclusion());
        log.map(|log| log.finish(conclusion()));
        if let Some(delivery) = delivery {
            delivery.finish().await;
        }
        Ok((outcome, tally))
    }

    fn settings(&self) -> Result<Settings> {
        let (prepared, request) = (self.prepared, self.request);
        Ok(Settings {
            runtime: prepared.setup.iter().map(|setup| setup.workspace.project.runtime.as_str()).collect(),
            sharing: prepared.role.survey(self.context, &prepared.state.snapshot, &request.action)?,
            defaults: prepared.defaults.clone(),
            looks_ahead: self.context.foresight.is_some(),
            ..request.settings.clone()
        })
    }

    pub(super) fn display(&self, preview: bool, expected_steps: usize) -> Display {
        let (common, action, terminal) = (self.request.common, &self.request.action, self.context.terminal);
        let format = match (common.json, preview, self.request.approval) {
            (true, false, _) => Format::EventStream,
            (true, true, None) => Format::Digest,
            (false, _, _) if terminal.interactive => Format::Terminal,
            _ => Format::Plain,
        };
        let label = self
            .channel
            .map_or_else(|| self.context.stack_label(&self.prepared.stack), |own| own.label.clone());
        let config = self.prepared.resolved.config.iter();
        Display {
            format: self.channel.map_or(format, |channel| channel.format),
            palette: terminal.palette,
            title: format!("{} ({label})", action.under_way(preview)),
            preview,
            expected_steps,
            full_diffs: common.diff,
            show_sames: common.show_sames,
            show_replacement_steps: common.show_replacement_steps,
            show_reads: common.show_reads,
            show_ownership: self.prepared.role.is_on(),
            show_urns: common.urns,
            show_debug: common.debug,
            suppress_outputs: common.suppress_outputs,
            config: config
                .map(|(key, setting)| {
                    (
                        key.clone(),
                        if setting.secret { MASK } else { &setting.text }
                            .replace(signed::UNKNOWN, "[unknown]"),
                    )
                })
                .collect(),
            show_config: common.show_config,
        }
    }
}

/// The log is a file, so it never gets a secret.
fn join(screen: &Reporter, log: Option<&Reporter>, show_secrets: bool) -> Events {
    match (screen.inlet(), log.map(Reporter::inlet)) {
        (screen, log) if show_secrets => {
            Events::with_confidant(log.unwrap_or_else(|| Box::new(drop)), Some(screen))
        }
        (screen, None) => Events::new(screen),
        (screen, Some(log)) => Events::new(move |event| {
            log(event.clone());
            screen(event);
        }),
    }
}

async fn acknowledge(interrupts: Interrupts, events: Events) {
    interrupts.stop.cancelled().await;
    events.say(Diagnostic::info("Interrupted: the running steps will finish, and no others start. Press Ctrl-C again to cancel them too."));
    interrupts.abandon.cancelled().await;
    events.say(Diagnostic::info(
        "Asking the providers to cancel. What they leave unanswered is recorded as pending.",
    ));
}
