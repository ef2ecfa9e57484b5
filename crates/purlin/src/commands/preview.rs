use clap::Args;
use purlin_core::Result;
use purlin_workspace::Workspace;

use super::up;
use crate::flags::{Common, ProgramFlags};

#[derive(Args)]
pub struct Preview {
    #[command(flatten)]
    program: ProgramFlags,
    #[command(flatten)]
    common: Common,
}

impl Preview {
    pub fn run(self, workspace: &Workspace) -> Result<()> {
        up::run_program(workspace, &self.program, &self.common, None, &Default::default(), false)
    }
}
