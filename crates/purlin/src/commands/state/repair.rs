use clap::Args;
use purlin_core::Result;
use purlin_state::Stack;
use purlin_workspace::Workspace;
use purlin_workspace::stacks::repair;

#[derive(Args)]
pub struct Repair {
    /// Use this provider for those resources of its package whose own is gone. Repeatable
    #[arg(long, value_name = "URN")]
    provider: Vec<String>,
}

impl Repair {
    pub fn run(self, workspace: &Workspace, stack: &Stack, yes: bool) -> Result<()> {
        repair::run(workspace, stack, &self.provider, yes)
    }
}
