use std::path::PathBuf;

use clap::Args;
use purlin_config::text;
use purlin_core::{Result, err};
use purlin_plans::{PlanFile, PrivateKey};
use purlin_workspace::Workspace;
use purlin_workspace::keyring::create_once;
use purlin_workspace::saved_plans::requirement::private_key;

#[derive(Args)]
pub struct Sign {
    /// The plan
    file: PathBuf,
    /// The private key, in PEM [default: the text of PURLIN_SIGNING_KEY]
    #[arg(long, value_name = "FILE")]
    key: Option<PathBuf>,
    /// Write the signed plan here, and leave the first file as it is
    #[arg(short, long, value_name = "FILE")]
    out: Option<PathBuf>,
}

#[derive(Args)]
pub struct Keygen {
    /// Where the private key goes. The public one goes beside it, with `.pub` added
    file: PathBuf,
}

impl Sign {
    pub fn run(self, workspace: &Workspace) -> Result<()> {
        let key = private_key(workspace, self.key.as_deref())?;
        let file = PlanFile::read(&self.file)?;
        let digest = file.digest();
        text::write(self.out.as_ref().unwrap_or(&self.file), &file.signed(&key)?)?;
        workspace.ui.note(format!("Signed the plan {digest} as {}", key.public()));
        Ok(())
    }
}

impl Keygen {
    pub fn run(self, workspace: &Workspace) -> Result<()> {
        let ((key, pem), path) = (PrivateKey::generate()?, workspace.folder.join(&self.file));
        if !create_once(&path, &pem)? {
            return Err(err!("{} exists already", self.file.display()).hint("choose another name"));
        }
        text::write(&path.with_added_extension("pub"), &format!("{}\n", key.public()))?;
        workspace.ui.print(&key.public().to_string())
    }
}
