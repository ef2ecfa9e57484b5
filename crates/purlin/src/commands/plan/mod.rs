mod show;
mod sign;
mod verify;

use clap::Subcommand;
use purlin_core::Result;
use purlin_workspace::Workspace;

#[derive(Subcommand)]
pub enum PlanCommand {
    /// Show what a plan would do. This needs no stack and no key
    Show(show::Show),
    /// Add a signature to a plan
    Sign(sign::Sign),
    /// Check a plan's signatures
    Verify(verify::Verify),
    /// Make a key to sign with, and print its public half
    Keygen(sign::Keygen),
    /// Print the JSON Schema of plans
    Schema,
}

impl PlanCommand {
    pub fn run(self, workspace: &Workspace) -> Result<()> {
        match self {
            Self::Show(command) => command.run(workspace),
            Self::Sign(command) => command.run(workspace),
            Self::Verify(command) => command.run(workspace),
            Self::Keygen(command) => command.run(workspace),
            Self::Schema => workspace.ui.write(purlin_plans::SCHEMA.as_bytes()),
        }
    }
}
