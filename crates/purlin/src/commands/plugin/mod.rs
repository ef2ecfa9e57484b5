//! `plugin`, and one file for each of its commands.

mod install;
mod list;
mod remove;

use std::ffi::OsString;

use clap::{Args, Subcommand};
use purlin_core::{Result, suggest};
use purlin_workspace::Workspace;
use purlin_workspace::plugins::{TERRAFORM, run};

use crate::errors::usage;

#[derive(Args)]
pub struct PluginCommand {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Download a Pulumi plugin, or a Terraform provider, which is pinned in Purlin.lock
    #[command(after_help = "Without arguments, it installs those that the project names.")]
    Install(install::Install),
    /// List the plugins and providers that are installed
    #[command(alias = "list")]
    Ls(list::List),
    /// Remove plugins and providers
    #[command(aliases = ["remove", "delete"])]
    Rm(remove::Remove),
    /// Run a plugin as a command
    Run {
        /// Its kind
        #[arg(long, default_value = "tool", value_parser = purlin_fetch::KINDS)]
        kind: String,
        /// Its path, or NAME[@VERSION]
        plugin: String,
        /// Its arguments, after `--` if one starts with a dash
        arguments: Vec<OsString>,
    },
}

impl PluginCommand {
    pub fn run(self, workspace: &Workspace) -> Result<()> {
        match self.command {
            Command::Install(command) => command.run(workspace),
            Command::Ls(command) => command.run(workspace),
            Command::Rm(command) => command.run(workspace),
            Command::Run { kind, plugin, arguments } => run::run(workspace, &kind, &plugin, &arguments),
        }
    }
}

fn check_kind(kind: &str) -> Result<()> {
    let kinds = || purlin_fetch::KINDS.into_iter().chain([TERRAFORM]);
    if kinds().any(|other| other == kind) {
        return Ok(());
    }
    Err(usage(format!("`{kind}` is not a kind of plugin")).maybe_hint(suggest::near_or_all(kind, kinds())))
}
