//! `policy enable` and `disable`.

use std::path::PathBuf;

use clap::Args;
use purlin_core::Result;
use purlin_workspace::Workspace;
use purlin_workspace::policy::groups::{self, Enablement};

use super::pack_name;

#[derive(Args)]
pub struct Enable {
    /// The pack's name
    pack: String,
    /// A version, or `latest` for the highest as of now
    #[arg(default_value = "latest")]
    version: String,
    /// Put the stacks that fit this STACK or PROJECT/STACK in the group. `*` stands for any text. Repeatable
    #[arg(long, value_name = "PATTERN")]
    stacks: Vec<String>,
    /// Put the stacks with this tag in the group. Repeatable
    #[arg(long, value_name = "NAME[=VALUE]")]
    tag: Vec<String>,
    /// The group [default: named after --stacks and --tag, or without them the one that has every stack]
    #[arg(long, value_name = "NAME")]
    policy_group: Option<String>,
    /// A file with the rules' levels and settings for this group [default: those that it has]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
}

#[derive(Args)]
pub struct Disable {
    /// The pack's name
    pack: String,
    /// The group [default: the only one that has the pack]
    #[arg(long, value_name = "NAME")]
    policy_group: Option<String>,
    /// Disable it only if this is the version that is enabled
    #[arg(long)]
    version: Option<String>,
}

impl Enable {
    pub fn run(self, workspace: &Workspace) -> Result<()> {
        let Self { pack, version, stacks, tag, policy_group, config } = self;
        Enablement { pack: pack_name(&pack).into(), version, stacks, tag, policy_group, config }
            .run(workspace)
    }
}

impl Disable {
    pub fn run(self, workspace: &Workspace) -> Result<()> {
        groups::disable(workspace, pack_name(&self.pack), self.policy_group, self.version)
    }
}
