//! Finds secrets in values that have lost their mark, as config does when a program reads it with `require`.

use std::sync::Arc;

use foldhash::HashSet;

use crate::provider::INTERNAL;
use crate::redact::{MASK, Redactor};
use crate::{Kind, Properties, Record, Snapshot, Value, json, signed};

/// Anything shorter, such as `1` or `80`, is all over a state by chance.
const SHORTEST: usize = 3;
/// From this length on, a secret counts inside other text. A word counts only where it stands alone.
const SHORTEST_WITHIN: usize = 6;
/// A shorter one that is not a word, such as a PIN, also counts where it stands alone.
const SHORTEST_ALONE: usize = 4;
/// So many letters in a row are taken for a password and not for a word.
const LONGEST_WORD: usize = 11;
/// The shorter lines of a key or a config file are boilerplate.
const SHORTEST_LINE: usize = 20;
/// These hold names and versions, which their readers expect in clear.
const BOOKKEEPING: [&str; 2] = ["__defaults", INTERNAL];

/// The more easily a secret could turn up by chance, the more exactly it has to match.
#[derive(Default)]
pub struct SecretTexts {
    exact: HashSet<String>,
    anywhere: Redactor,
    standing_alone: Redactor,
    /// Secrets that are JSON, as a program parses them.
    structures: Vec<Value>,
    public: HashSet<String>,
}

impl SecretTexts {
    /// `public` has texts that are known to all, such as the stack's name. They are not looked for inside others.
    pub fn new<'a>(
        public: impl IntoIterator<Item = String>,
        secrets: impl IntoIterator<Item = &'a String>,
    ) -> Self {
        let mut texts = Self { public: public.into_iter().collect(), ..Self::default() };
        for secret in secrets {
            texts.learn(secret);
        }
        texts
    }

    fn learn(&mut self, secret: &str) {
        self.learn_text(secret);
        let Some(parsed) = json::parse(secret) else { return };
        parsed.walk(&mut |part| {
            if let Some(text) = part.scalar_text().filter(|text| !self.public.contains(text)) {
                self.learn_text(&text);
            }
        });
        if parsed.children().next().is_some() {
            self.structures.push(parsed);
        }
    }

    fn learn_text(&mut self, whole: &str) {
        let text = whole.trim();
        if is_common(text) {
            return;
        }
        self.exact.extend([whole.to_owned(), text.to_owned()]);
        let is_word = text.len() <= LONGEST_WORD && text.bytes().all(|byte| byte.is_ascii_alphabetic());
        match text.len() {
            _ if self.public.contains(text) => {}
            SHORTEST_WITHIN.. if !is_word => self.anywhere.learn_whole(text),
            SHORTEST_WITHIN.. => self.standing_alone.learn_whole(text),
            SHORTEST_ALONE.. if !is_word => self.standing_alone.learn_whole(text),
            _ => {}
        }
        for line in text.lines().map(str::trim) {
            if line.len() >= SHORTEST_LINE && line != text && !line.contains(' ') {
                self.anywhere.learn_whole(line);
            }
        }
    }

    /// If a secret in a JSON config value is too common to look for, the whole value is looked for.
    pub fn learn_structure(&mut self, config: &str, secrets: &[String]) {
        let is_missed =
            |part: &Value| part.scalar_text().is_some_and(|text| is_common(&text) && secrets.contains(&text));
        self.structures.extend(json::parse(config).filter(|parsed| parsed.any(&is_missed)));
    }

    /// The secret texts in a value, however deep they lie.
    pub fn learn_within(&mut self, value: &Value) {
        if !value.secret {
            for child in value.children() {
                self.learn_within(child);
            }
            return;
        }
        value.walk(&mut |part| {
            if let Some(text) = part.as_str() {
                self.learn(text);
            }
        });
    }

    /// The secret inputs of a record, which its provider may repeat under other names.
    pub fn of_inputs(record: &Record) -> Self {
        let mut texts = Self::default();
        for input in record.inputs.values() {
            input.walk(&mut |value| match value.as_str() {
                Some(text) if value.secret && text.len() >= SHORTEST_WITHIN => texts.learn_text(text),
                _ => {}
            });
        }
        texts
    }

    /// The secrets that a plugin may have made a record's id of: its inputs, and its outputs that are plain texts.
    pub fn for_id_of(record: &Record) -> Self {
        let mut texts = Self::default();
        let is_public = |(key, _): &(&String, &Value)| !key.starts_with("__");
        for (_, input) in record.inputs.iter().filter(is_public) {
            texts.learn_within(input);
        }
        for (_, output) in record.outputs.iter().filter(is_public).filter(|(_, output)| output.secret) {
            texts.learn_text(output.as_str().unwrap_or_default());
        }
        texts
    }

    /// Whether the id has a secret that the record's URN and plain inputs do not show anyway.
    pub fn are_revealed_by_id_of(&self, record: &Record) -> bool {
        fn shows(value: &Value, text: &str) -> bool {
            let has_it = value.as_str().is_some_and(|plain| plain.contains(text));
            !value.secret && (has_it || value.children().any(|child| shows(child, text)))
        }
        let is_hidden = |text: &str| {
            !record.urn.as_str().contains(text) && !record.inputs.values().any(|input| shows(input, text))
        };
        self.found_in(record.id_or_empty()).any(is_hidden)
    }

    pub fn is_empty(&self) -> bool {
        self.exact.is_empty() && self.structures.is_empty()
    }

    /// The secrets that are long enough to be masked in free text.
    pub fn maskable(&self) -> impl Iterator<Item = &str> {
        self.exact.iter().map(String::as_str).filter(|text| text.len() >= SHORTEST_WITHIN)
    }

    pub fn occur_in(&self, text: &str) -> bool {
        self.found_in(text).next().is_some()
    }

    fn found_in<'a>(&'a self, text: &'a str) -> impl Iterator<Item = &'a str> {
        let alone = self.standing_alone.matches(text).filter(|found| {
            let neighbours = [text[..found.start].chars().next_back(), text[found.end..].chars().next()];
            !neighbours.into_iter().flatten().any(char::is_alphanumeric)
        });
        let within = self.anywhere.matches(text).chain(alone).map(|found| &text[found]);
        self.exact.contains(text).then_some(text).into_iter().chain(within)
    }

    /// For free text, which cannot be encrypted. Returns whether it had a secret.
    pub fn mask(&self, text: &mut String) -> bool {
        if !self.occur_in(text) {
            return false;
        }
        if self.exact.contains(text) {
            *text = MASK.into();
        }
        self.anywhere.mask(text);
        self.standing_alone.mask(text);
        true
    }

    /// Whether the value itself, and not just a part of it, has to be secret.
    fn is_revealed_by(&self, value: &Value) -> bool {
        let in_fields = |fields: Properties| fields.values().any(|field| self.is_in_clear(field));
        let is_secret_key = |key: &String| self.anywhere.matches(key).next().is_some();
        match &value.kind {
            Kind::String(text) => self.occur_in(text),
            Kind::Number(number) => self.exact.contains(&number.to_string()),
            Kind::Bytes(bytes) => self.occur_in(&String::from_utf8_lossy(bytes)),
            Kind::Reference(reference) => reference.id.as_deref().is_some_and(|id| self.occur_in(id)),
            Kind::Asset(asset) => in_fields(signed::asset_fields(asset)),
            Kind::Archive(archive) => in_fields(signed::archive_fields(archive)),
            Kind::Object(fields) if fields.keys().any(is_secret_key) => true,
            Kind::Object(_) | Kind::Array(_) => self.structures.iter().any(|whole| whole.same_as(value)),
            _ => false,
        }
    }

    fn is_in_clear(&self, value: &Value) -> bool {
        match &value.kind {
            _ if value.secret => false,
            _ if self.is_revealed_by(value) => true,
            Kind::Object(fields) => self.is_in_clear_among(fields),
            _ => value.children().any(|item| self.is_in_clear(item)),
        }
    }

    fn is_in_clear_among(&self, values: &Properties) -> bool {
        values.iter().any(|(key, value)| !BOOKKEEPING.contains(&key.as_str()) && self.is_in_clear(value))
    }

    fn mark_value(&self, value: &mut Value) {
        value.secret = value.secret || self.is_revealed_by(value);
        match &mut value.kind {
            _ if value.secret => {}
            Kind::Object(fields) => self.mark(fields),
            Kind::Array(items) => {
                for item in items {
                    self.mark_value(item);
                }
            }
            _ => {}
        }
    }

    pub fn mark(&self, values: &mut Properties) {
        if self.is_empty() {
            return;
        }
        for (key, value) in values {
            if !BOOKKEEPING.contains(&key.as_str()) {
                self.mark_value(value);
            }
        }
    }

    pub fn mark_record(&self, record: &mut Record) {
        self.mark(&mut record.inputs);
        self.mark(&mut record.outputs);
        for view in &mut record.views {
            self.mark(&mut view.inputs);
            self.mark(&mut view.outputs);
        }
        if let Some(trigger) = &mut record.replacement_trigger {
            self.mark_value(trigger);
        }
        for reason in &mut record.init_errors {
            self.mask(reason);
        }
    }

    pub fn is_in_clear_in(&self, record: &Record) -> bool {
        !self.is_empty()
            && (self.is_in_clear_among(&record.inputs)
                || self.is_in_clear_among(&record.outputs)
                || (record.views.iter().flat_map(|view| [&view.inputs, &view.outputs]))
                    .any(|values| self.is_in_clear_among(values))
                || record.replacement_trigger.as_ref().is_some_and(|trigger| self.is_in_clear(trigger))
                || record.init_errors.iter().any(|reason| self.occur_in(reason)))
    }

    /// Returns the records that it marked, pending operations included.
    pub fn mark_snapshot<'s>(&self, snapshot: &'s mut Snapshot) -> Vec<&'s mut Record> {
        let pending = snapshot.pending.iter_mut().map(|operation| &mut operation.record);
        let mut marked = Vec::new();
        for record in snapshot.records.iter_mut().chain(pending) {
            if self.is_in_clear_in(record) {
                let record = Arc::make_mut(record);
                self.mark_record(record);
                marked.push(record);
            }
        }
        marked
    }
}

fn is_common(text: &str) -> bool {
    text.len() < SHORTEST || matches!(text, "true" | "false")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::value::properties;

    fn marks(secret: &str, json: &str) -> bool {
        let mut values = properties([("key", json::parse(json).unwrap())]);
        SecretTexts::new(["production".to_owned()], [&secret.to_owned()]).mark(&mut values);
        values["key"].contains_secret()
    }

    #[test]
    fn a_secret_is_found_in_the_forms_that_programs_give_it() {
        for (secret, json) in [
            ("hunter2", r#"{"a": ["xhunter2x"]}"#),
            ("hunter2", r#"{"hunter2": true}"#),
            ("hunter2", r#""Basic YWRtaW46aHVudGVyMg==""#),
            ("p@ss word\n", r#""db://u:p%40ss%20word@host""#),
            ("swordfish", r#""db://u:swordfish@host""#),
            ("abc", r#""abc""#),
            ("4821", "4821"),
            ("4821", r#""pin=4821""#),
            ("12.50", "12.5"),
            (r#"{"user": "app", "key": "a\"b-c-d"}"#, r#""key a\"b-c-d""#),
            (r#"{"on": true, "n": 1}"#, r#"[{"n": 1, "on": true}]"#),
            ("production", r#""production""#),
        ] {
            assert!(marks(secret, json), "{json}");
        }
    }

    #[test]
    fn what_matches_by_chance_is_left_alone() {
        for (secret, json) in [
            ("1", r#"[1, "1"]"#),
            ("true", r#"[true, "true"]"#),
            ("", r#""""#),
            ("prod", r#""app-prod-db""#),
            ("4821", r#"["i-0482173", 48210]"#),
            ("postgres", r#""postgresql""#),
            ("password", r#"{"password": 1, "__defaults": ["password"]}"#),
            ("production", r#""app-production""#),
            (r#"{"stage": "production", "key": "hunter2"}"#, r#"["production", "stage"]"#),
            ("-----BEGIN CERTIFICATE-----\nabc", r#""-----BEGIN CERTIFICATE-----\nxyz""#),
        ] {
            assert!(!marks(secret, json), "{json}");
        }
    }
}
