//! What must hold after a run that exits with 0. It is judged by the cloud, the state and the steps that were shown.

use std::collections::BTreeMap;

use purlin_core::record::Activity;
use purlin_core::step::{Op, ReplaceReason, Step};
use purlin_core::{Record, Snapshot};
use purlin_engine::{EngineOptions, Operation, Outcome};

use crate::cloud::{Real, handle_in};
use crate::world::Facts;

/// The world as a run found it.
pub struct Before {
    state: Snapshot,
    objects: BTreeMap<String, Real>,
    /// It is to delete all that is not declared.
    is_whole: bool,
    is_refresh: bool,
}

fn is_managed(record: &Record) -> bool {
    record.has_object() && !record.external && !record.pending_replacement
}

fn is_doubted(state: &Snapshot, record: &Record) -> bool {
    let mut doubts = state.pending.iter().filter(|operation| operation.activity != Activity::Creating);
    doubts.any(|operation| handle_in(&operation.record) == handle_in(record))
}

impl Before {
    pub fn new(facts: &Facts, operation: &Operation, EngineOptions { scope, .. }: &EngineOptions) -> Self {
        let is_refresh = matches!(operation, Operation::Refresh(_) | Operation::Import(_));
        Self {
            state: facts.state.clone(),
            objects: facts.cloud.objects.clone(),
            is_whole: !is_refresh
                && scope.targets.is_empty()
                && scope.excludes.is_empty()
                && !scope.exclude_protected,
            is_refresh,
        }
    }

    /// Returns the promises that are broken.
    pub fn check_success(&self, facts: &Facts, outcome: &Outcome) -> Vec<String> {
        let records = outcome.snapshot.records.iter().filter(|record| is_managed(record));
        let staying = records.filter_map(|record| self.check_record(facts, outcome, record));
        staying.chain(facts.steps.iter().filter_map(|step| self.check_step(facts, step))).collect()
    }

    /// A declared object exists with the data that it had, unless its replacement was shown.
    fn check_record(&self, facts: &Facts, outcome: &Outcome, record: &Record) -> Option<String> {
        let (name, handle) = (record.urn.name(), handle_in(record)?);
        if record.condemned || !outcome.declared.contains(&record.urn) {
            let is_named = facts.warnings.iter().any(|warning| warning.contains(&format!("`{name}`")));
            let is_kept_for_another = facts.warnings.iter().any(|warning| warning.contains(" is kept"));
            let is_excused = !self.is_whole || is_named || is_kept_for_another;
            return (!is_excused)
                .then(|| format!("{name} was dropped, and is neither gone nor named as kept"));
        }
        let Some(real) = facts.cloud.objects.get(handle) else {
            let was_so = !self.objects.contains_key(handle)
                && (facts.cloud.vanished.contains(handle) || is_doubted(&outcome.snapshot, record));
            return (!was_so).then(|| format!("{name} is declared, and its object is gone"));
        };
        let is_shown = |step: &Step| step.urn() == &record.urn && matches!(step.op, Op::Create | Op::Replace);
        let has_lost_data =
            self.objects.get(handle).is_some_and(|old| old.serial != real.serial && !old.is_released);
        (has_lost_data && !facts.steps.iter().any(is_shown))
            .then(|| format!("{name} has lost its data unseen"))
    }

    fn check_step(&self, facts: &Facts, step: &Step) -> Option<String> {
        let (record, name) = (&step.record, step.urn().name());
        let handle = handle_in(record).filter(|_| is_managed(record) && !self.is_refresh)?;
        match step.op {
            Op::Delete | Op::DeleteReplaced if !step.retained && record.deleted_with.is_none() => {
                let (then, now) = self.objects.get(handle).zip(facts.cloud.objects.get(handle))?;
                (then.serial == now.serial && !then.is_released)
                    .then(|| format!("{name} is shown as deleted, and exists"))
            }
            Op::Replace if matches!(step.replacement.as_ref()?.because, ReplaceReason::Properties(_)) => {
                // An original that its replacement has overwritten is no longer there to take back.
                if step.old.as_deref().and_then(handle_in) == Some(handle) {
                    return None;
                }
                let region = &facts.cloud.objects.get(handle)?.region;
                let is_original = |old: &Record| {
                    let real = handle_in(old).and_then(|handle| self.objects.get(handle));
                    let is_whole =
                        real.is_some_and(|real| real.inputs == old.inputs && real.region == *region);
                    let was_evicted =
                        facts.steps.iter().take_while(|other| !std::ptr::eq(*other, step)).any(|other| {
                            other.op == Op::DeleteReplaced && handle_in(&other.record) == handle_in(old)
                        });
                    (old.condemned && old.urn == record.urn && old.inputs == record.inputs && is_managed(old))
                        && (is_whole && !was_evicted && !old.tainted && old.deleted_with.is_none())
                        && !is_doubted(&self.state, old)
                };
                self.state
                    .records
                    .iter()
                    .any(|old| is_original(old))
                    .then(|| format!("{name} is made anew, and not taken back"))
            }
            _ => None,
        }
    }
}
