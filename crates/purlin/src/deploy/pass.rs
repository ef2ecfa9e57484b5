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
        let reporter = Reporter::start(self.display(preview, expected_steps), sink)?;
        let events = reporter.events.clone();
        prepared.resolved.secrets.iter().for_each(|secret| events.learn_secret(secret));

        let host = Arc::new(LocalHost::new(prepared.host.clone(), events.clone()));
        let operation = match (&self.request.action, &prepared.setup) {
            (Action::Update, Some(setup)) => {
                Operation::Update(setup.program(preview, host.clone(), events.clone()))
            }
            (Action::Import(imports), _) => Operation::Import(imports.clone()),
            (Action::Destroy, _) => Operation::Destroy,
            (Action::Refresh | Action::Update, _) => Operation::Refresh,
        };
        let mut settings = self.request.settings.clone();
        // A refresh is meant to record drift even when drift is a failure.
        settings.expect_no_changes &=
            !(preview && self.request.approval.is_some() && matches!(operation, Operation::Refresh));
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
        let tally = reporter.finish(Conclusion { counts: outcome.counts.clone(), succeeded: is_complete });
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

async fn acknowledge(interrupts: Interrupts, events: Events) {
    interrupts.stop.cancelled().await;
    events.say(Diagnostic::info("Interrupted: the running steps will finish, and no others start. Press Ctrl-C again to cancel them too."));
    interrupts.abandon.cancelled().await;
    events.say(Diagnostic::info(
        "Asking the providers to cancel. What they leave unanswered is recorded as pending.",
    ));
}
