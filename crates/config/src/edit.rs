//! Changes a YAML file as little as possible, so that comments, order and layout stay.

use std::ops::Range;

use purlin_core::{Error, Result};

use crate::Data;
use crate::yaml::{Content, Document, Entry, Node, Style};

/// The text of `document`, changed to say `wanted`. The result is read back before it is trusted.
pub fn rewrite(document: &Document, wanted: &Data) -> Result<String> {
    let text = &document.file.text;
    let mut editor = Editor { text, splices: Vec::new() };
    if document.file.name.ends_with(".json") {
        editor.splices.push((0..text.len(), wanted.to_pretty_json(4) + "\n"));
    } else if document.root.is_null() {
        editor.insert_after(text.len(), wanted.to_yaml(0));
    } else if !editor.reconcile(&document.root, wanted) {
        editor.splices.push((document.root.range.clone(), wanted.to_yaml(0).trim_end().to_owned()));
    }
    let edited = editor.finish();
    match Document::parse(document.file.name.clone(), edited.clone()) {
        Ok(reread) if Data::from(reread.root.as_ref()) == *wanted => Ok(edited),
        _ => Err(Error::new(format!(
            "{} cannot be edited without changing other settings",
            document.file.name
        ))
        .hint(
            "an anchor that others refer to, or a `|` block at its very end, can cause this; edit it by hand",
        )),
    }
}

struct Editor<'a> {
    text: &'a str,
    splices: Vec<(Range<usize>, String)>,
}

impl Editor<'_> {
    /// Edits within `node`. False, with nothing edited, if the caller must replace the node whole.
    fn reconcile(&mut self, node: &Node, wanted: &Data) -> bool {
        if Data::from(node) == *wanted {
            return true;
        }
        let edits_before = self.splices.len();
        let done = match (&node.content, node.style, wanted) {
            (Content::Map(entries), Style::Block, Data::Map(map)) if !map.is_empty() => {
                self.reconcile_map(node, entries, map)
            }
            (Content::List(items), Style::Block, Data::List(wanted)) if !wanted.is_empty() => {
                self.reconcile_list(node, items, wanted)
            }
            (Content::Scalar { .. }, Style::Inline, _) if !node.is_null() && !wanted.spans_lines() => {
                self.splices.push((node.range.clone(), wanted.to_yaml(0).trim_end().to_owned()));
                true
            }
            _ => false,
        };
        if !done {
            self.splices.truncate(edits_before);
        }
        done
    }

    fn reconcile_map(
        &mut self,
        node: &Node,
        entries: &[Entry],
        wanted: &indexmap::IndexMap<String, Data>,
    ) -> bool {
        let indent = entries.first().map_or(0, |entry| self.column(entry.key_range.start));
        for entry in entries {
            let Some(colon) =
                self.text[entry.key_range.end..].find(':').map(|offset| entry.key_range.end + offset + 1)
            else {
                return false;
            };
            let end = self.end_of(&entry.value).max(colon);
            match wanted.get(&entry.key) {
                Some(value) if self.reconcile(&entry.value, value) => {}
                Some(value) => self.splices.push((colon..end, value.after_key(indent))),
                None if self.before_on_line(entry.key_range.start).trim().is_empty() => {
                    self.remove_lines(entry.key_range.start..end)
                }
                None => return false,
            }
        }
        let added = wanted.iter().filter(|(key, _)| entries.iter().all(|entry| entry.key != **key));
        let added = Data::Map(added.map(|(key, value)| (key.clone(), value.clone())).collect());
        if added.spans_lines() {
            self.insert_after(self.end_of(node), added.to_yaml(indent));
        }
        true
    }

    fn reconcile_list(&mut self, node: &Node, items: &[Node], wanted: &[Data]) -> bool {
        let dashes: Option<Vec<usize>> = items.iter().map(|item| self.dash_column(item)).collect();
        let Some(indent) = dashes.and_then(|columns| columns.first().copied()) else { return false };
        let mut kept: Vec<&Node> = items.iter().collect();
        if wanted.len() + 1 == items.len() {
            let differs = items.iter().zip(wanted).position(|(item, wanted)| Data::from(item) != *wanted);
            let gone = kept.remove(differs.unwrap_or(wanted.len()));
            self.remove_lines(gone.range.start..self.end_of(gone));
        }
        if wanted.len() < kept.len()
            || !kept.iter().zip(wanted).all(|(item, wanted)| self.reconcile(item, wanted))
        {
            return false;
        }
        if wanted.len() > kept.len() {
            self.insert_after(self.end_of(node), Data::List(wanted[kept.len()..].to_vec()).to_yaml(indent));
        }
        true
    }

    /// `None` unless the item is alone on its line with its dash.
    fn dash_column(&self, item: &Node) -> Option<usize> {
        let before = self.before_on_line(item.range.start);
        before.find('-').filter(|_| before.trim() == "-")
    }

    /// Where a node's own text stops. The span of a block scalar takes in the blank space after it.
    fn end_of(&self, node: &Node) -> usize {
        self.text[..node.range.end.min(self.text.len())].trim_end().len()
    }

    fn before_on_line(&self, offset: usize) -> &str {
        self.text[..offset].rsplit('\n').next().unwrap_or_default()
    }

    fn column(&self, offset: usize) -> usize {
        self.before_on_line(offset).chars().count()
    }

    fn next_line(&self, offset: usize) -> usize {
        self.text[offset..].find('\n').map_or(self.text.len(), |newline| offset + newline + 1)
    }

    fn remove_lines(&mut self, range: Range<usize>) {
        let start = range.start - self.before_on_line(range.start).len();
        self.splices.push((start..self.next_line(range.end), String::new()));
    }

    fn insert_after(&mut self, offset: usize, lines: String) {
        let at = self.next_line(offset);
        self.splices.push((at..at, lines));
    }

    fn finish(mut self) -> String {
        let newline = if self.text.contains("\r\n") { "\r\n" } else { "\n" };
        self.splices.sort_by_key(|(range, _)| range.start);
        let (mut result, mut done) = (String::new(), 0);
        for (range, replacement) in &self.splices {
            result.push_str(self.text.get(done..range.start).unwrap_or_default());
            // Whole lines are being added, and the file may not have ended in a newline.
            if range.is_empty()
                && replacement.ends_with('\n')
                && !result.is_empty()
                && !result.ends_with('\n')
            {
                result.push_str(newline);
            }
            result.push_str(&replacement.replace('\n', newline));
            done = done.max(range.end);
        }
        result + &self.text[done..]
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use purlin_core::PropertyPath;

    use super::*;

    const FILE: &str = "# top\nconfig:\n    z: 1   # last letter\n\n    # about a\n    a:\n        list:\n        - x # first\n        - y\n    text: |\n        two\n        lines\n    # trailing\nsalt: s\n";

    fn edit(text: &str, path: &str, value: Option<Data>) -> Result<String> {
        let document = Document::parse("test.yaml".into(), text.into())?;
        let (mut data, path) = (Data::from(document.root.as_ref()), PropertyPath::parse(path)?);
        match value {
            Some(value) => data.set(&path.0, value)?,
            None => data.remove(&path.0),
        }
        rewrite(&document, &data)
    }

    fn check(path: &str, value: Option<&str>, from: &str, to: &str) {
        for newline in ["\n", "\r\n"] {
            let edited = edit(&FILE.replace('\n', newline), path, value.map(Data::infer)).unwrap();
            assert_eq!(edited, FILE.replacen(from, to, 1).replace('\n', newline));
        }
    }

    #[test]
    fn only_the_named_value_changes() {
        check("config.z", Some("012"), "z: 1 ", "z: \"012\" ");
        check("config.z", None, "    z: 1   # last letter\n", "");
        check("config.a.list[2]", Some("true"), "- y\n", "- y\n        - true\n");
        check("config.a.list[1]", None, "        - y\n", "");
        check("config.a.more.deep", Some("1"), "- y\n", "- y\n        more:\n          deep: 1\n");
        check("config.text", Some("one"), "|\n        two\n        lines", "one");
        check("config.new", Some("no"), "lines\n", "lines\n    new: \"no\"\n");
    }

    #[test]
    fn odd_beginnings_can_be_added_to() {
        for (before, after) in [
            ("", "config:\n  a: 1\n"),
            ("# note", "# note\nconfig:\n  a: 1\n"),
            ("config:\nother: 2", "config:\n  a: 1\nother: 2"),
            ("config: {}\n", "config:\n  a: 1\n"),
            ("other:", "other:\nconfig:\n  a: 1\n"),
            ("{}\n", "config:\n  a: 1\n"),
        ] {
            assert_eq!(edit(before, "config.a", Some(Data::infer("1"))).unwrap(), after);
        }
    }

    #[test]
    fn an_edit_that_would_reach_an_alias_is_refused() {
        assert!(edit("a: &shared 1\nb: *shared\n", "a", Some(Data::infer("2"))).is_err());
        assert_eq!(
            edit("a: &shared 1\nb: *shared\n", "b", Some(Data::infer("2"))).unwrap(),
            "a: &shared 1\nb: 2\n"
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn any_text_can_be_set_anywhere(
            text in prop_oneof![".*", "(?s).{0,6}", "[-a0-9:#{}$ \n_.]{0,6}"],
            path in prop::sample::select(vec!["config.z", "config.a", "config.a.list[0]", "config.text", "config.new[0].x", "salt"]),
        ) {
            let edited = Document::parse("test.yaml".into(), edit(FILE, path, Some(Data::Text(text.clone()))).unwrap()).unwrap();
            let data = Data::from(edited.root.as_ref());
            prop_assert_eq!(data.get(&PropertyPath::parse(path).unwrap().0), Some(&Data::Text(text)));
        }
    }
}
