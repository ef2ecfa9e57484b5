mod show;
mod sign;
mod verify;

use clap::Subcommand;
use purlin_core::Result;

pub use self::sign::private_key;
use crate::context::Context;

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
    pub fn run(self, context: &Context) -> Result<()> {
        match self {
            Self::Show(command) => command.run(context),
            Self::Sign(command) => command.run(context),
            Self::Verify(command) => command.run(context),
            Self::Keygen(command) => command.run(context),
            Self::Schema => context.terminal.write(purlin_plans::SCHEMA.as_bytes()),
        }
    }
}
