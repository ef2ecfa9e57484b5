//! Bounds what a program's expressions make, since a few lines that each double a value would exhaust memory.

use std::sync::atomic::{AtomicUsize, Ordering};

use purlin_core::asset::AssetSource;
use purlin_core::{Error, Kind, Result, Value, err};

/// In bytes, like the two below.
pub const MAX_VALUE: usize = 256 << 20;
const BASE: usize = 512 << 20;
/// So that a long program is not refused for its length alone.
const FOR_EACH_DEFINITION: usize = 16 << 10;

pub struct Budget {
    total: usize,
    spent: AtomicUsize,
}

impl Budget {
    pub fn new(definitions: usize) -> Self {
        Self { total: BASE + definitions * FOR_EACH_DEFINITION, spent: AtomicUsize::new(0) }
    }

    /// Counts a value that was copied or computed against the budget.
    pub fn charge(&self, value: Value) -> Result<Value> {
        let size = memory_size(&value);
        check_size(size)?;
        if self.spent.fetch_add(size, Ordering::Relaxed) + size > self.total {
            let message = format!("the program's computed values come to more than {} MiB", self.total >> 20);
            return Err(Error::new(message).hint("pass large content as an asset, which is not copied"));
        }
        Ok(value)
    }
}

pub fn check_size(bytes: usize) -> Result<()> {
    if bytes > MAX_VALUE {
        return Err(err!("this value is larger than {} MiB", MAX_VALUE >> 20)
            .hint("look for a value that is repeated within itself, and pass large content as an asset"));
    }
    Ok(())
}

/// An estimate, in bytes.
fn memory_size(value: &Value) -> usize {
    // A map's smallest node has room for this many entries.
    const LEAST_ENTRIES: usize = 11;
    let content = match &value.kind {
        Kind::String(text) => text.len(),
        Kind::Bytes(bytes) => bytes.len(),
        Kind::Array(items) => items.iter().map(memory_size).sum(),
        Kind::Object(fields) => {
            let entries = fields.iter().map(|(key, field)| key.len() + memory_size(field));
            LEAST_ENTRIES * size_of::<Value>() + entries.sum::<usize>()
        }
        Kind::Asset(asset) if let AssetSource::Text(text) = &asset.source => text.len(),
        Kind::Archive(archive) => memory_size(&purlin_core::signed::archive_fields(archive).into()),
        _ => 0,
    };
    content + size_of::<Value>() + size_of_val(value.dependencies.as_slice())
}
