use clap::{Args, CommandFactory};
use clap_complete::Shell;
use purlin_core::Result;
use purlin_workspace::Workspace;

use crate::arguments::Cli;

#[derive(Args)]
pub struct Completion {
    /// The shell
    shell: Shell,
}

impl Completion {
    pub fn run(self, workspace: &Workspace) -> Result<()> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), "purlin", &mut script);
        workspace.ui.write(&script)
    }
}
