use clap::Args;
use purlin_core::Result;
use purlin_engine::Settings;

use crate::application::{self, Job};
use crate::context::Context;
use crate::deploy::flags::{Common, Targets, Together};
use crate::deploy::{self, Action, Request};
use crate::planning::Extent;

#[derive(Args)]
pub struct Drift {
    #[command(flatten)]
    targets: Targets,
    #[command(flatten)]
    together: Together,
    #[command(flatten)]
    common: Common,
}

impl Drift {
    pub fn run(mut self, context: &Context) -> Result<()> {
        // What differs is the whole point.
        self.common.diff = true;
        let common = &self.common;
        let request = |context: &Context| {
            let settings = Settings {
                scope: self.targets.scope(&[])?,
                expect_no_changes: true,
                ..common.settings(context)?
            };
            Ok(Request { action: Action::Drift, common, approval: None, settings, validate_config: false })
        };
        if let Extent::All(scope) = self.together.extent(context, common.stack.name())? {
            return application::run(context, &scope, &Job::new(common, None, &self.together, &request));
        }
        deploy::run(context, &context.stack(common.stack.name())?, request(context)?).map(drop)
    }
}
