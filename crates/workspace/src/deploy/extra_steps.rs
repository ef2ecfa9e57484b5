//! Asking again, when an update wants more than the preview that was confirmed.

use std::sync::Arc;
use std::time::Duration;

use purlin_engine::{ExtraStepRequest, Interrupts};
use purlin_report::Interlude;
use purlin_report::review::Review;
use purlin_report::text::{Tone, one_line};
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::sync::{Mutex, oneshot};

use super::sequence::confirm;
use crate::ui::Ui;

/// Steps that a program declares together make one question.
const GATHERING: Duration = Duration::from_millis(300);

pub struct ExtraStepPrompt<F> {
    pub ui: Arc<dyn Ui>,
    pub prompt_lock: Arc<Mutex<()>>,
    pub interrupts: Interrupts,
    pub stack: String,
    pub noun: &'static str,
    pub asks_only_to_destroy: bool,
    /// Pauses the live report, and clears it from the screen.
    pub interludes: F,
}

impl<F: Fn(Interlude)> ExtraStepPrompt<F> {
    pub async fn run(self, mut extra_steps: UnboundedReceiver<ExtraStepRequest>) {
        while let Some(first) = extra_steps.recv().await {
            tokio::time::sleep(GATHERING).await;
            let _asking = self.prompt_lock.lock().await;
            let mut batch = vec![first];
            batch.extend(std::iter::from_fn(|| extra_steps.try_recv().ok()));
            if !self.allows(&batch).await {
                return;
            }
            batch.into_iter().for_each(|extra_step| _ = extra_step.consent.send(()));
        }
    }

    async fn allows(&self, batch: &[ExtraStepRequest]) -> bool {
        if self.asks_only_to_destroy && !batch.iter().any(|extra| extra.step.destroys()) {
            return true;
        }
        let ((cleared, is_clear), (_resume, resumed)) =
            (oneshot::channel(), std::sync::mpsc::channel::<()>());
        (self.interludes)(Box::new(move || {
            _ = cleared.send(());
            _ = resumed.recv();
        }));
        _ = is_clear.await;
        let (palette, steps) = (self.ui.palette(), batch.iter().map(|extra| extra.step.clone()).collect());
        let heading = format!("This goes beyond the preview that you confirmed ({}):", self.stack);
        let heading = palette.paint(Tone::Alarm, &heading);
        let objections: String =
            batch.iter().map(|extra| format!("    {}\n", one_line(&extra.objection))).collect();
        let what = format!("{} too", self.noun);
        let tree = Review { steps, ..Review::default() }.to_tree(palette);
        self.ui.print(&format!("\n{heading}\n{objections}\n{tree}\n")).is_ok()
            && self.ui.is_interactive()
            && confirm(&self.ui, &self.interrupts, &what, None::<fn() -> String>).await.is_ok()
    }
}
