//! Makes the tree from the parser's events, within the limits.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::sync::Arc;

use granit_parser::{Event, Options, Parser, ScalarStyle, Span, StructureStyle};
use purlin_core::value::MAX_DEPTH;
use purlin_core::{Error, Result, Site, SourceFile};

use super::{Content, Entry, Node, Style};

/// How many values anchors and aliases may add to a document.
const MAX_EXPANSION: usize = 2_000_000;
/// A long text counts as one value for each so many bytes.
const BYTES_IN_A_VALUE: usize = 64;
const NO_BREAK_SPACE: char = '\u{a0}';
const INVISIBLE: [char; 3] = ['\u{200b}', '\u{2060}', '\u{feff}'];
const RETYPE: &str = "it comes with text that is copied from a web page; type the line again";

pub(super) fn build(file: &Arc<SourceFile>) -> Result<Node> {
    Builder { file, open: Vec::new(), anchors: HashMap::new(), expansion: 0, root: None }.build()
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

impl Builder<'_> {
    fn build(mut self) -> Result<Node> {
        if let Some(at) = self.file.text.find('\0') {
            let error = self.error(at..at + 1, "this is a zero byte, as in UTF-16 without a byte-order mark");
            return Err(error.hint("save the file as UTF-8"));
        }
        let mut options = Options::default();
        options.block_scalar_eof_without_line_feed = true;
        for event in Parser::new_from_str_with_options(&self.file.text, options) {
            let (event, span) = event
                .map_err(|error| self.malformed(error.marker().byte_offset().unwrap_or(0), error.info()))?;
            self.accept(event, span)?;
        }
        let empty = Content::Scalar { text: String::new(), plain: true };
        Ok(self.root.unwrap_or(Node { content: empty, range: 0..0, style: Style::Inline }))
    }

    /// The parser names the rule that is broken, which is no help where the cause cannot be seen.
    fn malformed(&self, at: usize, problem: impl std::fmt::Display) -> Error {
        let site = Site::new(self.file, at..at + 1);
        // The parser reads ahead through brackets, and so may reach its own limit before this one is checked.
        if problem.to_string().contains("recursion limit") {
            return self.too_deep(site.range);
        }
        let (start, text) = (site.line_start(), &self.file.text);
        // A scalar that runs on into a line with a tab is blamed where it starts.
        let lines =
            text[start..].split_inclusive('\n').take(1 + usize::from(problem.to_string().contains("tab")));
        let mut line_start = start;
        for line in lines {
            let (place, margin) = (line_start..line_start + 1, &line[..line.len() - line.trim_start().len()]);
            if margin.contains('\t') {
                let error = self.error(place, "this line is indented with a tab");
                return error.hint("YAML is indented with spaces");
            }
            if line.starts_with("```") {
                return self.error(place, "this line is a Markdown fence").hint("remove it, and its partner");
            }
            if line.contains(NO_BREAK_SPACE) {
                let error = self.error(place, "this line is not valid YAML, and has a no-break space");
                return error.hint(RETYPE);
            }
            line_start += line.len();
        }
        self.error(site.range, format!("this is not valid YAML: {problem}")).hint(
            "check the indentation (spaces, not tabs), and quote text that has `: ` or starts with a symbol",
        )
    }

    /// YAML reads invisible characters as part of a bare key, which then silently has another name or level.
    fn check_key(&self, key: &str, range: &Range<usize>) -> Result<()> {
        let stray = match key.chars().find(|c| INVISIBLE.contains(c)) {
            Some(invisible) => format!("an invisible character (U+{:04X})", u32::from(invisible)),
            None if key.trim_matches(NO_BREAK_SPACE) != key => "a no-break space beside it".into(),
            None => return Ok(()),
        };
        Err(self.error(range.clone(), format!("this key has {stray}")).hint(RETYPE))
    }

    /// `key:`, a no-break space and a value are one text to YAML.
    fn check_text(&self, text: &str, range: &Range<usize>) -> Result<()> {
        let before = self.file.text[..range.start].trim_end_matches(' ');
        let is_like_entry =
            text.split_once(":\u{a0}").is_some_and(|(key, _)| !key.contains(char::is_whitespace));
        if is_like_entry && (before.is_empty() || before.ends_with('\n')) {
            return Err(self.error(range.clone(), "a no-break space follows the colon").hint(RETYPE));
        }
        Ok(())
    }

    fn accept(&mut self, event: Event<'_>, span: Span) -> Result<()> {
        let range = span.byte_range().unwrap_or_default();
        if event.tag().is_some_and(|tag| tag.is_custom()) {
            let error = self.error(range, "a tag, which starts with `!`, has no meaning here");
            let hint = "quote the value if it is text; built-in functions are written as `fn::name:`";
            return Err(error.hint(hint));
        }
        let is_map = matches!(event, Event::MappingStart { .. });
        match event {
            Event::Scalar { value, style, anchor_id, tag, .. } => {
                let plain = tag.map_or(matches!(style, ScalarStyle::Plain { .. }), |tag| {
                    matches!(tag.core_suffix(), Some("int" | "float" | "bool" | "null"))
                });
                if plain {
                    self.check_text(&value, &range)?;
                }
                let is_block = matches!(style, ScalarStyle::Literal { .. } | ScalarStyle::Folded { .. });
                let style = if is_block { Style::Block } else { Style::Inline };
                let content = Content::Scalar { text: value.into_owned(), plain };
                self.add(Node { content, range, style }, anchor_id)
            }
            Event::SequenceStart { style, anchor_id, .. } | Event::MappingStart { style, anchor_id, .. } => {
                self.check_depth(1, &range)?;
                let style = if style == StructureStyle::Flow { Style::Inline } else { Style::Block };
                let start = range.start;
                self.open.push(Collection { is_map, style, start, anchor: anchor_id, children: Vec::new() });
                Ok(())
            }
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => self.close(range.end),
            Event::Alias { anchor_id, .. } => {
                let circular = || self.error(range.clone(), "this alias contains itself");
                let node = self.anchors.get(&anchor_id).ok_or_else(circular)?;
                let (count, depth) = measure(node);
                self.check_depth(depth, &range)?;
                self.expansion = self.expanded_by(count, &range)?;
                self.add(Node { content: node.content.clone(), range, style: Style::Borrowed }, 0)
            }
            _ => Ok(()),
        }
    }

    fn check_depth(&self, more: usize, range: &Range<usize>) -> Result<()> {
        if self.open.len() + more > MAX_DEPTH { Err(self.too_deep(range.clone())) } else { Ok(()) }
    }

    fn too_deep(&self, range: Range<usize>) -> Error {
        self.error(range, format!("this is nested more than {MAX_DEPTH} levels deep"))
            .class(purlin_core::ErrorClass::OverLimit)
    }

    fn expanded_by(&self, count: usize, range: &Range<usize>) -> Result<usize> {
        if self.expansion + count > MAX_EXPANSION {
            let message = format!("anchors and aliases expand to more than {MAX_EXPANSION} values");
            return Err(self.error(range.clone(), message).hint("repeat less, or use a variable"));
        }
        Ok(self.expansion + count)
    }

    fn close(&mut self, end: usize) -> Result<()> {
        let Some(Collection { is_map, style, start, anchor, children }) = self.open.pop() else {
            return Ok(());
        };
        // The parser ends a block only at the next token, past any comments that belong to what follows.
        let last_end = children.iter().map(|child| child.range.end).max().unwrap_or(start);
        let end = if style == Style::Block { last_end } else { end };
        let content = if is_map { Content::Map(self.pair_up(children)?) } else { Content::List(children) };
        self.add(Node { content, range: start..end, style }, anchor)
    }

    fn pair_up(&self, children: Vec<Node>) -> Result<Vec<Entry>> {
        let (mut entries, mut merged, mut seen) = (Vec::new(), Vec::new(), HashSet::new());
        let mut children = children.into_iter();
        while let (Some(key), Some(value)) = (children.next(), children.next()) {
            let Content::Scalar { text, plain } = key.content else {
                let error = self.error(key.range, "a key must be a string");
                return Err(error.hint("inside `{ }` or `[ ]`, put `${...}` in quotes"));
            };
            if plain {
                self.check_key(&text, &key.range)?;
            }
            if plain && text == "<<" {
                let sources = if let Content::List(sources) = value.content { sources } else { vec![value] };
                for source in sources {
                    let Content::Map(borrowed) = source.content else {
                        return Err(self.error(source.range, "`<<` merges only mappings"));
                    };
                    merged.extend(borrowed.into_iter().map(|entry| Entry { is_merged: true, ..entry }));
                }
            } else if seen.insert(text.clone()) {
                entries.push(Entry { key: text, key_range: key.range, value, is_merged: false });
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
            self.expansion = self.expanded_by(measure(&node).0, &node.range)?;
            self.anchors.insert(anchor, node.clone());
        }
        match (self.open.last_mut(), &self.root) {
            (Some(parent), _) => parent.children.push(node),
            (None, _) if node.is_null() => {}
            (None, None) => self.root = Some(node),
            (None, Some(_)) => {
                let error = self.error(node.range, "a second YAML document starts here");
                return Err(error.hint("remove the `---` above it"));
            }
        }
        Ok(())
    }

    /// The line is not quoted: until the file has been read, nobody knows whether it holds a secret.
    fn error(&self, range: Range<usize>, message: impl Into<String>) -> Error {
        Error::new(message).at(Site { quotable: false, ..Site::new(self.file, range) })
    }
}

/// Returns how many values a node holds, and how many levels deep it is.
fn measure(node: &Node) -> (usize, usize) {
    let add = |(count, depth): (usize, usize), (key, child): (&str, &Node)| {
        let (child_count, child_depth) = measure(child);
        (count + key.len() / BYTES_IN_A_VALUE + child_count, depth.max(child_depth + 1))
    };
    match &node.content {
        Content::Scalar { text, .. } => (1 + text.len() / BYTES_IN_A_VALUE, 1),
        Content::List(items) => items.iter().map(|item| ("", item)).fold((1, 1), add),
        Content::Map(entries) => {
            entries.iter().map(|entry| (entry.key.as_str(), &entry.value)).fold((1, 1), add)
        }
    }
}
