//! How a record takes its place in the ledger, and what becomes of the one that was there.

use std::sync::Arc;

use purlin_core::Record;
use purlin_core::journal::{Effect, Entry, RecordId};

use super::Executor;
use crate::gate::Admitted;
use crate::records::mark_replaced;
use crate::state::RunResult;

/// Where a new record goes in the ledger.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Placement {
    New,
    Over(RecordId),
    /// Over a record whose object a delete-first replacement has just deleted. This create runs even after an
    /// interrupt.
    IntoGap(RecordId),
    /// Next to the old record of a create-first replacement. The same entry condemns that one, to be deleted later.
    Beside(RecordId),
    /// Over a condemned record, whose object is taken back. The current one is condemned in its turn.
    Back {
        id: RecordId,
        current: Option<RecordId>,
    },
}

impl Placement {
    /// The record that the resource had before this placement.
    pub fn prior(self) -> Option<RecordId> {
        match self {
            Self::New => None,
            Self::Over(id) | Self::IntoGap(id) | Self::Beside(id) => Some(id),
            Self::Back { current, .. } => current,
        }
    }
}

impl Executor {
    /// Writes the record that an admitted step has led to, in one entry with `entry`.
    pub fn place(
        &self,
        admitted: &Admitted,
        mut entry: Entry,
        record: &Arc<Record>,
        placement: Placement,
    ) -> RunResult<RecordId> {
        let mut state = self.run.state();
        let id = match placement {
            Placement::Over(id) | Placement::IntoGap(id) => {
                entry.push(Effect::Put(id, record.clone()));
                id
            }
            Placement::Back { id, current } => {
                entry.extend(current.map(|current| mark_replaced(&state, current, record)));
                entry.push(Effect::Put(id, record.clone()));
                id
            }
            Placement::New | Placement::Beside(_) => {
                if let Placement::Beside(old) = placement {
                    entry.push(mark_replaced(&state, old, record));
                }
                entry.push(Effect::Add(record.clone()));
                state.ledger.next_record()
            }
        };
        self.run.commit_in(&mut state, entry)?;
        state.assign(admitted.urn(), id);
        Ok(id)
    }

    /// If an update is cut off, its object may already need what only the new inputs name.
    pub fn widen_dependencies(&self, id: RecordId, wanted: &Record) -> RunResult {
        let old = self.run.record(id);
        if wanted.property_dependencies == old.property_dependencies
            && wanted.dependencies == old.dependencies
        {
            return Ok(());
        }
        let mut record = Record::clone(&old);
        record.add_dependencies_of(wanted);
        self.run.commit(vec![Effect::Revise(id, record.into())])
    }
}
