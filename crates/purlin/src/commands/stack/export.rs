use std::path::PathBuf;

use clap::Args;
use purlin_core::Result;
use purlin_core::json::Secrets;
use purlin_state::Stack;

use super::history;
use crate::context::Context;
use crate::credentials::write_privately;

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
        let export =
            state.to_export(if self.show_secrets { Secrets::Labelled } else { Secrets::AlreadySealed })?;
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
