//! The words and symbols for steps.

use std::time::Duration;

use purlin_core::PropertyPath;
use purlin_core::calls::Call;
use purlin_core::schema::short_token;
use purlin_core::step::{Counts, Op, ReplaceOrder, Step};

use crate::Display;
use crate::text::{self, Tone, one_line};

/// How many calls one line names.
const MAX_CALLS: usize = 5;

#[derive(Clone, Copy, PartialEq)]
pub enum Stage {
    Planned,
    Running,
    Done,
    Failed,
}

impl Display {
    pub(crate) fn stage_after(&self, succeeded: bool) -> Stage {
        match (succeeded, self.preview) {
            (false, _) => Stage::Failed,
            (true, true) => Stage::Planned,
            (true, false) => Stage::Done,
        }
    }

    /// Whether a step is worth a line.
    pub(crate) fn shows(&self, step: &Step) -> bool {
        match step.op {
            _ if step.is_hidden() => false,
            Op::Same => self.show_sames || !quiet_changes(step).is_empty(),
            Op::Read => self.show_reads || self.show_ownership && step.record.ownership().is_some(),
            Op::Refresh => is_gone(step) || !step.changes.is_empty(),
            // In a preview, the replacement itself says all that there is to say.
            Op::DeleteReplaced => !self.preview || self.show_replacement_steps || step.replacement.is_none(),
            _ => true,
        }
    }

    pub(crate) fn name_of(&self, step: &Step) -> String {
        one_line(if self.show_urns { step.urn().as_str() } else { step.urn().name() })
    }
}

/// Such as `db (create, 2m10s), cache (plan, 12s)`. `None` if there are none.
pub fn describe_calls(calls: &[Call]) -> Option<String> {
    let describe = |call: &Call| format!("{} ({}, {})", one_line(&call.about), call.method, age_of(call));
    let named = calls.iter().take(MAX_CALLS).map(describe).chain(text::and_more(calls.len(), MAX_CALLS));
    (!calls.is_empty()).then(|| Vec::from_iter(named).join(", "))
}

pub fn heartbeat(calls: &[Call]) -> String {
    let waiting = describe_calls(calls).map(|calls| format!("Still waiting for {calls}"));
    waiting.unwrap_or_else(|| "Still running, and waiting for no provider".into())
}

pub fn age_of(call: &Call) -> String {
    text::duration(Duration::from_secs(call.seconds))
}

/// Whether a refresh found that the object no longer exists.
pub fn is_gone(step: &Step) -> bool {
    step.old.is_none() && matches!(step.op, Op::Refresh | Op::Delete)
}

pub fn short_type(step: &Step) -> String {
    one_line(&short_token(step.record.type_token.as_str()))
}

pub fn symbol(op: Op) -> (&'static str, Tone) {
    match op {
        Op::Create => ("+ ", Tone::Added),
        Op::Update | Op::Refresh => ("~ ", Tone::Changed),
        Op::Delete => ("- ", Tone::Alarm),
        Op::Replace => ("+-", Tone::Replaced),
        Op::DeleteReplaced => ("--", Tone::Removed),
        Op::Import => ("= ", Tone::Added),
        Op::ImportReplacement => ("=>", Tone::Replaced),
        Op::Read => ("> ", Tone::Faint),
        Op::Discard => ("< ", Tone::Faint),
        Op::Same => ("  ", Tone::Faint),
    }
}

/// Such as `2 to create, 1 to update`. Empty if nothing changes.
pub fn brief_counts(counts: &Counts, preview: bool) -> String {
    let changes = counts.iter().filter(|(op, _)| op.is_change());
    Vec::from_iter(changes.map(|(op, count)| counted(*op, *count, preview))).join(", ")
}

/// Such as `2 to create` or `2 created`.
pub fn counted(op: Op, count: usize, preview: bool) -> String {
    let [planned, _, done] = verbs(op);
    if preview { format!("{count} to {planned}") } else { format!("{count} {done}") }
}

/// The verb as planned, under way, and done.
pub fn verbs(op: Op) -> [&'static str; 3] {
    match op {
        Op::Create => ["create", "creating", "created"],
        Op::Update => ["update", "updating", "updated"],
        Op::Delete => ["delete", "deleting", "deleted"],
        Op::Replace => ["replace", "replacing", "replaced"],
        Op::DeleteReplaced => ["delete original", "deleting original", "deleted original"],
        Op::Import => ["import", "importing", "imported"],
        Op::ImportReplacement => ["import replacement", "importing replacement", "imported replacement"],
        Op::Read => ["read", "reading", "read"],
        Op::Discard => ["discard", "discarding", "discarded"],
        Op::Refresh => ["refresh", "refreshing", "refreshed"],
        Op::Same => ["unchanged"; 3],
    }
}

pub fn status(step: &Step, stage: Stage) -> (String, Tone) {
    let [planned, running, done] = verbs(step.op);
    match stage {
        Stage::Planned => (planned.into(), symbol(step.op).1),
        Stage::Running => (running.into(), symbol(step.op).1),
        Stage::Done => (done.into(), symbol(step.op).1),
        Stage::Failed => (format!("{running} failed"), Tone::Alarm),
    }
}

/// What is worth knowing about a step besides its diff.
pub fn notes(step: &Step, display: &Display) -> Vec<String> {
    let ownership = step.record.ownership().filter(|_| display.show_ownership || step.record.external);
    let mut notes = Vec::from_iter(ownership.map(str::to_owned).into_iter().chain(quiet_changes(step)));
    let is_new = matches!(step.op, Op::Create | Op::Import);
    let is_changed = |path: &PropertyPath| step.changes.iter().any(|change| change.path.overlaps(path));
    let shown = step.type_defaults.iter().filter(|path| is_new || is_changed(path));
    let defaults = Vec::from_iter(shown.map(ToString::to_string));
    notes.extend((!defaults.is_empty()).then(|| format!("defaults: {}", defaults.join(", "))));
    if let Some(replacement) = step.replacement.as_ref()
        && step.op != Op::DeleteReplaced
    {
        notes.push(replacement.because.to_string());
        if replacement.order == ReplaceOrder::DeleteFirst {
            notes.push("the old one is deleted first".into());
        }
    }
    notes.extend(step.retained.then(|| "the object is retained".into()));
    notes.extend(is_gone(step).then(|| "it no longer exists".into()));
    notes.iter().map(|note| one_line(note)).collect()
}

/// Changes to a record that touch no object.
fn quiet_changes(step: &Step) -> Vec<String> {
    let Some(old) = &step.old else { return Vec::new() };
    let protection = (old.protect != step.record.protect)
        .then(|| if old.protect { "no longer protected" } else { "now protected" }.into());
    let renamed = (old.urn.name() != step.urn().name()).then(|| format!("was named {}", old.urn.name()));
    protection.into_iter().chain(renamed).collect()
}
