//! Reading and writing one stack's settings, under its key.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use purlin_config::resolve::{self, Inherited};
use purlin_config::stack_file::Address;
use purlin_config::{Data, StackFile};
use purlin_core::json::Cipher;
use purlin_core::{Error, Result, suggest};
use purlin_environments::Depth;
use purlin_state::Stack;

use crate::context::Context;
use crate::stack_environment::StackEnvironment;
use crate::{exposure, keyring};

/// A stack with its settings file.
pub struct Settings<'a> {
    pub(super) context: &'a Context,
    pub(super) stack: Stack,
    pub file: StackFile,
    pub(super) inherited: Inherited,
}

impl<'a> Settings<'a> {
    pub fn open(context: &'a Context, stack: Stack) -> Result<Self> {
        Self::in_file(context, stack, None)
    }

    pub(super) fn in_file(context: &'a Context, stack: Stack, chosen: Option<&Path>) -> Result<Self> {
        Ok(Self {
            file: context.stack_file(&stack.name, chosen)?,
            stack,
            context,
            inherited: Inherited::default(),
        })
    }

    /// Says so if a setting that was plain `before`, or in the history, has become secret.
    pub(super) fn save_and_warn(&mut self, before: &BTreeMap<String, Data>) -> Result<()> {
        self.file.save()?;
        exposure::warn_of_edit(self.context, &self.stack, before, &self.file);
        Ok(())
    }

    pub(super) fn inherit(&mut self, open: bool, decrypt: bool) -> Result<()> {
        let depth = match (open, decrypt) {
            (true, _) => Depth::Opened,
            (false, true) => Depth::Decrypted,
            (false, false) => Depth::Sealed,
        };
        let project = self.context.require_project()?;
        self.inherited = StackEnvironment::of_file(self.context, project, &self.file, depth)?.inherited;
        Ok(())
    }

    pub(super) fn decrypt(&self, ciphertext: &str) -> Result<String> {
        match self.inherited.reveal(ciphertext) {
            Some(secret) => Ok(secret.to_text()),
            None => self.context.keyring.open_file(&self.file)?.decrypt(ciphertext),
        }
    }

    /// Gives a file that has no key the state's, unless it names another provider.
    pub fn ensure_key(&mut self) -> Result<()> {
        if self.file.key().is_none() {
            let url = self.file.secrets_provider();
            let stored = keyring::key_of(&self.stack.load()?)
                .filter(|key| url.is_none() || key.url() == url.as_deref());
            let create = || self.context.keyring.create_for(&self.context.backend()?, url.as_deref());
            self.file.set_key(stored.map_or_else(create, Ok)?)?;
        }
        Ok(())
    }

    pub(super) fn cipher(&mut self) -> Result<Arc<dyn Cipher>> {
        self.ensure_key()?;
        self.context.keyring.open_file(&self.file)
    }

    /// With what is inherited, and the project's defaults.
    pub(super) fn merged(&self) -> Result<BTreeMap<String, Data>> {
        Ok(resolve::merge(self.context.require_project()?, &self.file, &self.inherited))
    }

    pub(super) fn find(&self, address: &Address, typed: &str) -> Result<Data> {
        let merged = self.merged()?;
        merged.get(&address.key).and_then(|data| data.get(&address.within)).cloned().ok_or_else(|| {
            let others = merged.keys().map(String::as_str).filter(|key| *key != address.key);
            Error::new(format!("configuration key '{typed}' not found for stack '{}'", self.stack.name.name))
                .hint(
                    suggest::did_you_mean(&address.key, others)
                        .unwrap_or_else(|| "`purlin config` lists the keys".into()),
                )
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

    pub(super) fn adopt(&mut self, source: &Settings<'_>, address: &Address, value: &Data) -> Result<()> {
        let value = value.map_secrets(&mut |ciphertext| {
            self.cipher()?.encrypt(&source.decrypt(ciphertext)?).map(Data::secure)
        })?;
        self.file.set(address, value)
    }

    pub fn copy_all(&mut self, source: &Settings<'_>) -> Result<()> {
        source
            .file
            .settings()
            .into_iter()
            .try_for_each(|(key, value)| self.adopt(source, &Address { key, within: Vec::new() }, &value))
    }
}

pub fn take_turn(context: &Context) -> Result<fs_err::File> {
    let folder = fs_err::File::open(context.require_project()?.root())?;
    // Some network file systems cannot lock a folder, and there the edit goes ahead unguarded.
    _ = folder.file().lock();
    Ok(folder)
}
