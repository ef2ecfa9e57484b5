//! `state`: changes to the state that touch no real resource.

mod edit;
mod repair;
mod transfer;

use clap::{Args, Subcommand};
use purlin_core::Result;
use purlin_planner::integrity;
use purlin_state::{State, Writer};

use crate::context::Context;
use crate::selection::StackFlag;

#[derive(Args)]
pub struct StateCommand {
    /// Go ahead without asking
    #[arg(short, long, global = true)]
    yes: bool,
    #[command(flatten)]
    stack: StackFlag,
    #[command(subcommand)]
    action: Action,
}

#[derive(Subcommand)]
enum Action {
    #[command(flatten)]
    Edit(edit::Edit),
    /// Move resources, with their children, to another stack
    #[command(alias = "mv")]
    Move(transfer::Move),
    /// Make an invalid state valid
    Repair(repair::Repair),
}

impl StateCommand {
    pub fn run(self, context: &Context) -> Result<()> {
        let named = self.stack.name();
        match self.action {
            Action::Edit(command) => command.run(context, &context.stack(named)?, self.yes),
            Action::Move(command) => command.run(context, named, self.yes),
            Action::Repair(command) => command.run(context, &context.stack(named)?, self.yes),
        }
    }
}

fn valid_state(context: &Context, writer: &Writer) -> Result<State> {
    let (state, name) = (writer.state()?, context.stack_label(&writer.stack.name));
    integrity::check_usable(&state.snapshot).map_err(|error| {
        error
            .context("the state is not valid")
            .hint(format!("`purlin state repair --stack {name}` shows what would mend it"))
    })?;
    Ok(state)
}
