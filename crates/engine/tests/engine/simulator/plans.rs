//! Runs under a plan: of the program that was previewed, or of whatever it has become since.

use std::sync::Arc;

use purlin_core::Record;
use purlin_core::step::Op;
use purlin_engine::{EngineOptions, Operation, Outcome};
use purlin_planner::plan_constraint::{Basis, PlanConstraint, Planned};

use crate::cloud::handle_in;
use crate::world::World;

/// `None` if the preview fails.
pub fn make(world: &World, operation: &Operation, options: &EngineOptions) -> Option<Vec<Planned>> {
    let outcome =
        world.preview_with(operation.clone(), EngineOptions { makes_plan: true, ..options.clone() });
    outcome.failure.is_none().then_some(outcome.planned)
}

pub fn held_to(plan: &[Planned], options: EngineOptions) -> EngineOptions {
    EngineOptions {
        plan_constraint: Some(Arc::new(PlanConstraint::new(plan.to_vec(), Default::default()))),
        ..options
    }
}

/// A provider whose own settings were unknown could not say what a change would take, and the plan says so.
pub fn is_complete(plan: &[Planned]) -> bool {
    plan.iter().all(|planned| matches!(planned.basis, Basis::Given { is_checked: true, .. }))
}

pub fn check_not_refused(world: &World, outcome: &Outcome) {
    let facts = world.facts();
    // Reads may prove in the preview what they cannot once a create has overwritten the object. The plan then saves it.
    let is_saved = !world.has_table()
        && !facts.cloud.overwritten_unseen.is_empty()
        && facts.errors.iter().all(|error| error.ends_with("the plan retains its object"));
    assert!(
        !outcome.has_deviated || is_saved,
        "an unchanged program is refused: {}",
        facts.errors.join("; ")
    );
}

/// Goes by what reached the cloud, and not by the engine's own check.
pub fn check_mutations(world: &World, plan: &[Planned]) {
    let facts = world.facts();
    for (verb, record) in &facts.mutations {
        let is_planned = |Planned { step, .. }: &Planned| {
            let (old, new) = (step.old.as_deref(), &step.record);
            let has_its_inputs = || {
                let agrees = |key: &&str| {
                    let planned = new.inputs.get(key);
                    planned.is_some_and(|value| value.is_unknown()) || planned == record.inputs.get(key)
                };
                // An ignored size is the old one in an update, and the program's in a replacement.
                let size = (record.ignore_changes.is_empty()).then_some("size");
                new.urn == record.urn
                    && ["fixed", "key", "bound", "uses"].into_iter().chain(size).all(|key| agrees(&key))
            };
            match (*verb, step.op) {
                ("create", Op::Create | Op::Replace) | ("update", Op::Update | Op::Replace) => {
                    has_its_inputs()
                }
                // An object that was due to be deleted is taken back, once the inputs are known to fit it.
                ("update", Op::Create) => {
                    let is_its_object = |other: &Planned| {
                        other.step.op == Op::DeleteReplaced && other.step.record.type_token == new.type_token
                    };
                    let is_left_out = |old: &Arc<Record>| old.condemned && old.type_token == new.type_token;
                    has_its_inputs()
                        && (plan.iter().any(is_its_object)
                            || facts.witness.base().records.iter().any(is_left_out))
                }
                ("delete", Op::Delete | Op::DeleteReplaced | Op::Replace | Op::ImportReplacement) => {
                    // An orphan that fills a gap is shown as what is deleted, beside the record that the state had.
                    let is_adopted = old.is_some_and(|old| old.pending_replacement);
                    !step.retained
                        && old
                            .into_iter()
                            .chain(is_adopted.then_some(&**new))
                            .any(|old| handle_in(old) == handle_in(record))
                }
                _ => false,
            }
        };
        assert!(plan.iter().any(is_planned), "the plan has no {verb} of {}", record.urn.name());
    }
}
