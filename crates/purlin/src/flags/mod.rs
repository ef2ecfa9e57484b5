//! The flags that several deploying commands have.

mod config;
mod editor;
mod plans;
mod policy;
mod stack;

use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::Args;
use purlin_core::Result;
use purlin_engine::EngineOptions;
use purlin_planner::targets::{Patterns, Scope};
use purlin_report::Display;
use purlin_server::Overrides;
use purlin_workspace::deploy::{Approval, Options};
use purlin_workspace::selection::StackChoice;
use purlin_workspace::source::stated_facts;
use purlin_workspace::{Workspace, variables};

pub use self::config::ConfigFlags;
pub use self::editor::Editor;
pub use self::plans::{Form, Manifests, PlanFlags};
pub use self::policy::PolicyFlags;
pub use self::stack::{SecretsFlag, StackFlag, one_name};
use crate::arguments::first_given;
use crate::errors::usage;
use crate::remote::RemoteFlags;

const MANY: &str = "Many stacks";

#[derive(Args, Default)]
pub struct Common {
    #[command(flatten)]
    pub stack: StackFlag,
    /// Use this file for the stack's settings
    #[arg(long, value_name = "FILE")]
    pub config_file: Option<PathBuf>,
    /// A message for the stack's history
    #[arg(short, long, value_name = "TEXT")]
    pub message: Option<String>,
    /// How many provider calls may run at once [default: 4 for each core, and at least 16]
    #[arg(short, long, value_name = "N", allow_negative_numbers = true)]
    pub parallel: Option<i64>,

    /// Print JSON: one document for a preview, and otherwise an event on each line
    #[arg(short, long, help_heading = "Display")]
    pub json: bool,
    /// With `json`, print one line that sums the run up, and the report to standard error
    #[arg(long, value_name = "FORMAT", value_parser = ["default", "json"], conflicts_with = "json", help_heading = "Display")]
    pub output: Option<String>,
    /// Show every property that is added, changed or removed
    #[arg(long, help_heading = "Display")]
    pub diff: bool,
    /// Show debug messages from the program and the providers
    #[arg(short, long, help_heading = "Display")]
    pub debug: bool,
    /// Show the stack's settings
    #[arg(long, help_heading = "Display")]
    pub show_config: bool,
    /// Show resources that do not change
    #[arg(long, help_heading = "Display")]
    pub show_sames: bool,
    /// Show both halves of a replacement
    #[arg(long, help_heading = "Display")]
    pub show_replacement_steps: bool,
    /// Show resources that are only read
    #[arg(long, help_heading = "Display")]
    pub show_reads: bool,
    /// Show URNs instead of names
    #[arg(long, help_heading = "Display")]
    pub urns: bool,
    /// Leave out the stack's outputs
    #[arg(long, help_heading = "Display")]
    pub suppress_outputs: bool,
    /// Show secrets in clear
    #[arg(long, help_heading = "Display")]
    pub show_secrets: bool,
    /// Show where the time went, and the chain of resources that took longest
    #[arg(long, help_heading = "Display")]
    pub timings: bool,
    /// Also write the events as JSON, to a file or to tcp://HOST:PORT
    #[arg(long, value_name = "FILE", help_heading = "Display")]
    pub event_log: Option<String>,

    /// The address of an Automation API process that has the program inline
    #[arg(long, hide = true)]
    pub client: Option<String>,
    /// For the history: `cli`, or which kind of Automation API program started this
    #[arg(long, hide = true)]
    pub exec_kind: Option<String>,
    #[arg(long, hide = true)]
    pub exec_agent: Option<String>,
    #[arg(from_global)]
    supervised: bool,
    #[arg(from_global)]
    approved: bool,
    #[command(flatten)]
    _ignored: IgnoredFlags,
}

/// Pulumi's flags for things that purlin never does in the first place.
#[derive(Args, Default)]
struct IgnoredFlags {
    #[arg(long, hide = true)]
    suppress_progress: bool,
    #[arg(long, hide = true, num_args = 0..=1, require_equals = true)]
    suppress_permalink: Option<Option<String>>,
    #[arg(long, hide = true)]
    show_full_output: bool,
    #[arg(long, hide = true)]
    show_policy_remediations: bool,
    #[arg(long, hide = true)]
    skip_plugin_pre_install: bool,
}

#[derive(Args)]
pub struct ApprovalFlags {
    /// Go ahead without asking
    #[arg(short, long)]
    pub yes: bool,
    /// Do not preview first
    #[arg(short = 'f', long)]
    pub skip_preview: bool,
}

impl ApprovalFlags {
    pub fn approval(&self) -> Approval {
        Approval { yes: self.yes, skip_preview: self.skip_preview }
    }
}

/// For the commands whose preview has no command of its own.
#[derive(Args)]
pub struct ApprovalOrPreview {
    #[command(flatten)]
    approval: ApprovalFlags,
    /// Only preview, and change nothing
    #[arg(long, conflicts_with = "skip_preview")]
    preview_only: bool,
}

impl ApprovalOrPreview {
    pub fn approval(&self) -> Option<Approval> {
        (!self.preview_only).then(|| self.approval.approval())
    }
}

#[derive(Args)]
pub struct Targets {
    /// Work only on this URN. `*` matches any text without a colon, and `**` any text. Repeatable
    #[arg(short, long, value_name = "URN", help_heading = "Scope")]
    target: Vec<String>,
    /// Also work on what depends on a target
    #[arg(long, help_heading = "Scope")]
    target_dependents: bool,
    /// Leave this URN alone. Takes wildcards too. Repeatable
    #[arg(short = 'x', long, value_name = "URN", help_heading = "Scope")]
    exclude: Vec<String>,
    /// Also leave alone what depends on an excluded resource
    #[arg(long, help_heading = "Scope")]
    exclude_dependents: bool,
}

impl Targets {
    pub fn scope(&self, more_targets: &[String]) -> Result<Scope> {
        Ok(Scope {
            targets: Patterns::new(self.target.iter().chain(more_targets).cloned())?,
            target_dependents: self.target_dependents,
            excludes: Patterns::new(self.exclude.clone())?,
            exclude_dependents: self.exclude_dependents,
            ..Scope::default()
        })
    }
}

#[derive(Args)]
pub struct Distinct {
    /// Delete this URN's object although another resource looks like it. Takes wildcards. Repeatable
    #[arg(id = "distinct", long = "distinct", value_name = "URN", help_heading = "Scope")]
    pub urns: Vec<String>,
}

impl Distinct {
    pub fn patterns(&self, workspace: &Workspace, common: &Common) -> Result<Patterns> {
        Patterns::new(self.urns.iter().cloned().chain(common.submitted_overrides(workspace).distinct))
    }
}

#[derive(Args)]
pub struct Protection {
    /// Let this run delete or replace protected resources. Those that stay remain protected
    #[arg(long, conflicts_with = "all", help_heading = "Scope")]
    pub ignore_protect: bool,
}

#[derive(Args)]
pub struct ManyStackFlags {
    /// Work on this stack of every project in the application, and on their shared stacks
    #[arg(long, conflicts_with_all = ["target", "exclude", "config_file", "event_log", "client", "output"], help_heading = MANY)]
    pub all: bool,
    /// Include the optional projects of this variant. Repeatable
    #[arg(long, requires = "all", value_name = "NAME", help_heading = MANY)]
    pub variant: Vec<String>,
    /// How many stacks may run at once
    #[arg(long, default_value = "64", value_name = "N", help_heading = MANY)]
    pub parallel_stacks: NonZeroUsize,
}

impl ManyStackFlags {
    pub fn choice<'a>(&'a self, common: &'a Common) -> StackChoice<'a> {
        StackChoice { named: common.stack.name(), all: self.all, variants: &self.variant }
    }
}

#[derive(Args)]
pub struct RefreshFirst {
    /// Refresh the state first [default: as `options.refresh` in Pulumi.yaml says]
    #[arg(short, long, num_args = 0..=1, require_equals = true, default_missing_value = "true", value_name = "BOOL", hide_possible_values = true)]
    refresh: Option<bool>,
}

impl RefreshFirst {
    pub fn resolve(&self, workspace: &Workspace) -> Result<bool> {
        Ok(self.refresh.unwrap_or(workspace.project()?.is_some_and(|project| project.always_refresh)))
    }
}

#[derive(Args)]
pub struct RunProgram {
    /// Run the program first, for its providers' current settings and its hooks
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true", value_name = "BOOL", hide_possible_values = true)]
    run_program: Option<bool>,
}

impl RunProgram {
    pub fn resolve(&self, workspace: &Workspace) -> bool {
        self.run_program.unwrap_or_else(|| workspace.variables.is_on(variables::RUN_PROGRAM))
    }
}

/// What `up` and `preview` share.
#[derive(Args)]
#[command(mut_arg("run_program", |argument| argument.help("With --refresh, read each resource with its provider's current settings")))]
pub struct ProgramFlags {
    #[command(flatten)]
    targets: Targets,
    /// Replace this URN even if it has not changed. Takes wildcards. Repeatable
    #[arg(long, value_name = "URN", conflicts_with = "all", help_heading = "Scope")]
    replace: Vec<String>,
    /// Short for --target URN --replace URN. Repeatable
    #[arg(long, value_name = "URN", conflicts_with = "all", help_heading = "Scope")]
    target_replace: Vec<String>,
    #[command(flatten)]
    pub distinct: Distinct,
    #[command(flatten)]
    pub protection: Protection,
    #[command(flatten)]
    refresh: RefreshFirst,
    #[command(flatten)]
    program: RunProgram,
    /// Fail, before changing anything, if there is anything to change
    #[arg(long)]
    pub expect_no_changes: bool,
    #[command(flatten)]
    pub config: ConfigFlags,
    /// Do not hold the settings to the declarations in Pulumi.yaml
    #[arg(long)]
    pub skip_config_validation: bool,
    /// Have it wait for a debugger: program, plugins, plugin:NAME or all. Repeatable [default: program]
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "program", value_name = "WHAT", value_parser = debugged, conflicts_with = "all")]
    pub attach_debugger: Vec<String>,
    #[command(flatten)]
    pub together: ManyStackFlags,
    /// Work only on the stacks that `purlin status` calls stale, and those that this makes so
    #[arg(long, requires = "all", conflicts_with = "plan", help_heading = MANY)]
    pub stale: bool,
    /// Create the stack in the projects that lack it
    #[arg(long, requires = "all", conflicts_with = "plan", help_heading = MANY)]
    pub create: bool,
    #[command(flatten)]
    pub plans: PlanFlags,
    #[command(flatten)]
    pub policies: PolicyFlags,
    #[command(flatten)]
    pub remote: RemoteFlags,
}

fn debugged(text: &str) -> Result<String, &'static str> {
    let names_plugin = text.strip_prefix("plugin:").is_some_and(|name| !name.is_empty());
    let is_known = names_plugin || ["program", "plugins", "all"].contains(&text);
    is_known.then(|| text.to_owned()).ok_or("write program, plugins, plugin:NAME or all")
}

impl ProgramFlags {
    pub fn replaces(&self) -> bool {
        !self.replace.is_empty() || !self.target_replace.is_empty()
    }

    pub fn engine_options(&self, workspace: &Workspace, common: &Common) -> Result<EngineOptions> {
        let (refresh, run_program) = (self.refresh.resolve(workspace)?, self.program.resolve(workspace));
        let replace = Patterns::new(self.replace.iter().chain(&self.target_replace).cloned())?;
        Ok(EngineOptions {
            scope: Scope {
                ignore_protect: self.protection.ignore_protect,
                replace,
                distinct: self.distinct.patterns(workspace, common)?,
                ..self.targets.scope(&self.target_replace)?
            },
            refresh_first: refresh && !run_program,
            refresh_as_declared: refresh && run_program,
            expect_no_changes: self.expect_no_changes,
            ..common.engine_options(workspace)?
        })
    }
}

impl Common {
    pub fn prints_summary(&self) -> bool {
        self.output.as_deref() == Some("json")
    }

    pub fn options(&self) -> Options {
        let display = Display {
            full_diffs: self.diff,
            show_sames: self.show_sames,
            show_replacement_steps: self.show_replacement_steps,
            show_reads: self.show_reads,
            show_urns: self.urns,
            show_debug: self.debug,
            show_config: self.show_config,
            suppress_outputs: self.suppress_outputs,
            ..Display::default()
        };
        Options {
            config_file: self.config_file.clone(),
            message: self.message.clone(),
            parallel: self.parallel,
            display,
            json: self.json,
            summary: self.prints_summary(),
            debugged: Vec::new(),
            show_secrets: self.show_secrets,
            timings: self.timings,
            event_log: self.event_log.clone(),
            client: self.client.clone(),
            exec_kind: self.exec_kind.clone(),
            exec_agent: self.exec_agent.clone(),
            is_supervised: self.supervised,
            is_approved: self.approved,
        }
    }

    pub fn engine_options(&self, workspace: &Workspace) -> Result<EngineOptions> {
        self.options().engine_options(workspace)
    }

    /// The overrides that were submitted with the deployment, if a worker has started this run.
    pub fn submitted_overrides(&self, workspace: &Workspace) -> Overrides {
        if self.supervised {
            Overrides::of(&stated_facts(&workspace.variables))
        } else {
            Overrides::default()
        }
    }

    /// A plan brings --all with it, which the parser cannot know. `flags` are the command's flags for one stack.
    pub fn refuse_for_many<const N: usize>(&self, flags: [(&'static str, bool); N]) -> Result<()> {
        let common = [
            ("--config-file", self.config_file.is_some()),
            ("--event-log", self.event_log.is_some()),
            ("--client", self.client.is_some()),
            ("--output", self.output.is_some()),
        ];
        let Some(flag) = first_given(flags).or(first_given(common)) else { return Ok(()) };
        Err(usage(format!("{flag} is for one stack, and the plan is for many"))
            .hint(format!("leave out {flag}")))
    }
}
