use std::path::PathBuf;

use clap::Args;
use purlin_core::Result;
use purlin_state::Stack;
use purlin_workspace::Workspace;
use purlin_workspace::stacks::key_change::KeyChange;

#[derive(Args)]
#[command(
    after_help = "To go from one passphrase to another, the new one is asked for, or read from standard input."
)]
pub struct ChangeSecretsProvider {
    /// Where the key comes from: passphrase, purlin://server, or an age://, awskms://, azurekeyvault://, gcpkms:// or hashivault:// URL
    provider: String,
    /// Use this file for the stack's settings
    #[arg(long, value_name = "FILE")]
    config_file: Option<PathBuf>,
}

impl ChangeSecretsProvider {
    pub fn run(self, workspace: &Workspace, stack: &Stack) -> Result<()> {
        KeyChange { provider: self.provider, config_file: self.config_file }.run(workspace, stack)
    }
}
