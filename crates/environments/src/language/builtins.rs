//! The `fn::` functions that compute one value from another.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use purlin_core::{Error, Result, err, json};

use crate::value::check_weight;
use crate::{Kind, Value};

#[derive(Clone, Copy, PartialEq)]
pub enum Builtin {
    Concat,
    Final,
    FromBase64,
    FromJson,
    Join,
    Split,
    ToBase64,
    ToJson,
    ToString,
    ToYaml,
    Validate,
}

pub const BUILTINS: [(&str, Builtin); 11] = [
    ("fn::concat", Builtin::Concat),
    ("fn::final", Builtin::Final),
    ("fn::fromBase64", Builtin::FromBase64),
    ("fn::fromJSON", Builtin::FromJson),
    ("fn::join", Builtin::Join),
    ("fn::split", Builtin::Split),
    ("fn::toBase64", Builtin::ToBase64),
    ("fn::toJSON", Builtin::ToJson),
    ("fn::toString", Builtin::ToString),
    ("fn::toYAML", Builtin::ToYaml),
    ("fn::validate", Builtin::Validate),
];

impl Builtin {
    pub fn name(self) -> &'static str {
        BUILTINS.iter().find(|(_, builtin)| *builtin == self).map_or("", |(name, _)| name)
    }

    /// The schema of `fn::validate` is the caller's to apply.
    pub fn apply(self, argument: &Value) -> Result<Value> {
        let as_text = || text(argument, "its argument");
        let result = match self {
            // These pass their values on, each with its own secrecy.
            Self::Final => {
                let mut value = argument.clone();
                value.is_final = true;
                return Ok(value);
            }
            Self::Validate => {
                let value = argument.under("schema").and(argument.under("value"));
                return value.ok_or_else(|| Error::new("it takes `schema` and `value`"));
            }
            Self::Concat => return concat(argument),
            Self::Join => join(argument)?,
            Self::Split => split(argument)?,
            Self::FromJson => as_text()?.map_or(Ok(Value::unknown()), Value::from_json)?,
            Self::FromBase64 => as_text()?.map_or(Ok(Value::unknown_text()), from_base64)?,
            Self::ToBase64 => known_text(match &argument.kind {
                Kind::Bytes(bytes) => Some(BASE64_STANDARD.encode(bytes)),
                _ => as_text()?.map(|text| BASE64_STANDARD.encode(text)),
            }),
            Self::ToJson => known_text(
                printable(argument)?.map(|value| json::escaped_as_in_go(value.to_data(true).to_json())),
            ),
            Self::ToYaml => known_text(printable(argument)?.map(|value| value.to_data(true).to_yaml(0))),
            Self::ToString => known_text(printable(argument)?.map(|value| value.to_text(true))),
        };
        result.check_size()?;
        Ok(result.secret_if(argument.contains_secret()))
    }
}

fn known_text(text: Option<String>) -> Value {
    text.map_or_else(Value::unknown_text, |text| text.as_str().into())
}

/// Returns `None` while the value is unknown, as `text` and `list` do.
pub fn printable(value: &Value) -> Result<Option<&Value>> {
    if value.any(&|part| matches!(part.kind, Kind::Bytes(_))) {
        let error = Error::new("binary data cannot become part of a string");
        return Err(error.hint("put `fn::toBase64` around it"));
    }
    // Each level of a list or object is quoted again, which doubles its backslashes.
    check_weight(quoted_weight(value))?;
    Ok(Some(value).filter(|value| !value.contains_unknown()))
}

fn quoted_weight(value: &Value) -> usize {
    value.children().fold(1_usize, |sum, child| sum.saturating_add(quoted_weight(child).saturating_mul(2)))
}

fn text<'a>(value: &'a Value, what: &str) -> Result<Option<&'a str>> {
    match value.text() {
        None if !value.is_unknown() => {
            Err(wrong(value, what, "a string").hint("`fn::toString` makes it one"))
        }
        text => Ok(text),
    }
}

fn list<'a>(value: &'a Value, what: &str) -> Result<Option<&'a [Value]>> {
    match value.items() {
        None if !matches!(value.kind, Kind::Unknown { is_text: false }) => Err(wrong(value, what, "a list")),
        items => Ok(items),
    }
}

fn wrong(value: &Value, what: &str, wanted: &str) -> Error {
    err!("{what} must be {wanted}, and is {}", value.describe())
}

fn delimiter_and<'a>(argument: &'a Value, second: &str) -> Result<(Option<&'a str>, &'a Value)> {
    match list(argument, "its argument")? {
        None => Ok((None, argument)),
        Some([delimiter, other]) => Ok((text(delimiter, "the delimiter")?, other)),
        Some(_) => Err(err!("it takes a list of two: a delimiter and {second}")),
    }
}

fn join(argument: &Value) -> Result<Value> {
    let (delimiter, items) = delimiter_and(argument, "a list of strings")?;
    let Some(items) = list(items, "what is joined")? else { return Ok(Value::unknown_text()) };
    let texts = items.iter().map(|item| text(item, "each item")).collect::<Result<Vec<_>>>()?;
    let texts = texts.into_iter().collect::<Option<Vec<_>>>();
    let Some((delimiter, texts)) = delimiter.zip(texts) else { return Ok(Value::unknown_text()) };
    check_weight(delimiter.len().saturating_mul(texts.len()))?;
    Ok(texts.join(delimiter).as_str().into())
}

fn split(argument: &Value) -> Result<Value> {
    let (delimiter, whole) = delimiter_and(argument, "a string")?;
    let Some((delimiter, whole)) = delimiter.zip(text(whole, "what is split")?) else {
        return Ok(Value::unknown());
    };
    // An empty delimiter parts the characters.
    let parts = whole.split(delimiter).filter(|part| !delimiter.is_empty() || !part.is_empty());
    check_weight(parts.clone().count() * size_of::<Value>())?;
    Ok(Vec::from_iter(parts.map(Value::from)).into())
}

fn concat(argument: &Value) -> Result<Value> {
    let lists = list(argument, "its argument")?.unwrap_or(std::slice::from_ref(argument));
    let lists = lists.iter().map(|each| list(each, "each item")).collect::<Result<Vec<_>>>()?;
    Ok(match lists.into_iter().collect::<Option<Vec<_>>>() {
        Some(lists) => lists.concat().into(),
        None => Value::unknown().secret_if(argument.contains_secret()),
    })
}

/// Tools wrap base64 in lines.
fn from_base64(text: &str) -> Result<Value> {
    let bytes = BASE64_STANDARD.decode(text.replace(['\r', '\n'], ""));
    Ok(Value::from_bytes(&bytes.map_err(|_| Error::new("its argument is not valid base64"))?))
}
