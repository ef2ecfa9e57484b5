//! `--config`.

use clap::Args;
use purlin_config::Data;
use purlin_config::stack_file::Address;
use purlin_core::{Result, StackRef};
use purlin_workspace::Workspace;

use super::Common;

#[derive(Args)]
pub struct ConfigFlags {
    /// Save a setting to the stack's file first. Repeatable
    #[arg(short, long, value_name = "KEY=VALUE", conflicts_with = "all")]
    pub config: Vec<String>,
    /// Read the keys of --config as paths into lists and objects
    #[arg(long)]
    pub config_path: bool,
}

impl ConfigFlags {
    pub fn is_given(&self) -> bool {
        !self.config.is_empty()
    }

    pub fn save(&self, workspace: &Workspace, stack: &StackRef, common: &Common) -> Result<()> {
        if !self.is_given() {
            return Ok(());
        }
        let mut file = workspace.stack_file(stack, common.config_file.as_deref())?;
        for pair in &self.config {
            let (key, text) = pair.split_once('=').unwrap_or((pair, ""));
            let address = Address::parse(&stack.project, key, self.config_path)?;
            let value = if address.within.is_empty() { Data::Text(text.into()) } else { Data::infer(text) };
            file.set(&address, value)?;
        }
        file.save()
    }
}
