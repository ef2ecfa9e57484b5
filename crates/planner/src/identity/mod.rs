//! Whether two records stand for one object: by the facts that adapters give, and else by what providers read.

mod compare;
mod index;
mod place;
pub mod signs;

use std::sync::Arc;

pub use compare::{Overlap, Reading, by_facts, by_reads, by_records, is_one_place, overlap};
pub use index::Index;
pub use place::{Place, Vantage, place, same_settings};
use purlin_core::identity::{Facts, ObjectKey};
use purlin_core::{Properties, Record};

/// The code of a dynamic provider. All dynamic resources have one type unless they choose another.
pub const DYNAMIC_CODE: &str = "__provider";

/// A record with what its adapter says of it. It has no id if its object is yet to be created.
#[derive(Clone, Debug)]
pub struct Described {
    pub record: Arc<Record>,
    pub facts: Facts,
}

impl Described {
    pub fn key(&self) -> Option<ObjectKey> {
        self.facts.key(&self.record)
    }

    pub fn has_id_of(&self, other: &Described) -> bool {
        self.record.id.is_some() && self.record.id == other.record.id
    }
}

/// Whether a real object stands behind the record today.
pub fn holds_object(record: &Record) -> bool {
    record.has_object() && !record.pending_replacement
}

/// Such keys hold the bookkeeping of providers and SDKs.
pub fn is_private(key: &str) -> bool {
    key.starts_with("__")
}

pub fn visible(properties: &Properties) -> Properties {
    let shown = properties.iter().filter(|(key, value)| !is_private(key) && !value.is_null());
    shown.map(|(key, value)| (key.clone(), value.clone())).collect()
}

#[cfg(test)]
mod tests;
