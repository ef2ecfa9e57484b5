//! One entry for each update, with the state that it left.

use std::collections::BTreeMap;
use std::fmt::Display;

use purlin_core::{Context, Result, err};
use purlin_store::Blob;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::record::null_as_default;
use crate::{Compression, Stack, State};

pub(crate) const ENTRY_SUFFIX: &str = ".history.json";
pub(crate) const CHECKPOINT_SUFFIX: &str = ".checkpoint.json";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Update {
    /// `update`, `refresh`, `destroy` or `resource-import`.
    pub kind: String,
    /// In Unix seconds.
    pub start_time: i64,
    pub message: String,
    #[serde(deserialize_with = "null_as_default")]
    pub environment: BTreeMap<String, String>,
    /// The values are as in the stack's config file, so secrets are encrypted.
    #[serde(deserialize_with = "null_as_default")]
    pub config: BTreeMap<String, Box<RawValue>>,
    /// Counts from 1. Pulumi stores 0, so on reading it is set from the entry's place.
    pub version: usize,
    /// `succeeded` or `failed`.
    pub result: String,
    pub end_time: i64,
    #[serde(deserialize_with = "null_as_default")]
    pub resource_changes: BTreeMap<String, usize>,
    /// For an update that changed nothing: the number in the name of the earlier copy that has its state.
    #[serde(rename = "purlinState", skip_serializing_if = "Option::is_none")]
    pub shared_state: Option<String>,
}

/// The files of a history, oldest first.
pub(crate) struct History {
    pub entries: Vec<String>,
    pub copies: BTreeMap<i128, Vec<String>>,
}

/// The nanoseconds in the name of a file of the history, or of a backup.
pub(crate) fn time_of(key: &str) -> Option<i128> {
    let stem = [ENTRY_SUFFIX, CHECKPOINT_SUFFIX, ".json"]
        .iter()
        .find_map(|ending| Compression::strip(key, ending))?;
    stem.rsplit(['-', '.']).next()?.parse().ok()
}

/// The time of the copy that has the state of the entry with this key.
pub(crate) fn copy_of(key: &str, entry: Option<&Update>) -> Option<i128> {
    entry.and_then(|entry| entry.shared_state.as_ref()).map_or_else(|| time_of(key), |time| time.parse().ok())
}

impl Stack {
    pub(crate) fn list_history(&self) -> Result<History> {
        let mut history = History { entries: Vec::new(), copies: BTreeMap::new() };
        for key in self.store.keys_in(&self.keys.history())? {
            if Compression::strip(&key, ENTRY_SUFFIX).is_some() {
                history.entries.push(key);
            } else if Compression::strip(&key, CHECKPOINT_SUFFIX).is_some() {
                history.copies.entry(time_of(&key).unwrap_or_default()).or_default().push(key);
            }
        }
        Ok(history)
    }

    /// Oldest first.
    pub(crate) fn history_keys(&self) -> Result<Vec<String>> {
        Ok(self.list_history()?.entries)
    }

    /// The time of the last entry's copy, if that has this digest.
    pub(crate) fn last_copy_of(&self, history: &History, digest: &str) -> Option<i128> {
        let last = history.entries.last()?;
        let time = copy_of(last, self.entry(last).ok().as_ref())?;
        let stored = self.store.get(history.copies.get(&time)?.last()?).ok()??;
        (crate::journal::digest(&Compression::unpack(stored).ok()?) == digest).then_some(time)
    }

    pub(crate) fn entry(&self, key: &str) -> Result<Update> {
        self.parse_entry(key, self.store.get(key)?.unwrap_or_default())
    }

    fn parse_entry(&self, key: &str, stored: Vec<u8>) -> Result<Update> {
        let malformed = |why: &dyn Display| {
            err!("{} is malformed: {why}", self.store.locate(key))
                .hint("repair it; if you delete it, the later versions get other numbers")
        };
        let bytes = Compression::unpack(stored).map_err(|error| malformed(&error))?;
        serde_json::from_slice(&bytes).map_err(|error| malformed(&error))
    }

    /// The state as an update left it. Versions count from 1, as in [`Self::history`].
    pub fn version(&self, version: usize) -> Result<State> {
        self.kept_version(version)?.ok_or_else(|| {
            err!("the history has no copy of the state of version {version}")
                .hint("`purlin stack history prune` removes the older ones")
        })
    }

    /// `None` if the history has the update, but no longer its state.
    pub fn kept_version(&self, version: usize) -> Result<Option<State>> {
        let History { entries, copies } = self.list_history()?;
        let entry = version.checked_sub(1).and_then(|index| entries.get(index)).ok_or_else(|| {
            err!("the stack {} has no version {version}", self.name).hint(match entries.len() {
                0 => "it has never been updated".into(),
                last => format!("its versions are 1 to {last}: see `purlin stack history`"),
            })
        })?;
        let own = time_of(entry).and_then(|time| copies.get(&time));
        let shared = || copies.get(&copy_of(entry, self.entry(entry).ok().as_ref())?);
        let Some(key) = own.or_else(shared).and_then(|forms| forms.last()) else { return Ok(None) };
        let read = |bytes| Compression::unpack(bytes).and_then(|plain| State::parse(&plain));
        self.store
            .get(key)?
            .map(read)
            .transpose()
            .with_context(|| format!("cannot read {}", self.store.locate(key)))
    }

    /// Newest first.
    pub fn history(&self, skip: usize, limit: usize) -> Result<Vec<Update>> {
        self.entries(skip, limit)?.into_iter().collect()
    }

    /// The newest updates, without those that are malformed.
    pub fn readable_history(&self, limit: usize) -> Result<Vec<Update>> {
        Ok(self.entries(0, limit)?.into_iter().flatten().collect())
    }

    fn entries(&self, skip: usize, limit: usize) -> Result<Vec<Result<Update>>> {
        let (places, keys): (Vec<_>, Vec<_>) =
            self.history_keys()?.into_iter().enumerate().rev().skip(skip).take(limit).unzip();
        let read = |((index, key), blob): ((usize, &String), Option<Blob>)| {
            let update = self.parse_entry(key, blob.map(|blob| blob.bytes).unwrap_or_default())?;
            Ok(Update { version: index + 1, ..update })
        };
        Ok(places.into_iter().zip(&keys).zip(self.store.get_all(&keys)?).map(read).collect())
    }
}
