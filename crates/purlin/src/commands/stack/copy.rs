use clap::Args;
use purlin_core::Result;
use purlin_state::Stack;
use purlin_workspace::Workspace;
use purlin_workspace::stacks::copy;

#[derive(Args)]
pub struct Copy {
    /// The other backend, as `login` takes it
    #[arg(long, value_name = "URL")]
    to: String,
}

impl Copy {
    pub fn run(self, workspace: &Workspace, stack: &Stack) -> Result<()> {
        copy::to_backend(workspace, stack, self.to)
    }
}
