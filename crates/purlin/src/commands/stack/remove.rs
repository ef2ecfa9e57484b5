use clap::Args;
use purlin_core::Result;
use purlin_workspace::Workspace;
use purlin_workspace::stacks::remove::remove;

use crate::flags::one_name;

#[derive(Args)]
pub struct Remove {
    /// The stack [default: the selected one]
    #[arg(value_name = "STACK")]
    name: Option<String>,
    /// Go ahead without asking
    #[arg(short, long)]
    yes: bool,
    /// Remove it even if it has resources, which then go on existing unmanaged
    #[arg(short, long)]
    force: bool,
    /// Keep its settings file
    #[arg(long)]
    preserve_config: bool,
}

impl Remove {
    pub fn run(self, workspace: &Workspace, flag: Option<&str>) -> Result<()> {
        let stack = workspace.stack(one_name(self.name.as_deref(), flag)?)?;
        workspace.confirm_by_name(self.yes, "stack", &stack.name.name)?;
        remove(workspace, &stack, self.force, self.preserve_config)
    }
}
