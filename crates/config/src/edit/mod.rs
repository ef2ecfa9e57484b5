//! Changes a YAML or JSON file as little as possible, so that comments, order and layout stay.

mod block;
mod flow;
mod splices;

use std::collections::HashSet;
use std::path::Path;

use purlin_core::{Result, err};

use self::splices::Splices;
pub use self::splices::newline_of;
use crate::yaml::{Content, Document, Entry, Node, Style};
use crate::{Data, text};

/// Changes the file that `document` was loaded from to say `wanted`.
pub fn save(path: &Path, document: &Document, wanted: &Data) -> Result<()> {
    text::write(path, &rewrite(document, wanted)?)
}

/// The text of `document`, changed to say `wanted`.
pub fn rewrite(document: &Document, wanted: &Data) -> Result<String> {
    Ok(changed(document, wanted)?.file.text.clone())
}

/// The result is read back before it is trusted.
pub fn changed(document: &Document, wanted: &Data) -> Result<Document> {
    let (root, name, text) = (document.root.as_ref(), &document.file.name, &document.file.text);
    if Data::from(root) == *wanted {
        return Ok(document.clone());
    }
    let mut editor = Editor { text, splices: Splices::new(text), is_json: name.ends_with(".json") };
    let whole = if editor.is_json { wanted.to_pretty_json(4) + "\n" } else { wanted.to_yaml(0) };
    if root.is_null() {
        editor.splices.insert_lines_after(text.len(), whole);
    } else if !editor.reconcile(root, wanted) {
        editor.splices.replace(root.range.start..editor.end_of(root), whole.trim_end());
    }
    match Document::parse(name.clone(), editor.splices.apply()) {
        Ok(reread) if reread.data() == *wanted => Ok(reread),
        Err(error) if error.class == purlin_core::ErrorClass::OverLimit => Err(error),
        _ => Err(err!("{name} cannot be edited without changing other settings").hint(
            "an anchor that others refer to, a `<<` key, or a `|` block at its very end can cause this; edit it by hand",
        )),
    }
}

struct Editor<'a> {
    text: &'a str,
    splices: Splices<'a>,
    is_json: bool,
}

/// What becomes of a list or mapping that stays one.
struct Changes<'n, 'd> {
    /// Its own members, in the order in which they are written.
    members: Vec<Member<'n, 'd>>,
    /// To go at its end: a list or a mapping, as it is itself.
    added: Data,
}

struct Member<'n, 'd> {
    entry: Option<&'n Entry>,
    value: &'n Node,
    /// `None` if it goes.
    wanted: Option<&'d Data>,
}

impl Editor<'_> {
    /// Edits within a list or mapping. False, with nothing edited, if the caller must replace the node whole.
    fn reconcile(&mut self, node: &Node, wanted: &Data) -> bool {
        if Data::from(node) == *wanted {
            return true;
        }
        let Some(changes) = Changes::between(node, wanted) else { return false };
        let edits_before = self.splices.count();
        let is_done = match node.style {
            Style::Block if wanted.spans_lines() => self.edit_block(node, changes),
            Style::Inline => self.edit_flow(node, changes),
            _ => None,
        };
        if is_done.is_none() {
            self.splices.undo_from(edits_before);
        }
        is_done.is_some()
    }

    /// Where a node's own text stops. The span of a block scalar takes in the blank space after it.
    fn end_of(&self, node: &Node) -> usize {
        self.text[..node.range.end.min(self.text.len())].trim_end_matches([' ', '\t', '\r', '\n']).len()
    }
}

impl<'n, 'd> Changes<'n, 'd> {
    fn between(node: &'n Node, wanted: &'d Data) -> Option<Self> {
        match (&node.content, wanted) {
            (Content::Map(entries), Data::Map(map)) => {
                // What is merged in stays as it is, and a key of the mapping's own overrides it.
                let serves = |entry: &&Entry| {
                    !entry.is_merged || map.get(&entry.key) == Some(&Data::from(&entry.value))
                };
                // Overridden where it is written, an old value would stay in the file, and it may be a secret.
                if entries.iter().any(|entry| !serves(&entry) && node.range.contains(&entry.key_range.start))
                {
                    return None;
                }
                let given = HashSet::<_>::from_iter(entries.iter().filter(serves).map(|entry| &entry.key));
                let added = map.iter().filter(|(key, _)| !given.contains(key));
                let member = |entry: &'n Entry| Member {
                    entry: Some(entry),
                    value: &entry.value,
                    wanted: map.get(&entry.key),
                };
                Some(Self {
                    members: entries.iter().filter(|entry| !entry.is_merged).map(member).collect(),
                    added: Data::map(added.map(|(key, value)| (key, value.clone()))),
                })
            }
            (Content::List(items), Data::List(wanted)) => {
                let (mut surplus, mut rest) =
                    (items.len().saturating_sub(wanted.len()), wanted.iter().peekable());
                let mut member = |value: &'n Node| {
                    let goes = surplus > 0 && rest.peek().is_none_or(|next| **next != Data::from(value));
                    surplus -= usize::from(goes);
                    Member { entry: None, value, wanted: if goes { None } else { rest.next() } }
                };
                let members = items.iter().map(&mut member).collect();
                Some(Self { members, added: Data::List(rest.cloned().collect()) })
            }
            _ => None,
        }
    }
}

impl Member<'_, '_> {
    fn start(&self) -> usize {
        self.entry.map_or(self.value.range.start, |entry| entry.key_range.start)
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
    fn brackets_merges_and_comments_keep_their_place() {
        for (before, path, value, after) in [
            ("c: {a: 1,  b: 'x'}  # n\n", "c.a", Some("2"), "c: {a: 2,  b: 'x'}  # n\n"),
            ("c: {a: 1,  b: 'x'}\n", "c.d.e", Some("y, z"), "c: {a: 1,  b: 'x', d: {e: \"y, z\"}}\n"),
            ("c: { a: 1, b: 'x' }\n", "c.a", None, "c: { b: 'x' }\n"),
            ("c: { a: 1, b: 'x' }\n", "c.b", None, "c: { a: 1 }\n"),
            ("c: [a] # n\n", "c[0]", None, "c: [] # n\n"),
            ("c: [\n  a, # 1\n  b # 2\n]\n", "c[2]", Some("d"), "c: [\n  a, # 1\n  b, # 2\n  d\n]\n"),
            ("c: [\n  a, # 1\n  b, # 2\n]\n", "c[0]", None, "c: [\n  b, # 2\n]\n"),
            ("c: # n\nd: 1\n", "c.a", Some("1"), "c: # n\n  a: 1\nd: 1\n"),
            ("c: # n\n  # 1\n  a: 1\nd: 1\n", "c.a", None, "c: {} # n\n  # 1\nd: 1\n"),
            ("c:\n- a: 1\n  b: 2 # n\n", "c[0].a", None, "c:\n- b: 2 # n\n"),
            ("c:\n- a # 1\n- b # 2\n", "c[0]", Some("x"), "c:\n- x # 1\n- b # 2\n"),
            (
                "b: &b {a: 1}\nc:\n  <<: *b # n\n",
                "c.a",
                Some("2"),
                "b: &b {a: 1}\nc:\n  <<: *b # n\n  a: 2\n",
            ),
            (
                "b: &b {a: 1}\nc:\n  <<: *b\n  d: 1 # n\n",
                "c.d",
                Some("2"),
                "b: &b {a: 1}\nc:\n  <<: *b\n  d: 2 # n\n",
            ),
            ("c:\n  <<: {a: old}\n", "c.a", Some("new"), "c:\n  a: new\n"),
            ("---\nc:   \n    a:\t1  \n...\n", "c.b", Some("2"), "---\nc:   \n    a:\t1  \n    b: 2\n...\n"),
        ] {
            for newline in ["\n", "\r\n"] {
                let edited = edit(&before.replace('\n', newline), path, value.map(Data::infer));
                assert_eq!(edited.map_err(|error| error.to_string()), Ok(after.replace('\n', newline)));
            }
        }
    }

    #[test]
    fn json_keeps_its_layout() {
        let text = "{\n\t\"z\": [1,2],\n\t\"c\": {\n\t\t\"a\": 1.10\n\t}\n}";
        let document = Document::parse("test.json".into(), text.into()).unwrap();
        let mut data = Data::from(document.root.as_ref());
        data.set(&PropertyPath::parse("c.b.c").unwrap().0, Data::infer("x")).unwrap();
        let expected = text.replace("1.10", "1.10,\n\t\t\"b\": {\n\t\t\t\"c\": \"x\"\n\t\t}");
        assert_eq!(rewrite(&document, &data).unwrap(), expected);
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
