//! The deletes at the end of a run. Each starts as soon as its dependants are gone.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::sync::Arc;
use std::time::Instant;

use futures_util::stream::FuturesUnordered;
use futures_util::{StreamExt, stream};
use purlin_core::journal::{Effect, RecordId};
use purlin_core::program::{Fault, MOST_UNDER_WAY};
use purlin_core::provider::Provider;
use purlin_core::record::{Activity, Edge};
use purlin_core::step::{Op, Step};
use purlin_core::{Diagnostic, Error, Record};
use purlin_planner::removal::{self, Removal, RemovalPlan, Status};
use purlin_planner::renames;

use crate::deleting::Deletion;
use crate::holders::{Holders, Survey};
use crate::providers::Driver;
use crate::run::{Attempt, Run};
use crate::stopwatch::Mark;

impl Run {
    pub(crate) async fn delete_unwanted(self: &Arc<Self>, spares: impl Fn(&Record) -> bool) -> Attempt {
        let unknown_sources = self.unknown_sources();
        let is_whole = unknown_sources.is_empty();
        self.adopt_leftovers(is_whole).await?;
        let mut plan = self.plan_removals(&spares, is_whole, &BTreeSet::new());
        let deferred = self.defer_unplanned(&plan);
        if !deferred.is_empty() {
            plan = self.plan_removals(&spares, is_whole, &deferred);
        }
        self.warn_of_withheld(&plan.withheld, &unknown_sources);
        plan.warnings.into_iter().for_each(|warning| self.events.say(warning));
        if let Err(refusals) = Error::gather(plan.refusals) {
            self.fail(refusals.into());
        }
        let going: Arc<BTreeSet<_>> = Arc::new(plan.removals.iter().map(|removal| removal.id).collect());
        self.warn_of_renames(&going);
        for id in going.iter() {
            let record = self.books().ledger.record(*id).clone();
            self.check_delete_hooks(&record).err().into_iter().for_each(|error| self.fail(error.into()));
        }
        // A plugin that is missing should stop the run before the first delete, not halfway through.
        let checks = Vec::from_iter(going.iter().copied());
        let mut checks =
            stream::iter(checks).map(|id| self.deleter_for(id, &going)).buffer_unordered(MOST_UNDER_WAY);
        while let Some(check) = checks.next().await {
            check.err().into_iter().for_each(|fault| self.fail(fault));
        }
        let shares = self.share_out(&mut plan.removals, &going).await;
        if self.halt.is_cancelled() {
            return Err(Fault::Stopped);
        }
        let removal = |(own, holders): (&Removal, &Attempt<Holders>)| {
            let step = self.removal_of(own.id);
            (
                own.id,
                Step {
                    retained: step.retained || holders.as_ref().is_ok_and(|own| own.keeper.is_some()),
                    ..step
                },
            )
        };
        if self.is_policed() {
            self.judge_stack(plan.removals.iter().zip(&shares).map(removal).collect()).await?;
        }
        self.remove_in_order(&plan.removals, &shares, &going).await;
        Ok(())
    }

    /// `is_whole` says that the program has declared all that it has.
    fn plan_removals(
        &self,
        spares: impl Fn(&Record) -> bool,
        is_whole: bool,
        deferred: &BTreeSet<RecordId>,
    ) -> RemovalPlan {
        let books = self.books();
        let status_of = |id| match id {
            // Like a resource that failed, it keeps the old objects that it uses.
            _ if deferred.contains(&id) => Status::Failed,
            _ if spares(books.ledger.record(id)) => Status::Wanted,
            _ => match books.status_of(id) {
                Status::Unwanted if !is_whole && self.may_be_unreached(&books, id) => Status::Unreached,
                status => status,
            },
        };
        removal::plan(&books.ledger, &self.settings.scope, status_of, |id| self.bar_to_deleting(&books, id))
    }

    fn defer_unplanned(&self, plan: &RemovalPlan) -> BTreeSet<RecordId> {
        let mut deferred = BTreeSet::new();
        for Removal { id, .. } in plan.removals.iter().filter(|_| self.settings.mandate.is_some()) {
            let step = self.removal_of(*id);
            if self.is_deferred_by_plan(*id, &step) {
                let message =
                    format!("`{}` is no longer needed, but the plan does not delete it", step.urn().name());
                self.events.say(Diagnostic::warning(message).hint("the next update will").about(step.urn()));
                deferred.insert(*id);
            }
        }
        deferred
    }

    fn warn_of_renames(&self, going: &BTreeSet<RecordId>) {
        let books = self.books();
        let is_lost = |record: &Record| !record.condemned && !record.external && !record.pending_replacement;
        let deleted: Vec<_> = going.iter().copied().filter(|id| is_lost(books.ledger.record(*id))).collect();
        let warnings = renames::warnings(&books.ledger, &books.newcomers, &deleted, &self.settings.runtime);
        warnings.into_iter().for_each(|warning| self.events.say(warning));
    }

    /// Who else holds the object of each removal. An object with several records that go is deleted once.
    async fn share_out(&self, removals: &mut [Removal], going: &BTreeSet<RecordId>) -> Vec<Attempt<Holders>> {
        let places: HashMap<_, _> = removals.iter().enumerate().map(|(place, own)| (own.id, place)).collect();
        let mut shares = vec![Ok(Holders::default()); removals.len()];
        let (mut survey, mut is_sharer) = (Survey::default(), vec![false; removals.len()]);
        let keeps = |id, record: &Record| !going.contains(&id) || record.retain_on_delete;
        for place in (0..removals.len()).rev() {
            if is_sharer[place] || !self.needs_call(removals[place].id, going) {
                continue;
            }
            shares[place] = self.holders(removals[place].id, &mut survey, keeps).await.map_err(|fault| {
                self.fail(fault);
                Fault::Stopped
            });
            for sharer in shares[place].iter().flat_map(|holders| &holders.sharers).map(|id| places[id]) {
                is_sharer[sharer] = true;
                removal::tie(removals, place, sharer);
            }
            for suspect in shares[place].iter().flat_map(|holders| &holders.suspects) {
                removal::tie(removals, place, places[suspect]);
            }
        }
        shares
    }

    /// What a failed delete needs is never reached.
    async fn remove_in_order(
        self: &Arc<Self>,
        removals: &[Removal],
        shares: &[Attempt<Holders>],
        going: &Arc<BTreeSet<RecordId>>,
    ) {
        let mut waiting_for = vec![0_usize; removals.len()];
        removals.iter().flat_map(|removal| &removal.ahead_of).for_each(|place| waiting_for[*place] += 1);
        let start = |(place, after): (usize, Option<Mark>)| {
            let (run, going, id) = (self.clone(), going.clone(), removals[place].id);
            let holders = shares[place].clone();
            self.detached(async move {
                let began = Instant::now();
                run.remove(id, holders?, &going).await?;
                Ok((place, run.stopwatch.note_delete(&run.record(id).urn, began, after)))
            })
        };
        let latest = self.stopwatch.latest();
        let ready = (0..removals.len()).rev().filter(|place| waiting_for[*place] == 0);
        let (mut ready, mut running): (VecDeque<_>, _) =
            (ready.map(|place| (place, latest)).collect(), FuturesUnordered::new());
        loop {
            let room = (MOST_UNDER_WAY - running.len()).min(ready.len());
            running.extend(ready.drain(..room).map(start));
            match running.next().await {
                Some(Ok((place, mark))) => {
                    for next in &removals[place].ahead_of {
                        waiting_for[*next] -= 1;
                        ready.extend((waiting_for[*next] == 0).then_some((*next, mark)));
                    }
                }
                Some(Err(fault)) => self.fail(fault),
                None => return,
            }
        }
    }

    fn removal_of(&self, id: RecordId) -> Step {
        let record = self.record(id);
        let replacement = self.books().replacement_of(id);
        let is_handed_over = self.is_handed_over(&self.books(), id);
        let op = match (record.external, record.condemned) {
            (true, _) => Op::Discard,
            (false, true) => Op::DeleteReplaced,
            (false, false) => Op::Delete,
        };
        Step {
            replacement,
            retained: record.retain_on_delete || is_handed_over,
            ..Step::new(op, Some(record.clone()), record)
        }
    }

    async fn remove(&self, id: RecordId, holders: Holders, going: &BTreeSet<RecordId>) -> Attempt {
        let step = self.removal_of(id);
        let provider = self.deleter_for(id, going).await?;
        if provider.is_some() && !holders.suspects.is_empty() && self.was_cut_off(id, Activity::Deleting) {
            Box::pin(self.refresh_first(id)).await?;
            if self.books().ledger.is_removed(id) {
                self.done(None, step);
                return Ok(());
            }
        }
        self.delete(Deletion { step, provider, effect: Effect::Remove(id), holders }).await
    }

    pub(crate) fn needs_call(&self, id: RecordId, going: &BTreeSet<RecordId>) -> bool {
        let books = self.books();
        let record = books.ledger.record(id);
        let carried_off = books
            .ledger
            .edges(id)
            .any(|(edge, carrier)| edge == Edge::DeletedWith && going.contains(&carrier));
        record.has_object()
            && !(record.external || record.retain_on_delete || record.pending_replacement || carried_off)
            && !self.is_handed_over(&books, id)
    }

    /// The provider to call for a delete, or `None` where only the record goes.
    pub(crate) async fn deleter_for(
        &self,
        id: RecordId,
        going: &BTreeSet<RecordId>,
    ) -> Attempt<Option<Arc<dyn Provider>>> {
        if !self.needs_call(id, going) || self.is_preview() {
            return Ok(None);
        }
        match self.stored_driver(id).await? {
            Driver::Plugin(provider) => Ok(Some(provider)),
            _ => Err(Error::new("its provider's stored configuration has unknown values").into()),
        }
    }
}
