//! Reading outputs into the types of generated bindings. serde's derives would take several times as long to compile.

use std::collections::BTreeMap;

use crate::value::Object;
use crate::{Json, Result};

/// What a provider leaves out although its schema promises it is read as empty, zero or false.
pub trait Decode: Clone + 'static {
    fn decode(value: Json) -> Result<Self>;
}

/// It never quotes the value, which may be secret.
fn misfit<T>(wanted: &str) -> Result<T> {
    Err(format!("the provider's value is not {wanted}; `purlin package add` brings the bindings up to date")
        .into())
}

pub fn object(value: Json) -> Result<Object> {
    match value {
        Json::Null => Ok(Object::new()),
        Json::Object(fields) => Ok(fields),
        _ => misfit("an object"),
    }
}

pub fn field<T: Decode>(fields: &mut Object, key: &str) -> Result<T> {
    T::decode(fields.remove(key).unwrap_or_default()).map_err(|error| format!("`{key}`: {error}").into())
}

impl Decode for Json {
    fn decode(value: Json) -> Result<Self> {
        Ok(value)
    }
}

impl Decode for String {
    fn decode(value: Json) -> Result<Self> {
        match value {
            Json::Null => Ok(String::new()),
            Json::String(text) => Ok(text),
            Json::Bool(_) | Json::Number(_) => Ok(value.to_string()),
            _ => misfit("text"),
        }
    }
}

macro_rules! scalars {
    ($($kind:ty, $read:ident, $wanted:literal;)+) => {
        $(impl Decode for $kind {
            fn decode(value: Json) -> Result<Self> {
                // Terraform's providers keep some of these as text.
                let is_empty = value.is_null() || value == "";
                let read = value.$read().or_else(|| value.as_str()?.parse().ok());
                read.or(is_empty.then(Self::default)).map_or_else(|| misfit($wanted), Ok)
            }
        })+
    };
}

scalars! {
    bool, as_bool, "true or false";
    i64, as_i64, "an integer";
    f64, as_f64, "a number";
}

impl<T: Decode> Decode for Option<T> {
    fn decode(value: Json) -> Result<Self> {
        (!value.is_null()).then(|| T::decode(value)).transpose()
    }
}

impl<T: Decode> Decode for Box<T> {
    fn decode(value: Json) -> Result<Self> {
        T::decode(value).map(Box::new)
    }
}

impl<T: Decode> Decode for Vec<T> {
    fn decode(value: Json) -> Result<Self> {
        match value {
            Json::Null => Ok(Vec::new()),
            Json::Array(items) => items.into_iter().map(T::decode).collect(),
            _ => misfit("a list"),
        }
    }
}

impl<T: Decode> Decode for BTreeMap<String, T> {
    fn decode(value: Json) -> Result<Self> {
        object(value)?.into_iter().map(|(key, item)| Ok((key, T::decode(item)?))).collect()
    }
}
