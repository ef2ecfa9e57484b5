use clap::Args;
use purlin_core::Result;
use purlin_engine::EngineOptions;
use purlin_planner::targets::Scope;
use purlin_plans::Operation;
use purlin_server::Overrides;
use purlin_workspace::application::{self, AllOptions};
use purlin_workspace::deploy::{self, Action, Job, Request};
use purlin_workspace::saved_plans::with_plans;
use purlin_workspace::selection::StackSelection;
use purlin_workspace::stacks::remove::remove;
use purlin_workspace::{Workspace, variables};

use crate::flags::{
    ApprovalOrPreview, Common, ConfigFlags, Distinct, ManyStackFlags, PlanFlags, PolicyFlags, Protection,
    RefreshFirst, RunProgram, Targets,
};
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
    config: ConfigFlags,
    #[command(flatten)]
    targets: Targets,
    #[command(flatten)]
    distinct: Distinct,
    /// Leave protected resources, and what they need, instead of failing
    #[arg(long, conflicts_with = "ignore_protect", help_heading = "Scope")]
    exclude_protected: bool,
    #[command(flatten)]
    protection: Protection,
    #[command(flatten)]
    together: ManyStackFlags,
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
    pub fn run(self, workspace: &Workspace) -> Result<()> {
        let (approval, manifests) = (self.approval.approval(), &self.plans.manifests);
        if self.remote.is_given() {
            let overrides = Overrides { force: self.force, distinct: self.distinct.urns.clone() };
            return self.remote.submit(workspace, "destroy", &self.common, manifests, approval, overrides);
        }
        let approval = approval.filter(|_| !self.plans.only_previews());
        let job = Job { packs: self.policies.load(workspace)?, ..Job::new(self.common.options(), approval) };
        let (plans, choice) = (self.plans.options(), self.together.choice(&self.common));
        with_plans(workspace, job, Operation::Destroy, &plans, choice, |workspace, job, selection| {
            self.destroy(workspace, job, selection)
        })
    }

    fn destroy(&self, workspace: &Workspace, job: &Job, selection: &StackSelection) -> Result<()> {
        let common = &self.common;
        job.check_approval(workspace)?;
        let request = |workspace: &Workspace| {
            let force = self.force || common.submitted_overrides(workspace).force;
            let action = Action::Destroy { run_program: self.program.resolve(workspace), force };
            let engine_options = EngineOptions {
                scope: Scope {
                    exclude_protected: self.exclude_protected,
                    ignore_protect: self.protection.ignore_protect,
                    distinct: self.distinct.patterns(workspace, common)?,
                    ..self.targets.scope(&[])?
                },
                refresh_first: self.refresh.resolve(workspace)?,
                continue_on_error: self.continue_on_error
                    || workspace.variables.is_on(variables::CONTINUE_ON_ERROR),
                ..common.engine_options(workspace)?
            };
            Ok(Request { action, job, engine_options, validate_config: false })
        };
        let named = match selection {
            StackSelection::One(named) => named.as_deref(),
            StackSelection::All(scope) => {
                common.refuse_for_many([
                    ("--config", self.config.is_given()),
                    ("--remove", self.remove),
                    ("--ignore-protect", self.protection.ignore_protect),
                ])?;
                let all = AllOptions::new(self.together.parallel_stacks);
                return application::run(workspace, scope, job, &all, &request);
            }
        };
        let (request, stack) = (request(workspace)?, workspace.stack(named)?);
        self.config.save(workspace, &stack.name, common)?;
        let left = deploy::run(workspace, &stack, request)?;
        if self.remove {
            remove(workspace, &stack, false, false)?;
        } else if job.approval.is_some() && left.records.is_empty() {
            let name = workspace.stack_label(&stack.name);
            workspace.ui.note(format!(
                "The stack's history and settings are still there. `purlin stack rm {name}` removes them."
            ));
        }
        Ok(())
    }
}
