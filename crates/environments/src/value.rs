//! What an environment evaluates to. Numbers keep their digits, and each value knows where it was written.

use std::collections::BTreeMap;
use std::sync::Arc;

use purlin_config::Data;
use purlin_core::json::{self, Secrets};
use purlin_core::path::Segment;
use purlin_core::value::MAX_DEPTH;
use purlin_core::{Error, PropertyPath, Result, Site, err, suggest};
use serde_json::value::RawValue;

/// In bytes. References share their values, so a few lines could otherwise spell more than any memory holds.
pub const MAX_WEIGHT: usize = 32 << 20;
const NODE_WEIGHT: usize = 16;

pub type Entries = BTreeMap<String, Value>;

/// There is no `Debug` or `Serialize`: each way out has to say what becomes of a secret.
#[derive(Clone, Default)]
pub struct Value {
    pub kind: Kind,
    pub secret: bool,
    pub is_final: bool,
    pub origin: Option<Site>,
    /// What imports had in this place, nearest first.
    pub overridden: Arc<[Value]>,
    weight: usize,
    depth: usize,
}

#[derive(Clone, Default)]
pub enum Kind {
    #[default]
    Null,
    Bool(bool),
    /// In JSON's syntax.
    Number(Arc<str>),
    Text(Arc<str>),
    /// Text that is not UTF-8, which only a file can take.
    Bytes(Arc<[u8]>),
    List(Arc<[Value]>),
    /// A partial map lies over something unknown, which may bring more keys.
    Map {
        entries: Arc<Entries>,
        is_partial: bool,
    },
    /// Comes from a source that is not opened, a secret that is not decrypted, or a mistake.
    Unknown {
        is_text: bool,
    },
}

impl From<Kind> for Value {
    fn from(kind: Kind) -> Self {
        let size = match &kind {
            Kind::Number(text) | Kind::Text(text) => text.len(),
            Kind::Bytes(bytes) => bytes.len(),
            Kind::Map { entries, .. } => entries.keys().map(String::len).sum(),
            _ => 0,
        };
        let value = Self { kind, ..Self::default() };
        let weight = value.children().fold(size + NODE_WEIGHT, |sum, child| sum.saturating_add(child.weight));
        let depth = 1 + value.children().map(|child| child.depth).max().unwrap_or(0);
        Self { weight, depth, ..value }
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Kind::Text(text.into()).into()
    }
}

impl From<Vec<Value>> for Value {
    fn from(items: Vec<Value>) -> Self {
        Kind::List(items.into()).into()
    }
}

impl From<Entries> for Value {
    fn from(entries: Entries) -> Self {
        Self::map(entries, false)
    }
}

impl From<&Data> for Value {
    fn from(data: &Data) -> Self {
        match data {
            Data::Null => Self::default(),
            Data::Bool(flag) => Kind::Bool(*flag).into(),
            Data::Number(digits) => Kind::Number(digits.as_str().into()).into(),
            Data::Text(text) => text.as_str().into(),
            Data::List(items) => Vec::from_iter(items.iter().map(Self::from)).into(),
            Data::Map(map) => {
                Entries::from_iter(map.iter().map(|(key, item)| (key.clone(), item.into()))).into()
            }
        }
    }
}

impl Value {
    pub fn unknown() -> Self {
        Kind::Unknown { is_text: false }.into()
    }

    pub fn unknown_text() -> Self {
        Kind::Unknown { is_text: true }.into()
    }

    pub fn map(entries: Entries, is_partial: bool) -> Self {
        Kind::Map { entries: Arc::new(entries), is_partial }.into()
    }

    pub fn object<const N: usize>(pairs: [(&str, Value); N]) -> Self {
        Entries::from_iter(pairs.map(|(key, value)| (key.to_owned(), value))).into()
    }

    pub fn from_bytes(bytes: &[u8]) -> Self {
        str::from_utf8(bytes).map_or_else(|_| Kind::Bytes(bytes.into()).into(), Self::from)
    }

    /// The error quotes nothing of the text, which may be a secret.
    pub fn from_json(text: &str) -> Result<Self> {
        let malformed = |error: serde_json::Error| {
            err!("it is not valid JSON, at line {} and column {}", error.line(), error.column())
        };
        let raw = serde_json::from_str(text).map_err(malformed)?;
        Self::from_raw(raw, MAX_DEPTH).map_err(malformed)?.ok_or_else(too_deep)
    }

    fn from_raw(raw: &RawValue, levels: usize) -> serde_json::Result<Option<Self>> {
        let Some(levels) = levels.checked_sub(1) else { return Ok(None) };
        let (text, inner) = (raw.get(), |raw| Self::from_raw(raw, levels));
        Ok(match text.as_bytes().first() {
            Some(b'{') => {
                let fields = serde_json::from_str::<BTreeMap<String, &RawValue>>(text)?.into_iter();
                let entries = fields.map(|(key, raw)| Ok(inner(raw)?.map(|value| (key, value))));
                entries.collect::<serde_json::Result<Option<Entries>>>()?.map(Self::from)
            }
            Some(b'[') => {
                let items = serde_json::from_str::<Vec<&RawValue>>(text)?.into_iter().map(inner);
                items.collect::<serde_json::Result<Option<Vec<_>>>>()?.map(Self::from)
            }
            Some(b'"') => Some(serde_json::from_str::<String>(text)?.as_str().into()),
            Some(b'n') => Some(Self::default()),
            Some(b't' | b'f') => Some(Kind::Bool(text == "true").into()),
            _ => Some(Kind::Number(text.into()).into()),
        })
    }

    /// An output of a stack.
    pub fn from_output(output: &purlin_core::Value) -> Result<Self> {
        use purlin_core::Kind as Output;
        let value = match &output.kind {
            Output::Unknown => Self::unknown(),
            Output::Sealed(_) => return Err(Error::new("a secret output cannot be decrypted")),
            Output::Bytes(bytes) => Self::from_bytes(bytes),
            Output::Array(items) => items.iter().map(Self::from_output).collect::<Result<Vec<_>>>()?.into(),
            Output::Object(fields) => {
                let entries = fields.iter().map(|(key, field)| Ok((key.clone(), Self::from_output(field)?)));
                entries.collect::<Result<Entries>>()?.into()
            }
            _ => Self::from_json(&json::encode(output, Secrets::Shown)?.to_string())?,
        };
        Ok(value.secret_if(output.secret))
    }

    /// Everything inside is marked too, so that a part that is taken out stays secret.
    pub fn secret_if(self, secret: bool) -> Self {
        if secret { self.changed_throughout(&|value| value.secret = true) } else { self }
    }

    /// Gives an origin to all that has none.
    pub fn written_at(self, site: &Site) -> Self {
        self.changed_throughout(&|value| _ = value.origin.get_or_insert_with(|| site.clone()))
    }

    fn changed_throughout(mut self, change: &impl Fn(&mut Value)) -> Self {
        let changed = |child: &mut Value| *child = std::mem::take(child).changed_throughout(change);
        match &mut self.kind {
            Kind::List(items) => Arc::make_mut(items).iter_mut().for_each(changed),
            Kind::Map { entries, .. } => Arc::make_mut(entries).values_mut().for_each(changed),
            _ => {}
        }
        change(&mut self);
        self
    }

    /// The same marks and origin on other content.
    pub fn holding(&self, kind: Kind) -> Self {
        let Self { kind, weight, depth, .. } = kind.into();
        Self { kind, weight, depth, ..self.clone() }
    }

    pub fn weight(&self) -> usize {
        self.weight
    }

    pub fn check_size(&self) -> Result<()> {
        check_weight(self.weight)?;
        if self.depth > MAX_DEPTH { Err(too_deep()) } else { Ok(()) }
    }

    pub fn text(&self) -> Option<&str> {
        if let Kind::Text(text) = &self.kind { Some(text) } else { None }
    }

    pub fn items(&self) -> Option<&[Value]> {
        if let Kind::List(items) = &self.kind { Some(items) } else { None }
    }

    pub fn entries(&self) -> Option<&Entries> {
        if let Kind::Map { entries, .. } = &self.kind { Some(entries) } else { None }
    }

    pub fn get(&self, key: &str) -> Option<&Value> {
        self.entries()?.get(key)
    }

    pub fn children(&self) -> impl Iterator<Item = &Value> {
        self.items().into_iter().flatten().chain(self.entries().into_iter().flat_map(Entries::values))
    }

    pub fn is_unknown(&self) -> bool {
        matches!(self.kind, Kind::Unknown { .. })
    }

    /// Whether it may turn out to have keys that it does not show.
    pub fn may_have_more(&self) -> bool {
        matches!(self.kind, Kind::Unknown { is_text: false } | Kind::Map { is_partial: true, .. })
    }

    pub fn any(&self, test: &impl Fn(&Value) -> bool) -> bool {
        test(self) || self.children().any(|child| child.any(test))
    }

    pub fn contains_unknown(&self) -> bool {
        self.any(&|value| value.is_unknown() || value.may_have_more())
    }

    pub fn contains_secret(&self) -> bool {
        self.any(&|value| value.secret)
    }

    /// What an overriding value finds under this key.
    pub fn under(&self, key: &str) -> Option<Value> {
        let unknown = || self.may_have_more().then(|| Self::unknown().secret_if(self.secret));
        self.get(key).cloned().or_else(unknown)
    }

    pub fn lookup(&self, path: &[Segment]) -> Result<Value> {
        self.lookup_from(path, 0)
    }

    /// Follows the rest of a path, of which this value is the first `start` steps.
    pub fn lookup_from(&self, path: &[Segment], start: usize) -> Result<Value> {
        let Some(segment) = path.get(start) else { return Ok(self.clone()) };
        let next = match (&self.kind, segment) {
            (Kind::Unknown { is_text: false }, _) => Some(Self::unknown().secret_if(self.secret)),
            (_, Segment::Key(key)) => self.under(key),
            (_, Segment::Wildcard) => self.under("*"),
            (_, Segment::Index(index)) => self.items().and_then(|items| items.get(*index)).cloned(),
        };
        next.ok_or_else(|| self.lacks(&path[..=start]))?.lookup_from(path, start + 1)
    }

    /// The error for the last step of a path.
    fn lacks(&self, path: &[Segment]) -> Error {
        let (whole, parent) = (PropertyPath(path.to_vec()), PropertyPath(path[..path.len() - 1].to_vec()));
        match (&self.kind, path.last()) {
            (Kind::Map { entries, .. }, Some(Segment::Key(key))) => {
                let known = entries.keys().filter(|_| !self.secret).map(String::as_str);
                err!("unknown property `{whole}`").maybe_hint(suggest::near_or_all(key, known))
            }
            (Kind::List(items), Some(Segment::Index(_))) => {
                err!("`{whole}` is out of range: the list's length is {}", items.len())
            }
            _ => err!("there is no `{whole}`, since `{parent}` is {}", self.describe()),
        }
    }

    pub fn describe(&self) -> &'static str {
        match self.kind {
            Kind::Null => "null",
            Kind::Bool(_) => "a boolean",
            Kind::Number(_) => "a number",
            Kind::Text(_) | Kind::Unknown { is_text: true } => "a string",
            Kind::Bytes(_) => "binary data",
            Kind::List(_) => "a list",
            Kind::Map { .. } => "an object",
            Kind::Unknown { .. } => "unknown",
        }
    }
}

pub fn check_weight(weight: usize) -> Result<()> {
    if weight > MAX_WEIGHT {
        return Err(err!("this value is larger than {} MiB", MAX_WEIGHT >> 20));
    }
    Ok(())
}

fn too_deep() -> Error {
    err!("this value is nested more than {MAX_DEPTH} levels deep")
}
