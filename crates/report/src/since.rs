//! What differs between one preview of a watch and the next.

use std::collections::HashMap;

use purlin_core::step::{Op, Step};
use purlin_core::{Events, Urn};
use purlin_planner::differences;
use purlin_planner::plan_constraint::{Basis, Planned};

use crate::text::{Palette, Tone, headed, one_line};
use crate::{Display, diff, labels};

/// `events` masks the secrets.
pub fn describe(last: &[Planned], now: &[Planned], events: &Events, palette: Palette) -> String {
    let (earlier, current) = (changes_in(last), changes_in(now));
    let headline = |step: &Step, words: &str| {
        let ((symbol, tone), name) = (labels::symbol(step.op), step.urn().name());
        let line = format!("{symbol} {} {name} {words} {}", step.record.type_token, step.op.participle());
        palette.paint(tone, &one_line(&events.redact(&line)))
    };
    let mut lines = Vec::new();
    for planned in now.iter().filter(|planned| is_shown(planned)) {
        let step = &planned.step;
        let Some(before) = earlier.get(step.urn()).filter(|before| before.step.op == step.op) else {
            let body = diff::of_step(&events.masked(step.clone()), &Display::for_review(palette));
            lines.extend(headed(headline(step, "is now to be"), body));
            continue;
        };
        // A provider generates other names in each preview, so what counts is what the program gave.
        let (Basis::Given { inputs: old, .. }, Basis::Given { inputs: new, .. }) =
            (&before.basis, &planned.basis)
        else {
            continue;
        };
        let mut changes = differences::between(old, new);
        changes.retain(|change| change.old != change.new);
        if !changes.is_empty() {
            let body = diff::of_changes(&events.masked_changes(changes), palette);
            lines.extend(headed(headline(step, "is still to be"), body));
        }
    }
    let dropped =
        last.iter().filter(|planned| is_shown(planned) && !current.contains_key(planned.step.urn()));
    lines.extend(dropped.map(|planned| headline(&planned.step, "is no longer to be")));
    if lines.is_empty() {
        return "No resource differs from the last preview.".into();
    }
    headed(palette.paint(Tone::Heading, "Since the last preview:"), lines).join("\n")
}

fn is_shown(Planned { step, .. }: &Planned) -> bool {
    step.op.is_change() && step.op != Op::DeleteReplaced && !step.is_hidden()
}

fn changes_in(plan: &[Planned]) -> HashMap<&Urn, &Planned> {
    plan.iter().filter(|planned| is_shown(planned)).map(|planned| (planned.step.urn(), planned)).collect()
}
