//! Changing a stack, which only the holder of its lock may do.

use std::io::Write;
use std::path::PathBuf;
use std::sync::Arc;

use purlin_core::json::{Cipher, Secrets};
use purlin_core::{Result, StackRef};
use purlin_planner::edits;

use crate::history::ENTRY_SUFFIX;
use crate::journal::{self, Replay};
use crate::lock::{Holder, Lock};
use crate::stack::Stored;
use crate::{Backend, Compression, FileJournal, Stack, State, Update, checkpoint};

pub struct Writer {
    pub stack: Stack,
    /// Whether taking the lock meant finishing for a run that was killed.
    pub recovered: bool,
    stored: Stored,
    _lock: Lock,
}

impl Stack {
    /// Takes the lock, and folds in the journal of any run that died holding it.
    pub fn lock(&self, holder: &Holder) -> Result<Writer> {
        let mut writer = self.writer(Lock::acquire(&self.store, &self.keys, holder, false)?)?;
        if writer.recover()? { Ok(writer) } else { Err(self.orphaned_journal()) }
    }

    /// Removes the locks of dead runs. A journal that no longer fits the state is renamed, and then
    /// its new path and the objects that it created are returned.
    pub fn cancel(&self, holder: &Holder) -> Result<Option<(PathBuf, Vec<String>)>> {
        let mut writer = self.writer(Lock::acquire(&self.store, &self.keys, holder, true)?)?;
        if writer.recover()? {
            return Ok(None);
        }
        let creations = self.read_journal()?.map(|journal| journal.creations()).unwrap_or_default();
        let aside = format!("{}.{}.orphaned", self.keys.journal(), nanoseconds());
        self.store.rename(&self.keys.journal(), &aside)?;
        Ok(Some((self.store.path(&aside), creations)))
    }

    fn writer(&self, lock: Lock) -> Result<Writer> {
        Ok(Writer { stack: self.clone(), recovered: false, stored: self.read_checkpoint()?, _lock: lock })
    }
}

impl Writer {
    /// False if there is a journal that does not belong to the checkpoint.
    fn recover(&mut self) -> Result<bool> {
        let Some(journal) = self.stack.read_journal()? else { return Ok(true) };
        let mut state = self.state()?;
        match journal.replay(&self.stored.digest, &state.snapshot)? {
            Replay::Orphaned => return Ok(false),
            Replay::Folded => self.discard_journal()?,
            Replay::Extends(snapshot) => {
                state.snapshot = snapshot;
                self.save(state, Secrets::AlreadySealed)?;
                self.recovered = true;
            }
        }
        Ok(true)
    }

    /// With its secrets sealed.
    pub fn state(&self) -> Result<State> {
        self.stack.parse(&self.stored)
    }

    /// Starts a journal that extends the state as it is now. `save` folds it.
    pub fn open_journal(&self, cipher: Arc<dyn Cipher>) -> Result<FileJournal> {
        let key = self.stack.keys.journal();
        self.stack.store.put(&key, &journal::header_line(&self.stored.digest)?)?;
        FileJournal::start(self.stack.store.open(&key)?, cipher)
    }

    /// For a journal that adds nothing to the checkpoint.
    pub fn discard_journal(&self) -> Result<()> {
        self.stack.store.delete(&self.stack.keys.journal())
    }

    /// Replaces the checkpoint in one step. `state` must hold all that the journal does, which then goes.
    pub fn save(&mut self, mut state: State, secrets: Secrets<'_>) -> Result<()> {
        let Stack { store, keys, .. } = &self.stack;
        state.stamp();
        let plain = state.to_checkpoint(&keys.full_name, secrets)?;
        let (digest, compression) = (journal::digest(&plain), self.stored.compression);
        if self.stack.read_checkpoint()?.digest != self.stored.digest {
            return Err(self.stack.orphaned_journal());
        }
        self.announce_fold(&digest)?;
        let key = self.stack.checkpoint_key(compression);
        store.put(&format!("{key}.bak"), &compression.pack(&self.stored.plain)?)?;
        store.put(&key, &compression.pack(&plain)?)?;
        self.stored = Stored { plain, digest, compression };
        self.discard_journal()
    }

    /// Lets a kill between writing the checkpoint and removing the journal be told from a foreign write.
    fn announce_fold(&self, digest: &str) -> Result<()> {
        let key = self.stack.keys.journal();
        let Some(bytes) = self.stack.store.get(&key)? else { return Ok(()) };
        let mut file = self.stack.store.open(&key)?;
        file.set_len(journal::sound_length(&bytes) as u64)?;
        file.write_all(&journal::folded_line(digest)?)?;
        Ok(file.sync_data()?)
    }

    /// Keeps a copy of the state as it is now, and says where.
    pub fn back_up(&self) -> Result<PathBuf> {
        let Stack { store, keys, name } = &self.stack;
        let key = format!("{}/{}.{}.json", keys.backups(), name.name, nanoseconds());
        store.put(&key, &self.stored.plain)?;
        Ok(store.path(&key))
    }

    /// Adds an entry to the history, with the state as it is now.
    pub fn record(&self, update: Update) -> Result<()> {
        let Stack { store, keys, name } = &self.stack;
        let update = Update { version: self.stack.history_keys()?.len() + 1, ..update };
        let stem = format!("{}/{}-{}", keys.history(), name.name, nanoseconds());
        let compression = self.stored.compression;
        store.put(
            &format!("{stem}.checkpoint.json{}", compression.suffix()),
            &compression.pack(&self.stored.plain)?,
        )?;
        store.put(&format!("{stem}{ENTRY_SUFFIX}"), &checkpoint::pretty(&update)?)?;
        self.back_up().map(drop)
    }

    /// Removes the stack and its history. Its backups stay, the newest of which is returned.
    pub fn remove(self) -> Result<PathBuf> {
        let backup = self.back_up()?;
        let Stack { store, keys, .. } = &self.stack;
        for form in Compression::ALL {
            store.delete(&self.stack.checkpoint_key(form))?;
        }
        store.delete(&keys.tags())?;
        for name in store.list(&keys.history())? {
            store.delete(&format!("{}/{name}", keys.history()))?;
        }
        Ok(backup)
    }

    /// The new stack is complete before the old one goes, so a kill in between leaves two and never none.
    pub fn rename(self, backend: &Backend, name: &StackRef) -> Result<Stack> {
        let mut state = self.state()?;
        state.snapshot = edits::move_to_stack(&state.snapshot, name)?;
        let renamed = backend.create(name, state, Secrets::AlreadySealed)?;
        let Stack { store, keys, name: old } = &self.stack;
        store.rename(&keys.tags(), &renamed.keys.tags())?;
        for file in store.list(&keys.history())? {
            let rest = file.strip_prefix(&old.name).unwrap_or(&file);
            store.rename(
                &format!("{}/{file}", keys.history()),
                &format!("{}/{}{rest}", renamed.keys.history(), name.name),
            )?;
        }
        self.remove()?;
        Ok(renamed)
    }
}

fn nanoseconds() -> i128 {
    jiff::Timestamp::now().as_nanosecond()
}
