//! Colours, tables, durations, and text from elsewhere made safe for a terminal.

use std::time::Duration;

use console::{Style, measure_text_width};

/// A longer cell pushes only its own row out of line.
const MAX_COLUMN: usize = 44;

/// Everything reads the same without colour.
#[derive(Clone, Copy, Debug, Default)]
pub struct Palette {
    pub colored: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Tone {
    Plain,
    Faint,
    Heading,
    Added,
    Changed,
    Removed,
    Replaced,
    Alarm,
}

impl Palette {
    pub fn paint(self, tone: Tone, text: &str) -> String {
        let style = Style::new().force_styling(self.colored);
        let style = match tone {
            Tone::Plain => return text.to_owned(),
            Tone::Faint => style.dim(),
            Tone::Heading => style.bold(),
            Tone::Added => style.green(),
            Tone::Changed => style.yellow(),
            Tone::Removed => style.red(),
            Tone::Replaced => style.magenta().bold(),
            Tone::Alarm => style.red().bold(),
        };
        style.apply_to(text).to_string()
    }
}

/// Shows control characters instead of obeying them, so that a name cannot rewrite the screen.
pub fn one_line(text: &str) -> String {
    let is_unsafe =
        |c: char| c.is_control() || matches!(c, '\u{202A}'..='\u{202E}' | '\u{2066}'..='\u{2069}');
    let mut safe = String::with_capacity(text.len());
    for c in text.chars() {
        if is_unsafe(c) && c != '\t' { safe.extend(c.escape_default()) } else { safe.push(c) }
    }
    safe
}

/// Like [`one_line`] for what programs print: lines stay lines, and colours are dropped.
pub fn many_lines(text: &str) -> String {
    console::strip_ansi_codes(text).lines().map(one_line).collect::<Vec<_>>().join("\n")
}

pub(crate) fn indented(lines: impl IntoIterator<Item = String>) -> impl Iterator<Item = String> {
    lines.into_iter().map(|line| format!("    {line}"))
}

/// A heading, with the body indented below it.
pub(crate) fn headed(heading: String, body: impl IntoIterator<Item = String>) -> Vec<String> {
    [heading].into_iter().chain(indented(body)).collect()
}

/// Ends a list that is cut after `shown` items.
pub(crate) fn and_more(total: usize, shown: usize) -> Option<String> {
    (total > shown).then(|| format!("and {} more", total - shown))
}

pub fn duration(duration: Duration) -> String {
    match duration.as_secs() {
        0..10 => format!("{:.1}s", duration.as_secs_f64()),
        seconds @ 10..60 => format!("{seconds}s"),
        seconds @ 60..3600 => format!("{}m{}s", seconds / 60, seconds % 60),
        seconds => format!("{}h{}m", seconds / 3600, seconds % 3600 / 60),
    }
}

/// Lines whose columns are aligned. The cells may be coloured.
pub fn table(rows: &[Vec<String>]) -> Vec<String> {
    let mut widths = Vec::new();
    for row in rows {
        widths.resize(widths.len().max(row.len()), 0);
        for (cell, width) in row.iter().zip(&mut widths) {
            *width = measure_text_width(cell).min(MAX_COLUMN).max(*width);
        }
    }
    let pad = |(cell, width): (&String, &usize)| {
        format!("{cell}{}", " ".repeat(width.saturating_sub(measure_text_width(cell))))
    };
    rows.iter()
        .map(|row| row.iter().zip(&widths).map(pad).collect::<Vec<_>>().join("  ").trim_end().to_owned())
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn foreign_text_cannot_move_the_cursor() {
        assert_eq!(one_line("a\x1b[2J\nb"), r"a\u{1b}[2J\nb");
        assert_eq!(many_lines("\x1b[31mred\x1b[0m\r\nnext\rover"), "red\nnext\\rover");
    }
}
