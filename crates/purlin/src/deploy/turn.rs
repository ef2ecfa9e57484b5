//! One stack's turn in a run over many, which previews all of them before it applies any.

use std::sync::Arc;

use purlin_core::Result;
use purlin_core::step::Counts;
use purlin_engine::Interrupts;
use purlin_planner::mandate::Mandate;
use purlin_state::{Stack, Writer};

use super::appeals::FLOOR;
use super::{Channel, Deployment, Prepared, Request, block_on, confirm};
use crate::context::Context;

pub struct Turn<'a> {
    pub context: &'a Context,
    pub stack: &'a Stack,
    pub request: Request<'a>,
    pub channel: &'a Channel,
    pub interrupts: &'a Interrupts,
}

/// What is known of a turn, even of one that failed.
#[derive(Default)]
pub struct Findings {
    pub counts: Counts,
    pub has_unknown_settings: bool,
    /// The preview that the user is asked about.
    pub shown: Option<Arc<Mandate>>,
}

impl Turn<'_> {
    pub fn preview(&self, writer: Option<&mut Writer>, findings: &mut Findings) -> Result<()> {
        let is_prelude = writer.is_some();
        self.take(writer, findings, async |deployment, _| {
            let (.., has_changes) = deployment.preview().await?;
            deployment.open_key(has_changes && is_prelude).map(drop)
        })
    }

    /// Settings are read again, since the stacks ahead of this one may have published new ones.
    pub fn apply(
        &self,
        writer: &mut Writer,
        previewed: Option<&Counts>,
        findings: &mut Findings,
    ) -> Result<()> {
        self.take(Some(writer), findings, async |deployment, writer| {
            let Some((writer, approval)) = writer.zip(self.request.approval) else { return Ok(()) };
            let may_change = match previewed {
                Some(counts) => counts.keys().any(|op| op.is_change()),
                None => deployment.look_first(approval).await?.1,
            };
            if previewed.is_none() && may_change && deployment.is_held_to_preview() {
                let (_floor, what) =
                    (FLOOR.lock().await, format!("{} of {}", self.request.action.noun(), self.channel.label));
                confirm(self.context.terminal, self.interrupts, &what, None::<fn() -> String>).await?;
            }
            deployment.apply(writer, deployment.open_key(may_change)?, 0).await.map(drop)
        })
    }

    fn take(
        &self,
        mut writer: Option<&mut Writer>,
        findings: &mut Findings,
        work: impl AsyncFnOnce(&Deployment<'_>, Option<&mut Writer>) -> Result<()>,
    ) -> Result<()> {
        let prepared = Prepared::new(self.context, self.stack, &self.request, writer.as_deref_mut())?;
        findings.has_unknown_settings = prepared.environment.has_unknowns;
        let deployment = Deployment {
            channel: Some(self.channel),
            shown: findings.shown.take().into(),
            ..Deployment::new(&self.request, &prepared, self.interrupts.clone())?
        };
        let result = block_on(work(&deployment, writer));
        (findings.counts, findings.shown) = (deployment.counts.take(), deployment.shown.take());
        result
    }
}
