//! The end of a journal that the store did not take, kept on this machine for the next command.

use purlin_core::Result;
use purlin_store::Folder;

use super::format::{self, Header, Journal};
use super::{OpenJournal, digest};
use crate::Stack;

impl Stack {
    pub(crate) fn rescue_key(&self) -> String {
        let place = self.store.locate(&self.keys.journal());
        format!("rescued/{}-{}.journal", self.name.name, &digest(place.as_bytes())[..16])
    }

    pub(crate) fn local_files(&self) -> Folder {
        Folder::new(self.options.local_files.clone())
    }

    pub(crate) fn rescue_path(&self) -> String {
        self.local_files().path(&self.rescue_key()).display().to_string()
    }

    /// Also returns the entries, so that they can be reported even if the file cannot be written.
    pub(crate) fn keep_for_later(&self, journal: &OpenJournal) -> Result<(Journal, Result<()>)> {
        let header =
            format::frame(&Header { after: journal.durable, update: None, ..journal.header.clone() })?;
        let bytes = [header, journal.at_risk.concat()].concat();
        let kept = self.local_files().put(&self.rescue_key(), &bytes);
        Ok((Journal::parse(&bytes, &self.rescue_path(), false)?, kept))
    }

    pub(crate) fn rescued(&self) -> Result<Option<Journal>> {
        let found = self.local_files().get(&self.rescue_key())?;
        found.map(|blob| Journal::parse(&blob.bytes, &self.rescue_path(), false)).transpose()
    }

    pub(crate) fn forget_rescued(&self) -> Result<()> {
        self.local_files().delete(&self.rescue_key())
    }

    /// Returns the new path.
    pub(crate) fn set_rescued_aside(&self) -> Result<String> {
        let aside = format!("{}.{}.orphaned", self.rescue_path(), crate::nanoseconds());
        fs_err::rename(self.rescue_path(), &aside)?;
        Ok(aside)
    }
}
