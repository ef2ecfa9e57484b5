//! The keys of a stack's earlier versions, which need not be its present one.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::Arc;

use purlin_core::Result;
use purlin_core::json::Cipher;
use purlin_state::{SecretsProvider, Stack, State};

use crate::workspace::Workspace;

/// No ciphertext starts like this.
const STAND_IN: &str = "clear:";

type Key = Result<Arc<dyn Cipher>>;

/// Remembers failures too, so that nobody is asked again and again for a key that they lack.
pub struct PastKeys<'a> {
    workspace: &'a Workspace,
    stack: &'a Stack,
    by_provider: RefCell<Vec<(Option<SecretsProvider>, Key)>>,
    by_version: RefCell<HashMap<usize, Key>>,
}

impl<'a> PastKeys<'a> {
    pub fn new(workspace: &'a Workspace, stack: &'a Stack) -> Self {
        Self { workspace, stack, by_provider: RefCell::default(), by_version: RefCell::default() }
    }

    /// Takes the place of a ciphertext, for a config value that is stored in clear but is to be shown as a secret.
    pub fn stand_in(text: &str) -> String {
        format!("{STAND_IN}{text}")
    }

    pub fn of_state(&self, state: &State) -> Key {
        let mut known = self.by_provider.borrow_mut();
        if let Some((_, key)) = known.iter().find(|(provider, _)| *provider == state.secrets_provider) {
            return key.clone();
        }
        let key = self.workspace.keyring.open_state(&self.stack.name, state);
        known.push((state.secrets_provider.clone(), key.clone()));
        key
    }

    pub fn present(&self) -> Key {
        self.of_state(&self.stack.load()?)
    }

    pub fn unseal(&self, state: &mut State) -> Result<()> {
        if state.has_sealed_secrets() { state.unseal(self.of_state(state)?.as_ref()) } else { Ok(()) }
    }

    /// The history does not say which key its config has. It is nearly always that of the same update's state.
    pub fn decrypt_config_value(&self, version: usize, ciphertext: &str) -> Result<String> {
        if let Some(text) = ciphertext.strip_prefix(STAND_IN) {
            return Ok(text.to_owned());
        }
        let open = || self.of_state(&self.stack.version(version)?);
        let key = self.by_version.borrow_mut().entry(version).or_insert_with(open).clone();
        let by_file = || {
            let file = self.workspace.stack_file(&self.stack.name, None)?;
            self.workspace.keyring.open_file(&file)?.decrypt(ciphertext)
        };
        match key {
            Ok(key) => key.decrypt(ciphertext).or_else(|error| by_file().map_err(|_| error)),
            // The history may have lost its copy of that state.
            Err(error) => self.present().and_then(|key| key.decrypt(ciphertext)).map_err(|_| error),
        }
    }
}
