use std::path::{Path, PathBuf};

use clap::Args;
use purlin_config::text::{self, Encoding};
use purlin_core::{Error, ErrorClass, Result};
use purlin_plans::{PlanFile, PrivateKey};

use crate::context::Context;
use crate::environment::SIGNING_KEY;
use crate::keyring::create_once;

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

pub fn private_key(context: &Context, path: Option<&Path>) -> Result<PrivateKey> {
    Ok(match (path, context.environment.text(SIGNING_KEY)) {
        // The path is not quoted, since a key may be there by mistake.
        (Some(path), _) => {
            let bytes = std::fs::read(path)
                .map_err(|error| Error::new(format!("cannot read the file of --key: {}", error.kind())))?;
            PrivateKey::parse(&text::decode(&bytes)?.0)?
        }
        (None, Some(pem)) => PrivateKey::parse(pem).map_err(|error| error.context(SIGNING_KEY))?,
        (None, None) => {
            return Err(Error::new("there is no key to sign with")
                .hint(format!("pass --key FILE, or set {SIGNING_KEY}"))
                .class(ErrorClass::Usage));
        }
    })
}

impl Sign {
    pub fn run(self, context: &Context) -> Result<()> {
        let key = private_key(context, self.key.as_deref())?;
        let file = PlanFile::read(&self.file)?;
        let digest = file.digest();
        text::write(self.out.as_ref().unwrap_or(&self.file), &file.signed(&key)?, Encoding::default())?;
        context.terminal.note(format!("Signed the plan {digest} as {}", key.public()));
        Ok(())
    }
}

impl Keygen {
    pub fn run(self, context: &Context) -> Result<()> {
        let ((key, pem), path) = (PrivateKey::generate()?, context.cwd.join(&self.file));
        if !create_once(&path, &pem)? {
            return Err(
                Error::new(format!("{} exists already", self.file.display())).hint("choose another name")
            );
        }
        text::write(&path.with_added_extension("pub"), &format!("{}\n", key.public()), Encoding::default())?;
        context.terminal.print(&key.public().to_string())
    }
}
