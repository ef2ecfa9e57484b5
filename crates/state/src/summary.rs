//! A small file for each stack, from which lists of stacks are made without reading any state.
//!
//! It counts only for the revision of the checkpoint that it names, so one that is missing or outdated costs only time.

use jiff::Timestamp;
use purlin_core::Result;
use purlin_core::json::Cipher;
use purlin_store::{from_versioned, to_versioned};
use serde::{Deserialize, Serialize};

use crate::backend::checkpoint_revision;
use crate::{Part, SecretsProvider, Stack, State, UsedStack, from_references, part_of};

const FORMAT: u64 = 1;
/// A reader that has had to load a state of so many records leaves a summary for the next.
const WORTH_MENDING: usize = 500;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Summary {
    revision: String,
    /// When the checkpoint was written.
    time: Option<String>,
    pub resource_count: usize,
    pub pending_count: usize,
    pub secrets_provider: Option<SecretsProvider>,
    /// What its stack references have read.
    pub references: Vec<UsedStack>,
    /// What another stack would read of it now. Digests of secrets are under its own key.
    pub parts: Vec<UsedStack>,
}

impl Stack {
    /// `revision` is as [`crate::Backend::revisions`] gives it.
    pub fn summary(&self, revision: Option<&str>) -> Result<Summary> {
        // A server that is older than summaries refuses the key.
        let stored = revision.and_then(|_| self.store.get(&self.keys.summary()).ok().flatten());
        let stored = stored.and_then(|bytes| from_versioned::<Summary>(&bytes, FORMAT, "").ok());
        if let Some(summary) = stored.filter(|summary| Some(summary.revision.as_str()) == revision) {
            return Ok(summary);
        }
        let summary = self.summarize(&self.load()?, None);
        if let Some(revision) = revision.filter(|_| summary.resource_count >= WORTH_MENDING) {
            self.store_summary(summary.clone(), revision.to_owned());
        }
        Ok(summary)
    }

    /// For one stack. `None` while it has a journal.
    pub fn revision(&self) -> Result<Option<String>> {
        if self.find_journal()?.is_some() { Ok(None) } else { self.checkpoint_revision() }
    }

    /// An update that changes nothing shows only in the history.
    pub fn last_update(&self, summary: &Summary) -> Result<Option<Timestamp>> {
        let keys = self.history_keys()?;
        let recorded =
            keys.last().and_then(|key| Timestamp::from_nanosecond(crate::history::time_of(key)?).ok());
        let written = summary.time.as_ref().and_then(|time| time.parse().ok());
        Ok(written.max(recorded).filter(|_| summary.resource_count > 0 || !keys.is_empty()))
    }

    pub(crate) fn checkpoint_revision(&self) -> Result<Option<String>> {
        let key = self.keys.checkpoint();
        Ok(checkpoint_revision(
            &self.store.list(key.rsplit_once('/').unwrap_or_default().0)?,
            &self.name.name,
        ))
    }

    pub(crate) fn summarize(&self, state: &State, cipher: Option<&dyn Cipher>) -> Summary {
        let describe = |part| UsedStack::of(&self.name, part, &part_of(&state.snapshot, part), cipher);
        Summary {
            revision: String::new(),
            time: state.time.clone(),
            resource_count: state.snapshot.records.len(),
            pending_count: state.snapshot.pending.len(),
            secrets_provider: state.secrets_provider.clone(),
            references: from_references(&state.snapshot, &self.name.project),
            parts: [Part::Outputs, Part::SharedResources].map(describe).into(),
        }
    }

    /// A failure is of no account, and someone who may only read the stack always meets one.
    pub(crate) fn store_summary(&self, summary: Summary, revision: String) {
        let bytes = to_versioned(FORMAT, &Summary { revision, ..summary });
        _ = bytes.and_then(|bytes| self.store.put(&self.keys.summary(), &bytes));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_sample_of_version_1_opens() {
        let summary: Summary =
            from_versioned(include_bytes!("../tests/samples/summary-v1.json"), FORMAT, "").unwrap();
        assert_eq!((summary.resource_count, summary.pending_count), (3, 0));
        assert!(
            summary.secrets_provider.unwrap().salt().is_some() && summary.parts[0].secret_digest.is_some()
        );
    }
}
