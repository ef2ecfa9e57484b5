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
}

impl Stack {
    /// Oldest first.
    pub(crate) fn history_keys(&self) -> Result<Vec<String>> {
        let keys = self.store.keys_in(&self.keys.history())?.into_iter();
        Ok(keys.filter(|key| Compression::strip(key, ENTRY_SUFFIX).is_some()).collect())
    }

    /// The state as an update left it. Versions count from 1, as in [`Self::history`].
    pub fn version(&self, version: usize) -> Result<State> {
        let keys = self.history_keys()?;
        let entry = version.checked_sub(1).and_then(|index| keys.get(index)).ok_or_else(|| {
            err!("the stack {} has no version {version}", self.name).hint(match keys.len() {
                0 => "it has never been updated".into(),
                last => format!("its versions are 1 to {last}: see `purlin stack history`"),
            })
        })?;
        let stem = Compression::strip(entry, ENTRY_SUFFIX).unwrap_or(entry);
        for form in Compression::ALL {
            let key = format!("{stem}{CHECKPOINT_SUFFIX}{}", form.suffix());
            if let Some(bytes) = self.store.get(&key)? {
                let state = Compression::unpack(bytes).and_then(|plain| State::parse(&plain));
                return state.with_context(|| format!("cannot read {}", self.store.locate(&key)));
            }
        }
        Err(err!("the history has no copy of the state of version {version}"))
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
            let malformed = |why: &dyn Display| {
                err!("{} is malformed: {why}", self.store.locate(key))
                    .hint("repair it; if you delete it, the later versions get other numbers")
            };
            let bytes = Compression::unpack(blob.map(|blob| blob.bytes).unwrap_or_default())
                .map_err(|error| malformed(&error))?;
            let update: Update = serde_json::from_slice(&bytes).map_err(|error| malformed(&error))?;
            Ok(Update { version: index + 1, ..update })
        };
        Ok(places.into_iter().zip(&keys).zip(self.store.get_all(&keys)?).map(read).collect())
    }
}
