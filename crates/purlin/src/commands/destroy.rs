use clap::Args;
use purlin_core::Result;
use purlin_engine::Settings;
use purlin_planner::targets::Scope;
use purlin_plans::Operation;
use purlin_server::Overrides;

use super::stack;
use crate::application::{self, Job};
use crate::context::Context;
use crate::deploy::flags::{
    ApprovalOrPreview, Common, Distinct, RefreshFirst, RunProgram, Targets, Together,
};
use crate::deploy::{self, Action, Request};
use crate::environment;
use crate::planning::{self, Extent, PlanFlags};
use crate::policing::PolicyFlags;
use crate::remote::RemoteFlags;

#[derive(Args)]
pub struct Destroy {
    #[command(flatten)]
    approval: ApprovalOrPreview,
    /// After a failure, go on with all that the failed resource does not need
    #[arg(long)]
    continue_on_error: bool,
    /// Destroy it even if other stacks read its outputs
    #[arg(long)]
    force: bool,
    /// Remove the stack and its settings file once it is empty
    #[arg(long, conflicts_with_all = ["preview_only", "target", "exclude", "exclude_protected", "all", "save_plan", "format"])]
    remove: bool,
    #[command(flatten)]
    refresh: RefreshFirst,
    #[command(flatten)]
    program: RunProgram,
    #[command(flatten)]
    targets: Targets,
    #[command(flatten)]
    distinct: Distinct,
    /// Leave protected resources, and what they need, instead of failing
    #[arg(long, help_heading = "Scope")]
    exclude_protected: bool,
    #[command(flatten)]
    together: Together,
    #[command(flatten)]
    plans: PlanFlags,
    #[command(flatten)]
    policies: PolicyFlags,
    #[command(flatten)]
    remote: RemoteFlags,
    #[command(flatten)]
    common: Common,
}

impl Destroy {
    pub fn run(self, context: &Context) -> Result<()> {
        if self.remote.is_given() {
            return self.remote.submit(
                context,
                "destroy",
                (&self.common, &self.plans.manifests),
                self.approval.approval(),
                Overrides { force: self.force, distinct: self.distinct.urns.clone() },
            );
        }
        let flags = (&self.plans, &self.common, &self.together);
        planning::around(
            &context.with_packs(&self.policies)?,
            Operation::Destroy,
            flags,
            |context, extent| self.destroy(context, extent),
        )
    }

    fn destroy(&self, context: &Context, extent: &Extent) -> Result<()> {
        let (approval, common) =
            (self.approval.approval().filter(|_| !self.plans.only_previews()), &self.common);
        deploy::check_approval(context, approval, common)?;
        let request = |context: &Context| {
            let force = self.force || context.submitted_overrides().force;
            let action = Action::Destroy { run_program: self.program.resolve(context), force };
            let settings = Settings {
                scope: Scope {
                    exclude_protected: self.exclude_protected,
                    distinct: self.distinct.patterns(context)?,
                    ..self.targets.scope(&[])?
                },
                refresh_first: self.refresh.resolve(context)?,
                continue_on_error: self.continue_on_error
                    || context.environment.flag(environment::CONTINUE_ON_ERROR),
                ..common.settings(context)?
            };
            Ok(Request { action, common, approval, settings, validate_config: false })
        };
        let named = match extent {
            Extent::One(named) => named.as_deref(),
            Extent::All(scope) => {
                common.refuse_for_many([("--remove", self.remove)])?;
                return application::run(
                    context,
                    scope,
                    &Job::new(common, approval, &self.together, &request),
                );
            }
        };
        let (request, stack) = (request(context)?, context.stack(named)?);
        let left = deploy::run(context, &stack, request)?;
        if self.remove {
            stack::remove::remove(context, &stack, false, false)?;
        } else if approval.is_some() && left.records.is_empty() {
            let name = context.stack_label(&stack.name);
            context.terminal.note(format!(
                "The stack's history and settings are still there. `purlin stack rm {name}` removes them."
            ));
        }
        Ok(())
    }
}
