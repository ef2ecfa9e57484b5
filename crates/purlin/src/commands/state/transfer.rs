//! `state move`.

use clap::Args;
use purlin_core::Result;
use purlin_workspace::Workspace;
use purlin_workspace::stacks::transfer;

#[derive(Args)]
pub struct Move {
    /// The resources
    #[arg(value_name = "URN", required = true)]
    urns: Vec<String>,
    /// The stack to move them from [default: the selected one]
    #[arg(long, value_name = "STACK")]
    source: Option<String>,
    /// The stack to move them to [default: the selected one]
    #[arg(long, value_name = "STACK")]
    dest: Option<String>,
    /// Also move their parents, each with all its children
    #[arg(long)]
    include_parents: bool,
}

impl Move {
    pub fn run(self, workspace: &Workspace, named: Option<&str>, yes: bool) -> Result<()> {
        let Self { urns, source, dest, include_parents } = self;
        transfer::Move { urns, source, dest, include_parents }.run(workspace, named, yes)
    }
}
