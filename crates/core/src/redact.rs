//! Keeps known secrets out of free text.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::ops::{Bound, Range};
use std::sync::{Arc, Mutex, OnceLock};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use foldhash::{HashMap, HashSet};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::asset::AssetSource;
use crate::{Kind, Value, lock};

pub const MASK: &str = "[secret]";

/// Masking anything shorter would garble ordinary text.
const SHORTEST: usize = 3;
/// The strings inside a secret list or object are often plain words, such as `name` or `tcp`.
const SHORTEST_NESTED: usize = 6;
/// The base64 of anything shorter turns up by chance in other base64.
const SHORTEST_IN_BASE64: usize = 6;
const ESCAPED_IN_URLS: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// Traces belong to the whole process, so this one learns whatever any other redactor does.
static FOR_TRACES: OnceLock<Mutex<Redactor>> = OnceLock::new();

/// To be called before the first trace, and the first secret.
pub fn learn_for_traces() {
    FOR_TRACES.get_or_init(Mutex::default);
}

pub fn mask_trace(text: &mut String) {
    lock(FOR_TRACES.get_or_init(Mutex::default)).mask(text);
}

/// Secrets keep arriving during a run, so this is built for cheap additions.
#[derive(Default)]
pub struct Redactor {
    patterns: HashSet<Vec<u8>>,
    lengths_by_prefix: HashMap<[u8; SHORTEST], Vec<usize>>,
}

impl Redactor {
    /// Learns a secret whole and line by line, each as it is and as programs tend to print it.
    pub fn learn(&mut self, secret: &str) {
        if self.patterns.contains(secret.as_bytes()) || matches!(secret, "true" | "false") {
            return;
        }
        self.learn_whole(secret);
        for line in secret.lines().map(str::trim).filter(|line| *line != secret) {
            self.learn_whole(line);
        }
    }

    pub(crate) fn learn_whole(&mut self, text: &str) {
        self.add(text);
        self.add_encoded(text);
        self.add_escaped(text);
    }

    fn add_encoded(&mut self, text: &str) {
        if text.len() < SHORTEST {
            return;
        }
        let in_url = utf8_percent_encode(text, ESCAPED_IN_URLS).to_string();
        self.add(&in_url);
        self.add(&in_url.replace("%20", "+"));
        if text.len() >= SHORTEST_IN_BASE64 {
            self.add(&BASE64_STANDARD.encode(text));
            self.add(&hex::encode(text));
            // Within longer base64, as in `user:password`, it may start at any of three offsets.
            for offset in 0..3 {
                let encoded = BASE64_STANDARD.encode([&[0; 2][..offset], text.as_bytes()].concat());
                self.add(&encoded[(offset * 8).div_ceil(6)..(offset + text.len()) * 8 / 6]);
            }
        }
    }

    fn add_escaped(&mut self, text: &str) {
        if text.bytes().all(|byte| matches!(byte, b' '..=b'~') && !b"\"'\\&<>".contains(&byte)) {
            return;
        }
        let json = json_escaped(text, false);
        let of_python = json.replace("\\\"", "\"").replace('\'', "\\'");
        // Go's JSON, and so that of most providers.
        let of_go = json.replace('&', "\\u0026").replace('<', "\\u003c").replace('>', "\\u003e");
        self.add(&of_python);
        for escaped in [json, of_go, json_escaped(text, true)] {
            self.add(&json_escaped(&escaped, false));
            self.add(&escaped);
        }
    }

    pub fn learn_from(&mut self, value: &Value) {
        if !value.secret {
            for child in value.children() {
                self.learn_from(child);
            }
            return;
        }
        if let Some(text) = value.as_str() {
            return self.learn(text);
        }
        value.walk(&mut |inner| {
            let text = match &inner.kind {
                Kind::Asset(asset) if let AssetSource::Text(text) = &asset.source => Some(text.clone()),
                _ => inner.scalar_text(),
            };
            if let Some(text) = text.filter(|text| text.len() >= SHORTEST_NESTED) {
                self.learn(&text);
            }
        });
    }

    fn add(&mut self, pattern: &str) {
        self.insert(pattern);
        if let Some(for_traces) = FOR_TRACES.get() {
            lock(for_traces).insert(pattern);
        }
    }

    fn insert(&mut self, pattern: &str) {
        if let Some(prefix) = pattern.as_bytes().first_chunk() {
            let lengths = self.lengths_by_prefix.entry(*prefix).or_default();
            lengths.extend((!lengths.contains(&pattern.len())).then_some(pattern.len()));
            self.patterns.insert(pattern.as_bytes().to_vec());
        }
    }

    /// The text with its secrets masked, or `None` if it has none.
    pub fn redact(&self, text: &str) -> Option<String> {
        let mut result = String::new();
        let mut done = 0;
        for Range { start, end } in self.matches(text) {
            // Overlapping secrets share one mask.
            if start >= done {
                result.push_str(&text[done..start]);
                result.push_str(MASK);
            }
            done = done.max(end);
        }
        (done > 0).then(|| result + &text[done..])
    }

    pub fn mask(&self, text: &mut String) {
        if let Some(masked) = self.redact(text) {
            *text = masked;
        }
    }

    /// The longest secret at each place where one starts.
    pub(crate) fn matches(&self, text: &str) -> impl Iterator<Item = Range<usize>> {
        let searched = if self.patterns.is_empty() { "" } else { text };
        let found = |(start, _)| Some(start..start + self.longest_match(&text.as_bytes()[start..])?);
        searched.char_indices().filter_map(found)
    }

    fn longest_match(&self, text: &[u8]) -> Option<usize> {
        let lengths = self.lengths_by_prefix.get(text.first_chunk::<SHORTEST>()?)?;
        let is_match =
            |length: &usize| text.get(..*length).is_some_and(|start| self.patterns.contains(start));
        lengths.iter().copied().filter(is_match).max()
    }
}

/// Masks bytes that come in pieces. It holds back only what may be the start of a secret, so a prompt shows at once.
pub struct MaskedStream {
    redactor: Arc<Redactor>,
    sorted: BTreeSet<Vec<u8>>,
    longest: usize,
    held: Vec<u8>,
    /// How much of `held` the last mask stands for.
    masked: usize,
}

impl MaskedStream {
    pub fn new(redactor: Arc<Redactor>) -> Self {
        let sorted = BTreeSet::from_iter(redactor.patterns.iter().cloned());
        let longest = sorted.iter().map(Vec::len).max().unwrap_or(0);
        Self { redactor, sorted, longest, held: Vec::new(), masked: 0 }
    }

    /// Returns what can be passed on now.
    pub fn push(&mut self, bytes: &[u8]) -> Vec<u8> {
        self.held.extend_from_slice(bytes);
        let is_unfinished = |start: &usize| {
            let tail = &self.held[*start..];
            let mut later = self.sorted.range::<[u8], _>((Bound::Excluded(tail), Bound::Unbounded));
            later.next().is_some_and(|secret| secret.starts_with(tail))
        };
        let end = self.held.len();
        self.release((end.saturating_sub(self.longest)..end).find(is_unfinished).unwrap_or(end))
    }

    pub fn finish(&mut self) -> Vec<u8> {
        self.release(self.held.len())
    }

    fn release(&mut self, end: usize) -> Vec<u8> {
        let mut released = Vec::with_capacity(end);
        for start in 0..end {
            let secret = self.redactor.longest_match(&self.held[start..]);
            match secret {
                _ if start < self.masked => {}
                Some(_) => released.extend_from_slice(MASK.as_bytes()),
                None => released.push(self.held[start]),
            }
            self.masked = self.masked.max(start + secret.unwrap_or(0));
        }
        self.held.drain(..end);
        self.masked = self.masked.saturating_sub(end);
        released
    }
}

fn json_escaped(text: &str, ascii_only: bool) -> String {
    let quoted = serde_json::Value::from(text).to_string();
    let mut escaped = String::new();
    for c in quoted[1..quoted.len() - 1].chars() {
        if c.is_ascii() || !ascii_only {
            escaped.push(c);
        } else {
            for unit in c.encode_utf16(&mut [0; 2]).iter() {
                _ = write!(escaped, "\\u{unit:04x}");
            }
        }
    }
    escaped
}

#[cfg(test)]
mod tests {
    use super::*;

    fn redacted(secrets: &[&str], text: &str) -> String {
        let mut redactor = Redactor::default();
        for secret in secrets.iter() {
            redactor.learn(secret);
        }
        redactor.redact(text).unwrap_or_else(|| text.to_owned())
    }

    #[test]
    fn a_secret_is_masked_however_it_is_printed() {
        let secret = "first \"line\"\n  sécond";
        for printed in ["sécond", r#"first \"line\"\n  sécond"#, r#"first \\\"line\\\"\\n  s\\u00e9cond"#] {
            assert_eq!(redacted(&[secret], &format!("<{printed}>")), "<[secret]>");
        }
    }

    #[test]
    fn a_secret_is_masked_in_a_url_in_base64_and_in_gos_json() {
        for printed in ["a-b%20%26%20%3Cc%3E", "a-b+%26+%3Cc%3E", "YS1iICYgPGM+", r"a-b \u0026 \u003cc\u003e"]
        {
            assert_eq!(redacted(&["a-b & <c>"], &format!("({printed})")), "([secret])");
        }
    }

    #[test]
    fn a_secret_is_masked_in_hex_and_within_longer_base64() {
        assert_eq!(redacted(&["hunter2"], "68756e74657232"), MASK);
        for user in ["a", "ab", "abc"] {
            let masked = redacted(&["hunter2"], &BASE64_STANDARD.encode(format!("{user}:hunter2@")));
            assert!(masked.contains(MASK), "{masked}");
        }
    }

    #[test]
    fn overlapping_secrets_leave_nothing() {
        assert_eq!(redacted(&["abcd", "cdef"], "abcdef, abcd"), "[secret], [secret]");
    }

    #[test]
    fn a_stream_is_masked_the_same_wherever_it_is_cut() {
        let (secrets, text) = (["abcd", "cdef", "abcdx\nyz"], "abcdef abcabcdx\nyz abcdx\ny ab");
        let mut redactor = Redactor::default();
        for secret in secrets.iter() {
            redactor.learn(secret);
        }
        let redactor = Arc::new(redactor);
        for size in 1..text.len() {
            let mut stream = MaskedStream::new(redactor.clone());
            let mut passed =
                Vec::from_iter(text.as_bytes().chunks(size).flat_map(|piece| stream.push(piece)));
            passed.extend(stream.finish());
            assert_eq!(passed, redacted(&secrets, text).as_bytes());
        }
        assert_eq!(MaskedStream::new(redactor).push(b"Enter a value: "), b"Enter a value: ");
    }

    #[test]
    fn ordinary_text_is_left_alone() {
        assert_eq!(redacted(&["a", "true", ""], "a true story"), "a true story");
        assert_eq!(redacted(&["/", "abc"], "a%2Fb YWJj"), "a%2Fb YWJj");
    }
}
