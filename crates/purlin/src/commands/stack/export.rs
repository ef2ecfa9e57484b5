use std::path::PathBuf;

use clap::Args;
use purlin_core::Result;
use purlin_platform::files::WholeFile;
use purlin_state::Stack;
use purlin_workspace::Workspace;
use purlin_workspace::stacks::export;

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
    pub fn run(self, workspace: &Workspace, stack: &Stack) -> Result<()> {
        let export = export::to_bytes(workspace, stack, self.version, self.show_secrets)?;
        match self.file {
            None => workspace.ui.write(&export),
            // A device, a pipe or a link must be written through, not replaced.
            Some(path) if path.symlink_metadata().is_ok_and(|file| !file.is_file()) => {
                Ok(fs_err::write(path, export)?)
            }
            Some(path) => WholeFile::PRIVATE.write(&path, &export).map(drop),
        }
    }
}
