//! Removing a stack, and giving it another name or backend. A kill may leave two of it, but never none.

use purlin_core::json::Secrets;
use purlin_core::{Error, Result, StackRef};
use purlin_planner::edits;

use crate::lock::{Claim, Lock};
use crate::{Backend, Compression, Stack, State, Writer};

/// How many files of the history are held in memory at once.
const FILES_AT_ONCE: usize = 8;

impl Writer {
    /// Removes the stack and its history. Its backups stay, the newest of which is returned.
    pub fn remove(self) -> Result<String> {
        let backup = self.back_up()?;
        let Stack { store, keys, .. } = &self.stack;
        let mut rest = store.keys_in(&keys.history())?;
        rest.extend([keys.tags(), keys.uses(), keys.index()]);
        // An older form of the checkpoint must not outlast the one that counts.
        let mut forms = Compression::ALL;
        forms.sort_by_key(|form| *form == self.stored.compression);
        for form in forms {
            self.lock.confirm()?;
            store.delete(&self.stack.checkpoint_key(form))?;
        }
        // A server that is older than summaries refuses the key.
        _ = store.delete(&keys.summary());
        store.delete_all(&rest).map(|()| backup)
    }

    pub fn rename(self, backend: &Backend, name: &StackRef, claim: &Claim<'_>) -> Result<Stack> {
        let mut state = self.state()?;
        state.snapshot = edits::move_to_stack(&state.snapshot, name)?;
        let renamed = self.copy_as(backend, name, state, claim)?;
        self.remove().map(|_| renamed)
    }

    /// Copies the stack with its tags and history. Secrets stay under the key that they have.
    pub fn copy_to(&self, backend: &Backend, claim: &Claim<'_>) -> Result<Stack> {
        let copy = self.copy_as(backend, &self.stack.name, self.state()?, claim)?;
        if copy.load()?.snapshot != self.state()?.snapshot {
            let error = Error::new("the copy does not read back as it was written");
            return Err(error.hint("keep using the original"));
        }
        Ok(copy)
    }

    /// The checkpoint comes last, so the new stack is whole once it exists, and until then this can be run again.
    fn copy_as(&self, backend: &Backend, name: &StackRef, state: State, claim: &Claim<'_>) -> Result<Stack> {
        let (from, to) = (&self.stack, backend.at(name.clone()));
        backend.check_free(name)?;
        let _lock = Lock::acquire(&to, claim, false)?;
        backend.check_free(name)?;
        let history = from.store.list(&from.keys.history())?.files.into_iter().map(|file| {
            let rest = file.strip_prefix(&from.name.name).unwrap_or(&file);
            (format!("{}/{file}", from.keys.history()), format!("{}/{}{rest}", to.keys.history(), name.name))
        });
        let (sources, targets): (Vec<_>, Vec<_>) =
            history.chain([(from.keys.tags(), to.keys.tags()), (from.keys.uses(), to.keys.uses())]).unzip();
        for (sources, targets) in sources.chunks(FILES_AT_ONCE).zip(targets.chunks(FILES_AT_ONCE)) {
            for (blob, target) in from.store.get_all(sources)?.iter().zip(targets) {
                if let Some(blob) = blob {
                    to.store.put(target, &blob.bytes)?;
                }
            }
        }
        backend.create(name, state, Secrets::AlreadySealed)
    }
}
