//! `policy publish`, `trust` and `distrust`.

use std::path::PathBuf;

use clap::Args;
use purlin_core::Result;
use purlin_workspace::Workspace;
use purlin_workspace::policy::signing;

#[derive(Args)]
pub struct Publish {
    #[arg(hide = true)]
    organization: Option<String>,
    /// The private key, in PEM [default: the text of PURLIN_SIGNING_KEY]
    #[arg(long, value_name = "FILE")]
    key: Option<PathBuf>,
}

#[derive(Args)]
pub struct Trust {
    /// What to call the key
    name: String,
    /// A public key, or its file
    key: String,
}

#[derive(Args)]
pub struct Distrust {
    /// What `policy trust` called the key
    name: String,
}

impl Publish {
    pub fn run(self, workspace: &Workspace) -> Result<()> {
        signing::publish(workspace, self.key.as_deref())
    }
}

impl Trust {
    pub fn run(self, workspace: &Workspace) -> Result<()> {
        signing::trust(workspace, &self.name, &self.key)
    }
}

impl Distrust {
    pub fn run(self, workspace: &Workspace) -> Result<()> {
        signing::distrust(workspace, &self.name)
    }
}
