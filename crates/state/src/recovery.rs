//! Taking a stack's lock, and finishing for whoever held it last.

use purlin_core::json::Secrets;
use purlin_core::{Context, Result, Snapshot};

use crate::journal::{Found, Journal, Log, Replay};
use crate::lock::{Claim, Lock};
use crate::{Stack, Writer, nanoseconds};

#[derive(Default)]
pub struct Recovery {
    /// A journal has been folded into the checkpoint.
    pub replayed: bool,
    pub set_aside: Vec<SetAside>,
}

/// A journal that no longer fits the state.
pub struct SetAside {
    pub place: String,
    /// A line for each object that it knows of, and that the state does not.
    pub objects: Vec<String>,
}

impl Stack {
    /// Takes the lock, and folds in the journal of any run that died holding it.
    pub fn lock(&self, claim: &Claim<'_>) -> Result<Writer> {
        self.take_over(claim, false)
    }

    /// Also removes Pulumi's locks, and sets aside a journal that no longer fits the state.
    pub fn cancel(&self, claim: &Claim<'_>) -> Result<Writer> {
        self.take_over(claim, true)
    }

    fn take_over(&self, claim: &Claim<'_>, by_force: bool) -> Result<Writer> {
        let mut lock = Lock::acquire(self, claim, by_force)?;
        let mut journal = self.fence_journal(&lock)?;
        lock.has_journal = journal.is_some();
        let stored = self.read_checkpoint()?;
        let mut writer = Writer {
            stack: self.clone(),
            recovery: Recovery::default(),
            stored,
            has_written: false,
            is_released: false,
            journal: None,
            lock,
        };
        loop {
            self.check_formats(&writer.stored)?;
            // Whoever takes over from here on gives the checkpoint another version than the one that was read.
            writer.lock.confirm()?;
            if writer.recover(&mut journal, by_force)? {
                return Ok(writer);
            }
            // The last holder's final write has arrived just now.
            (writer.stored, writer.is_released) = (self.read_checkpoint()?, false);
        }
    }
}

impl Writer {
    /// False if the checkpoint has changed meanwhile.
    fn recover(&mut self, seized: &mut Option<(Found, Log)>, by_force: bool) -> Result<bool> {
        let (rescued, mut cut_off) = (self.stack.rescued()?, None);
        if let Some((found, log)) = seized {
            let (mut state, mut journal) = (self.state()?, found.parse()?);
            journal.continue_with(rescued.as_ref());
            match journal.replay(&self.stored.digest, &state.snapshot)? {
                Replay::Folded => {}
                Replay::Extends(snapshot) => {
                    state.snapshot = snapshot;
                    if !self.fold(state, Secrets::AlreadySealed, Some(log))? {
                        return Ok(false);
                    }
                    self.recovery.replayed = true;
                }
                Replay::Orphaned if by_force => {
                    let aside = format!("{}.{}.orphaned", self.stack.keys.journal(), nanoseconds());
                    self.stack.store.put(&aside, &found.bytes)?;
                    self.note_aside(self.stack.store.locate(&aside), &journal, &state.snapshot);
                }
                Replay::Orphaned => return Err(self.stack.orphaned_journal(&found.place)),
            }
            self.discard(seized.take().map(|(_, log)| log))?;
            cut_off = journal.header.update;
        }
        let text = if self.lock.is_unsettled { self.stored.plain.clone() } else { Vec::new() };
        // Any other content has another version, so a write that is still on its way will be refused.
        if self.lock.is_unsettled && !self.replace_checkpoint(|| Ok([&text, &b"\n"[..]].concat()), None)? {
            return Ok(false);
        }
        rescued.map(|rescued| self.settle(&rescued)).transpose()?;
        cut_off
            .map(|update| self.record(update))
            .transpose()
            .context("the state is recovered, but not the history")?;
        Ok(true)
    }

    /// If another machine has recovered the stack first, the rescued entries can only be reported.
    fn settle(&mut self, rescued: &Journal) -> Result<()> {
        let snapshot = self.state().map(|state| state.snapshot).unwrap_or_default();
        if rescued.objects_missing_from(&snapshot).is_empty() {
            return self.stack.forget_rescued();
        }
        let place = self.stack.set_rescued_aside()?;
        self.note_aside(place, rescued, &snapshot);
        Ok(())
    }

    fn note_aside(&mut self, place: String, journal: &Journal, snapshot: &Snapshot) {
        self.recovery.set_aside.push(SetAside { place, objects: journal.objects_missing_from(snapshot) });
    }
}
