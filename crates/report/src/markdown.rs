//! Reviews as a comment on a pull request. Whatever comes from users is text, and never markup.

use purlin_core::count_of;
use purlin_core::step::{Op, Step};

use crate::review::Review;
use crate::text::{Palette, many_lines, one_line};
use crate::{Display, diagnostics, diff, labels, policy, summary};

/// GitHub's limit is 65,536 characters, and no character is shorter than a byte.
pub const LIMIT: usize = 65_536;
/// This much room is kept for the notice of a cut, and for another marker.
const RESERVE: usize = 600;
const MARKER_START: &str = "<!-- purlin:";
const MOST_DIFF_LINES: usize = 200;
const LONGEST_TEXT: usize = 500;
const PLAIN: Palette = Palette { colored: false };

/// A later run finds its comment by this marker.
pub fn marker(key: &str) -> String {
    let spell = |c: char| {
        let is_plain = c.is_ascii_alphanumeric() || "/._".contains(c);
        if is_plain { c.to_string() } else { format!("%{:x}", u32::from(c)) }
    };
    format!("{MARKER_START} {} -->", String::from_iter(key.chars().take(100).map(spell)))
}

/// The marker that a text starts with, and the rest.
pub fn split_marker(text: &str) -> (Option<&str>, &str) {
    let is_marker = |line: &str| line.starts_with(MARKER_START) && line.trim_end().ends_with("-->");
    match text.split_once('\n') {
        Some((first, rest)) if is_marker(first) => (Some(first.trim_end()), rest),
        _ => (None, text),
    }
}

/// `facts` are labels and values for the top. The blocks come in order of importance, and a cut takes the last.
pub fn render(key: &str, title: &str, facts: &[(&str, String)], reviews: &[Review]) -> String {
    let (display, is_one) = (Display::for_review(PLAIN), reviews.len() == 1);
    let mut page = Page { text: format!("{}\n### {title}\n\n", marker(key)), left_out: 0 };
    for review in reviews {
        let counts = Some(labels::brief_counts(&review.counts, true)).filter(|counts| !counts.is_empty());
        let outcome =
            review.obstacle.as_deref().map(escaped).or(counts).unwrap_or_else(|| "no changes".into());
        page.add(format!("- {}: **{outcome}**\n", code(&review.stack)));
    }
    for (label, value) in facts.iter() {
        page.add(format!("- {label}: {}\n", code(value)));
    }

    let name = |review: &Review, step: &Step| {
        let place = if is_one { String::new() } else { format!(" in {}", code(&review.stack)) };
        let kind = purlin_core::schema::short_token(step.record.type_token.as_str());
        format!("{} ({}){place}", code(step.urn().name()), code(&kind))
    };
    let previewed = || reviews.iter().filter(|review| review.obstacle.is_none());
    let mut steps =
        Vec::from_iter(previewed().flat_map(|review| review.steps.iter().map(move |step| (review, step))));
    steps.retain(|(_, step)| display.shows(step) && !step.urn().is_root());
    steps.sort_by_key(|(_, step)| (rank(step.op), step.urn().name()));
    let losses = steps.iter().filter(|(_, step)| rank(step.op) < 2).map(|(review, step)| {
        let (notes, verb) = (labels::notes(step, &display), labels::verbs(step.op)[0]);
        let notes = if notes.is_empty() { String::new() } else { format!(": {}", code(&notes.join("; "))) };
        let stress = if summary::destroys(step) { "**" } else { "" };
        format!("- {stress}{verb}{stress} {}{notes}\n", name(review, step))
    });
    page.section("Deletes and replacements", losses);
    let audits =
        reviews.iter().flat_map(|review| policy::blocks(&review.audit, review.obstacle.is_none(), PLAIN));
    page.section("Policies", audits.map(|lines| fenced("text", &lines)));
    let said = reviews.iter().flat_map(|review| &review.diagnostics);
    let texts = said.map(|diagnostic| many_lines(&diagnostics::render(diagnostic, PLAIN)));
    page.section("Warnings and errors", texts.map(|text| fenced("text", &Vec::from_iter(text.lines()))));
    let changes = steps.iter().map(|(review, step)| {
        let mut lines = diff::of_step(step, &display);
        if lines.is_empty() {
            lines = labels::notes(step, &display);
        }
        folded(&format!("{} {}", labels::verbs(step.op)[0], name(review, step)), &lines)
    });
    let outputs = previewed().filter(|review| !review.outputs.is_empty());
    let outputs = outputs.map(|outputs| {
        folded(&format!("outputs of {}", code(&outputs.stack)), &diff::of_changes(&outputs.outputs, PLAIN))
    });
    page.section("Changes", changes.chain(outputs));
    page.finish()
}

/// Fits a text that `render` did not make. It is cut at a line, and the notice goes first since a fence may stay open.
pub fn within_limit(marker: &str, text: &str) -> String {
    if marker.len() + 1 + text.len() <= LIMIT {
        return format!("{marker}\n{text}");
    }
    let kept = &text[..text.floor_char_boundary(LIMIT - RESERVE - marker.len())];
    let kept = kept.rsplit_once('\n').map_or(kept, |(lines, _)| lines);
    format!("{marker}\n**This comment is cut short, to fit the limit.**\n\n{kept}")
}

struct Page {
    text: String,
    left_out: usize,
}

impl Page {
    fn add(&mut self, block: String) {
        if self.left_out == 0 && self.text.len() + block.len() <= LIMIT - RESERVE {
            self.text.push_str(&block);
        } else {
            self.left_out += 1;
        }
    }

    fn section(&mut self, heading: &str, blocks: impl Iterator<Item = String>) {
        for (place, block) in blocks.enumerate() {
            self.add(if place == 0 { format!("\n#### {heading}\n\n{block}") } else { block });
        }
    }

    fn finish(self) -> String {
        match self.left_out {
            0 => self.text,
            count => format!(
                "{}\n**This comment is cut short, to fit the limit: {} left out.** The counts at the top are complete, and \
                 `purlin plan show` or `purlin preview --diff` has everything.\n",
                self.text,
                count_of(count, "item")
            ),
        }
    }
}

fn rank(op: Op) -> u8 {
    match op {
        Op::Delete | Op::DeleteReplaced => 0,
        Op::Replace | Op::ImportReplacement => 1,
        Op::Update => 2,
        _ => 3,
    }
}

fn folded(summary: &str, lines: &[String]) -> String {
    format!("<details><summary>{summary}</summary>\n\n{}\n</details>\n\n", fenced("diff", lines))
}

/// No line can end the fence, or start with the slash of a GitLab command.
fn fenced(language: &str, lines: &[impl AsRef<str>]) -> String {
    let mut body = String::new();
    for line in lines.iter().take(MOST_DIFF_LINES) {
        let line: &str = line.as_ref();
        let margin = if line.starts_with(['+', '-', '~', ' ']) { "" } else { " " };
        body += &format!("{margin}{}\n", shortened(line));
    }
    if lines.len() > MOST_DIFF_LINES {
        body += &format!(" ... {} cut\n", count_of(lines.len() - MOST_DIFF_LINES, "more line"));
    }
    let fence = "`".repeat(body.split(|c| c != '`').map(str::len).max().unwrap_or(0).max(2) + 1);
    format!("{fence}{language}\n{body}{fence}\n")
}

/// GitHub and GitLab do not look for mentions or references to issues inside `<code>`.
fn code(text: &str) -> String {
    format!("<code>{}</code>", escaped(text))
}

/// A reference to a character is text both to Markdown and to HTML.
fn escaped(text: &str) -> String {
    let characters = Vec::from_iter(shortened(&one_line(text)).chars());
    let spell = |(place, c): (usize, &char)| {
        let (before, after) = (&characters[..place], characters.get(place + 1));
        let is_inside_a_word =
            before.last().into_iter().chain(after).filter(|c| c.is_alphanumeric()).count() == 2;
        let is_harmless = match c {
            '_' | ':' => is_inside_a_word,
            '.' => !before.ends_with(&['w'; 3]),
            _ => !c.is_ascii_punctuation() || "-/,;'=+".contains(*c),
        };
        match c {
            // Mail addresses are looked for after references are resolved, but not across a comment.
            '@' => "<!-- -->&#64;".into(),
            _ if is_harmless => c.to_string(),
            _ => format!("&#{};", u32::from(*c)),
        }
    };
    characters.iter().enumerate().map(spell).collect()
}

fn shortened(text: &str) -> String {
    if text.len() <= LONGEST_TEXT {
        text.to_owned()
    } else {
        format!("{}... (cut)", &text[..text.floor_char_boundary(LONGEST_TEXT)])
    }
}
