//! The flags that name a stack, or the provider of its key.

use clap::Args;
use purlin_core::Result;
use purlin_workspace::keyring::SecretsChoice;

use crate::errors::usage;

#[derive(Args, Clone, Default)]
pub struct StackFlag {
    /// The stack [default: the selected one]
    #[arg(short, long, global = true, value_name = "STACK")]
    pub stack: Option<String>,
}

impl StackFlag {
    pub fn name(&self) -> Option<&str> {
        self.stack.as_deref().filter(|name| !name.is_empty())
    }
}

/// For the commands that take a stack's name both as an argument and with --stack.
pub fn one_name<'a>(argument: Option<&'a str>, flag: Option<&'a str>) -> Result<Option<&'a str>> {
    if let Some((argument, flag)) = argument.zip(flag).filter(|(argument, flag)| argument != flag) {
        let message = format!("the argument names the stack `{argument}`, and --stack names `{flag}`");
        return Err(usage(message).hint("leave out one of them"));
    }
    Ok(argument.or(flag))
}

#[derive(Args, Default)]
pub struct SecretsFlag {
    /// Where a new stack's key comes from: passphrase, purlin://server, or an age://, awskms://, azurekeyvault://, gcpkms:// or hashivault:// URL
    #[arg(long, value_name = "PROVIDER")]
    secrets_provider: Option<String>,
}

impl SecretsFlag {
    pub fn choice(&self) -> SecretsChoice<'_> {
        SecretsChoice(self.secrets_provider.as_deref())
    }
}
