//! Updates and deletes that were cut off: the object is read again, and the doubt stays until that shows something.

use std::sync::Arc;

use futures_util::future::join_all;
use purlin_core::journal::{Effect, RecordId};
use purlin_core::program::Fault;
use purlin_core::provider::{Object, Provider};
use purlin_core::record::{Activity, PendingOperation};
use purlin_core::value::same_properties;
use purlin_core::{Diagnostic, Record, lock};
use purlin_planner::orphans;

use super::Refresher;
use crate::state::RunResult;

impl Refresher {
    /// A read that fails stops nothing, since this very run may bring the credentials that it lacks.
    pub(super) async fn reread_doubted(self: &Arc<Self>, was_read: impl Fn(&Record) -> bool) -> RunResult {
        if self.run.state().pending.doubted().next().is_none() {
            return Ok(());
        }
        let mut doubted = self.run.records_in_scope();
        doubted.retain(|(id, record)| self.run.state().pending.is_doubted(*id) && !was_read(record));
        let reread = async |(id, record): (RecordId, Arc<Record>)| match self.refresh_first(id).await {
            Err(Fault::Error(error)) => {
                let message = format!("cannot read `{}` again: {error}", record.urn.name());
                self.run.events.say(Diagnostic::warning(message).about(&record.urn));
                Ok(())
            }
            result => result,
        };
        join_all(doubted.into_iter().map(reread)).await.into_iter().collect()
    }

    /// Whether a read that found the object shows how far the operations on it got.
    pub(super) async fn is_conclusive(
        &self,
        id: RecordId,
        provider: &dyn Provider,
        found: &Object,
    ) -> RunResult<bool> {
        if !self.run.state().pending.is_doubted(id) {
            return Ok(false);
        }
        // The next diff starts from the inputs.
        if found.inputs.is_none() && self.was_cut_off(id, Activity::Updating) {
            return Ok(false);
        }
        let old = self.run.record(id);
        if !same_properties(&old.outputs, &found.outputs) {
            return Ok(true);
        }
        Ok(self.run.try_ask(old.type_token.as_str(), provider.can_read(&old)).await? == Some(true))
    }

    pub fn was_cut_off(&self, id: RecordId, activity: Activity) -> bool {
        let state = self.run.state();
        state.pending.was_cut_off(&state.ledger, id, activity)
    }

    /// Records that the object may have been given the inputs of `other`, just as if an update had been cut off.
    pub fn doubt_inputs(&self, id: RecordId, other: &Record) -> RunResult {
        self.executor.widen_dependencies(id, other)?;
        let mut state = self.run.state();
        let (record, operation) = (state.ledger.record(id).clone(), state.ledger.next_operation());
        state.pending.doubt(id, operation);
        let update = PendingOperation { activity: Activity::Updating, record };
        self.run.commit_in(&mut state, vec![Effect::Begin(update)])
    }

    /// A record that is being watched keeps its doubts until it has been read after the last delete.
    pub fn lift_doubts(&self, id: RecordId) -> RunResult {
        let mut state = self.run.state();
        if lock(&self.watched).contains_key(&id) {
            return Ok(());
        }
        let entry = state.pending.lift(id);
        self.run.commit_in(&mut state, entry)
    }

    pub fn warn_of_doubts(&self) {
        let doubted: Vec<_> = self.run.state().pending.doubted().collect();
        for id in doubted {
            let urn = self.run.record(id).urn.clone();
            let (activity, hint) = if self.was_cut_off(id, Activity::Deleting) {
                let replace = format!("purlin up --stack {} --replace {}", urn.quoted_stack(), urn.quoted());
                let dismiss = orphans::dismiss_command(&urn);
                let advice = "if it is gone and still wanted, replace it, and if it is whole, dismiss this";
                ("deleting", format!("{advice}:\n    {replace}\n    {dismiss}"))
            } else {
                ("updating", "the next `purlin up` that includes it reads or updates it again".into())
            };
            let message = format!(
                "a run was cut off while {activity} `{}`, and no read has shown how far it got",
                urn.name()
            );
            self.run.events.say(Diagnostic::warning(message).hint(hint).about(&urn));
        }
    }
}
