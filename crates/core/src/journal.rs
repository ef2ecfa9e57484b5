//! The entries that take a stack from one valid state to the next.

use std::sync::Arc;

use async_trait::async_trait;

use crate::record::PendingOperation;
use crate::{Record, Result};

/// A record's place in one run: the snapshot's records count from zero, and added ones follow.
///
/// URNs will not do as keys, because they change, and because two records share one during a replacement.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct RecordId(pub usize);

/// Counted like a [`RecordId`]: the snapshot's pending operations first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct OperationId(pub usize);

/// The effects of one entry happen together or not at all.
pub type Entry = Vec<Effect>;

#[derive(Clone, Debug, PartialEq)]
pub enum Effect {
    /// The intent to call a provider.
    Begin(PendingOperation),
    /// The outcome of that call is known.
    End(OperationId),
    Add(Arc<Record>),
    /// Overwrites a record with what the program now says, edges included.
    Put(RecordId, Arc<Record>),
    /// A `Put` of the record as it already is.
    Confirm(RecordId),
    /// Overwrites a record, but leaves the edges that it had pointing where they did.
    Revise(RecordId, Arc<Record>),
    Remove(RecordId),
}

#[async_trait]
pub trait Journal: Send + Sync {
    /// Queues an entry behind those before it.
    fn append(&self, entry: Entry);

    /// Returns once every entry appended so far is durable. Concurrent callers share one flush.
    async fn flush(&self) -> Result<()>;
}
