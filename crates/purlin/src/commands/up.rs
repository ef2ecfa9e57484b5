use clap::Args;
use purlin_core::Result;
use purlin_engine::EngineOptions;
use purlin_languages::Codebase;
use purlin_plans::Operation;
use purlin_server::Overrides;
use purlin_workspace::application::{self, AllOptions};
use purlin_workspace::deploy::{self, Action, Approval, Job, Options, Request};
use purlin_workspace::keyring::SecretsChoice;
use purlin_workspace::saved_plans::with_plans;
use purlin_workspace::selection::StackSelection;
use purlin_workspace::{Workspace, variables};

use super::new::Staged;
use crate::errors::usage;
use crate::flags::{ApprovalFlags, Common, ProgramFlags, SecretsFlag};

#[derive(Args)]
#[command(mut_arg("save_plan", |argument| argument.hide(true)), mut_arg("format", |argument| argument.hide(true)))]
pub struct Up {
    /// Deploy this starter, folder or git URL from a temporary copy, as `new` would write it
    #[arg(conflicts_with_all = ["all", "config_file", "plan"])]
    template: Option<String>,
    #[command(flatten)]
    approval: ApprovalFlags,
    /// After a failure, go on with all that does not depend on it
    #[arg(long)]
    continue_on_error: bool,
    #[command(flatten)]
    program: ProgramFlags,
    #[command(flatten)]
    secrets: SecretsFlag,
    #[command(flatten)]
    common: Common,
}

impl Up {
    pub fn run(mut self, workspace: &Workspace) -> Result<()> {
        self.secrets.choice().check()?;
        if self.program.plans.only_previews() {
            return Err(
                usage("--save-plan and --format are for a preview").hint("run `purlin preview` with them")
            );
        }
        let continue_on_error =
            self.continue_on_error || workspace.variables.is_on(variables::CONTINUE_ON_ERROR);
        let (approval, secrets) = (Some(self.approval.approval()), self.secrets.choice());
        let stack = self.common.stack.name();
        let stage = |template| {
            Staged::new(workspace, template, stack, &mut self.program.config, &secrets, self.approval.yes)
        };
        let staged = self.template.as_deref().map(stage).transpose()?;
        if let Some(staged) = &staged {
            self.common.stack.stack = Some(staged.stack.to_string());
        }
        let workspace = staged.as_ref().map_or(workspace, |staged| &staged.workspace);
        run_program(workspace, &self.program, &self.common, approval, &secrets, continue_on_error)
    }
}

/// Without `approval`, this is `preview`.
pub fn run_program(
    workspace: &Workspace,
    flags: &ProgramFlags,
    common: &Common,
    approval: Option<Approval>,
    secrets: &SecretsChoice,
    continue_on_error: bool,
) -> Result<()> {
    if flags.remote.is_given() {
        let operation = if approval.is_some() { "update" } else { "preview" };
        let overrides = Overrides { force: false, distinct: flags.distinct.urns.clone() };
        let manifests = &flags.plans.manifests;
        return flags.remote.submit(workspace, operation, common, manifests, approval, overrides);
    }

    let options = Options { debugged: flags.attach_debugger.clone(), ..common.options() };
    let job = Job { packs: flags.policies.load(workspace)?, ..Job::new(options, approval) };
    let (plans, choice) = (flags.plans.options(), flags.together.choice(common));
    with_plans(workspace, job, Operation::Update, &plans, choice, |workspace, job, selection| {
        let request = |workspace: &Workspace| {
            let engine_options =
                EngineOptions { continue_on_error, ..flags.engine_options(workspace, common)? };
            let validate_config = !flags.skip_config_validation;
            Ok(Request { action: Action::Update, job, engine_options, validate_config })
        };
        let named = match selection {
            StackSelection::One(named) => named.as_deref(),
            StackSelection::All(scope) => {
                common.refuse_for_many([
                    ("--config", flags.config.is_given()),
                    ("--ignore-protect", flags.protection.ignore_protect),
                ])?;
                let all = AllOptions {
                    parallel: flags.together.parallel_stacks,
                    only_stale: flags.stale,
                    create: flags.create,
                    secrets: Some(*secrets),
                };
                return application::run(workspace, scope, job, &all, &request);
            }
        };
        let project = workspace.require_project()?;
        if common.client.is_none() {
            Codebase::check_runtime(project, &workspace.plugins.machine()?)?;
        }
        job.check_approval(workspace)?;
        let request = request(workspace)?;
        let stack = match job.plans.given {
            Some(_) => {
                let stack = workspace.stack(named)?;
                secrets.warn_if_unused(workspace.ui.as_ref(), &stack).map(|()| stack)?
            }
            None => workspace.stack_or_first(named, common.config_file.as_deref(), secrets)?,
        };
        flags.config.save(workspace, &stack.name, common)?;
        deploy::run(workspace, &stack, request).map(drop)
    })
}
