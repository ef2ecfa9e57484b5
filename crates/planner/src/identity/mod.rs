//! Whether two records stand for one object: by the facts that adapters give, and else by what providers read.

mod compare;
mod index;
mod place;
pub mod signs;

use std::sync::Arc;

pub use compare::{Overlap, Reading, by_facts, by_reads, by_records, is_one_place, overlap};
pub use index::Index;
pub use place::{Located, Place, place, same_settings};
use purlin_core::identity::{Facts, Nature, ObjectKey};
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

    /// The keys under which other stacks are searched for another record of this object.
    pub fn search_keys(&self) -> impl Iterator<Item = ObjectKey> + use<> {
        self.key().into_iter().chain(inputs_key(&self.record, &self.facts))
    }

    pub fn has_id_of(&self, other: &Described) -> bool {
        self.record.id.is_some() && self.record.id == other.record.id
    }
}

/// A dynamic provider may make up a new id at each create, so other stacks are searched for its inputs too.
/// Secrets are left out, since the key's digest is stored.
pub fn inputs_key(record: &Record, facts: &Facts) -> Option<ObjectKey> {
    if facts.nature != Nature::Unknown || !record.inputs.contains_key(DYNAMIC_CODE) {
        return None;
    }
    let mut plain = visible(&record.inputs);
    plain.retain(|_, value| !value.contains_secret());
    let mut name = String::new();
    for (path, value) in signs::leaves(&plain) {
        name += &format!("{path}={}\n", value.scalar_text().unwrap_or_default());
    }
    (!name.is_empty()).then(|| ObjectKey { family: format!("inputs of {}", facts.family), name })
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
