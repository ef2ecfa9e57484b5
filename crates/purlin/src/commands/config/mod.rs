//! `config`: shows and changes a stack's config values.

mod env;
mod set;

use std::path::PathBuf;

use clap::{Args, Subcommand};
use purlin_config::stack_file::Address;
use purlin_core::Result;
use purlin_workspace::Workspace;
use purlin_workspace::config::{Shown, StackConfig, lock_config};

use self::set::Set;
pub use self::set::{split_pair, without_line_end};
use crate::errors::usage;
use crate::flags::StackFlag;

#[derive(Args)]
pub struct Config {
    /// Show secrets in clear
    #[arg(long)]
    show_secrets: bool,
    /// Open the sources of the stack's environments [default: with --show-secrets, and for `get`]
    #[arg(long, global = true, num_args = 0..=1, require_equals = true, default_missing_value = "true", value_name = "BOOL", hide_possible_values = true)]
    open: Option<bool>,
    /// Print JSON
    #[arg(short, long)]
    json: bool,
    /// Use this file for the stack's settings
    #[arg(long, global = true, value_name = "FILE")]
    config_file: Option<PathBuf>,
    /// Read keys as paths into lists and objects, such as db.ports[0]
    #[arg(long, global = true)]
    path: bool,
    #[command(flatten)]
    stack: StackFlag,
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(Subcommand)]
enum Action {
    /// Print one value, in clear even if it is a secret
    Get {
        /// The setting's name
        key: String,
        /// Print JSON
        #[arg(short, long)]
        json: bool,
    },
    /// Show or change which environments the stack imports
    #[command(subcommand)]
    Env(env::Env),
    /// Set one value
    Set(Set),
    /// Set several values, all or none
    SetAll {
        /// A plain value. Repeatable
        #[arg(long, value_name = "KEY=VALUE")]
        plaintext: Vec<String>,
        /// A secret value. Repeatable
        #[arg(long, value_name = "KEY=VALUE")]
        secret: Vec<String>,
        /// The values in the form that `config --json --show-secrets` prints
        #[arg(long, value_name = "JSON", conflicts_with_all = ["plaintext", "secret", "path"])]
        json: Option<String>,
    },
    /// Replace the stack's settings with those of its last update
    Refresh {
        /// Keep no copy of the file as it was
        #[arg(short, long)]
        force: bool,
    },
    /// Remove values
    #[command(aliases = ["remove", "delete", "rm-all", "remove-all", "delete-all"])]
    Rm {
        /// The settings' names
        #[arg(required = true, value_name = "KEY")]
        keys: Vec<String>,
    },
    /// Copy one value, or all, to another stack, under that stack's key
    #[command(alias = "copy")]
    Cp {
        /// The setting's name [default: all]
        key: Option<String>,
        /// The stack to copy to
        #[arg(short, long, value_name = "STACK")]
        dest: String,
    },
}

impl Config {
    pub fn run(self, workspace: &Workspace) -> Result<()> {
        let stack = workspace.stack(self.stack.name())?;
        // Two edits at once would each save a file without the other's change.
        let is_edit = !matches!(self.action, None | Some(Action::Get { .. }));
        let _turn = is_edit.then(|| lock_config(workspace)).transpose()?;
        let mut config = StackConfig::in_file(workspace, stack, self.config_file.as_deref())?;
        let project = config.stack.name.project.clone();
        let address = |key: &str| Address::parse(&project, key, self.path);
        let before = config.file.settings();
        match self.action {
            None => {
                config.inherit(self.open.unwrap_or(self.show_secrets), self.show_secrets)?;
                return config.list(self.show_secrets, self.json);
            }
            Some(Action::Env(command)) => return command.run(config),
            Some(Action::Get { key, json }) => {
                config.inherit(self.open.unwrap_or(true), true)?;
                let stored = config.find(&address(&key)?, &key)?;
                let shown = Shown::new(&stored, Some(&|ciphertext| config.decrypt(ciphertext)))?;
                let ui = workspace.ui.as_ref();
                return if json { ui.print_json(&shown) } else { ui.print(&shown.value.unwrap_or_default()) };
            }
            Some(Action::Cp { key, dest }) => {
                let mut target = StackConfig::open(workspace, workspace.stack(Some(&dest))?)?;
                if target.stack.name == config.stack.name {
                    return Err(usage("the source and the destination are the same stack")
                        .hint("name another with --dest"));
                }
                let before = target.file.settings();
                match key {
                    Some(key) => {
                        target.adopt(&config, &address(&key)?, &config.find(&address(&key)?, &key)?)?
                    }
                    None => target.copy_all(&config)?,
                }
                return target.save_and_warn(&before);
            }
            Some(Action::Set(set)) => set.apply(&mut config, self.path)?,
            Some(Action::Refresh { force }) => config.restore(force)?,
            Some(Action::SetAll { json: Some(json), .. }) => config.set_from_json(&json)?,
            Some(Action::SetAll { plaintext, secret, json: None }) => {
                let plain = plaintext.iter().map(|pair| (pair, false));
                for (pair, is_secret) in plain.chain(secret.iter().map(|pair| (pair, true))) {
                    let (key, text) = split_pair(pair)?;
                    config.set(&address(key)?, text.to_owned(), is_secret)?;
                }
            }
            Some(Action::Rm { keys }) => {
                for key in keys {
                    config.file.remove(&address(&key)?);
                }
            }
        }
        config.save_and_warn(&before)
    }
}
