use std::path::PathBuf;

use clap::Args;
use purlin_core::Result;
use purlin_languages::Codebase;
use purlin_workspace::deploy::{Action, Approval, Job, Request};
use purlin_workspace::keyring::SecretsChoice;
use purlin_workspace::{Workspace, watch};

use crate::arguments::first_given;
use crate::errors::usage;
use crate::flags::{Common, ProgramFlags, SecretsFlag};

/// The flags of `up` that mean nothing in a run that is repeated.
const FOR_ONE_RUN: [&str; 11] = [
    "all",
    "attach_debugger",
    "event_log",
    "expect_no_changes",
    "format",
    "json",
    "output",
    "paths",
    "plan",
    "remote",
    "save_plan",
];

#[derive(Args)]
#[command(mut_args(|argument| {
    let is_hidden = argument.is_hide_set() || FOR_ONE_RUN.contains(&argument.get_id().as_str());
    let is_for_others = matches!(argument.get_help_heading(), Some("Many stacks" | "On the server"));
    argument.hide(is_hidden || is_for_others)
}))]
pub struct Watch {
    /// Go ahead without asking
    #[arg(short, long)]
    yes: bool,
    #[command(flatten)]
    watched: Watched,
    #[command(flatten)]
    program: ProgramFlags,
    #[command(flatten)]
    secrets: SecretsFlag,
    #[command(flatten)]
    common: Common,
}

#[derive(Args)]
pub struct Watched {
    /// Watch this file or folder, from the project's folder. Repeatable [default: the project's folder]
    #[arg(long, value_name = "PATH")]
    pub path: Vec<PathBuf>,
}

impl Watch {
    pub fn run(self, workspace: &Workspace) -> Result<()> {
        self.secrets.choice().check()?;
        let approval = Some(Approval { yes: self.yes, skip_preview: false });
        self.watched.run(workspace, &self.program, &self.common, approval, &self.secrets.choice())
    }
}

impl Watched {
    /// Without `approval`, this is `preview --watch`.
    pub fn run(
        &self,
        workspace: &Workspace,
        flags: &ProgramFlags,
        common: &Common,
        approval: Option<Approval>,
        secrets: &SecretsChoice,
    ) -> Result<()> {
        let refused = [
            ("--all", flags.together.all),
            ("--attach-debugger", !flags.attach_debugger.is_empty()),
            ("--client", common.client.is_some()),
            ("--event-log", common.event_log.is_some()),
            ("--expect-no-changes", flags.expect_no_changes),
            ("--json", common.json),
            ("--manifest", !flags.plans.manifests.paths.is_empty()),
            ("--output", common.output.is_some()),
            ("--plan", flags.plans.plan.is_some()),
            ("--remote", flags.remote.is_given()),
            ("--replace", approval.is_some() && flags.replaces()),
            ("--save-plan or --format", flags.plans.only_previews()),
        ];
        if let Some(flag) = first_given(refused) {
            return Err(
                usage(format!("{flag} is for a single run, and not for a watch")).hint("leave it out")
            );
        }
        Codebase::check_runtime(workspace.require_project()?, &workspace.plugins.machine()?)?;
        let packs = flags.policies.load(workspace)?;
        let job = Job { packs, asks_only_to_destroy: true, ..Job::new(common.options(), approval) };
        let stack = workspace.stack_or_first(common.stack.name(), common.config_file.as_deref(), secrets)?;
        flags.config.save(workspace, &stack.name, common)?;
        watch::run(workspace, &stack, &self.path, |workspace| {
            let (engine_options, validate_config) =
                (flags.engine_options(workspace, common)?, !flags.skip_config_validation);
            Ok(Request { action: Action::Update, job: &job, engine_options, validate_config })
        })
    }
}
