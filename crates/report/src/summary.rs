//! What opens and closes a report in text.

use purlin_core::count_of;
use purlin_core::step::{Op, Step};

use crate::tally::Tally;
use crate::text::{self, Tone, headed, one_line};
use crate::{Conclusion, Display, diagnostics, diff, labels, policy};

/// How many losses or errors are listed.
const MAX_LISTED: usize = 20;

pub fn opening(display: &Display) -> Vec<String> {
    let mut lines = vec![display.palette.paint(Tone::Heading, &format!("{}:", display.title))];
    if display.show_config && !display.config.is_empty() {
        let config = display.config.iter().map(|(key, value)| one_line(&format!("{key}: {value}")));
        lines.extend(section(display, "Configuration:", config.collect()));
        lines.push(String::new());
    }
    lines
}

pub fn closing(tally: &Tally, conclusion: &Conclusion, display: &Display) -> Vec<String> {
    let is_complete = conclusion.succeeded || tally.errors().next().is_none() && tally.audit.blocking() > 0;
    let mut lines = section(display, "Policies:", policy::lines(&tally.audit, is_complete, display.palette));
    lines.extend(section(display, "Outputs:", outputs(tally, display)));
    // After a failure, a preview's counts would pass for a plan.
    if conclusion.succeeded || !display.preview {
        lines.extend(section(display, "Resources:", counts(tally, conclusion, display)));
    }
    if !display.preview {
        let seconds = tally.began.elapsed().as_secs_f64().ceil() as u64;
        let took = if seconds < 10 { format!("{seconds}s") } else { text::duration(tally.began.elapsed()) };
        let heading = display.palette.paint(Tone::Heading, "Duration:");
        lines.extend([String::new(), format!("{heading} {took}")]);
    } else if conclusion.succeeded {
        lines.extend(losses(tally, display));
    }
    lines.push(String::new());
    lines
}

/// The first line of each, for a log in which they have scrolled away.
pub fn errors(tally: &Tally, display: &Display) -> Vec<String> {
    let first_line = |error| diagnostics::statement(error).lines().next().unwrap_or_default().to_owned();
    let more = text::and_more(tally.errors().count(), MAX_LISTED);
    section(display, "Errors:", tally.errors().take(MAX_LISTED).map(first_line).chain(more).collect())
}

fn section(display: &Display, heading: &str, body: Vec<String>) -> Vec<String> {
    if body.is_empty() {
        return body;
    }
    [vec![String::new()], headed(display.palette.paint(Tone::Heading, heading), body)].concat()
}

/// A preview shows what will change, and an update shows all that there is.
fn outputs(tally: &Tally, display: &Display) -> Vec<String> {
    let Some((outputs, changes)) = tally.outputs.as_ref().filter(|_| !display.suppress_outputs) else {
        return Vec::new();
    };
    if display.preview {
        return diff::of_changes(changes, display.palette);
    }
    outputs.iter().flat_map(|(key, value)| diff::labelled(key, value)).collect()
}

/// The counts use Pulumi's words, because scripts match them.
fn counts(tally: &Tally, conclusion: &Conclusion, display: &Display) -> Vec<String> {
    let changes: Vec<_> = conclusion.counts.iter().filter(|(op, _)| op.is_change()).collect();
    let describe = |(op, count): &(&Op, &usize)| {
        let (symbol, tone) = labels::symbol(**op);
        display.palette.paint(tone, &format!("{symbol}{}", labels::counted(**op, **count, display.preview)))
    };
    let mut lines: Vec<_> = changes.iter().map(describe).collect();
    let total =
        (changes.len() > 1).then(|| count_of(changes.iter().map(|(_, count)| **count).sum(), "change"));
    let unchanged = conclusion.counts.get(&Op::Same).map(|count| format!("{count} unchanged"));
    let totals = Vec::from_iter(total.into_iter().chain(unchanged));
    if !totals.is_empty() {
        lines.push(totals.join(". "));
    }
    let failed = tally.failed_count();
    lines.extend((failed > 0).then(|| display.palette.paint(Tone::Alarm, &format!("{failed} errored"))));
    lines
}

pub fn destroys(step: &Step) -> bool {
    let ends_object = match step.op {
        Op::Delete => !step.retained,
        Op::DeleteReplaced => !step.retained && step.replacement.is_none(),
        Op::Replace | Op::ImportReplacement => step
            .old
            .as_ref()
            .is_some_and(|old| !old.external && !old.retain_on_delete && !step.record.retain_on_delete),
        _ => false,
    };
    ends_object && step.record.has_object() && !labels::is_gone(step)
}

/// The objects that an update would destroy, said once more right above the question.
fn losses(tally: &Tally, display: &Display) -> Vec<String> {
    let mut steps = Vec::from_iter(tally.steps().filter(|step| destroys(step)));
    if steps.is_empty() {
        return Vec::new();
    }
    steps.sort_by_key(|step| step.urn().name());
    let describe = |step: &&Step| {
        let (symbol, tone) = labels::symbol(step.op);
        let mut line = display.palette.paint(tone, &format!("{symbol} {}", display.name_of(step)));
        if let Some(replacement) = &step.replacement {
            line += &format!(": {}", one_line(&replacement.because.to_string()));
        }
        line
    };
    let heading = format!("This destroys {}:", count_of(steps.len(), "existing object"));
    let listed = steps.iter().take(MAX_LISTED).map(describe).chain(text::and_more(steps.len(), MAX_LISTED));
    [vec![String::new()], headed(display.palette.paint(Tone::Alarm, &heading), listed)].concat()
}
