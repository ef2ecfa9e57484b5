use std::path::PathBuf;

use clap::Args;
use purlin_core::Result;
use purlin_core::json::Secrets;
use purlin_state::Stack;

use super::history;
use crate::context::Context;
use crate::credentials::write_privately;
use crate::exposure::Masking;

#[derive(Args)]
pub struct Export {
    /// Write to this file instead of standard output
    #[arg(long)]
    file: Option<PathBuf>,
    /// Show secrets in clear
    #[arg(long)]
    show_secrets: bool,
    /// Print the state as this update left it. `stack history` lists the versions
    #[arg(long, value_name = "N")]
    version: Option<usize>,
}

impl Export {
    pub fn run(self, context: &Context, stack: &Stack) -> Result<()> {
        let mut state =
            self.version.map_or_else(|| stack.load(), |version| history::version(stack, version))?;
        if self.show_secrets {
            context.keyring.unseal(&stack.name, &mut state)?;
        }
        // It is encrypted and not masked, so that the export can still be imported.
        let is_exposed =
            self.version.is_some() && Masking::of_states(context, stack)?.mark(&mut state.snapshot);
        let export = match (self.show_secrets, is_exposed) {
            (true, _) => state.to_export(Secrets::Labelled)?,
            (false, false) => state.to_export(Secrets::AlreadySealed)?,
            (false, true) => {
                let key = context.keyring.open_state(&stack.name, &state).map_err(|error| {
                    error.context(
                        "this version has a setting in clear that is secret now, and cannot encrypt it",
                    )
                })?;
                state.to_export(Secrets::Encrypted(key.as_ref()))?
            }
        };
        match self.file {
            None => context.terminal.write(&export),
            // A device, a pipe or a link must be written through, not replaced.
            Some(path) if path.symlink_metadata().is_ok_and(|file| !file.is_file()) => {
                Ok(fs_err::write(path, export)?)
            }
            Some(path) => write_privately(&path, &export),
        }
    }
}
