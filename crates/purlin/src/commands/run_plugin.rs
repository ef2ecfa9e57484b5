//! `run-plugin`, which purlin starts itself: serves a plugin's source through its language plugin.

use std::path::PathBuf;

use clap::Args;
use purlin_core::{Result, err};
use purlin_languages::{Codebase, serve_plugin};
use purlin_workspace::Workspace;
use purlin_workspace::runtime::block_on;

#[derive(Args)]
pub struct RunPlugin {
    folder: PathBuf,
    engine: String,
}

impl RunPlugin {
    pub fn run(self, workspace: &Workspace) -> Result<()> {
        let source = Codebase::of_plugin(&self.folder, &workspace.plugins.machine()?)?;
        let source = source.ok_or_else(|| err!("{} has no PulumiPlugin.yaml", self.folder.display()))?;
        block_on(serve_plugin(&source, &self.engine))
    }
}
