//! Values as Terraform stores them, which is the form that a provider upgrades from.

use purlin_core::{Error, Result};
use serde::ser::{Error as _, Serialize, SerializeMap, Serializer};
use serde_json::Value as Json;
use serde_json::value::RawValue;

use super::{Cty, Number, Untyped};
use crate::shape::Type;

/// What JSON lacks, an unknown or an infinity, is written as null.
impl Serialize for Cty {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let raw = |text: &str| RawValue::from_string(text.to_owned()).map_err(S::Error::custom);
        match self {
            Cty::Number(number) if !number.as_str().ends_with("inf") => raw(number.as_str())?.serialize(out),
            Cty::Null | Cty::Unknown | Cty::Number(_) => out.serialize_unit(),
            Cty::Bool(flag) => flag.serialize(out),
            Cty::String(text) => text.serialize(out),
            Cty::List(items) | Cty::Set(items) => items.serialize(out),
            Cty::Map(entries) => entries.serialize(out),
            Cty::Dynamic(own_type, inner) => {
                let mut pair = out.serialize_map(Some(2))?;
                pair.serialize_entry("type", &raw(own_type)?)?;
                pair.serialize_entry("value", inner)?;
                pair.end()
            }
        }
    }
}

pub fn decode(bytes: &[u8], expected: &Type) -> Result<Cty> {
    let json = serde_json::from_slice(bytes).map_err(|_| Error::new("it is not readable JSON"))?;
    untyped(json, expected)?.conform(expected)
}

/// Only the type can tell a dynamic value from an object with the same two keys.
fn untyped(json: Json, expected: &Type) -> Result<Untyped> {
    Ok(match json {
        Json::Null => Untyped::Scalar(Cty::Null),
        Json::Bool(flag) => Untyped::Scalar(Cty::Bool(flag)),
        Json::Number(number) => {
            Untyped::Scalar(Number::parse(&number.to_string()).map_or(Cty::Null, Cty::Number))
        }
        Json::String(text) => Untyped::Scalar(Cty::String(text)),
        Json::Array(items) => {
            let items =
                items.into_iter().enumerate().map(|(index, item)| untyped(item, expected.item(index)));
            Untyped::Array(items.collect::<Result<_>>()?)
        }
        Json::Object(mut pair) if matches!(expected, Type::Dynamic) => {
            let [stated, value] = ["type", "value"].map(|key| pair.remove(key).unwrap_or_default());
            let value = untyped(value, &Type::from_json(&stated)?)?;
            Untyped::Array(vec![Untyped::Type(stated), value])
        }
        Json::Object(entries) => {
            let entry =
                |(key, item): (String, Json)| untyped(item, expected.entry(&key)).map(|item| (key, item));
            Untyped::Map(entries.into_iter().map(entry).collect::<Result<_>>()?)
        }
    })
}
