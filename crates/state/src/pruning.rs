//! Removes old copies of a stack's state. The history's entries stay, so that every version keeps its number.

use jiff::Timestamp;
use purlin_core::Result;

use crate::Writer;
use crate::history::{History, copy_of, time_of};

/// A server takes no more in one request.
const DELETED_AT_ONCE: usize = 1000;

/// A version stays if either says so. The latest always does.
pub struct Retention {
    pub versions: usize,
    pub since: Option<Timestamp>,
}

/// What would go.
pub struct Pruning {
    /// The versions before this one lose their states.
    pub first_kept: usize,
    pub copies: Vec<String>,
    pub backups: Vec<String>,
}

impl Writer {
    pub fn plan_pruning(&self, retention: &Retention) -> Result<Pruning> {
        let (stack, since) = (&self.stack, retention.since.map_or(i128::MAX, Timestamp::as_nanosecond));
        let History { entries, copies } = stack.list_history()?;
        let by_age = entries.iter().position(|key| time_of(key).is_none_or(|time| time >= since));
        let first = entries.len().saturating_sub(retention.versions.max(1)).min(by_age.unwrap_or(usize::MAX));
        let kept =
            entries[first..].iter().map(|key| Ok(copy_of(key, Some(&stack.entry(key)?)).unwrap_or_default()));
        let cutoff = kept.collect::<Result<Vec<_>>>()?.into_iter().min().unwrap_or_default().min(since);
        let is_old = |key: &String| time_of(key).is_some_and(|time| time < cutoff);
        Ok(Pruning {
            first_kept: first + 1,
            copies: copies.into_values().flatten().filter(is_old).collect(),
            backups: stack.store.keys_in(&stack.keys.backups())?.into_iter().filter(is_old).collect(),
        })
    }

    pub fn prune(&self, pruning: &Pruning) -> Result<()> {
        [&pruning.backups, &pruning.copies].iter().flat_map(|keys| keys.chunks(DELETED_AT_ONCE)).try_for_each(
            |keys| {
                self.lock.confirm()?;
                self.stack.store.delete_all(keys)
            },
        )
    }
}
