use std::path::PathBuf;

use clap::{Args, CommandFactory};
use purlin_core::{Context, Result};
use purlin_workspace::Workspace;

use crate::arguments::Cli;

#[derive(Args)]
pub struct Man {
    /// The folder to write them in, such as ~/.local/share/man/man1
    dir: PathBuf,
}

impl Man {
    pub fn run(self, workspace: &Workspace) -> Result<()> {
        let folder = workspace.folder.join(self.dir);
        fs_err::create_dir_all(&folder)?;
        clap_mangen::generate_to(Cli::command(), &folder)
            .with_context(|| format!("cannot write the man pages in {}", folder.display()))
    }
}
