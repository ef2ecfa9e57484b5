//! The values that flow between programs, providers and state.

use std::fmt;

use crate::asset::{Archive, Asset};
use crate::{Properties, Urn};

/// How deep a value may nest. It leaves room below the JSON parser's limit for the state's own levels.
pub const MAX_DEPTH: usize = 100;

/// There is no `Display` or `Serialize`: each way out has to say what becomes of a secret.
#[derive(Clone, Default)]
pub struct Value {
    pub kind: Kind,
    pub secret: bool,
    /// The resources that this value came from. Equality ignores them, and state does not keep them.
    pub dependencies: Vec<Urn>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Kind {
    #[default]
    Null,
    Bool(bool),
    Number(f64),
    String(String),
    /// A string that is not UTF-8.
    Bytes(Vec<u8>),
    Array(Vec<Value>),
    Object(Properties),
    Asset(Box<Asset>),
    Archive(Box<Archive>),
    Reference(Box<Reference>),
    /// Not known until an earlier step has really run.
    Unknown,
    /// A stored secret that has not been decrypted, which lets state be read and edited without its key.
    Sealed(String),
}

/// A whole resource used as a value.
#[derive(Clone, Debug, PartialEq)]
pub struct Reference {
    pub urn: Urn,
    /// `None` for a component, and empty while unknown.
    pub id: Option<String>,
    pub package_version: Option<String>,
}

impl Value {
    pub fn unknown() -> Self {
        Kind::Unknown.into()
    }

    pub fn from_bytes(bytes: Vec<u8>) -> Self {
        String::from_utf8(bytes).map_or_else(|error| Kind::Bytes(error.into_bytes()), Kind::String).into()
    }

    pub fn secret_if(mut self, secret: bool) -> Self {
        self.secret |= secret;
        self
    }

    pub fn as_str(&self) -> Option<&str> {
        if let Kind::String(text) = &self.kind { Some(text) } else { None }
    }

    pub fn as_bool(&self) -> Option<bool> {
        if let Kind::Bool(flag) = self.kind { Some(flag) } else { None }
    }

    pub fn as_number(&self) -> Option<f64> {
        if let Kind::Number(number) = self.kind { Some(number) } else { None }
    }

    pub fn as_array(&self) -> Option<&[Value]> {
        if let Kind::Array(items) = &self.kind { Some(items) } else { None }
    }

    pub fn as_object(&self) -> Option<&Properties> {
        if let Kind::Object(properties) = &self.kind { Some(properties) } else { None }
    }

    /// A string, number or boolean as text. Numbers never get an exponent.
    pub fn scalar_text(&self) -> Option<String> {
        match &self.kind {
            Kind::String(text) => Some(text.clone()),
            Kind::Number(number) => Some(number.to_string()),
            Kind::Bool(flag) => Some(flag.to_string()),
            _ => None,
        }
    }

    pub fn is_null(&self) -> bool {
        matches!(self.kind, Kind::Null)
    }

    pub fn is_unknown(&self) -> bool {
        matches!(self.kind, Kind::Unknown)
    }

    pub fn contains_unknown(&self) -> bool {
        self.any(&Value::is_unknown)
    }

    pub fn contains_secret(&self) -> bool {
        self.any(&|value| value.secret)
    }

    pub fn contains_sealed(&self) -> bool {
        self.any(&|value| matches!(value.kind, Kind::Sealed(_)))
    }

    /// Whether this value, or any inside it, passes the test.
    pub fn any(&self, test: &impl Fn(&Value) -> bool) -> bool {
        test(self) || self.children().any(|child| child.any(test))
    }

    /// Visits this value and then all that is inside it.
    pub fn walk(&self, visit: &mut impl FnMut(&Value)) {
        visit(self);
        for child in self.children() {
            child.walk(visit);
        }
    }

    pub fn walk_mut(&mut self, visit: &mut impl FnMut(&mut Value)) {
        visit(self);
        match &mut self.kind {
            Kind::Array(items) => items.iter_mut().for_each(|item| item.walk_mut(visit)),
            Kind::Object(properties) => properties.values_mut().for_each(|item| item.walk_mut(visit)),
            _ => {}
        }
    }

    pub fn children(&self) -> impl Iterator<Item = &Value> {
        self.as_array().into_iter().flatten().chain(self.as_object().into_iter().flat_map(Properties::values))
    }

    /// The levels that this value takes up when stored.
    pub fn depth(&self) -> usize {
        match &self.kind {
            Kind::Archive(archive) => archive.depth(),
            _ => 1 + self.children().map(Value::depth).max().unwrap_or(0),
        }
    }

    pub fn all_dependencies(&self) -> Vec<Urn> {
        let mut found = Vec::new();
        self.walk(&mut |value| found.extend(value.dependencies.iter().cloned()));
        found.sort();
        found.dedup();
        found
    }

    /// Equality of content: secrecy is ignored, assets go by hash, and an unknown equals nothing.
    pub fn same_as(&self, other: &Value) -> bool {
        match (&self.kind, &other.kind) {
            (Kind::Unknown, _) | (_, Kind::Unknown) => false,
            (Kind::Number(a), Kind::Number(b)) => a == b || (a.is_nan() && b.is_nan()),
            (Kind::Array(a), Kind::Array(b)) => {
                a.len() == b.len() && a.iter().zip(b).all(|(a, b)| a.same_as(b))
            }
            (Kind::Object(a), Kind::Object(b)) => same_properties(a, b),
            (Kind::Asset(a), Kind::Asset(b)) if a.hash.is_some() => a.hash == b.hash,
            (Kind::Archive(a), Kind::Archive(b)) if a.hash.is_some() => a.hash == b.hash,
            (Kind::Reference(a), Kind::Reference(b)) => a.urn == b.urn && a.id == b.id,
            (a, b) => a == b,
        }
    }
}

impl Kind {
    /// The kind as an error message names it.
    pub fn describe(&self) -> &'static str {
        match self {
            Kind::Null => "null",
            Kind::Bool(_) => "a boolean",
            Kind::Number(_) => "a number",
            Kind::String(_) => "a string",
            Kind::Bytes(_) => "a string that is not UTF-8",
            Kind::Array(_) => "a list",
            Kind::Object(_) => "an object",
            Kind::Asset(_) => "an asset",
            Kind::Archive(_) => "an archive",
            Kind::Reference(_) => "a resource",
            Kind::Unknown => "an unknown value",
            Kind::Sealed(_) => "a secret",
        }
    }
}

/// [`Value::same_as`] for whole objects. A null property counts as an absent one.
pub fn same_properties(a: &Properties, b: &Properties) -> bool {
    a.iter().all(|(key, value)| b.get(key).map_or(value.is_null(), |other| value.same_as(other)))
        && b.iter().all(|(key, value)| value.is_null() || a.contains_key(key))
}

/// Marks each value in `target` whose namesake in `source` is secret, for peers that lose the marks.
pub fn carry_secrets(source: &Properties, target: &mut Properties) {
    for (key, from) in source {
        if let Some(to) = target.get_mut(key) {
            carry_secret(from, to);
        }
    }
}

fn carry_secret(from: &Value, to: &mut Value) {
    if to.secret || from.secret {
        to.secret = true;
    } else if let (Kind::Object(from), Kind::Object(to)) = (&from.kind, &mut to.kind) {
        carry_secrets(from, to);
    } else if from.contains_secret() && !to.contains_secret() {
        // A list may come back in another order, so all of it is marked.
        to.secret = true;
    }
}

/// Builds an object from pairs.
pub fn properties<const N: usize>(pairs: [(&str, Value); N]) -> Properties {
    pairs.into_iter().map(|(key, value)| (key.to_owned(), value)).collect()
}

impl PartialEq for Value {
    fn eq(&self, other: &Self) -> bool {
        let both_nan = [self, other].iter().all(|value| value.as_number().is_some_and(f64::is_nan));
        self.secret == other.secret && (self.kind == other.kind || both_nan)
    }
}

impl fmt::Debug for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.secret { f.write_str(crate::redact::MASK) } else { self.kind.fmt(f) }
    }
}

impl From<Kind> for Value {
    fn from(kind: Kind) -> Self {
        Self { kind, secret: false, dependencies: Vec::new() }
    }
}

macro_rules! value_from {
    ($($source:ty => $convert:expr),* $(,)?) => {$(
        impl From<$source> for Value {
            fn from(source: $source) -> Self {
                Value::from($convert(source))
            }
        }
    )*};
}

value_from! {
    bool => Kind::Bool,
    f64 => Kind::Number,
    String => Kind::String,
    &str => |text: &str| Kind::String(text.to_owned()),
    Vec<Value> => Kind::Array,
    Properties => Kind::Object,
    Asset => |asset| Kind::Asset(Box::new(asset)),
    Archive => |archive| Kind::Archive(Box::new(archive)),
    Reference => |reference| Kind::Reference(Box::new(reference)),
}

#[cfg(test)]
mod tests {
    use super::*;

    fn secret(text: &str) -> Value {
        Value::from(text).secret_if(true)
    }

    #[test]
    fn debug_output_hides_secrets() {
        assert!(!format!("{:?}", Value::from(vec![secret("hunter2")])).contains("hunter2"));
    }

    #[test]
    fn secrets_are_carried_to_their_namesakes() {
        let login = |password| Value::from(properties([("user", "root".into()), ("password", password)]));
        let source = properties([("login", login(secret("x"))), ("keys", vec![secret("k")].into())]);
        let mut target = properties([("login", login("x".into())), ("keys", vec!["k".into()].into())]);
        carry_secrets(&source, &mut target);
        assert_eq!(target["login"], login(secret("x")));
        assert!(target["keys"].secret);
    }

    #[test]
    fn content_ignores_secrecy_and_nulls_but_not_unknowns() {
        let plain = properties([("a", "x".into())]);
        assert!(same_properties(&plain, &properties([("a", secret("x")), ("b", Value::default())])));
        assert!(!Value::unknown().same_as(&Value::unknown()));
    }
}
