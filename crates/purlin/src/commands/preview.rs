use clap::Args;
use purlin_core::Result;
use purlin_workspace::Workspace;

use super::up;
use super::watch::Watched;
use crate::flags::{Common, ProgramFlags};

#[derive(Args)]
#[command(mut_arg("path", |argument| argument.requires("watch")))]
pub struct Preview {
    /// Preview again each time that a file is saved, and show what differs from the last preview
    #[arg(long)]
    watch: bool,
    #[command(flatten)]
    watched: Watched,
    #[command(flatten)]
    program: ProgramFlags,
    #[command(flatten)]
    common: Common,
}

impl Preview {
    pub fn run(self, workspace: &Workspace) -> Result<()> {
        if self.watch {
            return self.watched.run(workspace, &self.program, &self.common, None, &Default::default());
        }
        up::run_program(workspace, &self.program, &self.common, None, &Default::default(), false)
    }
}
