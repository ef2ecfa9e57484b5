//! The deletes at the end of a run. Each starts as soon as its dependants are gone.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap, VecDeque};
use std::sync::Arc;

use futures_util::StreamExt;
use futures_util::stream::{self, FuturesUnordered};
use purlin_core::journal::{Effect, RecordId};
use purlin_core::program::MOST_UNDER_WAY;
use purlin_core::step::{Op, Step};
use purlin_core::{Diagnostic, Error, Record, listed};
use purlin_planner::identity::signs;
use purlin_planner::removal::{self, Removal, RemovalPlan, Status};
use purlin_planner::renames;

use super::{Deleter, Deletion};
use crate::holders::{Batch, Obstacle, Verdict};
use crate::records::{step_on, written_at};
use crate::state::RunResult;
use crate::stopwatch::Mark;

/// How likely two records are to hold one object, the likeliest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Likeness {
    Proved,
    OneId,
    Faint,
}

impl Deleter {
    /// `declares_everything` says that no unknown value can have kept the program from declaring a resource.
    pub async fn delete_unwanted(
        self: &Arc<Self>,
        declares_everything: bool,
        spares: impl Fn(&Record) -> bool,
    ) -> RunResult {
        let unknown_sources = self.unknown_sources(declares_everything);
        let is_whole = unknown_sources.is_empty();
        let has_logged_error = self.run.state().has_logged_error;
        self.orphans.adopt_leftovers(is_whole && !has_logged_error).await?;
        let mut staying = HashMap::new();
        let mut plan = self.plan_removals(&spares, is_whole, &staying);
        for Removal { id, .. } in &plan.removals {
            if self.sharing.keep_for_other_stacks(&self.run.record(*id)) || self.defer_unplanned(*id) {
                staying.insert(*id, Status::Deferred);
            }
        }
        if !staying.is_empty() {
            plan = self.plan_removals(&spares, is_whole, &staying);
        }
        if has_logged_error {
            self.withhold_all(&plan.removals)?;
        }
        self.warn_of_renames(&plan.removals);
        // A record that may not go keeps what it needs, and may then hold the object of another that was to go.
        let verdicts = loop {
            if let Err(refusals) = Error::gather(std::mem::take(&mut plan.refusals)) {
                self.run.fail(refusals.into());
            }
            self.run.refuse_if_halted()?;
            let (verdicts, obstacles) = self.examine_all(&plan.removals).await?;
            if obstacles.is_empty() {
                break verdicts;
            }
            staying.extend(obstacles.iter().map(|(id, _)| (*id, Status::Failed)));
            plan = self.plan_removals(&spares, is_whole, &staying);
            plan.refusals.extend(obstacles.into_iter().filter_map(|(_, Obstacle(error))| error));
        };
        self.warn_of_withheld(&plan.withheld, &unknown_sources);
        for warning in plan.warnings {
            self.run.events.say(warning);
        }
        self.check_hooks_and_plugins(&plan.removals, &verdicts).await?;
        let verdicts = self.choose_deleting_records(&mut plan.removals, verdicts);
        if self.gate.has_policies() {
            let steps = plan.removals.iter().zip(&verdicts).map(|(Removal { id, .. }, verdict)| {
                let step = self.removal_of(*id);
                (*id, Step { retained: step.retained || verdict.keeps_object(), ..step })
            });
            self.gate.check_stack(steps.collect()).await?;
        }
        self.remove_in_order(&plan.removals, &verdicts).await;
        Ok(())
    }

    /// Refuses all deletes, since a program that logged an error may have done so instead of declaring a resource.
    fn withhold_all(&self, removals: &[Removal]) -> RunResult {
        let steps = removals.iter().map(|removal| self.removal_of(removal.id));
        let steps = steps.filter(|step| step.op.is_change() && !step.is_hidden());
        let names = Vec::from_iter(steps.map(|step| format!("`{}`", step.urn().name())));
        if names.is_empty() {
            return Ok(());
        }
        let verb = if names.len() == 1 { "is" } else { "are" };
        let message = format!("{} {verb} not deleted, since the program logged an error", listed(&names));
        Err(Error::new(message).hint("put that right, or log it as a warning, and run again").into())
    }

    /// Returns a verdict for each removal, and the records that may not go, whose verdicts mean nothing.
    async fn examine_all(
        &self,
        removals: &[Removal],
    ) -> RunResult<(Vec<Verdict>, Vec<(RecordId, Obstacle)>)> {
        let ids = Vec::from_iter(removals.iter().map(|removal| removal.id));
        let mut batch = self.holders.batch(ids.iter().copied().collect(), &ids, false).await?;
        let (mut verdicts, mut obstacles) = (vec![Verdict::default(); ids.len()], Vec::new());
        let mut due = Vec::from_iter(0..ids.len());
        while !due.is_empty() {
            let mut spared = BTreeSet::new();
            for (place, result) in self.examine_each(due, &ids, &batch).await {
                match result? {
                    Ok(verdict) if verdict.keeps_object() => {
                        spared.insert(ids[place]);
                        verdicts[place] = verdict;
                    }
                    Ok(verdict) => verdicts[place] = verdict,
                    Err(obstacle) => obstacles.push((ids[place], obstacle)),
                }
            }
            // A `deletedWith` resource needs a delete of its own if the object that was to take it along stays.
            let is_stranded = |place: &usize| {
                !spared.is_empty() && self.holders.deleted_along_with(ids[*place], &spared).is_some()
            };
            due = (0..ids.len()).filter(is_stranded).collect();
            batch.spared.extend(spared);
        }
        Ok((verdicts, obstacles))
    }

    async fn examine_each(
        &self,
        places: Vec<usize>,
        ids: &[RecordId],
        batch: &Batch,
    ) -> Vec<(usize, RunResult<Result<Verdict, Obstacle>>)> {
        let examine =
            |place: usize| async move { (place, self.holders.examine(ids[place], batch, false).await) };
        stream::iter(places).map(examine).buffered(MOST_UNDER_WAY).collect().await
    }

    /// A hook or a plugin that is missing should stop the run before the first delete, and not halfway through.
    async fn check_hooks_and_plugins(&self, removals: &[Removal], verdicts: &[Verdict]) -> RunResult {
        let mut called = Vec::new();
        for (Removal { id, .. }, verdict) in removals.iter().zip(verdicts) {
            if let Err(error) = self.hooks.check_delete_hooks(&self.run.record(*id)) {
                self.run.fail(error.into());
            }
            called.extend(verdict.needs_call().then_some(*id));
        }
        let mut checks =
            stream::iter(called).map(|id| self.provider_for_delete(id)).buffer_unordered(MOST_UNDER_WAY);
        while let Some(check) = checks.next().await {
            if let Err(fault) = check {
                self.run.fail(fault);
            }
        }
        self.run.refuse_if_halted()
    }

    /// `is_whole` says that the program has declared all that it has.
    fn plan_removals(
        &self,
        spares: impl Fn(&Record) -> bool,
        is_whole: bool,
        staying: &HashMap<RecordId, Status>,
    ) -> RemovalPlan {
        let state = self.run.state();
        let failed = state.failed_urns();
        let may_be_taken_back = |record: &Record| record.condemned && failed.contains(&record.urn);
        let status_of = |id| match id {
            _ if may_be_taken_back(state.ledger.record(id)) => Status::Failed,
            _ if staying.contains_key(&id) => staying[&id],
            _ if spares(state.ledger.record(id)) => Status::Wanted,
            _ => match state.status_of(id) {
                Status::Unwanted if !is_whole && self.may_be_unreached(&state, id) => Status::Unreached,
                status => status,
            },
        };
        removal::plan(&state.ledger, &self.run.options.scope, status_of, |id| {
            self.sharing.refusal_to_delete(&state, id)
        })
    }

    /// Whether the plan leaves a deletion for a later run. If it does, the user is warned.
    fn defer_unplanned(&self, id: RecordId) -> bool {
        if self.run.options.plan_constraint.is_none()
            || !self.gate.is_deferred_by_plan(id, &self.removal_of(id))
        {
            return false;
        }
        let urn = self.run.record(id).urn.clone();
        let message = format!("`{}` is no longer needed, but the plan does not delete it", urn.name());
        self.run.events.say(Diagnostic::warning(message).hint("the next update will").about(&urn));
        true
    }

    fn warn_of_renames(&self, removals: &[Removal]) {
        let state = self.run.state();
        let is_lost = |record: &Record| !record.condemned && !record.external && !record.pending_replacement;
        let ids = removals.iter().map(|removal| removal.id);
        let deleted = Vec::from_iter(ids.filter(|id| is_lost(state.ledger.record(*id))));
        let warnings = renames::warnings(&state.ledger, &state.newcomers, &deleted, self.run.alias_syntax);
        for warning in warnings {
            self.run.events.say(warning);
        }
    }

    /// An object with several records that go is deleted once, through the one that wrote it last, since only that
    /// one's edges are sure to hold.
    fn choose_deleting_records(&self, removals: &mut [Removal], mut verdicts: Vec<Verdict>) -> Vec<Verdict> {
        let is_entangled =
            |verdict: &Verdict| !verdict.sharers().is_empty() || !verdict.lookalikes().is_empty();
        let mut entangled =
            Vec::from_iter((0..removals.len()).filter(|place| is_entangled(&verdicts[*place])));
        if entangled.is_empty() {
            return verdicts;
        }
        let places: HashMap<_, _> =
            removals.iter().enumerate().map(|(place, removal)| (removal.id, place)).collect();
        entangled.sort_by_cached_key(|place| {
            Reverse((self.last_write(removals[*place].id, &verdicts[*place]), *place))
        });
        let mut ties = Vec::new();
        for deleter in entangled {
            let verdict = verdicts[deleter].clone();
            let sharers = Vec::from_iter(verdict.sharers().iter().filter_map(|id| places.get(id)));
            if let Some(kept) = sharers.iter().find(|sharer| verdicts[***sharer].keeps_object()) {
                verdicts[deleter] = verdicts[**kept].clone();
                continue;
            }
            for sharer in sharers {
                verdicts[*sharer].defer();
                ties.push((Likeness::Proved, deleter, *sharer));
            }
            let id = self.run.record(removals[deleter].id).id.clone();
            for lookalike in verdict.lookalikes() {
                let likeness =
                    if self.run.record(*lookalike).id == id { Likeness::OneId } else { Likeness::Faint };
                ties.extend(places.get(lookalike).map(|place| (likeness, deleter, *place)));
            }
        }
        ties.sort_by_key(|(likeness, ..)| *likeness);
        removal::tie(removals, ties.into_iter().map(|(_, deleter, other)| (deleter, other)));
        verdicts
    }

    /// A refresh gives all records of an object the same inputs and a new time. Their creation times then decide.
    fn last_write(&self, id: RecordId, verdict: &Verdict) -> Option<jiff::Timestamp> {
        let record = self.run.record(id);
        let agrees = |sharer: &RecordId| signs::agree(&self.run.record(*sharer).inputs, &record.inputs);
        if verdict.sharers().iter().all(agrees) {
            return record.created.as_ref()?.parse().ok();
        }
        written_at(&record)
    }

    /// If a delete fails, the resources that it depends on are not deleted.
    async fn remove_in_order(self: &Arc<Self>, removals: &[Removal], verdicts: &[Verdict]) {
        let mut waiting_for = vec![0_usize; removals.len()];
        for place in removals.iter().flat_map(|removal| &removal.ahead_of) {
            waiting_for[*place] += 1;
        }
        let start = |(place, after): (usize, Option<Mark>)| {
            let (this, id, verdict) = (self.clone(), removals[place].id, verdicts[place].clone());
            self.run.detached(async move {
                let began = this.run.stopwatch.now();
                this.delete(Deletion { id, step: this.removal_of(id), verdict, effect: Effect::Remove(id) })
                    .await?;
                Ok((place, this.run.stopwatch.note_delete(&this.run.record(id).urn, began, after)))
            })
        };
        let latest = self.run.stopwatch.latest();
        let ready = (0..removals.len()).rev().filter(|place| waiting_for[*place] == 0);
        let mut ready: VecDeque<_> = ready.map(|place| (place, latest)).collect();
        let mut running = FuturesUnordered::new();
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
                Some(Err(fault)) => self.run.fail(fault),
                None => return,
            }
        }
    }

    fn removal_of(&self, id: RecordId) -> Step {
        let record = self.run.record(id);
        let replacement = self.run.state().replacement_of(id);
        let is_handed_over = self.sharing.is_handed_over(&self.run.state(), id);
        let op = match (record.external, record.condemned) {
            (true, _) => Op::Discard,
            (false, true) => Op::DeleteReplaced,
            (false, false) => Op::Delete,
        };
        Step { replacement, retained: record.retain_on_delete || is_handed_over, ..step_on(op, record) }
    }
}
