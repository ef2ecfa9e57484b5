//! The steps that are shown for a resource's views.

use std::collections::HashMap;
use std::sync::Arc;

use purlin_core::step::{Op, Step};
use purlin_core::view::{View, ViewStep};
use purlin_planner::differences;

/// One for each view that the resource has or had. `published` is what its provider said during the step.
pub(super) fn steps_beside(step: &Step, published: Vec<ViewStep>) -> Vec<Step> {
    let owner = &step.record;
    let record_of = |view: &View| Arc::new(view.as_record(owner));
    let before = step.old.iter().filter(|_| step.op != Op::Replace).flat_map(|old| &old.views);
    let mut before = HashMap::<_, _>::from_iter(before.map(|view| (view.key(), view)));
    let ops = HashMap::<_, _>::from_iter(published.iter().map(|ViewStep { op, view }| (view.key(), *op)));
    let usual = match step.op {
        Op::Delete | Op::DeleteReplaced => Op::Delete,
        _ => Op::Same,
    };
    let mut steps = Vec::new();
    for view in &owner.views {
        let (old, op) = (before.remove(&view.key()), ops.get(&view.key()).copied().unwrap_or(usual));
        let mut shown = Step::new(op, old.map(record_of), record_of(view));
        shown.retained = step.retained;
        if let (Some(old), Op::Update | Op::Replace) = (old, op) {
            shown.changes = differences::between(&old.inputs, &view.inputs);
        }
        steps.push(shown);
    }
    let gone = published.iter().filter_map(|step| before.remove(&step.view.key()));
    steps.extend(gone.map(|view| Step::new(Op::Delete, Some(record_of(view)), record_of(view))));
    steps
}
