//! Reading a stack, which needs no lock and no key.

use std::collections::BTreeMap;

use purlin_core::{Error, ErrorClass, Result, StackRef};
use serde::{Deserialize, Serialize};

use crate::journal::{self, Journal, Replay};
use crate::layout::Keys;
use crate::store::Store;
use crate::{Compression, State, checkpoint, lock};

const TAGS_VERSION: u64 = 1;

#[derive(Clone)]
pub struct Stack {
    pub name: StackRef,
    pub(crate) store: Store,
    pub(crate) keys: Keys,
}

/// A line of `stack ls`.
pub struct Summary {
    pub last_update: Option<String>,
    pub resource_count: usize,
    pub locked: bool,
}

/// A checkpoint's bytes, and how they were kept.
pub(crate) struct Stored {
    pub plain: Vec<u8>,
    pub digest: String,
    pub compression: Compression,
}

#[derive(Serialize, Deserialize)]
struct TagsFile {
    version: u64,
    #[serde(default, deserialize_with = "crate::record::null_as_default")]
    tags: BTreeMap<String, String>,
}

impl Stack {
    /// Of several forms, the newest counts.
    pub(crate) fn stored_form(&self) -> Option<Compression> {
        let modified = |form: Compression| {
            self.store.path(&self.checkpoint_key(form)).metadata().and_then(|file| file.modified()).ok()
        };
        Compression::ALL
            .into_iter()
            .filter_map(|form| Some((modified(form)?, form)))
            .max_by_key(|(time, _)| *time)
            .map(|(_, form)| form)
    }

    pub(crate) fn checkpoint_key(&self, form: Compression) -> String {
        self.keys.checkpoint() + form.suffix()
    }

    pub(crate) fn read_checkpoint(&self) -> Result<Stored> {
        let missing =
            || Error::new(format!("no stack named '{}' found", self.name)).class(ErrorClass::NoSuchStack);
        let compression = self.stored_form().ok_or_else(missing)?;
        let stored = self.store.get(&self.checkpoint_key(compression))?.ok_or_else(missing)?;
        let plain = Compression::unpack(stored).map_err(|error| self.unreadable(compression, error))?;
        Ok(Stored { digest: journal::digest(&plain), plain, compression })
    }

    pub(crate) fn parse(&self, stored: &Stored) -> Result<State> {
        State::parse(&stored.plain).map_err(|error| self.unreadable(stored.compression, error))
    }

    fn unreadable(&self, form: Compression, error: Error) -> Error {
        error
            .context(format!(
                "cannot read the state in {}",
                self.store.path(&self.checkpoint_key(form)).display()
            ))
            .hint(format!(
                "repair the file, or restore a copy from {} with `purlin stack import --force --file COPY`",
                self.store.path(&self.keys.backups()).display()
            ))
    }

    pub(crate) fn read_journal(&self) -> Result<Option<Journal>> {
        let key = self.keys.journal();
        self.store.get(&key)?.map(|bytes| Journal::parse(&bytes, &self.store.path(&key))).transpose()
    }

    /// The checkpoint with any journal applied, so a running or killed update shows as far as it got.
    pub fn load(&self) -> Result<State> {
        loop {
            let stored = self.read_checkpoint()?;
            let mut state = self.parse(&stored)?;
            match self
                .read_journal()?
                .map(|journal| journal.replay(&stored.digest, &state.snapshot))
                .transpose()?
            {
                None | Some(Replay::Folded) => {}
                Some(Replay::Extends(snapshot)) => state.snapshot = snapshot,
                // A writer finished one update and began another between the two reads.
                Some(Replay::Orphaned) if self.read_checkpoint()?.digest != stored.digest => continue,
                Some(Replay::Orphaned) => return Err(self.orphaned_journal()),
            }
            return Ok(state);
        }
    }

    pub(crate) fn orphaned_journal(&self) -> Error {
        let path = self.store.path(&self.keys.journal());
        Error::new(format!("the state was replaced while the journal {} still had changes for it", path.display()))
            .hint("put the earlier state back, or run `purlin cancel` to set the journal aside and list what it created")
    }

    pub fn summary(&self) -> Result<Summary> {
        let state = self.load()?;
        let resource_count = state.snapshot.records.len();
        let was_updated = resource_count > 0 || !self.history_keys()?.is_empty();
        let locked = !lock::lock_keys(&self.store, &self.keys)?.is_empty();
        Ok(Summary { last_update: state.time.filter(|_| was_updated), resource_count, locked })
    }

    pub fn tags(&self) -> Result<BTreeMap<String, String>> {
        let Some(bytes) = self.store.get(&self.keys.tags())? else { return Ok(BTreeMap::new()) };
        let path = self.store.path(&self.keys.tags());
        match serde_json::from_slice(&bytes) {
            Ok(TagsFile { version: TAGS_VERSION, tags }) => Ok(tags),
            Ok(TagsFile { version, .. }) => {
                Err(Error::new(format!("{} has version {version}", path.display()))
                    .hint("use a newer purlin"))
            }
            Err(error) => Err(Error::new(format!("{} is malformed: {error}", path.display()))
                .hint("repair or delete the file")),
        }
    }

    pub fn set_tags(&self, tags: BTreeMap<String, String>) -> Result<()> {
        self.store.put(&self.keys.tags(), &checkpoint::pretty(&TagsFile { version: TAGS_VERSION, tags })?)
    }
}
