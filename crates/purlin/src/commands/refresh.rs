use clap::Args;
use purlin_core::Result;
use purlin_engine::Settings;

use crate::context::Context;
use crate::deploy::flags::{ApprovalOrPreview, Common, RunProgram, Targets};
use crate::deploy::{self, Action, Request};

#[derive(Args)]
pub struct Refresh {
    #[command(flatten)]
    approval: ApprovalOrPreview,
    /// Fail if anything has drifted. The drift is recorded all the same
    #[arg(long)]
    expect_no_changes: bool,
    /// Forget the creates that an earlier run left pending
    #[arg(long)]
    clear_pending_creates: bool,
    /// Keep them, which is the default
    #[arg(long, hide = true, conflicts_with = "clear_pending_creates")]
    skip_pending_creates: bool,
    #[command(flatten)]
    program: RunProgram,
    #[command(flatten)]
    targets: Targets,
    #[command(flatten)]
    common: Common,
}

impl Refresh {
    pub fn run(self, context: &Context) -> Result<()> {
        let (approval, common) = (self.approval.approval(), &self.common);
        deploy::check_approval(context, approval, common)?;
        let action = Action::Refresh { run_program: self.program.resolve(context) };
        let settings = Settings {
            scope: self.targets.scope(&[])?,
            expect_no_changes: self.expect_no_changes,
            clear_pending_creates: self.clear_pending_creates,
            ..common.settings(context)?
        };
        let request = Request { action, common, approval, settings, validate_config: false };
        deploy::run(context, &context.stack(common.stack.name())?, request).map(drop)
    }
}
