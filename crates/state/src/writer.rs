//! Changing a stack, which only the holder of its lock may do.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use purlin_core::json::{Cipher, Secrets};
use purlin_core::{Context, Error, Result, lock};
use purlin_store::Store;

use crate::history::{CHECKPOINT_SUFFIX, ENTRY_SUFFIX};
use crate::journal::{self, Appender, Header, Log, OpenJournal};
use crate::lock::Lock;
use crate::stack::Stored;
use crate::{Compression, Recovery, Stack, State, Update, checkpoint, nanoseconds};

const LARGE: usize = 8 << 20;

pub struct Writer {
    pub stack: Stack,
    /// What was recovered from an interrupted run when the lock was taken.
    pub recovery: Recovery,
    pub(crate) stored: Stored,
    pub(crate) has_written: bool,
    /// `stored` has let go of its text.
    pub(crate) is_released: bool,
    pub(crate) journal: Option<Arc<Mutex<OpenJournal>>>,
    pub(crate) lock: Lock,
}

impl Writer {
    /// With its secrets sealed.
    pub fn state(&self) -> Result<State> {
        State::parse(&self.text()?).map_err(|error| self.stack.unreadable(self.stored.compression, error))
    }

    /// For a caller that has the state, and works on it for long. A large checkpoint is then read again if need be.
    pub fn release_text(&mut self) {
        if self.stored.plain.len() > LARGE {
            (self.stored.plain, self.is_released) = (Vec::new(), true);
        }
    }

    fn text(&self) -> Result<Cow<'_, [u8]>> {
        if !self.is_released {
            return Ok(self.stored.plain[..].into());
        }
        let Stored { plain, digest, .. } = self.stack.read_checkpoint()?;
        if digest == self.stored.digest { Ok(plain.into()) } else { Err(self.stack.replaced()) }
    }

    /// Starts a journal that extends the state as it is now. `save` folds it.
    ///
    /// If this run is cut off, the next one adds `update` to the history.
    pub fn open_journal(&mut self, cipher: Arc<dyn Cipher>, update: Option<Update>) -> Result<Appender> {
        self.convert_checkpoint()?;
        let header = Header::new(&self.stored.digest, update);
        let log = Log::start(&self.stack.store, &self.stack.keys, &header)?;
        let journal = self.journal.insert(Arc::new(Mutex::new(OpenJournal::new(header, log)))).clone();
        // A successor who comes after this sees the journal, and seals it.
        self.lock.confirm()?;
        self.lock.has_journal = true;
        Appender::start(journal, cipher)
    }

    /// Gives the checkpoint the compression that is asked for. A remote one keeps its name, since only a write to
    /// that same object can be refused to a holder who has lost the lease.
    fn convert_checkpoint(&mut self) -> Result<()> {
        let (Store::Folder(folder), wanted) = (&self.stack.store, self.stack.options.compression) else {
            return Ok(());
        };
        if self.stored.compression != wanted {
            folder.put(&self.stack.checkpoint_key(wanted), &wanted.pack(&self.text()?)?)?;
            self.stored.compression = wanted;
            let mut others = Compression::ALL.into_iter().filter(|form| *form != wanted);
            others.try_for_each(|form| folder.delete(&self.stack.checkpoint_key(form)))?;
        }
        Ok(())
    }

    /// Removes a journal that adds nothing to the checkpoint.
    pub fn discard_journal(&mut self) -> Result<()> {
        if self.journal.is_some() {
            // A successor may be reading it, and its seal must stay.
            self.lock.confirm()?;
        }
        let log = self.journal.take().and_then(|journal| lock(&journal).log.take());
        self.discard(log)
    }

    pub(crate) fn discard(&mut self, log: Option<Log>) -> Result<()> {
        if let Some(log) = log {
            log.discard(&self.stack)?;
        }
        self.lock.has_journal = false;
        Ok(())
    }

    /// Replaces the checkpoint in one step. `state` must hold all that the journal does, which then goes.
    pub fn save(&mut self, state: State, secrets: Secrets<'_>) -> Result<()> {
        let journal = self.journal.clone();
        let mut journal = journal.as_deref().map(lock);
        let log = journal.as_mut().and_then(|journal| journal.log.as_mut());
        let folded = self.fold(state, secrets, log).and_then(|is_folded| {
            if is_folded { Ok(()) } else { self.lock.confirm().and(Err(self.stack.replaced())) }
        });
        if let Err(error) = folded {
            return Err(match journal {
                Some(journal) => self.rescue(&journal, error),
                None => error,
            });
        }
        self.journal = None;
        self.discard(journal.and_then(|mut journal| journal.log.take()))
            .context("the state is saved, but its journal is not yet removed")
    }

    /// False if the checkpoint is no longer the one that was read.
    pub(crate) fn fold(&mut self, state: State, secrets: Secrets<'_>, log: Option<&mut Log>) -> Result<bool> {
        let (state, name) = (state.stamped(), self.stack.keys.full_name.clone());
        let is_replaced = self.replace_checkpoint(|| state.to_checkpoint(&name, secrets), log)?;
        let cipher = if let Secrets::Encrypted(cipher) = secrets { Some(cipher) } else { None };
        if is_replaced
            && let Ok(Some(revision)) = self.stack.checkpoint_revision()
            // Whoever has taken the lock over may have written that revision.
            && self.lock.confirm().is_ok()
        {
            self.stack.store_summary(self.stack.summarize(&state, cipher), revision);
        }
        Ok(is_replaced)
    }

    /// The old text goes before the new one is made, so that a large state is not held twice.
    pub(crate) fn replace_checkpoint(
        &mut self,
        encode: impl FnOnce() -> Result<Vec<u8>>,
        log: Option<&mut Log>,
    ) -> Result<bool> {
        (self.stored.plain, self.is_released) = (Vec::new(), true);
        let (store, Stored { plain, digest, compression, version }) =
            (&self.stack.store, self.stack.read_checkpoint()?);
        if digest != self.stored.digest {
            return Ok(false);
        }
        (self.stored.compression, self.stored.version) = (compression, version);
        let (key, version) = (self.stack.checkpoint_key(compression), &self.stored.version);
        store.copy(&key, &format!("{key}.bak"), &compression.pack(&plain)?)?;
        drop(plain);
        let plain = encode()?;
        let digest = journal::digest(&plain);
        // Lets a kill between writing the checkpoint and removing the journal be told from a foreign write.
        if let Some(log) = log {
            log.write(journal::folded_line(&digest)?, true)?;
        }
        self.lock.is_unsettled = true;
        if !store.replace(&key, &compression.pack(&plain)?, version)? {
            return Ok(false);
        }
        self.lock.is_unsettled = false;
        (self.stored.plain, self.stored.digest) = (plain, digest);
        (self.has_written, self.is_released) = (true, false);
        Ok(true)
    }

    /// Keeps the outcomes that the store lacks on this machine, since they are known nowhere else.
    fn rescue(&self, journal: &OpenJournal, error: Error) -> Error {
        let mut hint = "the journal has what was done, and the next command will pick it up".to_owned();
        let rescued = (!journal.at_risk.is_empty()).then(|| self.stack.keep_for_later(journal));
        if let Some(Ok((rest, kept))) = rescued {
            let objects: String = rest.objects().iter().map(|object| format!("\n    {object}")).collect();
            hint = match kept {
                Ok(()) => format!(
                    "what the backend did not take is in {}, and the next update from this machine will pick it up",
                    self.stack.rescue_path()
                ),
                Err(_) => {
                    "the last outcomes could not be kept on this machine either, and stay pending".into()
                }
            };
            if !objects.is_empty() {
                hint += &format!(". They include:{objects}");
            }
        }
        error.context("cannot save the state").each(|diagnostic| diagnostic.hint = Some(hint.clone()))
    }

    pub fn set_tags(&self, tags: BTreeMap<String, String>) -> Result<()> {
        self.lock.confirm()?;
        self.stack.write_tags(tags)
    }

    /// Keeps a copy of the state as it is now, and says where.
    pub fn back_up(&self) -> Result<String> {
        let Stack { store, keys, name, .. } = &self.stack;
        let key = format!("{}/{}.{}.json", keys.backups(), name.name, nanoseconds());
        store.put(&key, &self.text()?)?;
        Ok(store.locate(&key))
    }

    /// Adds an entry to the history, with the state as it is now. A state that the last entry has is not copied again.
    pub fn record(&self, update: Update) -> Result<()> {
        let (Stack { store, keys, name, .. }, Stored { digest, compression, .. }) =
            (&self.stack, &self.stored);
        let (history, now) = (self.stack.list_history()?, nanoseconds());
        let shared = if self.has_written { None } else { self.stack.last_copy_of(&history, digest) };
        let (version, shared_state) = (history.entries.len() + 1, shared.map(|time| time.to_string()));
        let entry = checkpoint::pretty(&Update { version, shared_state, ..update })?;
        let stem = format!("{}/{}-{now}", keys.history(), name.name);
        let copy = format!("{stem}{CHECKPOINT_SUFFIX}{}", compression.suffix());
        self.lock.confirm()?;
        if shared.is_some() {
            return store.put(&format!("{stem}{ENTRY_SUFFIX}"), &entry);
        }
        let plain = &*self.text()?;
        store.put(&copy, &compression.pack(plain)?)?;
        store.put(&format!("{stem}{ENTRY_SUFFIX}"), &entry)?;
        let backup = format!("{}/{}.{now}.json", keys.backups(), name.name);
        if *compression == Compression::None {
            store.copy(&copy, &backup, plain)
        } else {
            store.put(&backup, plain)
        }
    }
}
