//! `state`: changes to the state that touch no real resource.

mod edit;
mod get;
mod in_editor;
mod repair;
mod transfer;

use clap::{Args, Subcommand};
use purlin_core::{Result, Snapshot};
use purlin_workspace::Workspace;

use crate::errors::usage;
use crate::flags::StackFlag;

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
    /// Show one resource's id, inputs and outputs
    Get(get::Get),
    /// Edit the state in an editor, with its secrets encrypted
    #[command(name = "edit", aliases = ["update", "modify"])]
    InEditor(in_editor::InEditor),
    #[command(flatten)]
    Edit(edit::Edit),
    /// Move resources, with their children, to another stack
    #[command(alias = "mv")]
    Move(transfer::Move),
    /// Make an invalid state valid
    Repair(repair::Repair),
}

impl StateCommand {
    pub fn run(self, workspace: &Workspace) -> Result<()> {
        let named = self.stack.name();
        match self.action {
            Action::Get(command) => command.run(workspace, &workspace.stack(named)?),
            Action::InEditor(command) => command.run(workspace, &workspace.stack(named)?, self.yes),
            Action::Edit(command) => command.run(workspace, &workspace.stack(named)?, self.yes),
            Action::Move(command) => command.run(workspace, named, self.yes),
            Action::Repair(command) => command.run(workspace, &workspace.stack(named)?, self.yes),
        }
    }
}

/// The URN of a resource from a menu, for a command that was given none.
fn choose_resource(workspace: &Workspace, snapshot: &Snapshot) -> Result<String> {
    let offered =
        snapshot.records.iter().filter(|record| !record.condemned && !record.urn.is_default_provider());
    let mut urns = Vec::from_iter(offered.map(|record| record.urn.to_string()));
    if !workspace.ui.is_interactive() || urns.is_empty() {
        return Err(
            usage("no resource is named").hint("give its URN, which `purlin stack --show-urns` shows")
        );
    }
    Ok(urns.swap_remove(workspace.ui.choose("Which resource?", &urns)?))
}
