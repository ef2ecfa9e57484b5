use clap::Args;
use purlin_core::Result;
use purlin_languages::Workspace;

use crate::context::Context;
use crate::deploy::flags::{Approval, Common, ProgramFlags};
use crate::deploy::{self, Action, Request};
use crate::environment;
use crate::keyring::SecretsChoice;

#[derive(Args)]
pub struct Up {
    #[command(flatten)]
    approval: Approval,
    /// After a failure, go on with all that does not depend on it
    #[arg(long)]
    continue_on_error: bool,
    #[command(flatten)]
    program: ProgramFlags,
    #[command(flatten)]
    secrets: SecretsChoice,
    #[command(flatten)]
    common: Common,
}

impl Up {
    pub fn run(self, context: &Context) -> Result<()> {
        self.secrets.check()?;
        let continue_on_error =
            self.continue_on_error || context.environment.flag(environment::CONTINUE_ON_ERROR);
        run_program(
            context,
            &self.program,
            &self.common,
            Some(&self.approval),
            &self.secrets,
            continue_on_error,
        )
    }
}

/// Without `approval`, this is `preview`.
pub fn run_program(
    context: &Context,
    flags: &ProgramFlags,
    common: &Common,
    approval: Option<&Approval>,
    secrets: &SecretsChoice,
    continue_on_error: bool,
) -> Result<()> {
    let project = context.require_project()?;
    if common.client.is_none() {
        Workspace::check_runtime(project, &context.machine()?)?;
    }
    deploy::check_approval(context, approval, common)?;
    let mut settings = flags.settings(context, common)?;
    settings.continue_on_error = continue_on_error;
    let stack = context.stack_or_first(common.stack.name(), secrets)?;
    flags.save_config(context, &stack.name, common)?;
    let request = Request {
        action: Action::Update,
        common,
        approval,
        settings,
        validate_config: !flags.skip_config_validation,
    };
    deploy::run(context, &stack, request).map(drop)
}
