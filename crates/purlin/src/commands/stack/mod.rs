//! `stack`, and one file for each of its commands.

mod change_secrets_provider;
mod copy;
mod diff;
mod export;
mod graph;
mod history;
mod import;
mod init;
mod list;
mod output;
mod prune;
mod remove;
mod rename;
mod show;
mod tag;

use clap::{Args, Subcommand};
use jiff::Timestamp;
use purlin_core::{Result, count_of};
use purlin_workspace::Workspace;

use crate::flags::StackFlag;

#[derive(Args)]
pub struct StackCommand {
    #[command(flatten)]
    show: show::Show,
    #[command(flatten)]
    stack: StackFlag,
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(Subcommand)]
enum Action {
    /// Create a stack, and select it
    #[command(alias = "new")]
    Init(init::Init),
    /// Choose the stack that later commands use
    Select(init::Select),
    /// Forget which stack is selected
    Unselect,
    /// List stacks
    #[command(alias = "list")]
    Ls(list::List),
    /// Remove a stack that has no resources, with its history and settings
    #[command(aliases = ["remove", "delete"])]
    Rm(remove::Remove),
    /// Rename a stack
    Rename(rename::Rename),
    /// Copy a stack, with its history and tags, to another backend
    #[command(alias = "cp")]
    Copy(copy::Copy),
    /// Print the stack's outputs
    Output(output::Output),
    /// Print the stack's state
    Export(export::Export),
    /// Replace the stack's state
    Import(import::Import),
    /// Encrypt the stack's secrets again, under a new key
    ChangeSecretsProvider(change_secrets_provider::ChangeSecretsProvider),
    /// Encrypt settings that have become secret in earlier states, backups, history and environment revisions
    EraseSecrets(super::erase_secrets::OfStack),
    /// List the stack's updates, newest first
    #[command(alias = "hist")]
    History(history::History),
    /// Show what differs between two versions of the state
    Diff(diff::Diff),
    /// Show or change the stack's tags
    #[command(subcommand)]
    Tag(tag::Tag),
    /// Write the stack's dependency graph in DOT
    Graph(graph::Graph),
}

impl StackCommand {
    pub fn run(self, workspace: &Workspace) -> Result<()> {
        let named = self.stack.name();
        let stack = || workspace.stack(named);
        match self.action {
            None => self.show.run(workspace, &stack()?),
            Some(Action::Init(command)) => command.run(workspace, named),
            Some(Action::Select(command)) => command.run(workspace, named),
            Some(Action::Unselect) => workspace.select(None),
            Some(Action::Ls(command)) => command.run(workspace),
            Some(Action::Rm(command)) => command.run(workspace, named),
            Some(Action::Rename(command)) => command.run(workspace, &stack()?),
            Some(Action::Copy(command)) => command.run(workspace, &stack()?),
            Some(Action::Output(command)) => command.run(workspace, &stack()?),
            Some(Action::Export(command)) => command.run(workspace, &stack()?),
            Some(Action::Import(command)) => command.run(workspace, &stack()?),
            Some(Action::ChangeSecretsProvider(command)) => command.run(workspace, &stack()?),
            Some(Action::EraseSecrets(command)) => command.run(workspace, &stack()?),
            Some(Action::History(command)) => command.run(workspace, &stack()?),
            Some(Action::Diff(command)) => command.run(workspace, &stack()?),
            Some(Action::Tag(command)) => command.run(workspace, &stack()?),
            Some(Action::Graph(command)) => command.run(workspace, &stack()?),
        }
    }
}

/// Such as `3 hours ago`.
pub fn ago(time: Timestamp) -> String {
    let seconds = usize::try_from(Timestamp::now().as_second() - time.as_second()).unwrap_or(0);
    let unit =
        [(86_400, "day"), (3600, "hour"), (60, "minute")].into_iter().find(|(length, _)| seconds >= *length);
    unit.map_or("just now".into(), |(length, name)| format!("{} ago", count_of(seconds / length, name)))
}

/// As Pulumi writes times in JSON.
pub fn json_time(time: Timestamp) -> String {
    format!("{time:.3}")
}
