//! Reading and writing one stack's config, under its key.

mod bulk;
mod shown;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use purlin_config::resolve::{self, Inherited};
use purlin_config::stack_file::Address;
use purlin_config::{Data, StackFile};
use purlin_core::json::Cipher;
use purlin_core::{ErrorClass, Result, err, suggest};
use purlin_environments::Depth;
use purlin_state::Stack;

pub use self::shown::Shown;
use crate::remote::rules::Rules;
use crate::stack_environment::StackEnvironment;
use crate::workspace::Workspace;
use crate::{exposure, keyring};

/// A stack with its config file.
pub struct StackConfig<'a> {
    pub workspace: &'a Workspace,
    pub stack: Stack,
    pub file: StackFile,
    pub inherited: Inherited,
}

impl<'a> StackConfig<'a> {
    pub fn open(workspace: &'a Workspace, stack: Stack) -> Result<Self> {
        Self::in_file(workspace, stack, None)
    }

    pub fn in_file(workspace: &'a Workspace, stack: Stack, chosen: Option<&Path>) -> Result<Self> {
        let file = workspace.stack_file(&stack.name, chosen)?;
        Ok(Self { workspace, stack, file, inherited: Inherited::default() })
    }

    /// Warns if a value that was plain `before`, or in the history, has become secret.
    pub fn save_and_warn(&mut self, before: &BTreeMap<String, Data>) -> Result<()> {
        self.file.save()?;
        exposure::warn_of_edit(self.workspace, &self.stack, before, &self.file);
        Ok(())
    }

    pub fn inherit(&mut self, open: bool, decrypt: bool) -> Result<()> {
        let depth = match (open, decrypt) {
            (true, _) => Depth::Opened,
            (false, true) => Depth::Decrypted,
            (false, false) => Depth::Sealed,
        };
        let project = self.workspace.require_project()?;
        self.inherited = StackEnvironment::of_file(self.workspace, project, &self.file, depth)?.inherited;
        Ok(())
    }

    pub fn decrypt(&self, ciphertext: &str) -> Result<String> {
        match self.inherited.reveal(ciphertext) {
            Some(secret) => Ok(secret.to_text()),
            None => self.workspace.keyring.open_file(&self.file)?.decrypt(ciphertext),
        }
    }

    /// Gives a file that has no key the state's, unless it names another provider.
    pub fn ensure_key(&mut self) -> Result<()> {
        if self.file.key().is_none() {
            let url = self.file.secrets_provider();
            let stored = keyring::key_of(&self.stack.load()?)
                .filter(|key| url.is_none() || key.url() == url.as_deref());
            let create = || self.workspace.keyring.create_for(&self.workspace.backend()?, url.as_deref());
            self.file.set_key(stored.map_or_else(create, Ok)?)?;
        }
        Ok(())
    }

    pub fn cipher(&mut self) -> Result<Arc<dyn Cipher>> {
        self.ensure_key()?;
        self.workspace.keyring.open_file(&self.file)
    }

    /// With what is inherited, and the project's defaults.
    pub fn merged(&self) -> Result<BTreeMap<String, Data>> {
        Ok(resolve::merge(self.workspace.require_project()?, &self.file, &self.inherited))
    }

    pub fn find(&self, address: &Address, typed: &str) -> Result<Data> {
        let merged = self.merged()?;
        merged.get(&address.key).and_then(|data| data.get(&address.within)).cloned().ok_or_else(|| {
            let others = merged.keys().map(String::as_str).filter(|key| *key != address.key);
            err!("configuration key '{typed}' not found for stack '{}'", self.stack.name.name)
                .maybe_hint(suggest::did_you_mean(&address.key, others))
                .hint("`purlin config` lists the keys")
        })
    }

    /// As in Pulumi, only a value inside a list or object is given a type by its looks.
    pub fn set(&mut self, address: &Address, text: String, secret: bool) -> Result<()> {
        let value = match (secret, address.within.is_empty()) {
            (true, _) => Data::secure(self.cipher()?.encrypt(&text)?),
            (false, true) => Data::Text(text),
            (false, false) => Data::infer(&text),
        };
        self.file.set(address, value)
    }

    pub fn adopt(&mut self, source: &StackConfig<'_>, address: &Address, value: &Data) -> Result<()> {
        let value = value.map_secrets(&mut |ciphertext| {
            self.cipher()?.encrypt(&source.decrypt(ciphertext)?).map(Data::secure)
        })?;
        self.file.set(address, value)
    }

    pub fn copy_all(&mut self, source: &StackConfig<'_>) -> Result<()> {
        for (key, value) in source.file.settings() {
            self.adopt(source, &Address { key, within: Vec::new() }, &value)?;
        }
        Ok(())
    }
}

pub fn lock_config(workspace: &Workspace) -> Result<fs_err::File> {
    let folder = fs_err::File::open(workspace.require_project()?.root())?;
    // Some network file systems cannot lock a folder, and there the edit goes ahead unguarded.
    _ = folder.file().lock();
    Ok(folder)
}

pub fn register(config: &StackConfig<'_>, evaluated: &StackEnvironment) -> Result<()> {
    // Such a stack becomes known with its next deployment.
    if let Some(server) = config.workspace.backend()?.store().server()
        && Rules::of(server, &config.stack.name)?.takes_deployments_only()
    {
        return Ok(());
    }
    config.stack.change_uses(|uses| evaluated.register(uses))
}

pub fn looks_secret(key: &str, text: &str) -> bool {
    let key = key.to_lowercase();
    ["password", "passwd", "secret", "token"].iter().any(|word| key.contains(word))
        && text.len() >= 12
        && !text.contains(' ')
}

/// For a value that would be stored in clear at `place`. What merely might be a secret gets only a warning.
pub fn refuse_secret(key: &str, text: &str, place: &dyn std::fmt::Display) -> Result<()> {
    let kinds = [char::is_ascii_lowercase, char::is_ascii_uppercase, char::is_ascii_digit];
    let is_mixed = kinds.iter().all(|is_kind| text.chars().filter(is_kind).count() >= 2);
    if looks_secret(key, text) && is_mixed && !text.contains("://") {
        return Err(err!("the value of `{place}` looks like a secret")
            .hint("pass --secret to encrypt it, or --plaintext to store it in clear")
            .class(ErrorClass::Usage));
    }
    Ok(())
}
