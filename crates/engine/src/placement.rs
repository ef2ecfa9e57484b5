//! How a record takes its place in the ledger, and what becomes of the one that was there.

use std::sync::Arc;

use purlin_core::Record;
use purlin_core::journal::{Effect, Entry, RecordId};

use crate::books::Books;
use crate::gate::Admitted;
use crate::run::{Attempt, Run};

/// Where a new record goes in the ledger.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Placement {
    New,
    Over(RecordId),
    /// Over a record whose object was deleted a moment ago. Even an interrupt lets this one run.
    IntoGap(RecordId),
    /// Next to a record, which is condemned.
    Beside(RecordId),
    /// Over a condemned record, whose object is taken back. The current one is condemned in its turn.
    Back {
        id: RecordId,
        current: Option<RecordId>,
    },
}

impl Placement {
    /// The record that the resource has until then.
    pub fn prior(self) -> Option<RecordId> {
        match self {
            Self::New => None,
            Self::Over(id) | Self::IntoGap(id) | Self::Beside(id) => Some(id),
            Self::Back { current, .. } => current,
        }
    }
}

impl Run {
    /// Writes the record that an admitted step has led to, in one entry with `entry`.
    pub(crate) fn place(
        &self,
        admitted: &Admitted,
        mut entry: Entry,
        record: &Arc<Record>,
        placement: Placement,
    ) -> Attempt<RecordId> {
        let mut books = self.books();
        let id = match placement {
            Placement::Over(id) | Placement::IntoGap(id) => {
                entry.push(Effect::Put(id, record.clone()));
                id
            }
            Placement::Back { id, current } => {
                entry.extend(current.map(|current| condemnation(&books, current, record)));
                entry.push(Effect::Put(id, record.clone()));
                id
            }
            Placement::New | Placement::Beside(_) => {
                if let Placement::Beside(old) = placement {
                    entry.push(condemnation(&books, old, record));
                }
                entry.push(Effect::Add(record.clone()));
                books.ledger.next_record()
            }
        };
        self.commit_in(&mut books, entry)?;
        books.assign(admitted.urn(), id);
        Ok(id)
    }
}

/// The old record takes on its successor's URN, which ties the two together after a rename.
pub(crate) fn condemnation(books: &Books, id: RecordId, successor: &Record) -> Effect {
    let mut old = Record::clone(books.ledger.record(id));
    old.urn = successor.urn.clone();
    old.condemned = true;
    old.retain_on_delete |= successor.retain_on_delete;
    Effect::Revise(id, old.into())
}

/// Marks a record as one whose object has been deleted.
pub(crate) fn emptying(id: RecordId, record: &Record) -> Effect {
    Effect::Revise(id, Record { pending_replacement: true, ..record.clone() }.into())
}
