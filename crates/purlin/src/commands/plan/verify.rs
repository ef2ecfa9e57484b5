use std::path::PathBuf;

use clap::Args;
use purlin_config::Settings;
use purlin_core::{Error, ErrorClass, Result, StackRef, listed};
use purlin_plans::PlanFile;

use crate::application::Application;
use crate::context::Context;
use crate::planning::requirement::{self, Signers, public_key};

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
    pub fn run(self, context: &Context) -> Result<()> {
        let file = PlanFile::read(&self.file)?;
        let signers = if self.key.is_empty() {
            as_required(context, &file)?
        } else {
            let named = |given: &String| {
                let key = public_key(given, &context.cwd)?;
                Ok((key.to_string(), key))
            };
            let signers = Signers(self.key.iter().map(named).collect::<Result<_>>()?);
            signers.require(self.signatures.map_or(signers.count(), usize::from), &file)?;
            signers
        };
        let trusted = file.signers.iter().filter(|key| signers.0.iter().any(|(_, own)| own == *key));
        let names = Vec::from_iter(trusted.map(|key| signers.name_of(key)));
        context.terminal.print(&format!("The plan {} is signed by {}", file.digest(), listed(&names)))
    }
}

/// Even where no signature is required, to verify is to find one.
fn as_required(context: &Context, file: &PlanFile) -> Result<Signers> {
    let members = if file.plan.all.is_some() { Application::find(context)?.members } else { Vec::new() };
    let mut all = Signers(Vec::new());
    for stack in &file.plan.stacks {
        let stack = StackRef::parse(&stack.name, None)?;
        let approvals = match members.iter().find(|member| member.name == stack.project) {
            Some(member) => member.settings.approvals.clone(),
            None => Settings::find(&context.cwd)?.approvals,
        };
        requirement::enforce(&approvals, &stack, Some(file))?;
        all.0.extend(Signers::of(&approvals)?.0);
    }
    if all.0.is_empty() {
        return Err(Error::new("there is no key to verify with")
            .hint("pass --key, or list `signers` in Purlin.yaml")
            .class(ErrorClass::Usage));
    }
    all.require(1, file).map(|()| all)
}
