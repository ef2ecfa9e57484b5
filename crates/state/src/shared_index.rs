//! One reading of the index for all the stacks of a run, which would otherwise each read the entries of all others.
//!
//! What the run itself changes is seen at once. What other commands change is seen when the reading has expired.

use std::collections::{BTreeSet, HashMap};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use async_trait::async_trait;
use purlin_core::journal::{Effect, Entry, Journal};
use purlin_core::{Result, StackRef, lock};

use crate::{Backend, Identify, Index};

pub struct SharedIndex {
    lifetime: Duration,
    /// By the backend's location. The lock is held while one is read, so that the stacks that ask meanwhile get it too.
    readings: Mutex<HashMap<String, Reading>>,
    /// The stacks that the run has changed, in order, and each as often as it has.
    changes: Mutex<Vec<StackRef>>,
}

struct Reading {
    index: Index,
    finished: Instant,
    /// How many of the changes it has.
    seen: usize,
}

impl SharedIndex {
    pub fn new(lifetime: Duration) -> Self {
        Self { lifetime, readings: Mutex::default(), changes: Mutex::default() }
    }

    /// Like [`Backend::index`].
    pub fn read(
        &self,
        backend: &Backend,
        except: &StackRef,
        identify: Identify<'_>,
        may_mend: bool,
    ) -> Result<Index> {
        let mut readings = lock(&self.readings);
        let (place, seen) = (backend.locate(), lock(&self.changes).len());
        // It is taken out, so that a failure leaves no half of a reading behind.
        let reading = match readings.remove(&place) {
            Some(mut reading) if reading.finished.elapsed() < self.lifetime => {
                let changed = BTreeSet::from_iter(lock(&self.changes)[reading.seen..seen].iter().cloned());
                let changed = Vec::from_iter(changed.into_iter().map(|name| (backend.at(name), None)));
                if !changed.is_empty() {
                    backend.read_into(&mut reading.index, changed, identify, false)?;
                }
                Reading { seen, ..reading }
            }
            _ => {
                let mut index = Index::default();
                backend.read_into(&mut index, backend.revisions(None, |_| true)?, identify, may_mend)?;
                Reading { index, finished: Instant::now(), seen }
            }
        };
        let index = reading.index.without(&backend.at(except.clone()));
        readings.insert(place, reading);
        Ok(index)
    }

    /// The next stack that asks reads the whole index again.
    pub fn forget(&self) {
        lock(&self.readings).clear();
    }

    pub fn note_change(&self, stack: &StackRef) {
        lock(&self.changes).push(stack.clone());
    }

    /// Wraps a stack's journal, so that the others learn of the objects that it gains while it is still running.
    pub fn watch(self: &Arc<Self>, stack: &StackRef, journal: Arc<dyn Journal>) -> Arc<dyn Journal> {
        let (index, stack) = (self.clone(), stack.clone());
        Arc::new(WatchedJournal { journal, index, stack, has_gained: false.into() })
    }
}

struct WatchedJournal {
    journal: Arc<dyn Journal>,
    index: Arc<SharedIndex>,
    stack: StackRef,
    /// Whether a record was written since the last flush began. Removals do not count: the index may list too much.
    has_gained: AtomicBool,
}

#[async_trait]
impl Journal for WatchedJournal {
    fn append(&self, entry: Entry) {
        let gains = |effect: &Effect| matches!(effect, Effect::Add(_) | Effect::Put(..) | Effect::Revise(..));
        let is_gain = entry.iter().any(gains);
        self.journal.append(entry);
        self.has_gained.fetch_or(is_gain, Ordering::SeqCst);
    }

    async fn flush(&self) -> Result<()> {
        let has_gained = self.has_gained.swap(false, Ordering::SeqCst);
        let flushed = self.journal.flush().await;
        if has_gained {
            self.index.note_change(&self.stack);
        }
        flushed
    }
}
