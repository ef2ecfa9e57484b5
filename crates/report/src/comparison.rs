//! What differs between two versions of a stack, as text or JSON.

use std::collections::BTreeMap;

use purlin_core::json::{self, Secrets};
use purlin_core::redact::MASK;
use purlin_core::step::{Op, PropertyChange};
use purlin_core::{Result, Value};
use purlin_planner::comparison::{Comparison, ResourceChange, Verdict, is_undecided};
use serde_json::{Value as Json, json};

use crate::text::{Palette, Tone, headed, indented, one_line};
use crate::{diff, labels};

const UNDECIDED: &str = "undecided";

/// Whatever is marked as secret is masked.
pub struct Report<'a> {
    pub from: usize,
    /// `None` is the present state.
    pub to: Option<usize>,
    pub comparison: &'a Comparison,
    pub config: &'a [PropertyChange],
}

impl Report<'_> {
    pub fn to_json(&self) -> Result<Json> {
        let Comparison { resources, unchanged, outputs, pending } = self.comparison;
        Ok(json!({
            "from": self.from,
            "to": self.to,
            "resources": resources.iter().map(resource_json).collect::<Result<Vec<_>>>()?,
            "unchanged": unchanged,
            "outputs": changes_json(outputs)?,
            "config": changes_json(self.config)?,
            "pendingOperations": changes_json(pending)?,
        }))
    }

    pub fn to_text(&self, palette: Palette, show_urns: bool) -> String {
        let Comparison { resources, outputs, pending, .. } = self.comparison;
        let to = self.to.map_or("the present state".into(), |to| format!("version {to}"));
        let mut lines = vec![palette.paint(Tone::Heading, &format!("From version {} to {to}:", self.from))];
        let sections = [
            ("Configuration:", change_lines(self.config, palette)),
            ("Resources:", resources.iter().flat_map(|it| resource_lines(it, palette, show_urns)).collect()),
            ("Outputs:", change_lines(outputs, palette)),
            ("Pending operations:", change_lines(pending, palette)),
        ];
        let is_same = sections.iter().all(|(_, body)| body.is_empty());
        for (heading, body) in sections.into_iter().filter(|(_, body)| !body.is_empty()) {
            lines.push(String::new());
            lines.extend(headed(palette.paint(Tone::Heading, heading), body));
        }
        lines.extend([String::new(), if is_same { "No differences".into() } else { self.counts() }]);
        lines.join("\n")
    }

    fn counts(&self) -> String {
        let mut counts = BTreeMap::new();
        for change in self.comparison.resources.iter() {
            *counts.entry(change.verdict).or_insert(0) += 1;
        }
        let counts = counts.into_iter().map(|(verdict, count)| format!("{count} {}", name(verdict)));
        counts.chain([format!("{} unchanged", self.comparison.unchanged)]).collect::<Vec<_>>().join(", ")
    }
}

fn name(verdict: Verdict) -> &'static str {
    match verdict {
        Verdict::Added => "added",
        Verdict::Changed => "changed",
        Verdict::Renamed => "renamed",
        Verdict::Replaced => "replaced",
        Verdict::Removed => "removed",
        Verdict::Undecided => UNDECIDED,
    }
}

fn symbol(verdict: Verdict) -> (&'static str, Tone) {
    match verdict {
        Verdict::Added => labels::symbol(Op::Create),
        Verdict::Changed | Verdict::Renamed => labels::symbol(Op::Update),
        Verdict::Replaced => labels::symbol(Op::Replace),
        Verdict::Removed => labels::symbol(Op::Delete),
        Verdict::Undecided => ("? ", Tone::Faint),
    }
}

pub fn resource_lines(change: &ResourceChange, palette: Palette, show_urns: bool) -> Vec<String> {
    let ResourceChange { verdict, record, old, inputs, outputs, options } = change;
    let mut notes = Vec::new();
    if let Some(old) = old.as_ref().filter(|old| old.urn != record.urn) {
        let name_says_all = !show_urns && old.urn.qualified_type() == record.urn.qualified_type();
        notes.push(format!("was {}", if name_says_all { old.urn.name() } else { old.urn.as_str() }));
    }
    match (old, record.stored_id()) {
        (Some(old), id) if old.id != record.id => {
            notes.push(format!("id {} => {}", old.stored_id().unwrap_or_default(), id.unwrap_or_default()))
        }
        (None, Some(id)) if record.has_object() => notes.push(format!("id {id}")),
        _ => {}
    }
    notes.extend(record.condemned.then(|| "replaced, and not yet deleted".into()));
    let notes = if notes.is_empty() { String::new() } else { format!(" ({})", notes.join("; ")) };
    let (symbol, tone) = symbol(*verdict);
    let label = if show_urns { record.urn.as_str() } else { record.urn.name() };
    let headline = format!("{symbol} {} {label} {}{notes}", record.type_token, name(*verdict));

    // Most outputs only repeat an input.
    let outputs: Vec<_> = outputs.iter().filter(|output| !inputs.contains(output)).cloned().collect();
    let mut lines = vec![palette.paint(tone, &one_line(&headline))];
    for (heading, changes) in [("inputs:", inputs), ("outputs:", &outputs), ("options:", options)] {
        if !changes.is_empty() {
            lines.extend(indented(headed(heading.to_owned(), change_lines(changes, palette))));
        }
    }
    lines
}

fn change_lines(changes: &[PropertyChange], palette: Palette) -> Vec<String> {
    let lines = |change: &PropertyChange| {
        if is_undecided(change) {
            let line = format!("? {}: {MASK}, not compared", one_line(&change.path.to_string()));
            return vec![palette.paint(Tone::Faint, &line)];
        }
        let [old, new] = [&change.old, &change.new].map(|side| side.clone().map(masked));
        diff::of_changes(&[PropertyChange { old, new, ..change.clone() }], palette)
    };
    changes.iter().flat_map(lines).collect()
}

/// Removes the content of secrets, which the diff's renderer might otherwise print.
fn masked(mut value: Value) -> Value {
    value.walk_mut(&mut |value| {
        if value.secret {
            *value = Value::from(MASK).secret_if(true);
        }
    });
    value
}

pub fn resource_json(change: &ResourceChange) -> Result<Json> {
    let ResourceChange { verdict, record, old, inputs, outputs, options } = change;
    Ok(json!({
        "change": name(*verdict),
        "urn": record.urn.as_str(),
        "type": record.type_token.as_str(),
        "id": record.stored_id(),
        "delete": record.condemned,
        "oldUrn": old.as_ref().map(|old| old.urn.as_str()),
        "oldId": old.as_ref().and_then(|old| old.stored_id()),
        "inputs": changes_json(inputs)?,
        "outputs": changes_json(outputs)?,
        "options": changes_json(options)?,
    }))
}

fn changes_json(changes: &[PropertyChange]) -> Result<Vec<Json>> {
    let describe = |change: &PropertyChange| {
        let word = match (&change.old, &change.new) {
            (None, _) => name(Verdict::Added),
            (_, None) => name(Verdict::Removed),
            _ if is_undecided(change) => UNDECIDED,
            _ => name(Verdict::Changed),
        };
        let mut described = json!({ "path": change.path.to_string(), "change": word });
        for (key, side) in [("old", &change.old), ("new", &change.new)] {
            if let Some(value) = side {
                described[key] = json::encode(value, Secrets::Masked)?;
            }
        }
        Ok(described)
    };
    changes.iter().map(describe).collect()
}
