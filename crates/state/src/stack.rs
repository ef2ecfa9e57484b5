//! Reading a stack, which needs no lock and no key.

use std::collections::BTreeMap;
use std::sync::Arc;

use purlin_core::{Error, ErrorClass, Result, StackRef, err};
use purlin_store::{Store, Version, check_version, from_versioned};
use serde::{Deserialize, Serialize};

use crate::journal::{self, Replay};
use crate::layout::Keys;
use crate::{BackendOptions, Compression, State, checkpoint, index, uses};

const TAGS_VERSION: u64 = 1;

#[derive(Clone)]
pub struct Stack {
    pub name: StackRef,
    pub(crate) store: Store,
    pub(crate) keys: Keys,
    pub(crate) options: Arc<BackendOptions>,
}

/// A checkpoint's bytes, and how they were kept.
pub(crate) struct Stored {
    pub plain: Vec<u8>,
    pub digest: String,
    pub compression: Compression,
    pub version: Version,
}

#[derive(Serialize, Deserialize)]
struct TagsFile {
    version: u64,
    #[serde(default, deserialize_with = "crate::record::null_as_default")]
    tags: BTreeMap<String, String>,
}

impl Stack {
    pub(crate) fn checkpoint_key(&self, form: Compression) -> String {
        self.keys.checkpoint() + form.suffix()
    }

    /// Of several forms, the newest counts.
    pub(crate) fn read_checkpoint(&self) -> Result<Stored> {
        let read = || self.store.get_all(&Compression::ALL.map(|form| self.checkpoint_key(form)));
        let mut blobs = read()?;
        // It may have gone from one form to another between two of these reads.
        if blobs.iter().all(Option::is_none) && matches!(self.store, Store::Folder(_)) {
            blobs = read()?;
        }
        let forms = Compression::ALL.into_iter().zip(blobs).filter_map(|(form, blob)| Some((form, blob?)));
        let (compression, blob) = forms
            .max_by_key(|(_, blob)| blob.modified)
            .ok_or_else(|| err!("no stack named '{}' found", self.name).class(ErrorClass::NoSuchStack))?;
        let plain = Compression::unpack(blob.bytes).map_err(|error| self.unreadable(compression, error))?;
        Ok(Stored { digest: journal::digest(&plain), plain, compression, version: blob.version })
    }

    pub(crate) fn parse(&self, stored: &Stored) -> Result<State> {
        State::parse(&stored.plain).map_err(|error| self.unreadable(stored.compression, error))
    }

    /// A writer may replace what is damaged, but not even by force what it does not understand.
    pub(crate) fn check_formats(&self, stored: &Stored) -> Result<()> {
        State::check_format(&stored.plain).map_err(|error| self.unreadable(stored.compression, error))?;
        let keys = [self.keys.tags(), self.keys.uses(), self.keys.index()];
        let versions = [TAGS_VERSION, uses::FORMAT, index::FORMAT];
        for ((key, known), blob) in keys.iter().zip(versions).zip(self.store.get_all(&keys)?) {
            blob.map_or(Ok(()), |blob| check_version(&blob.bytes, known, &self.store.locate(key)))?;
        }
        Ok(())
    }

    pub(crate) fn unreadable(&self, form: Compression, error: Error) -> Error {
        let place = self.store.locate(&self.checkpoint_key(form));
        let backups = self.store.locate(&self.keys.backups());
        error.context(format!("cannot read the state in {place}")).hint(format!(
            "repair the file, or restore a copy from {backups} with `purlin stack import --force --file COPY`"
        ))
    }

    /// The checkpoint with any journal applied, so a running or killed update shows as far as it got.
    pub fn load(&self) -> Result<State> {
        loop {
            // In this order, an update that ends in between is in the checkpoint, and cannot be missed.
            let (found, stored) = (self.find_journal()?, self.read_checkpoint()?);
            let mut state = self.parse(&stored)?;
            let Some(found) = found else { return Ok(state) };
            let mut journal = found.parse()?;
            journal.continue_with(self.rescued()?.as_ref());
            match journal.replay(&stored.digest, &state.snapshot)? {
                Replay::Folded => {}
                Replay::Extends(snapshot) => state.snapshot = snapshot,
                Replay::Orphaned if self.find_journal()?.is_none_or(|now| now.bytes != found.bytes) => {
                    continue;
                }
                Replay::Orphaned => return Err(self.orphaned_journal(&found.place)),
            }
            return Ok(state);
        }
    }

    pub(crate) fn orphaned_journal(&self, place: &str) -> Error {
        err!("the state was replaced while the journal {place} still had changes for it")
            .hint("put the earlier state back, or run `purlin cancel` to set the journal aside and list what it created")
    }

    pub(crate) fn replaced(&self) -> Error {
        err!("something else replaced the state of {} while this run held its lock", self.name)
    }

    pub fn is_locked(&self) -> Result<bool> {
        Ok(!self.lock_keys()?.is_empty())
    }

    pub fn tags(&self) -> Result<BTreeMap<String, String>> {
        let Some(bytes) = self.store.get(&self.keys.tags())? else { return Ok(BTreeMap::new()) };
        Self::parse_tags(&bytes, &self.store.locate(&self.keys.tags()))
    }

    pub fn parse_tags(bytes: &[u8], path: &str) -> Result<BTreeMap<String, String>> {
        from_versioned(bytes, TAGS_VERSION, path).map(|file: TagsFile| file.tags)
    }

    pub(crate) fn write_tags(&self, tags: BTreeMap<String, String>) -> Result<()> {
        self.store.put(&self.keys.tags(), &checkpoint::pretty(&TagsFile { version: TAGS_VERSION, tags })?)
    }
}
