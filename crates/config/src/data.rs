//! Config as plain data. Numbers keep the digits that they were typed with.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use purlin_core::config::is_plain_integer;
use purlin_core::path::Segment;
use purlin_core::{Error, Result, err};

use crate::yaml::{Content, Node, Scalar, survives_as_number};

const SECURE: &str = "secure";
const REMOVE_FIRST: &str = "remove that value first";

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Data {
    #[default]
    Null,
    Bool(bool),
    /// In JSON's syntax.
    Number(String),
    Text(String),
    List(Vec<Data>),
    Map(IndexMap<String, Data>),
}

impl From<&Node> for Data {
    fn from(node: &Node) -> Self {
        match (&node.content, node.scalar()) {
            (_, Some(Scalar::Null)) => Data::Null,
            (_, Some(Scalar::Bool(flag))) => Data::Bool(flag),
            (Content::Scalar { text, plain: true }, _) if is_json_number(text) => Data::Number(text.clone()),
            (Content::Scalar { text, .. }, _) => Data::Text(text.clone()),
            (Content::List(items), _) => Data::List(items.iter().map(Data::from).collect()),
            (Content::Map(entries), _) => {
                Data::Map(entries.iter().map(|entry| (entry.key.clone(), Data::from(&entry.value))).collect())
            }
        }
    }
}

pub fn is_json_number(text: &str) -> bool {
    text.trim() == text && serde_json::from_str::<serde_json::Number>(text).is_ok()
}

impl Data {
    /// What `config set --path` makes of an argument: `12345` and `true` are typed, `012345` is text.
    pub fn infer(text: &str) -> Self {
        match text {
            "true" | "false" => Data::Bool(text == "true"),
            _ if is_plain_integer(text) => Data::Number(text.to_owned()),
            _ => Data::Text(text.to_owned()),
        }
    }

    pub fn map<K: Into<String>>(entries: impl IntoIterator<Item = (K, Data)>) -> Self {
        Data::Map(entries.into_iter().map(|(key, item)| (key.into(), item)).collect())
    }

    pub fn secure(ciphertext: String) -> Self {
        Data::map([(SECURE, Data::Text(ciphertext))])
    }

    /// The ciphertext, if this is `{secure: ...}`.
    pub fn ciphertext(&self) -> Option<&str> {
        let Data::Map(map) = self else { return None };
        let Data::Text(text) = map.get(SECURE)? else { return None };
        (map.len() == 1).then_some(text.as_str())
    }

    pub fn is_secret(&self) -> bool {
        match self {
            Data::List(items) => items.iter().any(Data::is_secret),
            Data::Map(map) => self.ciphertext().is_some() || map.values().any(Data::is_secret),
            _ => false,
        }
    }

    pub fn is_structured(&self) -> bool {
        matches!(self, Data::List(_) | Data::Map(_)) && self.ciphertext().is_none()
    }

    /// Replaces each `{secure: ...}` by what `change` makes of its ciphertext.
    pub fn map_secrets(&self, change: &mut impl FnMut(&str) -> Result<Data>) -> Result<Data> {
        Ok(match (self, self.ciphertext()) {
            (_, Some(ciphertext)) => change(ciphertext)?,
            (Data::List(items), _) => {
                Data::List(items.iter().map(|item| item.map_secrets(change)).collect::<Result<_>>()?)
            }
            (Data::Map(map), _) => {
                let entries = map.iter().map(|(key, item)| Ok((key.clone(), item.map_secrets(change)?)));
                Data::Map(entries.collect::<Result<_>>()?)
            }
            _ => self.clone(),
        })
    }

    /// Makes text of each number that a program's JSON reader would change. Returns whether there was one.
    pub fn keep_spellings(&mut self) -> bool {
        let each = |was_any, item: &mut Data| item.keep_spellings() | was_any;
        match self {
            Data::Number(digits) if !survives_as_number(digits) => {
                *self = Data::Text(std::mem::take(digits));
                true
            }
            Data::List(items) => items.iter_mut().fold(false, each),
            Data::Map(map) => map.values_mut().fold(false, each),
            _ => false,
        }
    }

    /// The value as a program gets it: a scalar bare, and anything else as JSON.
    pub fn to_text(&self) -> String {
        match self {
            Data::Null => String::new(),
            Data::Text(text) => text.clone(),
            _ => self.to_json(),
        }
    }

    /// Keys are sorted, as Pulumi sorts them: a program that loops over them must see the same order.
    pub fn to_json(&self) -> String {
        let quote = |text: &str| serde_json::Value::from(text).to_string();
        match self {
            Data::Null => "null".into(),
            Data::Bool(flag) => flag.to_string(),
            Data::Number(digits) => digits.clone(),
            Data::Text(text) => quote(text),
            Data::List(items) => {
                format!("[{}]", Vec::from_iter(items.iter().map(Data::to_json)).join(","))
            }
            Data::Map(map) => {
                let sorted: BTreeMap<_, _> = map.iter().collect();
                let fields: Vec<_> =
                    sorted.iter().map(|(key, item)| format!("{}:{}", quote(key), item.to_json())).collect();
                format!("{{{}}}", fields.join(","))
            }
        }
    }

    /// A `{secure: ...}` is one value here, and in `set` and `remove`. `find`, `slot` and `take` see a mapping.
    pub fn get(&self, path: &[Segment]) -> Option<&Data> {
        self.find(path).filter(|_| !self.leads_into_secret(path))
    }

    pub fn set(&mut self, path: &[Segment], value: Data) -> Result<()> {
        if self.leads_into_secret(path) {
            return Err(Error::new("the path leads into a secret").hint(REMOVE_FIRST));
        }
        if let (Some((Segment::Key(key), parent)), Data::Text(_)) = (path.split_last(), &value)
            && key == SECURE
            && self.find(parent).is_none_or(|data| *data == Data::Null || *data == Data::Map(IndexMap::new()))
        {
            return Err(Error::new("a mapping whose only key is `secure` would be taken for a secret")
                .hint("set another key in it first"));
        }
        self.slot(path).map(|slot| *slot = value)
    }

    pub fn remove(&mut self, path: &[Segment]) {
        if !self.leads_into_secret(path) {
            self.take(path);
        }
    }

    fn leads_into_secret(&self, path: &[Segment]) -> bool {
        (0..path.len()).any(|end| self.find(&path[..end]).and_then(Data::ciphertext).is_some())
    }

    pub fn find(&self, path: &[Segment]) -> Option<&Data> {
        path.iter().try_fold(self, |data, segment| match (data, segment) {
            (Data::Map(map), Segment::Key(key)) => map.get(key),
            (Data::List(items), Segment::Index(index)) => items.get(*index),
            _ => None,
        })
    }

    /// Makes the lists and mappings on the way, but never overwrites a value to do so.
    pub fn slot(&mut self, path: &[Segment]) -> Result<&mut Data> {
        let Some((segment, rest)) = path.split_first() else { return Ok(self) };
        if *self == Data::Null {
            let is_list = matches!(segment, Segment::Index(_));
            *self = if is_list { Data::List(Vec::new()) } else { Data::Map(IndexMap::new()) };
        }
        match (self, segment) {
            (_, Segment::Wildcard) => {
                Err(Error::new("`*` cannot be set").hint(r#"for a key named so, write ["*"]"#))
            }
            (Data::Map(map), Segment::Key(key)) => map.entry(key.clone()).or_default().slot(rest),
            (Data::List(items), Segment::Index(index)) => {
                if *index > items.len() {
                    return Err(err!("the index {index} is out of range")
                        .hint(format!("the next free index is {}", items.len())));
                }
                items.resize(items.len().max(index + 1), Data::Null);
                items[*index].slot(rest)
            }
            (_, Segment::Index(_)) => {
                Err(Error::new("the path indexes something that is not a list").hint(REMOVE_FIRST))
            }
            (_, Segment::Key(key)) => {
                Err(err!("`{key}` would go into something that is not a mapping").hint(REMOVE_FIRST))
            }
        }
    }

    pub fn take(&mut self, path: &[Segment]) -> Option<Data> {
        self.find(path)?;
        let (last, parent) = path.split_last()?;
        match (self.slot(parent).ok()?, last) {
            (Data::Map(map), Segment::Key(key)) => map.shift_remove(key),
            (Data::List(items), Segment::Index(index)) => Some(items.remove(*index)),
            _ => None,
        }
    }
}
