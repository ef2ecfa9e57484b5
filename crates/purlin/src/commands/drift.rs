use clap::Args;
use purlin_core::Result;
use purlin_engine::EngineOptions;
use purlin_workspace::Workspace;
use purlin_workspace::application::{self, AllOptions};
use purlin_workspace::deploy::{self, Action, Job, Request};
use purlin_workspace::selection::StackSelection;

use crate::flags::{Common, ManyStackFlags, Targets};

#[derive(Args)]
pub struct Drift {
    #[command(flatten)]
    targets: Targets,
    #[command(flatten)]
    together: ManyStackFlags,
    #[command(flatten)]
    common: Common,
}

impl Drift {
    pub fn run(mut self, workspace: &Workspace) -> Result<()> {
        // The diff is always shown, since it is what this command is run for.
        self.common.diff = true;
        let common = &self.common;
        let job = &Job::new(common.options(), None);
        let request = |workspace: &Workspace| {
            let engine_options = EngineOptions {
                scope: self.targets.scope(&[])?,
                expect_no_changes: true,
                ..common.engine_options(workspace)?
            };
            Ok(Request { action: Action::Drift, job, engine_options, validate_config: false })
        };
        if let StackSelection::All(scope) = self.together.choice(common).resolve(workspace)? {
            let all = AllOptions::new(self.together.parallel_stacks);
            return application::run(workspace, &scope, job, &all, &request);
        }
        deploy::run(workspace, &workspace.stack(common.stack.name())?, request(workspace)?).map(drop)
    }
}
