//! Reads expressions: literals, `${...}` and `fn::` calls.

use std::collections::BTreeMap;
use std::ops::Range;

use purlin_config::Data;
use purlin_config::interpolation::{self, ESCAPING};
use purlin_config::yaml::{Content, Document, Entry, Node};
use purlin_core::path::{Segment, closing_brace};
use purlin_core::{Error, PropertyPath, Result, err, suggest};

use super::builtins::{BUILTINS, Builtin};
use crate::Value;
use crate::secrets::{CIPHERTEXT, SECRET};
use crate::sources::Source;

pub const FUNCTION_PREFIX: &str = "fn::";
/// Stands for an output that a preview does not know. Only a dry run may use it.
pub const NOT_YET_KNOWN: &str = "fn::unknown";
pub const OPEN: &str = "fn::open";
const ROTATE: &str = "fn::rotate";

pub struct Expr {
    pub form: Form,
    pub range: Range<usize>,
}

pub enum Form {
    Literal(Value),
    Reference(Access),
    Template(Vec<Piece>),
    List(Vec<Expr>),
    Map(BTreeMap<String, Expr>),
    Plaintext(String),
    Ciphertext(String),
    Call(Builtin, Box<Expr>),
    Open(Source, Box<Expr>),
}

pub enum Piece {
    Text(String),
    Reference(Access),
}

pub struct Access {
    pub path: PropertyPath,
    pub range: Range<usize>,
}

/// Goes on after a mistake, so that all are reported at once.
pub struct Parser<'a> {
    pub document: &'a Document,
    pub problems: Vec<Error>,
    pub has_plaintext: bool,
    pub is_dry_run: bool,
}

impl Parser<'_> {
    pub fn keep<T>(&mut self, result: Result<T>, range: &Range<usize>) -> Option<T> {
        result.map_err(|error| self.problems.push(error.at(self.document.site(range)))).ok()
    }

    pub fn expression(&mut self, node: &Node) -> Expr {
        let form = match &node.content {
            Content::Scalar { .. } => match Data::from(node) {
                Data::Text(text) => self.text(&text, &node.range),
                data => Ok(Form::Literal((&data).into())),
            },
            Content::List(items) => Ok(Form::List(items.iter().map(|item| self.expression(item)).collect())),
            Content::Map(entries) => match entries.iter().find(|entry| is_function(&entry.key)) {
                Some(call) if entries.len() == 1 => {
                    self.call(call).map_err(|error| error.at(self.document.site(&call.key_range)))
                }
                Some(call) => Err(self
                    .document
                    .error(&call.key_range, format!("`{}` must be the only key of its mapping", call.key))
                    .hint("indent its arguments under it")),
                None => Ok(self.map(entries)),
            },
        };
        let form = self.keep(form, &node.range).unwrap_or_else(|| Form::Literal(Value::unknown()));
        Expr { form, range: node.range.clone() }
    }

    fn map(&mut self, entries: &[Entry]) -> Form {
        let mut map = BTreeMap::new();
        for entry in entries {
            let value = self.expression(&entry.value);
            let key = self.text(&entry.key, &entry.key_range).and_then(|form| match form {
                Form::Literal(key) if !map.contains_key(key.text().unwrap_or_default()) => {
                    Ok(key.to_text(true))
                }
                Form::Literal(_) => Err(err!("duplicate key: `{}` is given twice", entry.key)),
                _ => Err(Error::new("a key cannot hold a reference").hint(ESCAPING)),
            });
            map.extend(self.keep(key, &entry.key_range).map(|key| (key, value)));
        }
        Form::Map(map)
    }

    fn text(&self, text: &str, range: &Range<usize>) -> Result<Form> {
        let piece = |piece| match piece {
            interpolation::Piece::Text(text) => Ok(Piece::Text(text)),
            interpolation::Piece::Reference(path, range) => {
                let path = read_path(path).ok_or_else(|| {
                    let hint = format!(r#"write it like ${{a.b[0]["c.d"]}}, or {ESCAPING}"#);
                    self.document.error(&range, "this is not a reference").hint(hint)
                })?;
                Ok(Piece::Reference(Access { path, range }))
            }
        };
        let pieces = interpolation::split(self.document, text, range)?;
        let pieces: Vec<_> = pieces.into_iter().map(piece).collect::<Result<_>>()?;
        Ok(match <[Piece; 1]>::try_from(pieces) {
            Ok([Piece::Text(text)]) => Form::Literal(text.as_str().into()),
            Ok([Piece::Reference(access)]) => Form::Reference(access),
            Err(pieces) => Form::Template(pieces),
        })
    }

    fn call(&mut self, Entry { key, value, .. }: &Entry) -> Result<Form> {
        if let Some(source) = key.strip_prefix(OPEN).and_then(|rest| rest.strip_prefix("::")) {
            return Ok(Form::Open(Source::named(source)?, Box::new(self.expression(value))));
        }
        match key.as_str() {
            SECRET => self.secret(value),
            NOT_YET_KNOWN if self.is_dry_run => Ok(Form::Literal(Value::unknown())),
            OPEN => {
                self.document.refuse_slips(value, "`fn::open`", &["provider", "inputs"])?;
                let parts = value.get("provider").and_then(Node::text).zip(value.get("inputs"));
                let (source, inputs) = parts.ok_or_else(|| err!("`{OPEN}` takes `provider` and `inputs`"))?;
                Ok(Form::Open(Source::named(source)?, Box::new(self.expression(inputs))))
            }
            _ if key.starts_with(ROTATE) => Err(err!("`{key}` is not supported: purlin rotates nothing")
                .hint("let Vault or AWS rotate the secret, and read it with `fn::open`")),
            _ => {
                let names = || BUILTINS.iter().map(|(name, _)| *name).chain([SECRET, OPEN]);
                let (_, builtin) = BUILTINS.iter().find(|(name, _)| name == key).ok_or_else(|| {
                    err!("there is no function `{key}`").maybe_hint(suggest::near_or_all(key, names()))
                })?;
                Ok(Form::Call(*builtin, Box::new(self.expression(value))))
            }
        }
    }

    fn secret(&mut self, node: &Node) -> Result<Form> {
        if let ([_], Some(ciphertext)) = (node.entries(), node.get(CIPHERTEXT).and_then(Node::text)) {
            return Ok(Form::Ciphertext(ciphertext.to_owned()));
        }
        self.has_plaintext = true;
        match node.text() {
            Some(text) if has_reference(text) => Err(Error::new("a secret cannot hold a reference").hint(
                "whatever refers to a secret is secret already; `purlin env set --secret` takes text with `${` as it is",
            )),
            Some(text) => Ok(Form::Plaintext(text.to_owned())),
            None => Err(err!("`{SECRET}` takes a string")
                .hint("for an object or a list, put `fn::fromJSON` around a secret that holds its JSON")),
        }
    }
}

fn is_function(key: &str) -> bool {
    key.get(..FUNCTION_PREFIX.len()).is_some_and(|start| start.eq_ignore_ascii_case(FUNCTION_PREFIX))
}

fn read_path(text: &str) -> Option<PropertyPath> {
    let is_spaced = !text.contains('"') && text.contains(char::is_whitespace);
    let segments = PropertyPath::parse(text).ok().filter(|_| !is_spaced)?.0.into_iter();
    let literal = |segment| if segment == Segment::Wildcard { Segment::Key("*".into()) } else { segment };
    Some(PropertyPath(segments.map(literal).collect())).filter(|path| path.first_key().is_some())
}

pub fn has_reference(text: &str) -> bool {
    let is_reference =
        |inside: &str| closing_brace(inside).and_then(|end| read_path(&inside[..end])).is_some();
    text.split("${").skip(1).any(is_reference)
}

/// How a definition spells exactly this text.
pub fn escape(text: &str) -> String {
    if text.contains("${") || text.contains("$$") { text.replace('$', "$$") } else { text.to_owned() }
}
