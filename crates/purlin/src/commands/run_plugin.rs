//! `run-plugin`, which purlin starts itself: serves a plugin's source through its language plugin.

use std::path::PathBuf;

use clap::Args;
use purlin_core::{Error, Result};
use purlin_languages::{Workspace, serve_plugin};

use crate::context::Context;
use crate::deploy;

#[derive(Args)]
pub struct RunPlugin {
    folder: PathBuf,
    engine: String,
}

impl RunPlugin {
    pub fn run(self, context: &Context) -> Result<()> {
        let source = Workspace::of_plugin(&self.folder, &context.machine()?)?;
        let source = source
            .ok_or_else(|| Error::new(format!("{} has no PulumiPlugin.yaml", self.folder.display())))?;
        deploy::block_on(serve_plugin(&source, &self.engine))
    }
}
