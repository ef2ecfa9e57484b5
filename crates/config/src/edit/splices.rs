//! Changes to a text, all given by their place in the original.

use std::ops::Range;

pub struct Splices<'a> {
    text: &'a str,
    all: Vec<(Range<usize>, String)>,
}

impl<'a> Splices<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { text, all: Vec::new() }
    }

    pub fn count(&self) -> usize {
        self.all.len()
    }

    pub fn undo_from(&mut self, count: usize) {
        self.all.truncate(count);
    }

    pub fn replace(&mut self, range: Range<usize>, replacement: impl Into<String>) {
        self.all.push((range, replacement.into()));
    }

    pub fn remove_lines(&mut self, range: Range<usize>) {
        let line_start = range.start - before_on_line(self.text, range.start).len();
        self.replace(line_start..self.next_line(range.end), "");
    }

    /// After the line that has this offset.
    pub fn insert_lines_after(&mut self, offset: usize, lines: String) {
        let at = self.next_line(offset);
        self.replace(at..at, lines);
    }

    fn next_line(&self, offset: usize) -> usize {
        self.text[offset..].find('\n').map_or(self.text.len(), |newline| offset + newline + 1)
    }

    /// What is added gets the file's own line ends.
    pub fn apply(mut self) -> String {
        let newline = newline_of(self.text);
        self.all.sort_by_key(|(range, _)| (range.start, !range.is_empty()));
        let (mut result, mut done) = (String::new(), 0);
        for (range, replacement) in &self.all {
            result.push_str(self.text.get(done..range.start).unwrap_or_default());
            let adds_lines = range.is_empty() && replacement.ends_with('\n');
            // The file may not have ended in a newline.
            if adds_lines && !result.is_empty() && !result.ends_with('\n') {
                result.push_str(newline);
            }
            result.push_str(&replacement.replace('\n', newline));
            done = done.max(range.end);
        }
        result + &self.text[done..]
    }
}

pub fn newline_of(text: &str) -> &'static str {
    if text.contains("\r\n") { "\r\n" } else { "\n" }
}

pub fn before_on_line(text: &str, offset: usize) -> &str {
    text[..offset].rsplit('\n').next().unwrap_or_default()
}

/// What is before the offset on its line, if that is only indentation.
pub fn margin(text: &str, offset: usize) -> Option<&str> {
    let start = text[..offset].trim_end_matches([' ', '\t']);
    (start.is_empty() || start.ends_with('\n')).then(|| &text[start.len()..offset])
}
