use std::path::PathBuf;

use clap::Args;
use purlin_core::Result;
use purlin_core::stack::check_name;
use purlin_environments::producers::{Delivery, terraform_outputs};
use purlin_environments::{Existence, Value};

use super::{EnvSession, Force, path_of, read_text};

#[derive(Args)]
pub struct Import {
    /// The environment, as PROJECT/NAME, which is created if need be
    environment: Option<String>,
    /// What `terraform output -json` printed, or `-` for standard input
    #[arg(long, value_name = "FILE")]
    terraform_output: PathBuf,
    /// Also export each output as a variable whose name starts so, such as TF_VAR_
    #[arg(long)]
    prefix: Option<String>,
    /// Put the outputs under this key, such as pulumiConfig
    #[arg(long, value_name = "PATH")]
    under: Option<String>,
    /// What tells this configuration from others that write to the environment
    #[arg(long, default_value = "terraform", value_name = "NAME")]
    producer: String,
    #[command(flatten)]
    force: Force,
}

impl Import {
    pub fn run(self, session: &EnvSession<'_>) -> Result<()> {
        let (name, Force { force }) = (session.name(self.environment)?, self.force);
        check_name("producer", &self.producer)?;
        let (text, source) = read_text(&self.terraform_output)?;
        let outputs = Value::from_json(&text).and_then(|printed| terraform_outputs(&printed));
        let outputs = outputs
            .map_err(|error| error.context(source).hint("give what `terraform output -json` prints"))?;
        let under = path_of(self.under.as_deref())?;
        let (delivery, mut gone) =
            (Delivery { producer: self.producer, outputs, under, prefix: self.prefix, force }, Vec::new());
        session.report(&session.environments.write(&name, Existence::Either, force, |draft| {
            draft.note = format!("imported from {}", delivery.producer);
            draft.deliver(&delivery).map(|removed| gone = removed)
        })?);
        if !gone.is_empty() {
            session.ui.note(format!("Removed what is no longer among the outputs: {}", gone.join(", ")));
        }
        Ok(())
    }
}
