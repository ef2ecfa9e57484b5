//! The first half of a delete-first replacement: the old object goes, after all that cannot outlive it.

use std::collections::{BTreeSet, HashMap};
use std::sync::OnceLock;

use futures_util::future::try_join_all;
use purlin_core::journal::{Effect, RecordId};
use purlin_core::program::Fault;
use purlin_core::record::Edge;
use purlin_core::step::{Op, ReplaceReason, Step};
use purlin_core::{Error, Record, Snapshot, Urn, Value, graph};
use purlin_planner::identity::signs;
use purlin_planner::targets::Standing;
use purlin_planner::{Ledger, change};
use tokio::sync::{Mutex, MutexGuard};

use super::Deletion;
use super::holders::{Obstacle, written_at};
use crate::books::{Declared, Fate};
use crate::gate::Admitted;
use crate::placement::emptying;
use crate::providers::Driver;
use crate::run::{Attempt, Run};

/// Both lists are by the ids of the records that the run began with.
pub(crate) struct Evictions {
    /// Held by whoever is working on a record. One who holds a turn only ever waits for the turn of a
    /// record that depended on it, and those edges have no cycles.
    turns: Vec<Mutex<()>>,
    dependants: OnceLock<Vec<Vec<RecordId>>>,
}

impl Evictions {
    pub fn new(base: &Snapshot) -> Self {
        Self { turns: base.records.iter().map(|_| Mutex::new(())).collect(), dependants: OnceLock::new() }
    }

    pub async fn turn(&self, id: Option<RecordId>) -> Option<MutexGuard<'_, ()>> {
        Some(self.turns.get(id?.0)?.lock().await)
    }

    fn dependants(&self, base: &Snapshot, id: RecordId) -> &[RecordId] {
        let index = self.dependants.get_or_init(|| dependants_in(&Ledger::new(base)));
        index.get(id.0).map_or(&[], Vec::as_slice)
    }
}

/// By record, those that depend on it. An edge that would close a cycle is left out, the least certain first.
fn dependants_in(ledger: &Ledger) -> Vec<Vec<RecordId>> {
    let mut edges = Vec::new();
    for dependant in ledger.ids() {
        let options =
            ledger.edges(dependant).filter(|(edge, _)| matches!(edge, Edge::DeletedWith | Edge::ReplaceWith));
        let binding = BTreeSet::from_iter(
            (ledger.input_sources(dependant).map(|(_, need)| need))
                .chain(options.map(|(_, need)| need))
                .chain(ledger.provider_of(dependant)),
        );
        for need in BTreeSet::from_iter(ledger.needs(dependant).chain(ledger.dependencies(dependant))) {
            let is_loose = !binding.contains(&need);
            edges.push(((is_loose, false, need > dependant), need, dependant));
            // A stored edge cannot say which record of a URN it means, so it counts for the live one too.
            edges.extend(
                ledger.successor(need).map(|live| ((is_loose, true, live > dependant), live, dependant)),
            );
        }
    }
    edges.sort_by_key(|(uncertainty, ..)| *uncertainty);
    let (mut index, mut may_have_cycle) = (vec![Vec::new(); ledger.next_record().0], false);
    for (_, need, dependant) in edges {
        may_have_cycle |= need >= dependant;
        if !may_have_cycle || !graph::leads_to(dependant, need, |id| index[id.0].iter().copied()) {
            index[need.0].push(dependant);
        }
    }
    index
}

impl Run {
    /// `replacement` is the step that is to follow.
    pub(crate) async fn evict(&self, root: RecordId, replacement: &Admitted) -> Attempt {
        let record = self.record(root);
        let mut casualties = self.casualties(root, replacement).await?;
        self.refuse_if_halted()?;
        Error::gather(casualties.iter().filter_map(|id| self.objection(*id, &record)))?;
        let doomed = Vec::from_iter(casualties.iter().chain([&root]).map(|id| self.record(*id)));
        Error::gather(doomed.iter().filter_map(|record| self.bar_to_deleting_first(record)))?;
        casualties.extend(Box::pin(self.condemn_orphans_bound_to(root, &casualties)).await?);
        let going: BTreeSet<_> = casualties.iter().copied().chain([root]).collect();
        // What stands in the way of any of them should show before the first is deleted.
        let subjects = Vec::from_iter(going.iter().copied());
        for id in subjects.iter().filter(|id| self.owns_object(**id)) {
            self.deleter_for(*id).await?;
        }
        let mut twins = Vec::new();
        if !casualties.is_empty() {
            let batch = self.batch(going.clone(), &subjects, true).await?;
            for id in &subjects {
                let retain = *id == root && replacement.record.retain_on_delete;
                let verdict = self.examine(*id, &batch, retain).await?.map_err(fault_of)?;
                twins.extend(verdict.sharers().iter().chain(verdict.lookalikes()).map(|twin| (*id, *twin)));
                if let Some(keeper) = verdict.keeper() {
                    Error::gather(self.objection_to_keeping(*id, keeper, &going, &record))?;
                }
            }
        }
        let clearing =
            casualties.iter().map(async |id| self.foresee_eviction(*id, &self.eviction_of(*id)).await);
        try_join_all(clearing).await?;
        for id in self.dependants_first(casualties, &going, &twins) {
            let _turn = self.evictions.turn(Some(id)).await;
            self.refresh_late(id).await?;
            if self.is_at_large(id) {
                // The program may have come to it meanwhile.
                Error::gather(self.objection(id, &record))?;
                self.delete_ahead(id, &going, replacement, false).await?;
            }
        }
        self.delete_ahead(root, &going, replacement, replacement.record.retain_on_delete).await
    }

    /// Of each pair of `twins`, the first one's delete may take the object of the second, and so waits for its dependants.
    fn dependants_first(
        &self,
        mut ids: Vec<RecordId>,
        going: &BTreeSet<RecordId>,
        twins: &[(RecordId, RecordId)],
    ) -> Vec<RecordId> {
        let dependants =
            |id| self.evictions.dependants(&self.base, id).iter().copied().filter(|id| going.contains(id));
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
    async fn casualties(&self, root: RecordId, replacement: &Step) -> Attempt<Vec<RecordId>> {
        let mut going = BTreeSet::from([root]);
        let mut candidates: BTreeSet<_> =
            self.evictions.dependants(&self.base, root).iter().copied().collect();
        while let Some(id) = candidates.pop_first() {
            if going.contains(&id) {
                continue;
            }
            // One that the program has moved off `root` may be in the middle of letting go of it.
            drop(self.evictions.turn(Some(id)).await);
            let deleted_already = self.books().ledger.record(id).pending_replacement;
            let is_exposed =
                self.is_at_large(id) && !self.is_spared_by_plan(id, &self.eviction_of(id), replacement);
            if (deleted_already || is_exposed) && self.cannot_outlive(id, &going).await? {
                going.insert(id);
                candidates.extend(self.evictions.dependants(&self.base, id));
            }
        }
        Ok(going.into_iter().filter(|id| *id != root && self.is_at_large(*id)).collect())
    }

    /// Enough of its step to hold it against a plan.
    fn eviction_of(&self, id: RecordId) -> Step {
        let record = self.record(id);
        Step {
            retained: record.retain_on_delete,
            ..Step::new(Op::DeleteReplaced, Some(record.clone()), record)
        }
    }

    /// Whether a record has an object that this run has not brought up to date. It holds during the record's turn.
    fn is_at_large(&self, id: RecordId) -> bool {
        let books = self.books();
        let record = books.ledger.record(id);
        let is_outdated =
            |owner: &Declared| matches!(owner.fate, Fate::UnderWay | Fate::Untargeted | Fate::Failed);
        (record.condemned || books.owner_of(id).is_none_or(is_outdated))
            && !books.ledger.is_removed(id)
            && record.custom
            && !record.external
            && !record.pending_replacement
    }

    async fn cannot_outlive(&self, id: RecordId, going: &BTreeSet<RecordId>) -> Attempt<bool> {
        let (old, probe) = {
            let books = self.books();
            let ledger = &books.ledger;
            let is_going = |target: RecordId| {
                [Some(target), ledger.successor(target)].iter().flatten().any(|id| going.contains(id))
            };
            let is_tied =
                |(edge, target)| matches!(edge, Edge::DeletedWith | Edge::ReplaceWith) && is_going(target);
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
        self.would_be_replaced(&self.stored_driver(id).await?, &old, &probe).await
    }

    pub(crate) async fn would_be_replaced(
        &self,
        driver: &Driver,
        old: &Record,
        probe: &Record,
    ) -> Attempt<bool> {
        let plan = self
            .ask(old.type_token.as_str(), driver.plan(Some(old), probe))
            .await
            .map_err(|fault| fault.map(|error| error.about(&old.urn)))?;
        Ok(change::complete_diff(plan.diff, old, probe).forces_replacement())
    }

    /// Why a dependant may not be taken down. All are asked before the first is deleted.
    fn objection(&self, id: RecordId, root: &Record) -> Option<Error> {
        let (record, fate) = {
            let books = self.books();
            (books.ledger.record(id).clone(), books.owner_of(id).map(|owner| owner.fate.clone()))
        };
        let scope = &self.settings.scope;
        let in_scope = fate != Some(Fate::Untargeted)
            && scope.admits(scope.standing(&[&record.urn], [Standing { targeted: true, excluded: false }]));
        let (obstacle, hint) = if record.condemned {
            return None;
        } else if record.protect {
            (
                "it is protected",
                format!("undo the change, or run purlin state unprotect {}", record.urn.quoted()),
            )
        } else if self.is_still_own(&record) {
            ("it is now shared", "update the stack without this change first".into())
        } else if fate == Some(Fate::Failed) {
            ("it could not be brought up to date", "put that right, and run again".into())
        } else if !in_scope && !record.type_token.is_provider() {
            ("this run leaves it out", format!("add --target-dependents, or include {}", record.urn.quoted()))
        } else {
            return None;
        };
        let message = format!(
            "replacing `{}` means deleting `{}` first, but {obstacle}",
            root.urn.name(),
            record.urn.name()
        );
        Some(Error::new(message).hint(hint))
    }

    /// An object that was last given a value from one of `going` cannot outlive it, whichever record keeps the object.
    fn objection_to_keeping(
        &self,
        id: RecordId,
        keeper: RecordId,
        going: &BTreeSet<RecordId>,
        root: &Record,
    ) -> Option<Error> {
        let is_bound = self.books().ledger.input_sources(id).any(|(_, source)| going.contains(&source));
        let (record, kept) = (self.record(id), self.record(keeper));
        let is_current =
            signs::agree(&record.inputs, &kept.inputs) || written_at(&record) > written_at(&kept);
        if !is_bound || !is_current || going.contains(&keeper) || !self.is_at_large(keeper) {
            return None;
        }
        let message = format!(
            "replacing `{}` means deleting `{}` first, but `{}` holds the same object",
            root.urn.name(),
            record.urn.name(),
            kept.urn.name()
        );
        let hint = format!(
            "first finish an update without this change, or run purlin state delete {}",
            kept.urn.quoted()
        );
        Some(Error::new(message).hint(hint))
    }

    /// What uses the object of a record that is forgotten must still go before it, when its keeper deletes it.
    fn pass_dependants_on(&self, id: RecordId, keeper: RecordId) -> Attempt {
        let (mut books, mut entry) = (self.books(), Vec::new());
        let urn = books.ledger.record(keeper).urn.clone();
        for dependant in self.evictions.dependants(&self.base, id) {
            let mut record = Record::clone(books.ledger.record(*dependant));
            if *dependant != keeper
                && !books.ledger.is_removed(*dependant)
                && !record.later_dependencies.contains(&urn)
            {
                record.later_dependencies.push(urn.clone());
                for (key, _) in books.ledger.input_sources(*dependant).filter(|(_, source)| *source == id) {
                    record.later_property_dependencies.entry(key.clone()).or_default().push(urn.clone());
                }
                entry.push(Effect::Revise(*dependant, record.into()));
            }
        }
        self.commit_in(&mut books, entry)
    }

    async fn delete_ahead(
        &self,
        id: RecordId,
        going: &BTreeSet<RecordId>,
        replacement: &Step,
        retain: bool,
    ) -> Attempt {
        let fixed = match replacement.replacement.as_ref().map(|replacement| &replacement.because) {
            Some(ReplaceReason::Properties(paths)) => paths.clone(),
            _ => Vec::new(),
        };
        let _name = self.lock_for_delete(self.party(id).object, fixed).await;
        let batch = self.batch(going.clone(), &[id], true).await?;
        let verdict = self.examine(id, &batch, retain).await?.map_err(fault_of)?;
        if let Some(keeper) = verdict.keeper() {
            self.pass_dependants_on(id, keeper)?;
        }
        let record = self.record(id);
        // Without a successor, the record must stay for the sake of the edges that lead to it.
        let has_successor = self.books().ledger.successor(id).is_some();
        let may_go = has_successor && !self.still_serves_objects(id);
        let is_handed_over = self.is_handed_over(&self.books(), id);
        let effect = if may_go { Effect::Remove(id) } else { emptying(id, &record) };
        let step = Step {
            replacement: if record.condemned {
                self.books().replacement_of(id)
            } else {
                replacement.replacement.clone()
            },
            retained: retain || record.retain_on_delete || is_handed_over,
            ..Step::new(Op::DeleteReplaced, Some(record.clone()), record)
        };
        self.delete(Deletion { id, step, verdict, effect }).await
    }
}

fn fault_of(Obstacle(error): Obstacle) -> Fault {
    error.map_or(Fault::Stopped, Fault::Error)
}

/// The record with every input unknown that comes from a resource that is going.
pub(crate) fn probe_of(old: &Record, is_going: impl Fn(&Urn) -> bool) -> Record {
    let mut probe = old.clone();
    for (key, _) in old.input_sources().filter(|(_, source)| is_going(source)) {
        if let Some(value) = probe.inputs.get_mut(key) {
            *value = Value::unknown();
        }
    }
    probe
}
