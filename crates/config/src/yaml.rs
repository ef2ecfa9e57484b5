//! A YAML tree that remembers where each node was written. JSON is read as the YAML that it is.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use granit_parser::{Event, Options, Parser, ScalarStyle, Span, StructureStyle};
use purlin_core::{Error, Result, Site, SourceFile, suggest};

use crate::text;

const MAX_DEPTH: usize = 100;
/// How many nodes aliases may add to a document.
const MAX_EXPANSION: usize = 2_000_000;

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
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Style {
    /// Laid out by indentation.
    Block,
    /// In brackets, in quotes or bare.
    Inline,
    /// Copied here by an alias, or by a `<<` key.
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
        Self::parse(file_name(path), text::read(path)?.0)
    }

    pub fn parse(name: String, text: String) -> Result<Self> {
        let file = Arc::new(SourceFile { name, text });
        let root = Builder::new(&file).build()?;
        Ok(Self { file, root: Arc::new(root) })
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

    /// None if the key is missing.
    pub fn entries_of<'a>(&self, parent: &'a Node, key: &str) -> Result<&'a [Entry]> {
        parent.get(key).map_or(Ok(&[]), |node| self.entries(node, &format!("`{key}`")))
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

    /// Fails unless the node is a mapping with no other keys.
    pub fn allow_only(&self, node: &Node, what: &str, known: &[&str]) -> Result<()> {
        let unknown = self.entries(node, what)?.iter().filter(|entry| !known.contains(&entry.key.as_str()));
        Error::gather(unknown.map(|entry| self.unknown_key(entry, what, known)))
    }

    pub fn unknown_key(&self, entry: &Entry, what: &str, known: &[&str]) -> Error {
        self.error(&entry.key_range, format!("{what} has no `{}`", entry.key))
            .maybe_hint(suggest::near_or_all(&entry.key, known.iter().copied()))
    }
}

pub(crate) fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or(path.as_os_str()).to_string_lossy().into_owned()
}

impl Node {
    /// The value under a key, unless it is null.
    pub fn get(&self, key: &str) -> Option<&Node> {
        let Content::Map(entries) = &self.content else { return None };
        entries
            .iter()
            .find(|entry| entry.key == key)
            .map(|entry| &entry.value)
            .filter(|value| !value.is_null())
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
            _ => read_number(text).map_or(Scalar::Text(text), Scalar::Number),
        })
    }

    /// Its nodes, and its levels.
    fn measure(&self) -> (usize, usize) {
        let add = |(count, depth): (usize, usize), child: &Node| {
            let (child_count, child_depth) = child.measure();
            (count + child_count, depth.max(child_depth + 1))
        };
        match &self.content {
            Content::Scalar { text, .. } => (1 + text.len() / 64, 1),
            Content::List(items) => items.iter().fold((1, 1), add),
            Content::Map(entries) => entries.iter().map(|entry| &entry.value).fold((1, 1), add),
        }
    }
}

/// A whole number that a double cannot hold exactly is no number here, so that its digits survive as text.
fn read_number(text: &str) -> Option<f64> {
    let (sign, unsigned) =
        text.strip_prefix('-').map_or((1.0, text.strip_prefix('+').unwrap_or(text)), |rest| (-1.0, rest));
    match unsigned {
        ".inf" | ".Inf" | ".INF" => return Some(sign * f64::INFINITY),
        ".nan" | ".NaN" | ".NAN" => return Some(f64::NAN),
        _ if !unsigned.starts_with(|c: char| c.is_ascii_digit() || c == '.') => return None,
        _ => {}
    }
    let digits = unsigned.replace('_', "");
    let (radix, body) = match digits.get(..2) {
        Some("0x" | "0X") => (16, &digits[2..]),
        Some("0o" | "0O") => (8, &digits[2..]),
        Some("0b" | "0B") => (2, &digits[2..]),
        _ if digits.starts_with('0') && digits.chars().all(|c| c.is_digit(8)) => (8, digits.as_str()),
        _ => (10, digits.as_str()),
    };
    if body.chars().all(|c| c.is_digit(radix)) {
        return u64::from_str_radix(body, radix)
            .ok()
            .filter(|whole| *whole <= 1 << 53)
            .map(|whole| sign * whole as f64);
    }
    digits.parse::<f64>().ok().filter(|number| number.is_finite()).map(|number| sign * number)
}

struct Builder<'a> {
    file: &'a Arc<SourceFile>,
    open: Vec<Collection>,
    anchors: HashMap<usize, Node>,
    expansion: usize,
    root: Option<Node>,
}

struct Collection {
    is_map: bool,
    style: Style,
    start: usize,
    anchor: usize,
    children: Vec<Node>,
}

impl<'a> Builder<'a> {
    fn new(file: &'a Arc<SourceFile>) -> Self {
        Self { file, open: Vec::new(), anchors: HashMap::new(), expansion: 0, root: None }
    }

    fn build(mut self) -> Result<Node> {
        let mut options = Options::default();
        options.block_scalar_eof_without_line_feed = true;
        for event in Parser::new_from_str_with_options(&self.file.text, options) {
            let (event, span) = event.map_err(|error| {
                let at = error.marker().byte_offset().unwrap_or(0);
                let error = self.error(at..at + 1, format!("this is not valid YAML: {}", error.info()));
                error.hint("check the indentation (spaces, not tabs), and quote text that has `: ` or starts with a symbol")
            })?;
            self.accept(event, span)?;
        }
        let empty = Content::Scalar { text: String::new(), plain: true };
        Ok(self.root.unwrap_or(Node { content: empty, range: 0..0, style: Style::Inline }))
    }

    fn accept(&mut self, event: Event<'_>, span: Span) -> Result<()> {
        let range = span.byte_range().unwrap_or_default();
        if event.tag().is_some_and(|tag| tag.is_custom()) {
            let error = self.error(range, "a tag, which starts with `!`, has no meaning here");
            return Err(
                error.hint("quote the value if it is text; built-in functions are written as `fn::name:`")
            );
        }
        let is_map = matches!(event, Event::MappingStart { .. });
        match event {
            Event::Scalar { value, style, anchor_id, tag, .. } => {
                let plain = tag.map_or(matches!(style, ScalarStyle::Plain { .. }), |tag| {
                    matches!(tag.core_suffix(), Some("int" | "float" | "bool" | "null"))
                });
                let style = if matches!(style, ScalarStyle::Literal { .. } | ScalarStyle::Folded { .. }) {
                    Style::Block
                } else {
                    Style::Inline
                };
                self.add(
                    Node { content: Content::Scalar { text: value.into_owned(), plain }, range, style },
                    anchor_id,
                )
            }
            Event::SequenceStart { style, anchor_id, .. } | Event::MappingStart { style, anchor_id, .. } => {
                self.check_depth(1, &range)?;
                let style = if style == StructureStyle::Flow { Style::Inline } else { Style::Block };
                self.open.push(Collection {
                    is_map,
                    style,
                    start: range.start,
                    anchor: anchor_id,
                    children: Vec::new(),
                });
                Ok(())
            }
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => self.close(range.end),
            Event::Alias { anchor_id, .. } => {
                let node = self
                    .anchors
                    .get(&anchor_id)
                    .ok_or_else(|| self.error(range.clone(), "this alias contains itself"))?;
                let (count, depth) = node.measure();
                self.check_depth(depth, &range)?;
                self.expansion += count;
                if self.expansion > MAX_EXPANSION {
                    return Err(
                        self.error(range, format!("aliases expand to more than {MAX_EXPANSION} values"))
                    );
                }
                self.add(Node { content: node.content.clone(), range, style: Style::Borrowed }, 0)
            }
            _ => Ok(()),
        }
    }

    fn check_depth(&self, more: usize, range: &Range<usize>) -> Result<()> {
        if self.open.len() + more > MAX_DEPTH {
            return Err(
                self.error(range.clone(), format!("this is nested more than {MAX_DEPTH} levels deep"))
            );
        }
        Ok(())
    }

    fn close(&mut self, end: usize) -> Result<()> {
        let Some(Collection { is_map, mut style, start, anchor, children }) = self.open.pop() else {
            return Ok(());
        };
        // The parser ends a block only at the next token, past any comments that belong to what follows.
        let end = if style == Style::Block {
            children.iter().map(|child| child.range.end).max().unwrap_or(start)
        } else {
            end
        };
        let content =
            if is_map { Content::Map(self.pair_up(children, &mut style)?) } else { Content::List(children) };
        self.add(Node { content, range: start..end, style }, anchor)
    }

    fn pair_up(&self, children: Vec<Node>, style: &mut Style) -> Result<Vec<Entry>> {
        let (mut entries, mut merged, mut seen) = (Vec::new(), Vec::new(), HashSet::new());
        let mut children = children.into_iter();
        while let (Some(key), Some(value)) = (children.next(), children.next()) {
            let Content::Scalar { text, plain } = key.content else {
                return Err(self
                    .error(key.range, "a key must be a string")
                    .hint("inside `{ }` or `[ ]`, put `${...}` in quotes"));
            };
            if plain && text == "<<" {
                *style = Style::Borrowed;
                let sources = if let Content::List(sources) = value.content { sources } else { vec![value] };
                for source in sources {
                    let Content::Map(borrowed) = source.content else {
                        return Err(self.error(source.range, "`<<` merges only mappings"));
                    };
                    merged.extend(borrowed);
                }
            } else if seen.insert(text.clone()) {
                entries.push(Entry { key: text, key_range: key.range, value });
            } else {
                let error = self.error(key.range, format!("duplicate key: `{text}` is given twice"));
                return Err(error.hint("rename or remove one of the two"));
            }
        }
        entries.extend(merged.into_iter().filter(|entry| seen.insert(entry.key.clone())));
        entries.shrink_to_fit();
        Ok(entries)
    }

    fn add(&mut self, node: Node, anchor: usize) -> Result<()> {
        if anchor != 0 {
            self.anchors.insert(anchor, node.clone());
        }
        match (self.open.last_mut(), &self.root) {
            (Some(parent), _) => parent.children.push(node),
            (None, _) if node.is_null() => {}
            (None, None) => self.root = Some(node),
            (None, Some(_)) => {
                return Err(self
                    .error(node.range, "a second YAML document starts here")
                    .hint("remove the `---` above it"));
            }
        }
        Ok(())
    }

    /// The line is not quoted: until the file has been read, nobody knows whether it holds a secret.
    fn error(&self, range: Range<usize>, message: impl Into<String>) -> Error {
        Error::new(message).at(Site { quotable: false, ..Site::new(self.file, range) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Data;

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
    fn size_is_bounded() {
        assert!(problem(&("[".repeat(150) + &"]".repeat(150))).contains("levels deep"));
        let level = |n: usize| format!("a{n}: &a{n} [{}]\n", format!("*a{}, ", n - 1).repeat(10));
        assert!(
            problem(&format!("a0: &a0 x\n{}", (1..10).map(level).collect::<String>()))
                .contains("aliases expand")
        );
    }
}
