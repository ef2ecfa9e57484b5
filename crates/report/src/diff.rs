//! Changed properties, one line each, with line diffs inside long strings.

use std::time::Duration;

use purlin_core::asset::{ArchiveSource, AssetSource};
use purlin_core::step::{Op, PropertyChange, Step};
use purlin_core::{Kind, Properties, PropertyPath, Value, count_of, json};
use similar::{ChangeTag, TextDiff};

use crate::Display;
use crate::text::{Palette, Tone, and_more, headed, one_line};

/// A value wider than this gets lines of its own.
const WIDTH: usize = 72;
const CONTEXT_LINES: usize = 2;
const CONTEXT_CHARS: usize = 24;
const MOST_NAMED: usize = 6;

/// Such as `[diff: +size, ~tags.owner]`.
pub fn brief(step: &Step) -> Option<String> {
    let name = |change: &PropertyChange| format!("{}{}", mark(change).0, one_line(&change.path.to_string()));
    let named = step.changes.iter().take(MOST_NAMED).map(name);
    let items = Vec::from_iter(named.chain(and_more(step.changes.len(), MOST_NAMED)));
    (!items.is_empty()).then(|| format!("[diff: {}]", items.join(", ")))
}

pub fn of_step(step: &Step, display: &Display) -> Vec<String> {
    let whole = |properties: &Properties, as_new: bool| -> Vec<PropertyChange> {
        let visible = properties.iter().filter(|(key, value)| !key.starts_with("__") && !value.is_null());
        let change = |(key, value): (&String, &Value)| {
            let (old, new) = ((!as_new).then(|| value.clone()), as_new.then(|| value.clone()));
            PropertyChange { path: PropertyPath::key(key), old, new, forces_replacement: false }
        };
        visible.map(change).collect()
    };
    let marking_defaults = |changes: &[PropertyChange]| {
        let describe = |change| {
            let mut lines = of_change(change, display.palette);
            if let Some(note) = origin(change, step) {
                lines[0] += &display.palette.paint(Tone::Faint, &format!("  ({note})"));
            }
            lines
        };
        changes.iter().flat_map(describe).collect()
    };
    match step.op {
        Op::Create | Op::Import if display.full_diffs => {
            let mut shown = step.record.inputs.clone();
            let defaults = step.defaults.iter().filter_map(|key| step.record.outputs.get_key_value(key));
            shown.extend(defaults.map(|(key, value)| (key.clone(), value.clone())));
            marking_defaults(&whole(&shown, true))
        }
        Op::Delete if display.full_diffs => of_changes(&whole(&step.record.inputs, false), display.palette),
        _ => marking_defaults(&step.changes),
    }
}

pub fn of_changes(changes: &[PropertyChange], palette: Palette) -> Vec<String> {
    changes.iter().flat_map(|change| of_change(change, palette)).collect()
}

/// Says if the new value, or some of it, is a default for the type.
fn origin(change: &PropertyChange, step: &Step) -> Option<String> {
    let defaults = Vec::from_iter(step.type_defaults.iter().filter(|path| path.overlaps(&change.path)));
    if change.new.is_none() || defaults.is_empty() {
        return None;
    }
    if defaults.iter().any(|path| path.covers(&change.path)) {
        return Some("default".into());
    }
    let paths = Vec::from_iter(defaults.iter().map(ToString::to_string));
    Some(one_line(&format!("default: {}", paths.join(", "))))
}

fn mark(change: &PropertyChange) -> (char, Tone) {
    match (&change.old, &change.new) {
        (None, _) => ('+', Tone::Added),
        (_, None) => ('-', Tone::Removed),
        _ => ('~', Tone::Changed),
    }
}

fn of_change(change: &PropertyChange, palette: Palette) -> Vec<String> {
    let (mark, tone) = mark(change);
    let (inline, below) = match (&change.old, &change.new) {
        (Some(old), Some(new)) => compare(old, new),
        (Some(only), None) | (None, Some(only)) => {
            let (inline, lines) = show(only);
            (inline, lines.into_iter().map(|line| (tone, line)).collect())
        }
        (None, None) => Default::default(),
    };
    let mut head =
        palette.paint(tone, format!("{mark} {}: {inline}", one_line(&change.path.to_string())).trim_end());
    if change.forces_replacement {
        head += &palette.paint(Tone::Replaced, "  (forces replacement)");
    }
    headed(head, below.iter().map(|(tone, line)| palette.paint(*tone, line)))
}

/// What goes beside the name, and what goes below it.
fn compare(old: &Value, new: &Value) -> (String, Vec<(Tone, String)>) {
    let (was, now) = (inline(old), inline(new));
    match (text_of(old), text_of(new)) {
        (Some(was_text), Some(now_text)) if !old.secret && !new.secret => {
            if let (Some(was), Some(now)) = (pretty_json(was_text), pretty_json(now_text))
                && was != now
            {
                return ("(JSON)".into(), line_diff(&was, &now));
            }
            if was_text.contains('\n') || now_text.contains('\n') {
                return (String::new(), line_diff(was_text, now_text));
            }
            if was.len() + now.len() > WIDTH {
                return (String::new(), excerpts(was_text, now_text));
            }
        }
        _ if was.len() + now.len() > WIDTH => {
            let side = |value, mark, tone| {
                block(value).into_iter().map(move |line| (tone, format!("{mark} {line}")))
            };
            let lines = side(old, '-', Tone::Removed).chain(side(new, '+', Tone::Added));
            return (String::new(), lines.collect());
        }
        _ => {}
    }
    (format!("{was} => {now}"), Vec::new())
}

fn text_of(value: &Value) -> Option<&str> {
    match &value.kind {
        Kind::Asset(asset) if let AssetSource::Text(text) = &asset.source => Some(text),
        _ => value.as_str(),
    }
}

fn pretty_json(text: &str) -> Option<String> {
    let json: serde_json::Value = serde_json::from_str(text).ok()?;
    (json.is_object() || json.is_array()).then(|| format!("{json:#}\n"))
}

fn line_diff(old: &str, new: &str) -> Vec<(Tone, String)> {
    let diff = TextDiff::configure().timeout(Duration::from_secs(1)).diff_lines(old, new);
    let mut lines = Vec::new();
    for (index, group) in diff.grouped_ops(CONTEXT_LINES).iter().enumerate() {
        lines.extend((index > 0).then(|| (Tone::Faint, "  ...".to_owned())));
        for change in group.iter().flat_map(|operation| diff.iter_changes(operation)) {
            let (mark, tone) = match change.tag() {
                ChangeTag::Equal => (' ', Tone::Faint),
                ChangeTag::Delete => ('-', Tone::Removed),
                ChangeTag::Insert => ('+', Tone::Added),
            };
            let is_unended = change.missing_newline() && old.ends_with('\n') != new.ends_with('\n');
            let note = if is_unended { " (no newline at the end)" } else { "" };
            lines.push((tone, format!("{mark} {}{note}", one_line(change.value().trim_end_matches('\n')))));
        }
    }
    lines
}

/// The part in which two long lines differ, with a little of what is around it.
fn excerpts(old: &str, new: &str) -> Vec<(Tone, String)> {
    let (old, new): (Vec<_>, Vec<_>) = (old.chars().collect(), new.chars().collect());
    let head = old.iter().zip(&new).take_while(|(a, b)| a == b).count();
    let tail = old[head..].iter().rev().zip(new[head..].iter().rev()).take_while(|(a, b)| a == b).count();
    let (head, tail) = (head.saturating_sub(CONTEXT_CHARS), tail.saturating_sub(CONTEXT_CHARS));
    let dots = |cut: usize| if cut > 0 { "..." } else { "" };
    let excerpt = |chars: &[char]| {
        let middle = one_line(&String::from_iter(&chars[head..chars.len() - tail]));
        format!("{}{middle}{}", dots(head), dots(tail))
    };
    vec![(Tone::Removed, format!("- {}", excerpt(&old))), (Tone::Added, format!("+ {}", excerpt(&new)))]
}

/// A value beside its name if it is short, and otherwise below it.
fn show(value: &Value) -> (String, Vec<String>) {
    match <[String; 1]>::try_from(block(value)) {
        Ok([only]) => (only, Vec::new()),
        Err(lines) => (String::new(), lines),
    }
}

pub fn labelled(label: &str, value: &Value) -> Vec<String> {
    let (beside, below) = show(value);
    headed(format!("{}: {beside}", one_line(label)).trim_end().to_owned(), below)
}

fn block(value: &Value) -> Vec<String> {
    let short = inline(value);
    let lines: Vec<_> = match &value.kind {
        Kind::String(text) if text.trim_end().contains('\n') => text.lines().map(one_line).collect(),
        _ if short.len() <= WIDTH => Vec::new(),
        Kind::Array(items) => {
            items.iter().enumerate().flat_map(|(index, item)| labelled(&format!("[{index}]"), item)).collect()
        }
        Kind::Object(fields) => fields.iter().flat_map(|(key, item)| labelled(key, item)).collect(),
        _ => Vec::new(),
    };
    if lines.len() > 1 { lines } else { vec![short] }
}

fn inline(value: &Value) -> String {
    let digest = |hash: &Option<String>| hash.as_deref().unwrap_or("?").chars().take(7).collect::<String>();
    match &value.kind {
        _ if value.secret => purlin_core::redact::MASK.into(),
        Kind::Null => "null".into(),
        Kind::Bool(flag) => flag.to_string(),
        Kind::Number(number) if number.is_finite() => json::encode_number(*number).to_string(),
        Kind::Number(number) => number.to_string(),
        Kind::String(text) => one_line(&serde_json::Value::from(text.as_str()).to_string()),
        Kind::Bytes(bytes) => format!("({})", count_of(bytes.len(), "byte")),
        Kind::Array(items) => format!("[{}]", items.iter().map(inline).collect::<Vec<_>>().join(", ")),
        Kind::Object(fields) => {
            let fields = fields.iter().filter(|(key, _)| *key != "__defaults");
            let fields = fields.map(|(key, item)| format!("{}: {}", one_line(key), inline(item)));
            format!("{{{}}}", Vec::from_iter(fields).join(", "))
        }
        Kind::Asset(asset) => match &asset.source {
            AssetSource::Text(_) => format!("asset({})", digest(&asset.hash)),
            AssetSource::At(location) => {
                format!("asset({} {})", one_line(location.as_str()), digest(&asset.hash))
            }
        },
        Kind::Archive(archive) => {
            let source = match &archive.source {
                ArchiveSource::Members(members) => count_of(members.len(), "member"),
                ArchiveSource::At(location) => one_line(location.as_str()),
            };
            format!("archive({source} {})", digest(&archive.hash))
        }
        Kind::Reference(reference) => format!("resource({})", one_line(reference.urn.name())),
        Kind::Unknown => "[unknown]".into(),
        Kind::Sealed(_) => purlin_core::redact::MASK.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rendered(old: impl Into<Value>, new: impl Into<Value>, forces_replacement: bool) -> String {
        let change = PropertyChange {
            path: PropertyPath::key("p"),
            old: Some(old.into()),
            new: Some(new.into()),
            forces_replacement,
        };
        of_change(&change, Palette { colored: false }).join("\n")
    }

    #[test]
    fn short_values_stand_side_by_side() {
        assert_eq!(rendered(1.0, Value::unknown(), true), "~ p: 1 => [unknown]  (forces replacement)");
    }

    #[test]
    fn text_is_compared_by_line() {
        assert_eq!(
            rendered("a\nb\nc\nd\ne\n", "a\nb\nc\nd\nE\n", false),
            "~ p:\n      c\n      d\n    - e\n    + E"
        );
    }

    #[test]
    fn json_is_compared_as_laid_out() {
        let expected = "~ p: (JSON)\n      {\n        \"a\": 1,\n    -   \"b\": 2\n    +   \"b\": 3\n      }";
        assert_eq!(rendered(r#"{"b":2,"a":1}"#, r#"{"a":1,"b":3}"#, false), expected);
    }

    #[test]
    fn a_long_line_shows_where_it_differs() {
        let line = |middle: &str| format!("{0}{middle}{0}", "é".repeat(200));
        let around = "é".repeat(CONTEXT_CHARS);
        assert_eq!(
            rendered(line("x"), line("y"), false),
            format!("~ p:\n    - ...{around}x{around}...\n    + ...{around}y{around}...")
        );
    }
}
