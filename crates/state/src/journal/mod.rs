//! A stack's journal: one growing file in a folder, or numbered batches where nothing can be appended to.

mod appender;
mod batches;
mod format;
mod rescue;

use std::io::Write;

use purlin_core::{Error, Result};
use purlin_store::Store;

pub use self::appender::{Appender, OpenJournal};
pub use self::format::{Header, Journal, Replay, digest, encrypt_secrets, folded_line};
use crate::Stack;
use crate::journal::batches::Sequence;
use crate::layout::Keys;
use crate::lock::Lock;

/// The end of a journal, where its lines are added.
pub enum Log {
    File { file: fs_err::File, sound_length: u64 },
    Batches(Sequence),
}

impl Log {
    pub fn start(store: &Store, keys: &Keys, header: &Header) -> Result<Self> {
        let line = format::frame(header)?;
        match store {
            Store::Folder(folder) => {
                folder.put(&keys.journal(), &line)?;
                Ok(Self::File { file: folder.open(&keys.journal())?, sound_length: line.len() as u64 })
            }
            Store::Remote(remote) => Sequence::start(remote, keys, &header.id, line).map(Self::Batches),
        }
    }

    /// After a failure the lines may be there or not, and the next write goes behind whole ones.
    pub fn write(&mut self, lines: Vec<u8>, sync: bool) -> Result<()> {
        match self {
            Self::File { file, sound_length } => {
                if file.metadata()?.len() != *sound_length {
                    purlin_platform::files::truncate(file, *sound_length)?;
                }
                file.write_all(&lines)?;
                if sync {
                    file.sync_data()?;
                }
                *sound_length += lines.len() as u64;
                Ok(())
            }
            Self::Batches(sequence) => sequence.write(lines),
        }
    }

    pub fn discard(self, stack: &Stack) -> Result<()> {
        match self {
            Self::File { .. } => stack.store.delete(&stack.keys.journal()),
            Self::Batches(sequence) => sequence.discard(),
        }
    }
}

/// A journal as the store has it.
pub struct Found {
    pub bytes: Vec<u8>,
    pub place: String,
    /// Only an append can be cut short. A batch is whole or absent.
    may_be_torn: bool,
}

impl Found {
    pub fn parse(&self) -> Result<Journal> {
        Journal::parse(&self.bytes, &self.place, self.may_be_torn)
    }
}

impl Stack {
    pub(crate) fn find_journal(&self) -> Result<Option<Found>> {
        match &self.store {
            Store::Folder(folder) => {
                let key = self.keys.journal();
                let place = self.store.locate(&key);
                Ok(folder.get(&key)?.map(|blob| Found { bytes: blob.bytes, place, may_be_torn: true }))
            }
            Store::Remote(remote) => batches::read(remote, &self.keys),
        }
    }

    /// Takes the journal over for the holder of the lock. Its earlier writer can add nothing afterwards.
    pub(crate) fn fence_journal(&self, lock: &Lock) -> Result<Option<(Found, Log)>> {
        match &self.store {
            Store::Folder(folder) => {
                let Some(found) = self.find_journal()? else { return Ok(None) };
                let sound_length = format::sound_length(&found.bytes) as u64;
                Ok(Some((found, Log::File { file: folder.open(&self.keys.journal())?, sound_length })))
            }
            Store::Remote(remote) => Ok(batches::fence_all(remote, &self.keys, lock)?
                .map(|(found, sequence)| (found, Log::Batches(sequence)))),
        }
    }
}

pub(crate) fn superseded() -> Error {
    Error::new("this run's lease on the stack ran out, and another run has taken the stack over")
        .hint("the store takes nothing more from this run; run the command again when the other has ended")
}
