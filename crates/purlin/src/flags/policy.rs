//! The flags that add policy packs to a run.

use std::path::PathBuf;

use clap::Args;
use purlin_core::Result;
use purlin_workspace::Workspace;
use purlin_workspace::policy::packs::ChosenPack;

#[derive(Args, Default)]
pub struct PolicyFlags {
    /// Also hold the stack to the policy pack in this folder. Repeatable
    #[arg(long, value_name = "DIR", value_delimiter = ',', help_heading = "Policy")]
    policy_pack: Vec<PathBuf>,
    /// A file with a pack's levels and settings, one for each --policy-pack. Repeatable
    #[arg(long, value_name = "FILE", value_delimiter = ',', help_heading = "Policy")]
    policy_pack_config: Vec<PathBuf>,
}

impl PolicyFlags {
    pub fn load(&self, workspace: &Workspace) -> Result<Vec<ChosenPack>> {
        ChosenPack::load_all(&workspace.plugins, &self.policy_pack, &self.policy_pack_config)
    }
}
