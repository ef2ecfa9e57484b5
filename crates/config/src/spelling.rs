//! Data as the text of a file, in YAML or in JSON.

use crate::Data;

impl Data {
    /// With its keys in their own order, and each level indented by `step` more spaces.
    pub fn to_pretty_json(&self, step: usize) -> String {
        self.to_indented_json(&" ".repeat(step))
    }

    pub(crate) fn to_indented_json(&self, step: &str) -> String {
        let (brackets, lines): (_, Vec<_>) = match self {
            Data::Map(map) if !map.is_empty() => {
                let field = |(key, item): (&String, &Data)| {
                    format!("{}: {}", quoted(key), item.to_indented_json(step))
                };
                (['{', '}'], map.iter().map(field).collect())
            }
            Data::List(items) if !items.is_empty() => {
                (['[', ']'], items.iter().map(|item| item.to_indented_json(step)).collect())
            }
            _ => return self.to_flow(true),
        };
        let inside = format!("\n{}", lines.join(",\n")).replace('\n', &format!("\n{step}"));
        format!("{}{inside}\n{}", brackets[0], brackets[1])
    }

    /// As YAML, ending in a newline, with each line indented by `indent` spaces.
    pub fn to_yaml(&self, indent: usize) -> String {
        let margin = " ".repeat(indent);
        let field = |(key, item): (&String, &Data)| {
            format!("{margin}{}:{}\n", yaml_text(key), item.after_key(indent))
        };
        let bullet = |item: &Data| format!("{margin}- {}", item.to_yaml(indent + 2).trim_start_matches(' '));
        match self {
            Data::Map(map) if !map.is_empty() => map.iter().map(field).collect(),
            Data::List(items) if !items.is_empty() => items.iter().map(bullet).collect(),
            Data::Text(text) => format!("{margin}{}\n", yaml_text(text)),
            _ => format!("{margin}{}\n", self.to_json()),
        }
    }

    /// On one line, for a place inside brackets.
    pub(crate) fn to_flow(&self, is_json: bool) -> String {
        match self {
            Data::Map(map) => {
                let field = |(key, item): (&String, &Data)| {
                    format!("{}: {}", flow_text(key, is_json), item.to_flow(is_json))
                };
                format!("{{{}}}", Vec::from_iter(map.iter().map(field)).join(", "))
            }
            Data::List(items) => {
                format!("[{}]", Vec::from_iter(items.iter().map(|item| item.to_flow(is_json))).join(", "))
            }
            Data::Text(text) => flow_text(text, is_json),
            _ => self.to_json(),
        }
    }

    /// What follows the colon of a key that is indented by `indent`, without the last newline.
    pub(crate) fn after_key(&self, indent: usize) -> String {
        let text =
            if self.spans_lines() { format!("\n{}", self.to_yaml(indent + 2)) } else { self.to_yaml(1) };
        text.trim_end_matches('\n').to_owned()
    }

    pub(crate) fn spans_lines(&self) -> bool {
        matches!(self, Data::Map(map) if !map.is_empty())
            || matches!(self, Data::List(items) if !items.is_empty())
    }
}

/// Bare where no YAML reader, old or new, could take it for anything but this text.
fn yaml_text(text: &str) -> String {
    const WORDS: [&str; 9] = ["true", "false", "yes", "no", "on", "off", "y", "n", "null"];
    let bare = text.starts_with(|c: char| c.is_ascii_alphabetic() || "/_$".contains(c))
        && text.chars().all(|c| c.is_ascii_alphanumeric() || " _./:@+=-${}".contains(c))
        && !text.ends_with([':', ' '])
        && !text.contains(": ")
        && !WORDS.iter().any(|word| word.eq_ignore_ascii_case(text));
    if bare { text.to_owned() } else { quoted(text) }
}

pub(crate) fn flow_text(text: &str, is_json: bool) -> String {
    if is_json || text.contains(['{', '}', ':']) { quoted(text) } else { yaml_text(text) }
}

/// With escapes that both YAML and JSON have.
fn quoted(text: &str) -> String {
    let escape = |c: char| match c {
        '\u{7f}'..='\u{a0}' | '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}' => {
            format!("\\u{:04x}", c as u32)
        }
        _ => c.to_string(),
    };
    serde_json::Value::from(text).to_string().chars().map(escape).collect()
}
