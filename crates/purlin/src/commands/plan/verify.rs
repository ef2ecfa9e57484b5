use std::path::PathBuf;

use clap::Args;
use purlin_core::{Result, listed};
use purlin_plans::PlanFile;
use purlin_workspace::Workspace;
use purlin_workspace::saved_plans::requirement::{Signers, as_required, public_key};

#[derive(Args)]
pub struct Verify {
    /// The plan
    file: PathBuf,
    /// A public key that must have signed, or its file. Repeatable [default: as Purlin.yaml requires]
    #[arg(long, value_name = "KEY")]
    key: Vec<String>,
    /// How many of the keys are enough [default: all]
    #[arg(long, value_name = "N", requires = "key")]
    signatures: Option<std::num::NonZeroUsize>,
}

impl Verify {
    pub fn run(self, workspace: &Workspace) -> Result<()> {
        let file = PlanFile::read(&self.file)?;
        let signers = if self.key.is_empty() {
            as_required(workspace, &file)?
        } else {
            let named = |given: &String| {
                let key = public_key(given, &workspace.folder)?;
                Ok((key.to_string(), key))
            };
            let signers = Signers(self.key.iter().map(named).collect::<Result<_>>()?);
            signers.require(self.signatures.map_or(signers.count(), usize::from), &file)?;
            signers
        };
        let trusted = file.signers.iter().filter(|key| signers.0.iter().any(|(_, signer)| signer == *key));
        let names = Vec::from_iter(trusted.map(|key| signers.name_of(key)));
        workspace.ui.print(&format!("The plan {} is signed by {}", file.digest(), listed(&names)))
    }
}
