//! `config`: a stack's settings.

mod bulk;
mod env;
mod set;
mod settings;
mod shown;

use std::path::PathBuf;

use clap::{Args, Subcommand};
use purlin_config::stack_file::Address;
use purlin_core::{Error, ErrorClass, Result};

use self::set::Set;
pub use self::set::{looks_secret, refuse_secret, split_pair};
pub use self::settings::{Settings, take_turn};
pub use self::shown::Shown;
use crate::context::Context;
use crate::selection::StackFlag;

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
    pub fn run(self, context: &Context) -> Result<()> {
        let stack = context.stack(self.stack.name())?;
        // Two edits at once would each save a file without the other's change.
        let is_edit = !matches!(self.action, None | Some(Action::Get { .. }));
        let _turn = is_edit.then(|| take_turn(context)).transpose()?;
        let mut settings = Settings::in_file(context, stack, self.config_file.as_deref())?;
        let project = settings.stack.name.project.clone();
        let address = |key: &str| Address::parse(&project, key, self.path);
        let before = settings.file.settings();
        match self.action {
            None => {
                settings.inherit(self.open.unwrap_or(self.show_secrets), self.show_secrets)?;
                return settings.list(self.show_secrets, self.json);
            }
            Some(Action::Env(command)) => return command.run(settings),
            Some(Action::Get { key, json }) => {
                settings.inherit(self.open.unwrap_or(true), true)?;
                let shown = Shown::new(
                    &settings.find(&address(&key)?, &key)?,
                    Some(&|ciphertext| settings.decrypt(ciphertext)),
                )?;
                return if json {
                    context.terminal.print_json(&shown)
                } else {
                    context.terminal.print(&shown.value.unwrap_or_default())
                };
            }
            Some(Action::Cp { key, dest }) => {
                let mut target = Settings::open(context, context.stack(Some(&dest))?)?;
                if target.stack.name == settings.stack.name {
                    return Err(Error::new("the source and the destination are the same stack")
                        .hint("name another with --dest")
                        .class(ErrorClass::Usage));
                }
                let before = target.file.settings();
                match key {
                    Some(key) => {
                        target.adopt(&settings, &address(&key)?, &settings.find(&address(&key)?, &key)?)?
                    }
                    None => target.copy_all(&settings)?,
                }
                return target.save_and_warn(&before);
            }
            Some(Action::Set(set)) => set.apply(&mut settings, self.path)?,
            Some(Action::Refresh { force }) => settings.restore(force)?,
            Some(Action::SetAll { json: Some(json), .. }) => settings.set_from_json(&json)?,
            Some(Action::SetAll { plaintext, secret, json: None }) => {
                for (pair, is_secret) in
                    plaintext.iter().map(|pair| (pair, false)).chain(secret.iter().map(|pair| (pair, true)))
                {
                    let (key, text) = split_pair(pair)?;
                    settings.set(&address(key)?, text.to_owned(), is_secret)?;
                }
            }
            Some(Action::Rm { keys }) => {
                keys.iter().try_for_each(|key| address(key).map(|address| settings.file.remove(&address)))?
            }
        }
        settings.save_and_warn(&before)
    }
}
