//! Asking again, when an update wants more than the preview that was confirmed.

use std::time::Duration;

use purlin_engine::{Appeal, Interrupts};
use purlin_report::Interlude;
use purlin_report::review::Review;
use purlin_report::text::{Tone, one_line};
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::sync::{Mutex, oneshot};

use super::confirm;
use crate::terminal::Terminal;

/// Steps that a program declares together make one question.
const GATHERING: Duration = Duration::from_millis(300);

/// Stacks take turns to ask.
pub static FLOOR: Mutex<()> = Mutex::const_new(());

pub struct Hearing<F> {
    pub terminal: Terminal,
    pub interrupts: Interrupts,
    pub stack: String,
    pub noun: &'static str,
    /// Gets the report off the screen.
    pub interludes: F,
}

impl<F: Fn(Interlude)> Hearing<F> {
    pub async fn hold(self, mut appeals: UnboundedReceiver<Appeal>) {
        while let Some(first) = appeals.recv().await {
            tokio::time::sleep(GATHERING).await;
            let _floor = FLOOR.lock().await;
            let batch =
                Vec::from_iter([first].into_iter().chain(std::iter::from_fn(|| appeals.try_recv().ok())));
            if !self.allows(&batch).await {
                return;
            }
            batch.into_iter().for_each(|appeal| _ = appeal.consent.send(()));
        }
    }

    async fn allows(&self, batch: &[Appeal]) -> bool {
        let ((cleared, is_clear), (_resume, resumed)) =
            (oneshot::channel(), std::sync::mpsc::channel::<()>());
        (self.interludes)(Box::new(move || {
            _ = cleared.send(());
            _ = resumed.recv();
        }));
        _ = is_clear.await;
        let (palette, steps) =
            (self.terminal.palette, batch.iter().map(|appeal| appeal.step.clone()).collect());
        let heading = palette.paint(
            Tone::Alarm,
            &format!("This goes beyond the preview that you confirmed ({}):", self.stack),
        );
        let objections =
            String::from_iter(batch.iter().map(|appeal| format!("    {}\n", one_line(&appeal.objection))));
        let tree = Review { steps, ..Review::default() }.to_tree(palette);
        self.terminal.print(&format!("\n{heading}\n{objections}\n{tree}\n")).is_ok()
            && confirm(self.terminal, &self.interrupts, &format!("{} too", self.noun), None::<fn() -> String>)
                .await
                .is_ok()
    }
}
