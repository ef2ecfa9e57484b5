use clap::Args;
use purlin_cloud::server::KEYS_URL;
use purlin_core::{Diagnostic, Error, Result};
use purlin_state::Stack;

use crate::context::Context;
use crate::credentials::Location;
use crate::keyring;

#[derive(Args)]
pub struct Copy {
    /// The other backend, as `login` takes it
    #[arg(long, value_name = "URL")]
    to: String,
}

impl Copy {
    pub fn run(self, context: &Context, stack: &Stack) -> Result<()> {
        let location = Location::parse(self.to, &context.cwd)?;
        location.make_folder()?;
        let (backend, place) = (context.open_backend(&location)?, location.shown());
        let name = context.stack_label(&stack.name);
        if backend.find(&stack.name)?.is_some() {
            return Err(Error::new(format!("the stack `{name}` already exists in {place}"))
                .hint("nothing was copied; remove or rename the stack there first"));
        }
        let key = keyring::key_of(&stack.load()?);
        if key.as_ref().is_some_and(|key| key.url() == Some(KEYS_URL)) {
            return Err(Error::new(format!("only this server can open the secrets of `{name}`"))
                .hint("nothing was copied; run `purlin stack change-secrets-provider` first"));
        }
        // Here, the copy would be the first to outlive the generated passphrase.
        if context.backend()?.is_within(&context.home)
            && key.is_some_and(|key| key.url().is_none() && context.keyring.open_quietly(&key).is_some())
        {
            context.keyring.passphrases.check_lasts(&backend)?;
        }
        let writer = context.lock(stack)?;
        context.claim(|claim| writer.copy_to(&backend, claim))?;
        context.terminal.note(format!("Copied '{name}' to {place}"));
        context.terminal.say(&Diagnostic::warning("two stacks now manage the same resources").hint(format!(
            "retire this one with `purlin stack rm {name} --force --preserve-config`, and then `purlin login` to the other"
        )));
        Ok(())
    }
}
