//! `--secrets-provider`, and the key that a new stack gets.

use purlin_config::{StackFile, StoredKey};
use purlin_core::{Result, err};
use purlin_keys::Provider;
use purlin_state::{Backend, Stack};

use super::{Keyring, key_of, label};
use crate::ui::Ui;

pub const DEFAULT: &str = "default";

/// The secrets provider that the user has named for a new stack, if any.
#[derive(Clone, Copy, Default)]
pub struct SecretsChoice<'a>(pub Option<&'a str>);

/// `None` for a passphrase.
pub fn provider_url(provider: &str) -> Result<Option<&str>> {
    match provider {
        "passphrase" => Ok(None),
        url => Provider::parse(url).map(|_| Some(url)),
    }
}

impl SecretsChoice<'_> {
    pub fn chosen(&self) -> Option<&str> {
        self.0.filter(|provider| !matches!(*provider, "" | DEFAULT))
    }

    pub fn check(&self) -> Result<()> {
        self.chosen().map(provider_url).transpose().map(drop)
    }

    /// For a command that writes other files before it creates the stack.
    pub fn check_key_lasts(&self, keyring: &Keyring, backend: &Backend) -> Result<()> {
        match keyring.provider_url(backend, self.chosen().unwrap_or(DEFAULT))? {
            Some(_) => Ok(()),
            None => keyring.passphrases.check_lasts(backend),
        }
    }

    /// The config file's key, if that suits. A provider that was asked for is put into the file.
    pub fn key_for_new_stack(
        &self,
        keyring: &Keyring,
        backend: &Backend,
        file: Option<&mut StackFile>,
    ) -> Result<StoredKey> {
        let chosen = self.chosen().map(provider_url).transpose()?;
        let usual = keyring.provider_url(backend, DEFAULT)?;
        let Some(file) = file else { return keyring.create(backend, chosen.unwrap_or(usual)) };
        let named = file.secrets_provider();
        let is_open = named.is_none() && (file.key().is_none() || !file.has_secrets());
        let url = chosen.unwrap_or(if is_open { usual } else { named.as_deref() });
        match file.key() {
            // A salt that came with a clone, and guards nothing, should not keep its new user out.
            Some(key @ StoredKey::Salt(_))
                if url.is_none() && !keyring.passphrases.is_given() && !file.has_secrets() =>
            {
                keyring.open_quietly(&key).map_or_else(|| keyring.create(backend, None), |_| Ok(key))
            }
            Some(key) if key.url() == url => keyring.open(&key, &file.path.display()).map(|_| key),
            Some(key) if file.has_secrets() => Err(err!(
                "{} has secrets under {}, which a key from another provider would not open",
                file.path.display(),
                label(key.url())
            )
            .hint("leave out --secrets-provider, and then run `purlin stack change-secrets-provider`")),
            _ if url.is_none() && named.is_none() => keyring.create(backend, None),
            None if chosen.is_none() && named.is_none() => keyring.create(backend, url),
            _ => keyring.create(backend, url).and_then(|key| file.set_key(key.clone()).map(|()| key)),
        }
    }

    /// The user must not be left thinking that a stack which exists has been given this provider.
    pub fn warn_if_unused(&self, ui: &dyn Ui, stack: &Stack) -> Result<()> {
        if let Some(url) = self.chosen().map(provider_url).transpose()?
            && key_of(&stack.load()?).as_ref().and_then(StoredKey::url) != url
        {
            let warning = err!("--secrets-provider is ignored, since the stack exists already");
            ui.warn(warning.hint("run `purlin stack change-secrets-provider`"));
        }
        Ok(())
    }
}
