use clap::Args;
use purlin_core::{Error, ErrorClass, Result};
use purlin_engine::Settings;
use purlin_languages::Workspace;
use purlin_plans::Operation;
use purlin_server::Overrides;

use crate::application::{self, Job};
use crate::context::Context;
use crate::deploy::flags::{Approval, Common, ProgramFlags};
use crate::deploy::{self, Action, Request};
use crate::environment;
use crate::keyring::SecretsChoice;
use crate::planning::{self, Extent};

#[derive(Args)]
#[command(mut_arg("save_plan", |argument| argument.hide(true)), mut_arg("format", |argument| argument.hide(true)))]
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
        if self.program.plans.only_previews() {
            return Err(Error::new("--save-plan and --format are for a preview")
                .hint("run `purlin preview` with them")
                .class(ErrorClass::Usage));
        }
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
    if flags.remote.is_given() {
        let operation = if approval.is_some() { "update" } else { "preview" };
        let overrides = Overrides { force: false, distinct: flags.distinct.urns.clone() };
        return flags.remote.submit(
            context,
            operation,
            (common, &flags.plans.manifests),
            approval,
            overrides,
        );
    }
    let request = |context: &Context| {
        let settings = Settings { continue_on_error, ..flags.settings(context, common)? };
        Ok(Request {
            action: Action::Update,
            common,
            approval,
            settings,
            validate_config: !flags.skip_config_validation,
        })
    };
    planning::around(
        &context.with_packs(&flags.policies)?,
        Operation::Update,
        (&flags.plans, common, &flags.together),
        |context, extent| {
            let named = match extent {
                Extent::One(named) => named.as_deref(),
                Extent::All(scope) => {
                    common.refuse_for_many([("--config", !flags.config.is_empty())])?;
                    let job = Job::new(common, approval, &flags.together, &request);
                    let job =
                        Job { only_stale: flags.stale, create: flags.create, secrets: Some(secrets), ..job };
                    return application::run(context, scope, &job);
                }
            };
            let project = context.require_project()?;
            if common.client.is_none() {
                Workspace::check_runtime(project, &context.machine()?)?;
            }
            deploy::check_approval(context, approval, common)?;
            let request = request(context)?;
            let stack = match context.planning.given {
                Some(_) => {
                    let stack = context.stack(named)?;
                    secrets.warn_if_unused(context, &stack).map(|()| stack)?
                }
                None => context.stack_or_first(named, common.config_file.as_deref(), secrets)?,
            };
            flags.save_config(context, &stack.name, common)?;
            deploy::run(context, &stack, request).map(drop)
        },
    )
}
