//! Keeps a deployment from deleting what other stacks need, and records what it reads and manages for them to see.

use std::sync::Arc;

use purlin_core::journal::Journal;
use purlin_core::json::Cipher;
use purlin_core::provider::Host;
use purlin_core::{Context, Diagnostic, Error, Events, Result, Severity};
use purlin_engine::Outcome;
use purlin_planner::sharing::Sharing;
use purlin_providers::LocalHost;
use purlin_state::{State, Uses, Writer};

use super::interlock::Interlock;
use super::{Action, Deployment, Prepared, history};
use crate::other_stacks::{OtherStackIndex, has_outputs, refuse_if_read};
use crate::runtime::blocking;

/// `None` in a preview.
type SomeJournal = Option<Arc<dyn Journal>>;

impl Deployment<'_> {
    /// The journal for the engine, which is the interlock if the stack has a part in sharing.
    pub(super) fn interlocked(
        &self,
        journal: SomeJournal,
        sharing: &Sharing,
    ) -> Result<(SomeJournal, Option<Arc<Interlock>>)> {
        let Some(mut journal) = journal else { return Ok((None, None)) };
        let Prepared { stack, state, role, .. } = self.prepared;
        if let Some(index) = self.index {
            journal = index.watch(stack, journal);
        }
        let (backend, ours) = (self.workspace.backend()?, (stack, &state.snapshot));
        let interlock = Interlock::around(&journal, backend, ours, sharing, role.may_own_shared());
        Ok((Some(interlock.clone().map_or(journal, |interlock| interlock as _)), interlock))
    }

    /// `None` on mocks, whose stack is in a backend of its own.
    pub(super) fn other_stacks(&self, events: &Events) -> Result<Option<OtherStackIndex>> {
        if self.job.is_mocked() {
            return Ok(None);
        }
        let events = events.clone();
        let warn = move |damage: Error| {
            for diagnostic in damage.diagnostics {
                events.say(Diagnostic { severity: Severity::Warning, ..diagnostic });
            }
        };
        let ours = (&self.prepared.stack, &self.prepared.state.snapshot);
        let may_mend = self.job.approval.is_some();
        OtherStackIndex::new(self.workspace, self.index, ours, self.identifier(), warn, may_mend).map(Some)
    }

    /// Refuses a destroy that would take away outputs which another stack reads.
    pub(super) async fn check_readers(&self) -> Result<()> {
        let Action::Destroy { force: false, .. } = self.request.action else { return Ok(()) };
        // A run over many stacks has checked them all before the first turn.
        if self.channel.is_some() && !self.engine_options.scope.exclude_protected {
            return Ok(());
        }
        // Any damage to another state is reported by the pass, which goes by the same index.
        let Some(others) = self.other_stacks(&Events::new(drop))? else { return Ok(()) };
        let mut readers = blocking(move || others.readers()).await?;
        let upstream = &self.prepared.upstream;
        readers
            .retain(|reader| upstream.preview_of(reader).is_none_or(|seen| !seen.after.records.is_empty()));
        let scope = &self.engine_options.scope;
        let is_partial = !scope.targets.is_empty() || !scope.excludes.is_empty() || scope.exclude_protected;
        if is_partial && !readers.is_empty() && has_outputs(&self.probe().await?.snapshot) {
            return Ok(());
        }
        refuse_if_read(&self.prepared.stack, &readers, "destroys it")
    }

    /// Records the stacks that this one reads before the first change, so that they know of it even after a kill.
    pub(super) fn announce_uses(&self, writer: &Writer) -> Result<()> {
        let is_lender = self.prepared.role.is_owner();
        let is_update = self.request.action.is_update();
        let read = if is_update { self.prepared.upstream.readings.links() } else { Vec::new() };
        if !is_lender && read.is_empty() {
            return Ok(());
        }
        writer.stack.change_uses(|uses| {
            uses.lends |= is_lender;
            history::add_links(uses, read);
        })
    }

    /// Records which stacks and environments the update has read. The state must be saved by now.
    pub(super) fn record_uses(&self, writer: &Writer, outcome: &Outcome, cipher: &dyn Cipher) -> Result<()> {
        let mut now = Uses::default();
        let asked = (&self.request.action, &self.engine_options.scope);
        let change = |uses: &mut Uses| {
            history::note_uses(uses, asked, self.prepared, outcome, cipher);
            now = uses.clone();
        };
        writer.stack.change_uses(change).context("the state is saved, but not what the stack uses")?;
        if !self.job.is_mocked() {
            let (mut state, host) = (State::default(), self.identifier());
            state.snapshot = outcome.snapshot.clone();
            // Without its entry, the other stacks read the state itself.
            _ = writer.index(&self.workspace.backend()?, &state, &now, &|record| host.identify(record));
        }
        Ok(())
    }

    /// A host that is only asked what it knows of records, and so starts no plugin.
    pub(super) fn identifier(&self) -> Arc<dyn Host> {
        LocalHost::new(self.prepared.host.clone(), Events::new(drop))
    }
}
