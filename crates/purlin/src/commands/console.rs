use clap::Args;
use purlin_core::Result;
use purlin_workspace::Workspace;

use super::serve::logs;

#[derive(Args)]
pub struct Console {
    /// The port on loopback [default: any that is free]
    #[arg(long, default_value_t = 0, hide_default_value = true)]
    port: u16,
}

impl Console {
    pub fn run(self, workspace: &Workspace) -> Result<()> {
        let (announce, log) = logs(workspace);
        purlin_server::browse(workspace.backend()?, self.port, announce, log)
    }
}
