use clap::Args;
use purlin_core::Result;
use purlin_state::Stack;
use purlin_workspace::Workspace;
use purlin_workspace::stacks::rename;

#[derive(Args)]
pub struct Rename {
    /// The new name, or organization/PROJECT/STACK to move the stack to another project
    new_name: String,
    /// Rename it even if other stacks read its outputs under the old name
    #[arg(long)]
    force: bool,
}

impl Rename {
    pub fn run(self, workspace: &Workspace, stack: &Stack) -> Result<()> {
        rename::run(workspace, stack, &self.new_name, self.force)
    }
}
