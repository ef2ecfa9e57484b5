//! The keys of a plan's secrets.

use std::sync::Arc;

use purlin_config::{StackFile, StoredKey};
use purlin_core::json::Cipher;
use purlin_core::{Error, Result, StackRef};
use purlin_state::State;

use super::{Keyring, key_of};

/// The state's, and then the config file's, which Pulumi uses for its plans. Neither is opened without need.
pub struct StackKeys {
    keyring: Arc<Keyring>,
    owner: String,
    keys: Vec<StoredKey>,
}

impl StackKeys {
    pub fn new(keyring: &Arc<Keyring>, stack: &StackRef, state: &State, file: Option<&StackFile>) -> Self {
        let keys = key_of(state).into_iter().chain(file.and_then(StackFile::key)).collect();
        Self { keyring: keyring.clone(), owner: stack.label(), keys }
    }

    fn first(&self) -> Result<Arc<dyn Cipher>> {
        let key = self.keys.first().ok_or_else(|| {
            Error::new("the stack has no key for secrets yet")
                .hint("run `purlin stack change-secrets-provider`")
        })?;
        self.keyring.open(key, &self.owner)
    }
}

impl Cipher for StackKeys {
    fn encrypt(&self, plaintext: &str) -> Result<String> {
        self.first()?.encrypt(plaintext)
    }

    fn decrypt(&self, ciphertext: &str) -> Result<String> {
        let by_other = || self.keyring.open(self.keys.get(1)?, &self.owner).ok()?.decrypt(ciphertext).ok();
        self.first()?.decrypt(ciphertext).ok().or_else(by_other).ok_or_else(|| {
            Error::new("a secret is damaged, or is not under this stack's key").hint("make a new plan")
        })
    }
}
