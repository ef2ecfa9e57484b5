//! Text in colours. The terminal's renderers draw plans and diffs, and their colours become classes here.

use purlin_report::text::Palette;
use similar::{ChangeTag, TextDiff};

pub const COLOURED: Palette = Palette { colored: true };

pub struct Run {
    pub class: &'static str,
    pub text: String,
}

/// The renderers have made every other escape character visible already.
pub fn of_terminal(text: &str) -> Vec<Run> {
    let mut parts = text.trim_matches('\n').split("\x1b[");
    let (mut runs, mut class) = (vec![Run { class: "", text: parts.next().unwrap_or_default().into() }], "");
    for (code, text) in parts.filter_map(|part| part.split_once('m')) {
        class = match code {
            "0" => "",
            "1" if class.is_empty() => "heading",
            "2" => "faint",
            "31" => "removed",
            "32" => "added",
            "33" => "changed",
            "35" => "replaced",
            _ => class,
        };
        if !text.is_empty() {
            runs.push(Run { class, text: text.into() });
        }
    }
    runs
}

/// A log has no colours, so each line gets its class from its first word.
pub fn of_log(text: &str) -> Vec<Run> {
    let class = |line: &str| match line.split_whitespace().next().unwrap_or_default() {
        "+" => "added",
        "~" => "changed",
        "-" | "error:" => "removed",
        "+-" | "++" | "--" | "-+" => "replaced",
        "warning:" => "changed",
        _ if line.starts_with(char::is_uppercase) && line.trim_end().ends_with(':') => "heading",
        _ => "",
    };
    text.split_inclusive('\n').map(|line| Run { class: class(line), text: line.into() }).collect()
}

pub fn of_difference(old: &str, new: &str) -> Vec<Run> {
    let [old, new] = [old, new].map(|text| format!("{}\n", text.trim_end()));
    let diff = TextDiff::configure().timeout(std::time::Duration::from_secs(1)).diff_lines(&old, &new);
    let run = |tag, line: &str| {
        let (class, sign) = match tag {
            ChangeTag::Insert => ("added", '+'),
            ChangeTag::Delete => ("removed", '-'),
            ChangeTag::Equal => ("faint", ' '),
        };
        Run { class, text: format!("{sign} {}\n", line.trim_end_matches('\n')) }
    };
    diff.iter_all_changes().map(|change| run(change.tag(), change.value())).collect()
}
