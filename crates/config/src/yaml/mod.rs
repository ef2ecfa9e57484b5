//! A YAML tree that remembers where each node was written. JSON is read as the YAML that it is.

mod builder;
mod keys;
mod numbers;

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use purlin_core::{Error, Result, Site, SourceFile};

pub use self::keys::slips;
pub use self::numbers::survives_as_number;
use crate::{Data, text};

#[derive(Clone)]
pub struct Document {
    pub file: Arc<SourceFile>,
    pub root: Arc<Node>,
}

#[derive(Clone, Debug)]
pub struct Node {
    pub content: Content,
    pub range: Range<usize>,
    pub style: Style,
}

#[derive(Clone, Debug)]
pub enum Content {
    /// `plain` text, without quotes or a `!!str` tag, may stand for a null, a boolean or a number.
    Scalar {
        text: String,
        plain: bool,
    },
    List(Vec<Node>),
    Map(Vec<Entry>),
}

#[derive(Clone, Debug)]
pub struct Entry {
    pub key: String,
    pub key_range: Range<usize>,
    pub value: Node,
    /// Brought in by a `<<` key, and so written somewhere else.
    pub is_merged: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Style {
    /// Laid out by indentation.
    Block,
    /// In brackets, in quotes or bare.
    Inline,
    /// Copied here by an alias.
    Borrowed,
}

/// A scalar, typed as Pulumi's YAML parser types it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scalar<'a> {
    Null,
    Bool(bool),
    Number(f64),
    Text(&'a str),
}

impl Document {
    pub fn load(path: &Path) -> Result<Self> {
        Self::parse(file_name(path), text::read(path)?)
    }

    pub fn parse(name: String, text: String) -> Result<Self> {
        Self::parse_part(name, text, 0)
    }

    /// One of several documents in a file.
    pub fn parse_part(name: String, text: String, lines_before: usize) -> Result<Self> {
        let file = Arc::new(SourceFile::new(name, text, lines_before));
        let root = builder::build(&file)?;
        Ok(Self { file, root: Arc::new(root) })
    }

    pub fn data(&self) -> Data {
        Data::from(self.root.as_ref())
    }

    pub fn site(&self, range: &Range<usize>) -> Site {
        Site::new(&self.file, range.clone())
    }

    pub fn error(&self, range: &Range<usize>, message: impl Into<String>) -> Error {
        Error::new(message).at(self.site(range))
    }

    /// A null counts as an empty mapping, since that is what a heading with nothing under it is.
    pub fn entries<'a>(&self, node: &'a Node, what: &str) -> Result<&'a [Entry]> {
        match &node.content {
            Content::Map(entries) => Ok(entries),
            _ if node.is_null() => Ok(&[]),
            _ => Err(self.error(&node.range, format!("{what} must be a mapping of names to values"))),
        }
    }

    /// A missing key counts as an empty mapping.
    pub fn entries_of<'a>(&self, parent: &'a Node, key: &str) -> Result<&'a [Entry]> {
        parent.get(key).map_or(Ok(&[]), |node| self.entries(node, &format!("`{key}`")))
    }

    /// Reads each value of the mapping under a key, which may be missing.
    pub fn map_of<T, Map>(&self, parent: &Node, key: &str, read: impl Fn(&Node) -> Result<T>) -> Result<Map>
    where
        Map: FromIterator<(String, T)>,
    {
        let entries = self.entries_of(parent, key)?;
        entries.iter().map(|entry| Ok((entry.key.clone(), read(&entry.value)?))).collect()
    }

    pub fn items<'a>(&self, node: &'a Node, what: &str) -> Result<&'a [Node]> {
        match &node.content {
            Content::List(items) => Ok(items),
            _ if node.is_null() => Ok(&[]),
            _ => Err(self.error(&node.range, format!("{what} must be a list"))),
        }
    }

    /// Any scalar as it was typed.
    pub fn text<'a>(&self, node: &'a Node, what: &str) -> Result<&'a str> {
        node.text().ok_or_else(|| self.error(&node.range, format!("{what} must be a string")))
    }

    /// Parses a scalar's text. An error of `parse` points at the node.
    pub fn parsed<T>(&self, node: &Node, what: &str, parse: impl FnOnce(&str) -> Result<T>) -> Result<T> {
        parse(self.text(node, what)?).map_err(|error| error.at(self.site(&node.range)))
    }

    pub fn flag(&self, node: &Node, what: &str) -> Result<bool> {
        match node.scalar() {
            Some(Scalar::Bool(flag)) => Ok(flag),
            _ => Err(self.error(&node.range, format!("{what} must be true or false"))),
        }
    }

    pub fn optional_text(&self, parent: &Node, key: &str) -> Result<Option<String>> {
        parent.get(key).map(|node| Ok(self.text(node, &format!("`{key}`"))?.to_owned())).transpose()
    }

    pub fn texts(&self, node: &Node, what: &str) -> Result<Vec<String>> {
        let text = |item| self.text(item, &format!("each item of {what}")).map(str::to_owned);
        self.items(node, what)?.iter().map(text).collect()
    }

    /// Fails if the file states another `version` than this one.
    pub fn require_version(&self, known: &str) -> Result<()> {
        let other = self.root.get("version").filter(|version| version.text() != Some(known));
        let Some(version) = other else { return Ok(()) };
        let message = format!("this purlin reads only version {known} of the file");
        Err(self.error(&version.range, message).hint("upgrade purlin"))
    }
}

pub(crate) fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or(path.as_os_str()).to_string_lossy().into_owned()
}

impl Node {
    /// The value under a key, unless it is null.
    pub fn get(&self, key: &str) -> Option<&Node> {
        let entry = self.entries().iter().find(|entry| entry.key == key)?;
        Some(&entry.value).filter(|value| !value.is_null())
    }

    /// A node that is not a mapping has no entries.
    pub fn entries(&self) -> &[Entry] {
        if let Content::Map(entries) = &self.content { entries } else { &[] }
    }

    pub fn is_null(&self) -> bool {
        self.scalar() == Some(Scalar::Null)
    }

    pub fn text(&self) -> Option<&str> {
        match &self.content {
            Content::Scalar { text, .. } if !self.is_null() => Some(text),
            _ => None,
        }
    }

    pub fn scalar(&self) -> Option<Scalar<'_>> {
        let Content::Scalar { text, plain } = &self.content else { return None };
        Some(match text.as_str() {
            _ if !plain => Scalar::Text(text),
            "" | "~" | "null" | "Null" | "NULL" => Scalar::Null,
            "true" | "True" | "TRUE" => Scalar::Bool(true),
            "false" | "False" | "FALSE" => Scalar::Bool(false),
            _ => numbers::read(text).map_or(Scalar::Text(text), Scalar::Number),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Result<Document> {
        Document::parse("test.yaml".into(), text.into())
    }

    fn problem(text: &str) -> String {
        let Err(error) = parse(text) else { panic!("{text} was accepted") };
        format!("{} {error}", error.diagnostics[0].site.as_ref().unwrap())
    }

    #[test]
    fn scalars_are_typed_as_pulumi_types_them() {
        let numbers = [
            ("12", 12.0),
            ("-1.5e3", -1500.0),
            ("0x1F", 31.0),
            ("0644", 420.0),
            ("1_000", 1000.0),
            (".5", 0.5),
        ];
        for (text, number) in numbers {
            assert_eq!(parse(text).unwrap().root.scalar(), Some(Scalar::Number(number)), "{text}");
        }
        for text in
            ["no", "on", "1.2.3", "2026-12-25", "12:30", "18446744073709551615", "inf", "1e999", "0x", "."]
        {
            assert_eq!(parse(text).unwrap().root.scalar(), Some(Scalar::Text(text)));
        }
        assert_eq!(parse("!!str 12").unwrap().root.scalar(), Some(Scalar::Text("12")));
    }

    #[test]
    fn merge_keys_fill_in_what_is_not_given() {
        let document = parse("base: &base {a: 1, b: 2}\nuse:\n  <<: *base\n  b: 3\n").unwrap();
        assert_eq!(Data::from(document.root.get("use").unwrap()).to_json(), r#"{"a":1,"b":3}"#);
    }

    #[test]
    fn mistakes_have_a_line_and_a_column() {
        assert_eq!(problem("é: 1\né: 2\n"), "test.yaml:2:1 duplicate key: `é` is given twice");
        assert!(problem("a: 1\n---\nb: 2\n").starts_with("test.yaml:3:1 a second"));
        assert!(problem("a: [1\n").contains("not valid YAML"));
    }

    #[test]
    fn what_cannot_be_seen_is_named() {
        for (text, expected) in [
            ("a:\n\tb: 1\n", "test.yaml:2:1 this line is indented with a tab"),
            ("a:\n  b: 1\n \tc: 1\n", "test.yaml:3:1 this line is indented with a tab"),
            ("a:\n\u{a0}\u{a0}b: 1\n", "test.yaml:2:1 this key has a no-break space"),
            ("a: 1\nb\u{200b}: 1\n", "test.yaml:2:1 this key has an invisible character (U+200B)"),
            ("a:\n  b:\u{a0}1\n", "test.yaml:2:3 a no-break space follows the colon"),
            ("```yaml\na: 1\n```\n", "test.yaml:1:1 this line is a Markdown fence"),
            ("a\0:\0 \0", "test.yaml:1:2 this is a zero byte"),
        ] {
            assert!(problem(text).starts_with(expected), "{}", problem(text));
        }
        assert!(
            parse("a:\tb\t# c\n'\u{a0}': |\n  \tx\nprix total: 5\u{a0}€\nfr: Note\u{a0}:\u{a0}x\n").is_ok()
        );
    }

    #[test]
    fn size_is_bounded() {
        assert!(problem(&("[".repeat(150) + &"]".repeat(150))).contains("levels deep"));
        let level = |n: usize| format!("a{n}: &a{n} [{}]\n", format!("*a{}, ", n - 1).repeat(10));
        assert!(
            problem(&format!("a0: &a0 x\n{}", (1..10).map(level).collect::<String>()))
                .contains("aliases expand")
        );
    }
}
