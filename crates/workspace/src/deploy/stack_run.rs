//! One stack's turn in a run over many, which previews all of them before it applies any.

use std::sync::Arc;

use purlin_core::Result;
use purlin_core::step::Counts;
use purlin_engine::Interrupts;
use purlin_planner::plan_constraint::PlanConstraint;
use purlin_state::{SharedIndex, Stack, Writer};

use super::sequence::confirm;
use super::{Channel, Deployment, Prepared, Request};
use crate::runtime::block_on;
use crate::upstream::previews::UpstreamPreviews;
use crate::workspace::Workspace;

pub struct StackRun<'a> {
    pub workspace: &'a Workspace,
    pub stack: &'a Stack,
    pub request: Request<'a>,
    pub channel: &'a Channel,
    pub index: &'a Arc<SharedIndex>,
    /// `None` once the previews are over.
    pub previews: Option<Arc<UpstreamPreviews>>,
    pub interrupts: &'a Interrupts,
}

/// What is known of a turn, even of one that failed.
#[derive(Default)]
pub struct StackOutcome {
    pub counts: Counts,
    pub has_unknown_config: bool,
    /// The preview that the user is asked about.
    pub shown: Option<Arc<PlanConstraint>>,
}

impl StackRun<'_> {
    pub fn preview(&self, writer: Option<&mut Writer>, outcome: &mut StackOutcome) -> Result<()> {
        let will_apply = writer.is_some();
        self.take(writer, outcome, async |deployment, _| {
            let (.., has_changes) = deployment.preview().await?;
            deployment.open_key(has_changes && will_apply).map(drop)
        })
    }

    /// The config is read again, since the stacks ahead of this one may have published new values.
    pub fn apply(
        &self,
        writer: &mut Writer,
        previewed: Option<&Counts>,
        outcome: &mut StackOutcome,
    ) -> Result<()> {
        self.take(Some(writer), outcome, async |deployment, writer| {
            let Some((writer, approval)) = writer.zip(self.request.job.approval) else { return Ok(()) };
            let may_change = match previewed {
                Some(counts) => counts.keys().any(|op| op.is_change()),
                None => deployment.check_before_apply(approval).await?.1,
            };
            if previewed.is_none() && may_change && deployment.is_held_to_preview() {
                let _asking = self.request.job.prompt_lock.lock().await;
                let what = format!("{} of {}", self.request.action.noun(), self.channel.label);
                confirm(&self.workspace.ui, self.interrupts, &what, None::<fn() -> String>).await?;
            }
            deployment.apply(writer, deployment.open_key(may_change)?, 0).await.map(drop)
        })
    }

    fn take(
        &self,
        mut writer: Option<&mut Writer>,
        outcome: &mut StackOutcome,
        work: impl AsyncFnOnce(&Deployment<'_>, Option<&mut Writer>) -> Result<()>,
    ) -> Result<()> {
        let Self { workspace, stack, request, previews, .. } = self;
        let prepared = Prepared::new(workspace, stack, request, writer.as_deref_mut(), previews.clone())?;
        outcome.has_unknown_config = prepared.environment.has_unknowns;
        let deployment = Deployment {
            channel: Some(self.channel),
            index: Some(self.index),
            shown: outcome.shown.take().into(),
            ..Deployment::new(request, &prepared, self.interrupts.clone())?
        };
        let result = block_on(work(&deployment, writer));
        (outcome.counts, outcome.shown) = (deployment.counts.take(), deployment.shown.take());
        result
    }
}
