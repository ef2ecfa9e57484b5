//! What one command has chosen for all the stacks that it deploys.

use std::path::PathBuf;
use std::sync::Arc;
use std::thread::available_parallelism;

use purlin_core::{ErrorClass, Result, err};
use purlin_engine::EngineOptions;
use purlin_report::Display;

use crate::policy::packs::ChosenPack;
use crate::saved_plans::SavedPlans;
use crate::source::Repositories;
use crate::testing::test_run::TestRun;
use crate::ui::needs_yes;
use crate::variables;
use crate::workspace::Workspace;

const MIN_DEFAULT_PARALLEL: usize = 16;

/// What "no limit" comes to. A Python program has four threads for each.
const MAX_PARALLEL: usize = 1024;

#[derive(Clone, Default)]
pub struct Job {
    pub options: Options,
    /// `None` asks for a preview alone.
    pub approval: Option<Approval>,
    /// For a watch, which creates and updates unasked.
    pub asks_only_to_destroy: bool,
    pub plans: Arc<SavedPlans>,
    /// The policy packs that were given by their folders.
    pub packs: Vec<ChosenPack>,
    /// Present under `purlin test`.
    pub test: Option<Arc<TestRun>>,
    pub repositories: Arc<Repositories>,
    /// Held during a question, so that stacks ask one at a time.
    pub prompt_lock: Arc<tokio::sync::Mutex<()>>,
}

#[derive(Clone, Copy, Default)]
pub struct Approval {
    /// Go ahead without asking.
    pub yes: bool,
    pub skip_preview: bool,
}

#[derive(Clone, Default)]
pub struct Options {
    /// Takes the place of the stack's config file.
    pub config_file: Option<PathBuf>,
    /// For the history.
    pub message: Option<String>,
    /// How many provider calls may run at once. Less than 1 means no limit.
    pub parallel: Option<i64>,
    /// What the report shows. Each pass fills in its format, title and the like.
    pub display: Display,
    pub json: bool,
    /// Print only a summary in JSON, and the report among the messages.
    pub summary: bool,
    /// What is to wait for a debugger.
    pub debugged: Vec<String>,
    pub show_secrets: bool,
    pub timings: bool,
    /// A file, or `tcp://HOST:PORT`.
    pub event_log: Option<String>,
    /// The address of an Automation API process that has the program inline.
    pub client: Option<String>,
    pub exec_kind: Option<String>,
    pub exec_agent: Option<String>,
    /// A worker has started this run.
    pub is_supervised: bool,
    /// Someone has approved its plan, with the environments as they were.
    pub is_approved: bool,
}

impl Job {
    pub fn new(options: Options, approval: Option<Approval>) -> Self {
        Self { options, approval, ..Self::default() }
    }

    /// Fails, before anything has been touched, if there will be nobody to confirm.
    pub fn check_approval(&self, workspace: &Workspace) -> Result<()> {
        if self.must_ask(workspace) && (!workspace.ui.is_interactive() || self.options.json) {
            return Err(needs_yes());
        }
        Ok(())
    }

    pub(crate) fn is_mocked(&self) -> bool {
        self.test.as_ref().is_some_and(|test| test.is_mocked())
    }

    pub(crate) fn must_ask(&self, workspace: &Workspace) -> bool {
        self.approval.is_some_and(|approval| !workspace.skips_confirmation(approval.yes))
    }
}

impl Options {
    pub fn engine_options(&self, workspace: &Workspace) -> Result<EngineOptions> {
        let malformed = |_| err!("{} must be a number", variables::PARALLEL).class(ErrorClass::Usage);
        let given = workspace.variables.text(variables::PARALLEL).map(str::parse::<i64>);
        let parallel = match self.parallel.or(given.transpose().map_err(malformed)?) {
            Some(limit @ 1..) => usize::try_from(limit).unwrap_or(MAX_PARALLEL).min(MAX_PARALLEL),
            Some(_) => MAX_PARALLEL,
            None => (4 * available_parallelism().map_or(1, usize::from)).max(MIN_DEFAULT_PARALLEL),
        };
        let folder = workspace.project()?.map_or(workspace.folder.as_path(), |project| project.root());
        let limits = purlin_config::PurlinFile::find(folder)?.concurrency;
        let (timings, debug) = (self.timings, self.display.show_debug);
        Ok(EngineOptions { parallel, limits, timings, debug, ..EngineOptions::default() })
    }
}
