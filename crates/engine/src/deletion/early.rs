//! The first half of a delete-first replacement: the old object goes, after all that cannot outlive it.

use std::collections::{BTreeSet, HashMap};

use futures_util::future::try_join_all;
use purlin_core::journal::{Effect, RecordId};
use purlin_core::program::Fault;
use purlin_core::record::Edge;
use purlin_core::step::{Op, ReplaceReason, Step};
use purlin_core::{Error, Record, Value, err, graph};
use purlin_planner::identity::signs;
use purlin_planner::targets::Targeting;

use super::{Deleter, Deletion};
use crate::gate::Admitted;
use crate::holders::{Batch, Obstacle, Verdict};
use crate::records::{mark_deleted, probe_of, step_on, written_at};
use crate::state::{Declared, Progress, RunResult};

impl Deleter {
    /// Deletes the object of `root`, after the dependants that cannot outlive it. `replacement` is the step that
    /// follows. It has passed the gate already, so no object is deleted for a create that the gate would refuse.
    pub async fn delete_first(&self, root: RecordId, replacement: &Admitted) -> RunResult {
        let record = self.run.record(root);
        let mut dependants = self.dependants_to_delete(root, replacement).await?;
        self.run.refuse_if_halted()?;
        Error::gather(dependants.iter().filter_map(|id| self.objection(*id, &record)))?;
        let doomed = Vec::from_iter(dependants.iter().chain([&root]).map(|id| self.run.record(*id)));
        Error::gather(doomed.iter().filter_map(|record| self.sharing.refusal_to_delete_first(record)))?;
        dependants.extend(Box::pin(self.orphans.condemn_orphans_bound_to(root, &dependants)).await?);
        let going: BTreeSet<_> = dependants.iter().copied().chain([root]).collect();
        // Providers, verdicts and the gate are all tried first, so that a refusal leaves every object in place.
        let subjects = Vec::from_iter(going.iter().copied());
        for id in subjects.iter().filter(|id| self.holders.owns_object(**id)) {
            self.provider_for_delete(*id).await?;
        }
        let mut twins = Vec::new();
        if !dependants.is_empty() {
            let batch = self.holders.batch(going.clone(), &subjects, true).await?;
            for id in &subjects {
                let retain = *id == root && replacement.record.retain_on_delete;
                let verdict = self.examine_ahead(*id, &batch, retain).await?;
                twins.extend(verdict.sharers().iter().chain(verdict.lookalikes()).map(|twin| (*id, *twin)));
                if let Some(keeper) = verdict.keeper() {
                    Error::gather(self.objection_to_keeping(*id, keeper, &going, &record))?;
                }
            }
        }
        let clearing = dependants
            .iter()
            .map(async |id| self.gate.precheck_early_delete(*id, &self.early_delete_of(*id)).await);
        try_join_all(clearing).await?;
        for id in self.dependants_first(dependants, &going, &twins) {
            let _lock = self.locks.lock(Some(id)).await;
            self.refresher.refresh_late(id).await?;
            if self.is_outdated(id) {
                // The program may have declared this dependant meanwhile.
                Error::gather(self.objection(id, &record))?;
                self.delete_ahead(id, &going, replacement, false).await?;
            }
        }
        self.delete_ahead(root, &going, replacement, replacement.record.retain_on_delete).await
    }

    /// Another stack may know the object only through a record that has been replaced onto it.
    async fn examine_ahead(&self, id: RecordId, batch: &Batch, retain: bool) -> RunResult<Verdict> {
        let verdict = self.holders.examine(id, batch, retain).await?.map_err(fault_of)?;
        let sharers = verdict.sharers().iter().map(|sharer| self.run.record(*sharer));
        Error::gather(sharers.filter_map(|sharer| self.sharing.refusal_to_delete_first(&sharer)))?;
        Ok(verdict)
    }

    /// Deleting the first of a pair of `twins` may delete the second's object, so it waits for the second's dependants.
    fn dependants_first(
        &self,
        mut ids: Vec<RecordId>,
        going: &BTreeSet<RecordId>,
        twins: &[(RecordId, RecordId)],
    ) -> Vec<RecordId> {
        let dependants =
            |id| self.locks.dependants(&self.run.base, id).iter().copied().filter(|id| going.contains(id));
        let mut ahead: HashMap<_, Vec<_>> = going.iter().map(|id| (*id, dependants(*id).collect())).collect();
        for (id, twin) in twins.iter().filter(|(_, twin)| going.contains(twin)) {
            for dependant in dependants(*twin) {
                if !graph::leads_to(dependant, *id, |id| ahead[&id].iter().copied()) {
                    ahead.entry(*id).or_default().push(dependant);
                }
            }
        }
        ids.reverse();
        graph::post_order(&ids, |id| ahead[&id].iter().copied())
    }

    /// The dependants that would be replaced if the outputs of `root` changed, in the order of creation.
    async fn dependants_to_delete(&self, root: RecordId, replacement: &Step) -> RunResult<Vec<RecordId>> {
        let mut going = BTreeSet::new();
        let mut added = vec![root];
        while !added.is_empty() {
            going.extend(&added);
            self.add_dependants_of(&added, root, &mut going, replacement).await?;
            added = Box::pin(self.replaced_sharers_of(&going, root, replacement)).await?;
        }
        Ok(going.into_iter().filter(|id| *id != root && self.is_outdated(*id)).collect())
    }

    /// The replaced records that hold the object of one of `going`. What is bound to them must go first too.
    async fn replaced_sharers_of(
        &self,
        going: &BTreeSet<RecordId>,
        root: RecordId,
        replacement: &Step,
    ) -> RunResult<Vec<RecordId>> {
        let is_left_out = |id: &RecordId| {
            id.0 < self.run.base.records.len()
                && !going.contains(id)
                && self.is_outdated(*id)
                && self.run.record(*id).condemned
                && !self.locks.dependants(&self.run.base, *id).is_empty()
        };
        let mut found = Vec::new();
        for id in going.iter().copied().filter(|id| self.holders.owns_object(*id)) {
            let lookalikes = self.identities.lookalikes_of(id, &self.identities.holder(id).object, false);
            if lookalikes.into_iter().any(|other| is_left_out(&other)) {
                let batch = self.holders.batch(going.clone(), &[id], true).await?;
                let retain = id == root && replacement.record.retain_on_delete;
                let verdict = self.examine_ahead(id, &batch, retain).await?;
                found.extend(verdict.sharers().iter().copied().filter(is_left_out));
            }
        }
        Ok(found)
    }

    async fn add_dependants_of(
        &self,
        ids: &[RecordId],
        root: RecordId,
        going: &mut BTreeSet<RecordId>,
        replacement: &Step,
    ) -> RunResult {
        let mut candidates: BTreeSet<_> =
            ids.iter().flat_map(|id| self.locks.dependants(&self.run.base, *id)).copied().collect();
        while let Some(id) = candidates.pop_first() {
            if going.contains(&id) {
                continue;
            }
            // Wait for any step on this dependant, since an update may be removing its dependency on `root` right now.
            drop(self.locks.lock(Some(id)).await);
            let deleted_already = self.run.state().ledger.record(id).pending_replacement;
            let is_exposed = self.is_outdated(id)
                && !self.gate.is_spared_by_plan(id, &self.early_delete_of(id), replacement);
            if (deleted_already || is_exposed) && self.cannot_outlive(id, root, going).await? {
                going.insert(id);
                candidates.extend(self.locks.dependants(&self.run.base, id));
            }
        }
        Ok(())
    }

    /// The step of an early delete, in just enough detail to be checked against a plan.
    fn early_delete_of(&self, id: RecordId) -> Step {
        let record = self.run.record(id);
        Step { retained: record.retain_on_delete, ..step_on(Op::DeleteReplaced, record) }
    }

    /// Whether a record has an object that this run has not updated. The answer holds while the record is locked.
    fn is_outdated(&self, id: RecordId) -> bool {
        let state = self.run.state();
        let record = state.ledger.record(id);
        let is_outdated = |owner: &Declared| {
            matches!(owner.progress, Progress::UnderWay | Progress::Untargeted | Progress::Failed)
        };
        (record.condemned || state.owner_of(id).is_none_or(is_outdated))
            && !state.ledger.is_removed(id)
            && record.custom
            && !record.external
            && !record.pending_replacement
    }

    async fn cannot_outlive(
        &self,
        id: RecordId,
        root: RecordId,
        going: &BTreeSet<RecordId>,
    ) -> RunResult<bool> {
        let (old, probe) = {
            let state = self.run.state();
            let ledger = &state.ledger;
            let is_going = |target: RecordId| {
                [Some(target), ledger.successor(target)].iter().flatten().any(|id| going.contains(id))
            };
            let is_tied = |(edge, target)| match edge {
                Edge::DeletedWith => is_going(target),
                // As in Pulumi, what follows a mere dependant is replaced in its own order.
                Edge::ReplaceWith => target == root || ledger.successor(target) == Some(root),
                _ => false,
            };
            let old = ledger.record(id).clone();
            if old.pending_replacement
                || ledger.provider_of(id).is_some_and(|id| going.contains(&id))
                || ledger.edges(id).any(is_tied)
            {
                return Ok(true);
            }
            let probe =
                probe_of(&old, |urn| ledger.follow(id, Edge::PropertyDependency, urn).is_some_and(is_going));
            (old, probe)
        };
        if !probe.inputs.values().any(Value::is_unknown) {
            return Ok(false);
        }
        self.providers.would_be_replaced(&self.providers.stored_driver(id).await?, &old, &probe).await
    }

    /// Why a dependant may not be deleted. Every dependant is checked before the first is deleted.
    fn objection(&self, id: RecordId, root: &Record) -> Option<Error> {
        let (record, progress) = {
            let state = self.run.state();
            (state.ledger.record(id).clone(), state.owner_of(id).map(|owner| owner.progress.clone()))
        };
        let scope = &self.run.options.scope;
        let in_scope = progress != Some(Progress::Untargeted)
            && scope.admits(scope.targeting(&[&record.urn], [Targeting { targeted: true, excluded: false }]));
        let urn = record.urn.quoted();
        let (obstacle, hint) = if record.condemned {
            return None;
        } else if scope.protects(&record) {
            ("it is protected", format!("undo the change, or run purlin state unprotect {urn}"))
        } else if self.sharing.is_still_own(&record) {
            ("it is now shared", "update the stack without this change first".into())
        } else if progress == Some(Progress::Failed) {
            ("it could not be brought up to date", "put that right, and run again".into())
        } else if !in_scope && !record.type_token.is_provider() {
            ("this run leaves it out", format!("add --target-dependents, or include {urn}"))
        } else {
            return None;
        };
        Some(cannot_delete_first(root, &record, obstacle).hint(hint))
    }

    /// An object that was last given a value from one of `going` cannot outlive it, whichever record keeps the object.
    fn objection_to_keeping(
        &self,
        id: RecordId,
        keeper: RecordId,
        going: &BTreeSet<RecordId>,
        root: &Record,
    ) -> Option<Error> {
        let is_bound = self.run.state().ledger.input_sources(id).any(|(_, source)| going.contains(&source));
        let (record, kept) = (self.run.record(id), self.run.record(keeper));
        let is_current =
            signs::agree(&record.inputs, &kept.inputs) || written_at(&record) > written_at(&kept);
        if !is_bound || !is_current || going.contains(&keeper) || !self.is_outdated(keeper) {
            return None;
        }
        let obstacle = format!("`{}` holds the same object", kept.urn.name());
        let urn = kept.urn.quoted();
        let hint = format!("first finish an update without this change, or run purlin state delete {urn}");
        Some(cannot_delete_first(root, &record, &obstacle).hint(hint))
    }

    /// Makes a forgotten record's dependants depend on the keeper of its object, so that they are still deleted first.
    fn pass_dependants_on(&self, id: RecordId, keeper: RecordId) -> RunResult {
        let (mut state, mut entry) = (self.run.state(), Vec::new());
        let urn = state.ledger.record(keeper).urn.clone();
        for dependant in self.locks.dependants(&self.run.base, id) {
            let mut record = Record::clone(state.ledger.record(*dependant));
            if *dependant != keeper
                && !state.ledger.is_removed(*dependant)
                && !record.later_dependencies.contains(&urn)
            {
                record.later_dependencies.push(urn.clone());
                for (key, _) in state.ledger.input_sources(*dependant).filter(|(_, source)| *source == id) {
                    record.later_property_dependencies.entry(key.clone()).or_default().push(urn.clone());
                }
                entry.push(Effect::Revise(*dependant, record.into()));
            }
        }
        self.run.commit_in(&mut state, entry)
    }

    async fn delete_ahead(
        &self,
        id: RecordId,
        going: &BTreeSet<RecordId>,
        replacement: &Step,
        retain: bool,
    ) -> RunResult {
        let fixed = match replacement.replacement.as_ref().map(|replacement| &replacement.because) {
            Some(ReplaceReason::Properties(paths)) => paths.clone(),
            _ => Vec::new(),
        };
        let _name = self.identities.lock_for_delete(self.identities.holder(id).object, fixed).await;
        let batch = self.holders.batch(going.clone(), &[id], true).await?;
        let verdict = self.examine_ahead(id, &batch, retain).await?;
        if let Some(keeper) = verdict.keeper() {
            self.pass_dependants_on(id, keeper)?;
        }
        let record = self.run.record(id);
        // Without a successor, the record must stay for the sake of the edges that lead to it.
        let has_successor = self.run.state().ledger.successor(id).is_some();
        let may_go = has_successor && !self.providers.still_serves_objects(id);
        let is_handed_over = self.sharing.is_handed_over(&self.run.state(), id);
        let effect = if may_go { Effect::Remove(id) } else { mark_deleted(id, &record) };
        let retained = retain || record.retain_on_delete || is_handed_over;
        let replacement = if record.condemned {
            self.run.state().replacement_of(id)
        } else {
            replacement.replacement.clone()
        };
        let step = Step { replacement, retained, ..step_on(Op::DeleteReplaced, record) };
        self.delete(Deletion { id, step, verdict, effect }).await
    }
}

fn cannot_delete_first(root: &Record, dependant: &Record, obstacle: &str) -> Error {
    err!("replacing `{}` means deleting `{}` first, but {obstacle}", root.urn.name(), dependant.urn.name())
}

fn fault_of(Obstacle(error): Obstacle) -> Fault {
    error.map_or(Fault::Stopped, Fault::Error)
}
