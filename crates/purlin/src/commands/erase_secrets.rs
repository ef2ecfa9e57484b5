//! `stack erase-secrets` and `env erase-secrets`.

use std::path::PathBuf;

use clap::Args;
use purlin_core::Result;
use purlin_state::Stack;
use purlin_workspace::{Workspace, erase_secrets};

#[derive(Args)]
pub struct OfStack {
    /// Use this file for the stack's settings
    #[arg(long, value_name = "FILE")]
    config_file: Option<PathBuf>,
    /// Has no effect: nothing is lost, so nothing is asked
    #[arg(short, long, hide = true)]
    yes: bool,
}

#[derive(Args)]
pub struct OfEnvironment {
    /// The environment, as PROJECT/NAME
    pub environment: Option<String>,
    /// Has no effect: nothing is lost, so nothing is asked
    #[arg(short, long, hide = true)]
    yes: bool,
}

impl OfStack {
    pub fn run(self, workspace: &Workspace, stack: &Stack) -> Result<()> {
        erase_secrets::from_stack(workspace, stack, self.config_file.as_deref())
    }
}
