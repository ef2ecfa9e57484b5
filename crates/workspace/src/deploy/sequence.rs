//! The order of every deployment, of one stack or of many: preview, confirm, apply.

use std::ops::ControlFlow;
use std::sync::Arc;

use purlin_core::{Error, Result};
use purlin_engine::Interrupts;

use super::{Action, Job};
use crate::ui::{Ui, declined, is_yes};
use crate::workspace::Workspace;

/// The work on either side of the confirmation.
pub(crate) trait Phases {
    type Outcome;

    /// Breaks if the deployment ends with its preview.
    async fn preview(&mut self) -> Result<ControlFlow<Self::Outcome>>;

    /// Renders the preview in full, for a user who asks for that.
    fn details(&self) -> Option<impl Fn() -> String> {
        None::<fn() -> String>
    }

    fn destroys_something(&self) -> bool {
        true
    }

    async fn apply(&mut self) -> Result<Self::Outcome>;
}

pub(crate) async fn preview_confirm_apply<P: Phases>(
    workspace: &Workspace,
    job: &Job,
    action: &Action,
    interrupts: &Interrupts,
    mut phases: P,
) -> Result<P::Outcome> {
    if let ControlFlow::Break(outcome) = phases.preview().await? {
        return Ok(outcome);
    }
    if job.must_ask(workspace) && (!job.asks_only_to_destroy || phases.destroys_something()) {
        if !workspace.ui.is_interactive() {
            return Err(Error::new("this would delete or replace something, and there is nobody to ask")
                .hint("run `purlin up` for it, or watch with --yes"));
        }
        confirm(&workspace.ui, interrupts, action.noun(), phases.details()).await?;
    }
    job.plans.release.check_unchanged()?;
    phases.apply().await
}

/// `details` can show more, before the question is asked again.
pub(super) async fn confirm(
    ui: &Arc<dyn Ui>,
    interrupts: &Interrupts,
    noun: &str,
    details: Option<impl Fn() -> String>,
) -> Result<()> {
    let choices = if details.is_some() { "yes/no/details" } else { "yes/no" };
    loop {
        let question = format!("Do you want to perform this {noun}? [{choices}]");
        let asker = ui.clone();
        let asking = tokio::task::spawn_blocking(move || asker.ask(&question));
        let answer =
            interrupts.stop.run_until_cancelled(asking).await.and_then(Result::ok).ok_or_else(declined)??;
        match (answer.trim().to_lowercase().as_str(), &details) {
            (answer, _) if is_yes(answer) => return ui.print(""),
            ("d" | "details", Some(details)) => ui.print(&format!("{}\n", details()))?,
            ("n" | "no" | "", _) => return Err(declined()),
            _ => {}
        }
    }
}
