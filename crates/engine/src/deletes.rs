//! The deletes at the end of a run. Each starts as soon as its dependants are gone.

use std::collections::HashSet;
use std::sync::Arc;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use purlin_core::journal::{Effect, RecordId};
use purlin_core::program::Fault;
use purlin_core::provider::Provider;
use purlin_core::record::Edge;
use purlin_core::step::{Op, Step};
use purlin_core::{Error, Record};
use purlin_planner::removal::{self, Removal};

use crate::books::Fate;
use crate::providers::Driver;
use crate::run::{Attempt, Run};

impl Run {
    pub(crate) async fn delete_unwanted(self: &Arc<Self>) -> Attempt {
        let plan = {
            let books = self.books();
            removal::plan(&books.ledger, &self.settings.scope, |id| books.status_of(id))
        };
        plan.warnings.into_iter().for_each(|warning| self.events.say(warning));
        if let Err(refusals) = Error::gather(plan.refusals) {
            self.fail(refusals.into());
        }
        let going: Arc<HashSet<_>> = Arc::new(plan.removals.iter().map(|removal| removal.id).collect());
        self.retain_what_was_imported(&going)?;
        for id in going.iter() {
            let record = self.books().ledger.record(*id).clone();
            self.check_delete_hooks(&record).err().into_iter().for_each(|error| self.fail(error.into()));
        }
        // A plugin that is missing should stop the run before the first delete, not halfway through.
        let mut checks: FuturesUnordered<_> = going.iter().map(|id| self.deleter_for(*id, &going)).collect();
        while let Some(check) = checks.next().await {
            check.err().into_iter().for_each(|fault| self.fail(fault));
        }
        if self.halt.is_cancelled() {
            return Err(Fault::Stopped);
        }
        self.remove_in_order(&plan.removals, &going).await;
        Ok(())
    }

    /// Importing an object under a new name, while its old name goes, must not delete it.
    fn retain_what_was_imported(&self, going: &HashSet<RecordId>) -> Attempt {
        let mut books = self.books();
        let ledger = &books.ledger;
        let identity = |id: RecordId| {
            (ledger.record(id).type_token.clone(), ledger.record(id).id.clone(), ledger.provider_of(id))
        };
        let staying = ledger.ids().filter(|id| !going.contains(id) && ledger.record(*id).import_id.is_some());
        let imported: HashSet<_> = staying.map(identity).collect();
        let retain = |id: &RecordId| {
            Effect::Revise(*id, Record { retain_on_delete: true, ..Record::clone(ledger.record(*id)) }.into())
        };
        let entry = going.iter().filter(|id| imported.contains(&identity(**id))).map(retain).collect();
        self.commit_in(&mut books, entry)
    }

    /// What a failed delete needs is never reached.
    async fn remove_in_order(self: &Arc<Self>, removals: &[Removal], going: &Arc<HashSet<RecordId>>) {
        let mut waiting_for = vec![0_usize; removals.len()];
        removals.iter().flat_map(|removal| &removal.ahead_of).for_each(|place| waiting_for[*place] += 1);
        let start = |place: usize| {
            let (run, going, id) = (self.clone(), going.clone(), removals[place].id);
            self.detached(async move { run.remove(id, &going).await.map(|()| place) })
        };
        let ready = (0..removals.len()).rev().filter(|place| waiting_for[*place] == 0);
        let mut running: FuturesUnordered<_> = ready.map(start).collect();
        while let Some(result) = running.next().await {
            match result {
                Ok(place) => {
                    for next in &removals[place].ahead_of {
                        waiting_for[*next] -= 1;
                        running.extend((waiting_for[*next] == 0).then(|| start(*next)));
                    }
                }
                Err(fault) => self.fail(fault),
            }
        }
    }

    async fn remove(&self, id: RecordId, going: &HashSet<RecordId>) -> Attempt {
        let (record, replacement) = {
            let books = self.books();
            let replacement = books.owner_of(id).and_then(|owner| match &owner.fate {
                Fate::Replaced(replacement) => Some(replacement.clone()),
                _ => None,
            });
            (books.ledger.record(id).clone(), replacement)
        };
        let op = match (record.external, record.condemned) {
            (true, _) => Op::Discard,
            (false, true) => Op::DeleteReplaced,
            (false, false) => Op::Delete,
        };
        let step = Step {
            replacement,
            retained: record.retain_on_delete,
            ..Step::new(op, Some(record.clone()), record)
        };
        self.delete(step, self.deleter_for(id, going).await?.as_deref(), Effect::Remove(id)).await
    }

    /// The provider to call for a delete, or `None` where only the record goes.
    pub(crate) async fn deleter_for(
        &self,
        id: RecordId,
        going: &HashSet<RecordId>,
    ) -> Attempt<Option<Arc<dyn Provider>>> {
        let needs_call = {
            let books = self.books();
            let record = books.ledger.record(id);
            let carried_off = books
                .ledger
                .edges(id)
                .any(|(edge, carrier)| edge == Edge::DeletedWith && going.contains(&carrier));
            record.has_object()
                && !(record.external || record.retain_on_delete || record.pending_replacement || carried_off)
        };
        if !needs_call || self.is_preview() {
            return Ok(None);
        }
        match self.stored_driver(id).await? {
            Driver::Plugin(provider) => Ok(Some(provider)),
            _ => Err(Error::new("its provider's stored configuration has unknown values").into()),
        }
    }
}
