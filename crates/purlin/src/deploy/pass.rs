//! One run of the engine, with its own plugins and its own report.

use std::sync::Arc;

use purlin_core::journal::Journal;
use purlin_core::redact::MASK;
use purlin_core::{Diagnostic, Events, Result};
use purlin_engine::{Interrupts, Operation, Outcome};
use purlin_providers::LocalHost;
use purlin_report::{Conclusion, Display, Format, Reporter, Sink, Tally};

use super::{Action, Deployment};

impl Deployment<'_> {
    /// Without a journal it is a preview.
    pub(super) async fn pass(
        &self,
        journal: Option<Arc<dyn Journal>>,
        expected_steps: usize,
    ) -> Result<(Outcome, Tally)> {
        let (prepared, preview) = (self.prepared, journal.is_none());
        // With --json, standard output is for the update itself.
        let is_prelude = preview && self.request.approval.is_some() && self.request.common.json;
        let sink: Sink = if is_prelude { Box::new(std::io::stderr()) } else { Box::new(std::io::stdout()) };
        let display = self.display(preview, expected_steps);
        let (mut log, mut delivery) = (None, None);
        if let Some(event_log) = &self.event_log {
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
            (Action::Refresh { .. } | Action::Update, program) => Operation::Refresh(program),
        };
        let mut settings = self.request.settings.clone();
        settings.runtime =
            prepared.setup.iter().map(|setup| setup.workspace.project.runtime.as_str()).collect();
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
        let acknowledger = tokio::spawn(acknowledge(self.interrupts.clone(), events));
        let outcome = deployment.run(operation).await;
        acknowledger.abort();
        host.shut_down().await;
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

    pub(super) fn display(&self, preview: bool, expected_steps: usize) -> Display {
        let (common, action, terminal) = (self.request.common, &self.request.action, self.context.terminal);
        let format = match (common.json, preview, self.request.approval) {
            (true, false, _) => Format::EventStream,
            (true, true, None) => Format::Digest,
            (false, _, _) if terminal.interactive => Format::Terminal,
            _ => Format::Plain,
        };
        let doing =
            if preview { format!("Previewing {}", action.noun()) } else { action.under_way().to_owned() };
        let config = self.prepared.resolved.config.iter();
        Display {
            format,
            palette: terminal.palette,
            title: format!("{doing} ({})", self.context.stack_label(&self.prepared.stack)),
            preview,
            expected_steps,
            full_diffs: common.diff,
            show_sames: common.show_sames,
            show_replacement_steps: common.show_replacement_steps,
            show_reads: common.show_reads,
            show_urns: common.urns,
            show_debug: common.debug,
            suppress_outputs: common.suppress_outputs,
            config: config
                .map(|(key, setting)| {
                    (key.clone(), if setting.secret { MASK } else { &setting.text }.to_owned())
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
