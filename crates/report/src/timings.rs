//! `--timings`.

use std::time::Duration;

use purlin_core::count_of;
use purlin_core::schema::short_token;
use purlin_core::timings::{Link, Timings, Usage};

use crate::text::{one_line, table};

const MOST_LINKS: usize = 12;

/// `stages` are the parts outside the engine, such as reading and saving the state.
pub fn render(title: &str, timings: &Timings, stages: &[(&str, Duration)]) -> String {
    let total = timings.total + stages.iter().map(|(_, took)| *took).sum::<Duration>();
    let row = |name: &str, took: Duration, note: String| vec![format!("    {name}"), seconds(took), note];
    let used = |name: &str, usage: &Usage, noun: &str| {
        (usage.count > 0).then(|| row(name, usage.busy, count_of(usage.count, noun)))
    };
    let mut rows = Vec::new();
    if !timings.program.is_zero() {
        let alone = format!("{} of it by itself", seconds(timings.program_alone));
        rows.push(row("program", timings.program, alone));
    }
    for (package, usage) in &timings.providers {
        rows.extend(used(&format!("provider {}", one_line(package)), usage, "call"));
    }
    rows.extend(used("queue for a call", &timings.queue, "wait"));
    rows.extend(used("state: journal", &timings.journal, "wait"));
    rows.extend(stages.iter().map(|(name, took)| row(name, *took, String::new())));

    let mut lines = vec![format!("Timings of the {title}: {}. The parts overlap.", seconds(total))];
    lines.extend(table(&rows));
    lines.extend(chain(&timings.chain));
    lines.join("\n") + "\n"
}

fn chain(links: &[Link]) -> Vec<String> {
    let mut shown = Vec::from_iter(links.iter().filter(|link| !link.urn.is_root()));
    let length = shown.len();
    shown.sort_by_key(|link| std::cmp::Reverse(link.took));
    shown.truncate(MOST_LINKS);
    shown.sort_by_key(|link| link.began);
    let heading = match length {
        0 => return Vec::new(),
        1..=MOST_LINKS => "The chain that ended last:".to_owned(),
        _ => format!("The slowest {MOST_LINKS} of the {length} in the chain that ended last:"),
    };
    let row = |Link { urn, outcome, began, took }: &Link| {
        let (name, type_name) = (one_line(urn.name()), one_line(&short_token(urn.type_name())));
        let start = format!("from {}", seconds(*began));
        vec![format!("    {name}"), type_name, (*outcome).into(), seconds(*took), start]
    };
    [heading].into_iter().chain(table(&Vec::from_iter(shown.into_iter().map(row)))).collect()
}

fn seconds(duration: Duration) -> String {
    format!("{:.2}s", duration.as_secs_f64())
}
