//! Encrypts secrets in all that a stack has stored in clear. Each file is replaced whole, so a kill damages none.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use purlin_core::exposure::Exposure;
use purlin_core::json::{Cipher, Secrets};
use purlin_core::secret_texts::SecretTexts;
use purlin_core::{Error, Result, StackRef};
use purlin_store::Store;
use serde_json::value::{RawValue, to_raw_value};

use crate::exposure::{self, StoredSettings};
use crate::history::{History, copy_of};
use crate::{Backend, Compression, Stack, State, Writer, checkpoint, journal, nanoseconds};

pub type OpenKey<'a> = dyn Fn(&State) -> Result<Arc<dyn Cipher>> + 'a;

#[derive(Default)]
pub struct Erased {
    pub files: usize,
    /// One for each file that still has a secret in clear.
    pub failures: Vec<Error>,
    /// The resources whose name or id holds a secret. Other records refer to those, so they stay as they are.
    pub in_names: BTreeSet<String>,
}

struct Erasure<'a> {
    writer: &'a Writer,
    present: State,
    exposure: &'a Exposure,
    texts: &'a SecretTexts,
    open_key: &'a OpenKey<'a>,
    /// The names in the URNs of the states so far, which tell what the stack was called before.
    names: BTreeSet<(String, String)>,
    erased: Erased,
}

impl Writer {
    /// The history's entries come last, and only if all else is done, since they tell a second run what to look for.
    pub fn erase(
        &mut self,
        backend: &Backend,
        exposure: &Exposure,
        texts: &SecretTexts,
        open_key: &OpenKey<'_>,
    ) -> Result<Erased> {
        let (mut present, mut erased) = (self.state()?, Erased::default());
        if !texts.mark_snapshot(&mut present.snapshot).is_empty() {
            self.save(present.clone(), Secrets::Encrypted(open_key(&present)?.as_ref()))?;
            erased.files += 1;
        }
        let (writer, names) = (&*self, BTreeSet::new());
        let mut erasure = Erasure { writer, present, exposure, texts, open_key, names, erased };
        erasure.history_states()?;
        erasure.copies(&writer.stack)?;
        for (project, name) in std::mem::take(&mut erasure.names) {
            // A rename leaves the backups under the old name.
            if let Ok(former) = StackRef::parse(&format!("organization/{project}/{name}"), None)
                && let Ok(None) = backend.find(&former)
            {
                erasure.copies(&backend.at(former))?;
            }
        }
        if erasure.erased.failures.is_empty() {
            erasure.entries()?;
        }
        Ok(erasure.erased)
    }
}

impl Erasure<'_> {
    fn history_states(&mut self) -> Result<()> {
        let stack = &self.writer.stack;
        let History { entries, copies } = stack.list_history()?;
        // A history entry's config is encrypted with the key that its state names.
        let mut with_secrets = BTreeSet::new();
        for (key, blob) in entries.iter().zip(stack.store.get_all(&entries)?) {
            let plain = Compression::unpack(blob.map(|blob| blob.bytes).unwrap_or_default());
            if plain.as_ref().map_or(true, |plain| String::from_utf8_lossy(plain).contains("\"secure\"")) {
                let entry = plain.ok().and_then(|plain| serde_json::from_slice(&plain).ok());
                with_secrets.extend(copy_of(key, entry.as_ref()));
            }
        }
        for (time, key) in copies.iter().flat_map(|(time, forms)| forms.iter().map(move |key| (time, key))) {
            self.rewrite(&stack.store, key, |erasure, plain| {
                erasure.state(plain, with_secrets.contains(time))
            })?;
        }
        Ok(())
    }

    /// Backups, the checkpoint's earlier forms, and journals that were set aside.
    fn copies(&mut self, stack: &Stack) -> Result<()> {
        let Stack { store, keys, name, .. } = stack;
        for form in Compression::ALL.into_iter().filter(|form| *form != self.writer.stored.compression) {
            // Of several forms the newest counts, so a superseded one must not be written again where it is.
            let key = stack.checkpoint_key(form);
            if let Some(bytes) = store.get(&key)? {
                self.writer.lock.confirm()?;
                let backup = format!("{}/{}.{}.json", keys.backups(), name.name, nanoseconds());
                store.put(&backup, &Compression::unpack(bytes)?)?;
                store.delete(&key)?;
            }
        }
        let is_time = |text: &str| text.parse::<u128>().is_ok();
        let mut states = store.keys_in(&keys.backups())?;
        for form in Compression::ALL {
            let is_copy = |ending: &str| ending == "bak" || is_time(ending);
            states.extend(keys_beside(store, &stack.checkpoint_key(form), is_copy)?);
        }
        for key in states {
            self.rewrite(store, &key, |erasure, plain| erasure.state(plain, false))?;
        }
        let is_aside = |ending: &str| ending.strip_suffix(".orphaned").is_some_and(is_time);
        let local = Store::Folder(stack.local_files());
        for (store, journal) in [(store, keys.journal()), (&local, stack.rescue_key())] {
            for key in keys_beside(store, &journal, is_aside)? {
                self.rewrite(store, &key, |erasure, plain| {
                    journal::encrypt_secrets(plain, erasure.texts, || (erasure.open_key)(&erasure.present))
                })?;
            }
        }
        Ok(())
    }

    /// A state keeps its own key. If that key is lost and nothing was encrypted with it, the present key is used.
    fn state(&mut self, plain: &[u8], needs_its_key: bool) -> Result<Option<Vec<u8>>> {
        let mut state = match State::parse(plain) {
            Err(_) if !self.texts.occur_in(&String::from_utf8_lossy(plain)) => return Ok(None),
            state => state?,
        };
        for record in &state.snapshot.records {
            let urn = &record.urn;
            if urn.is_root() {
                self.names.insert((urn.project().to_owned(), urn.stack().to_owned()));
            } else if [urn.name(), record.id_or_empty()].iter().any(|text| self.texts.occur_in(text)) {
                let mut name = urn.name().to_owned();
                self.texts.mask(&mut name);
                self.erased.in_names.insert(name);
            }
        }
        let had_secrets = state.has_sealed_secrets();
        if !exposure::mark_earlier(self.texts, &mut state.snapshot, &self.present.snapshot) {
            return Ok(None);
        }
        let cipher = match (self.open_key)(&state) {
            Err(_) if !had_secrets && !needs_its_key => {
                state.secrets_provider = self.present.secrets_provider.clone();
                (self.open_key)(&state)?
            }
            cipher => cipher?,
        };
        state.to_checkpoint(&self.writer.stack.keys.full_name, Secrets::Encrypted(cipher.as_ref())).map(Some)
    }

    fn entries(&mut self) -> Result<()> {
        let stack = &self.writer.stack;
        for (key, version) in stack.history_keys()?.iter().zip(1..) {
            self.rewrite(&stack.store, key, |erasure, plain| erasure.entry(plain, version))?;
        }
        Ok(())
    }

    /// Fields that purlin does not know are kept.
    fn entry(&self, plain: &[u8], version: usize) -> Result<Option<Vec<u8>>> {
        let malformed = |_| Error::new("it is malformed");
        let mut fields: BTreeMap<String, Box<RawValue>> = match serde_json::from_slice(plain) {
            Err(_) if !self.texts.occur_in(&String::from_utf8_lossy(plain)) => return Ok(None),
            fields => fields.map_err(malformed)?,
        };
        let seal = |text: &str| {
            let of_version = self.writer.stack.version(version).and_then(|state| (self.open_key)(&state));
            of_version.or_else(|_| (self.open_key)(&self.present))?.encrypt(text)
        };
        let mut is_changed = false;
        if let Some(json) = fields.get_mut("config")
            && let Ok(mut config) = serde_json::from_str::<StoredSettings>(json.get())
            && exposure::seal_settings(&mut config, self.exposure, self.texts, seal)?
        {
            (*json, is_changed) = (to_raw_value(&config).map_err(malformed)?, true);
        }
        if let Some(json) = fields.get_mut("message")
            && let Ok(mut message) = serde_json::from_str::<String>(json.get())
            && self.texts.mask(&mut message)
        {
            (*json, is_changed) = (to_raw_value(&message).map_err(malformed)?, true);
        }
        is_changed.then(|| checkpoint::pretty(&fields)).transpose()
    }

    /// What goes wrong with one file's content is noted, and does not keep the others in clear.
    fn rewrite(
        &mut self,
        store: &Store,
        key: &str,
        change: impl FnOnce(&mut Self, &[u8]) -> Result<Option<Vec<u8>>>,
    ) -> Result<()> {
        let Some(blob) = store.get_all(&[key.to_owned()])?.pop().flatten() else { return Ok(()) };
        let form = Compression::of(&blob.bytes);
        match Compression::unpack(blob.bytes).and_then(|plain| change(self, &plain)) {
            Ok(None) => {}
            Ok(Some(plain)) => {
                self.writer.lock.confirm()?;
                if !store.replace(key, &form.pack(&plain)?, &blob.version)? {
                    return Err(self.writer.stack.replaced());
                }
                self.erased.files += 1;
            }
            Err(error) => {
                self.erased.failures.push(error.context(format!("cannot erase from {}", store.locate(key))))
            }
        }
        Ok(())
    }
}

/// The files that are named like `key`, with a dot and an ending.
fn keys_beside(store: &Store, key: &str, is_wanted: impl Fn(&str) -> bool) -> Result<Vec<String>> {
    let mut keys = store.keys_in(key.rsplit_once('/').map_or("", |(folder, _)| folder))?;
    let start = format!("{key}.");
    keys.retain(|other| other.strip_prefix(&start).is_some_and(&is_wanted));
    Ok(keys)
}
