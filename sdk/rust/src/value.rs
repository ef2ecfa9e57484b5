//! Values as the protocol has them: JSON, in which secrets, assets and references are objects with a signature.

use prost_types::value::Kind;
use prost_types::{ListValue, Struct, Value};
use serde::de::DeserializeOwned;
use serde_json::{Map, json};

use crate::output::{Marks, State};
use crate::{Json, Result};

pub const SIGNATURE: &str = "4dabf18193072939515e22adb298388d";
pub const ASSET: &str = "c44067f5952c0a294b673a41bacd8c17";
pub const ARCHIVE: &str = "0def7320c3a5731c473e5ecbe6d01bc7";
pub const REFERENCE: &str = "5cf8f73096256a8f31e491e813e4eb8e";
pub const UNKNOWN: &str = "04da6b54-80e4-46f7-96ec-b56ff0331ba9";
const SECRET: &str = "1b47061264138c4ac30d75fd1eb44270";
const OUTPUT: &str = "d0e6a833031e9bbcd3f4e8bde6ca49a4";
/// A number travels as a double, which is exact up to here.
const LARGEST_INTEGER: f64 = (1_u64 << 53) as f64;

pub type Object = Map<String, Json>;

pub fn secret(value: Json) -> Json {
    json!({ SIGNATURE: SECRET, "value": value })
}

/// Takes off the marks. A value is secret or unknown as a whole if any part of it is.
pub fn open(mut value: Json) -> State<Json> {
    let mut marks = Marks::default();
    let is_known = unmark(&mut value, &mut marks);
    State { value: is_known.then_some(value), marks }
}

fn unmark(value: &mut Json, marks: &mut Marks) -> bool {
    if value[SIGNATURE] == SECRET || value[SIGNATURE] == OUTPUT {
        marks.is_secret |= value[SIGNATURE] == SECRET || value["secret"] == true;
        let needs = value["dependencies"].as_array().into_iter().flatten();
        marks.needs.extend(needs.filter_map(Json::as_str).map(str::to_owned));
        let is_known = value[SIGNATURE] == SECRET || value.get("value").is_some();
        *value = value["value"].take();
        return unmark(value, marks) && is_known;
    }
    let visit = |is_known: bool, part: &mut Json| unmark(part, marks) & is_known;
    match value {
        Json::Array(items) => items.iter_mut().fold(true, visit),
        Json::Object(fields) => fields.values_mut().fold(true, visit),
        other => *other != UNKNOWN,
    }
}

/// `None` if it is unknown.
pub fn id_in(value: Json) -> Result<Option<String>> {
    match open(value) {
        State { marks, .. } if marks.is_secret => {
            Err("an id is stored in clear, and this one is secret: see `unsecret`".into())
        }
        State { value: None, .. } => Ok(None),
        State { value: Some(Json::String(id)), .. } if !id.is_empty() => Ok(Some(id)),
        _ => Err("the id is empty".into()),
    }
}

/// `what` names it in an error, which never quotes a secret.
pub fn deserialize<T: DeserializeOwned>(state: State<Json>, what: &str) -> Result<State<T>> {
    let State { value, marks } = state;
    let value = value.map(serde_json::from_value).transpose();
    Ok(State { value: value.map_err(|error| misfit::<T>(what, &error, marks.is_secret))?, marks })
}

pub fn misfit<T>(what: &str, error: &serde_json::Error, is_secret: bool) -> String {
    let detail = if is_secret { String::new() } else { format!(": {error}") };
    format!("{what} cannot be read as `{}`{detail}", std::any::type_name::<T>())
}

pub fn to_struct(fields: Object) -> Result<Struct> {
    let fields = fields.into_iter().map(|(key, value)| Ok((key, to_wire(value)?)));
    Ok(Struct { fields: fields.collect::<Result<_>>()? })
}

pub fn to_wire(value: Json) -> Result<Value> {
    let kind = match value {
        Json::Null => Kind::NullValue(0),
        Json::Bool(flag) => Kind::BoolValue(flag),
        Json::Number(number)
            if number.as_i128().is_some_and(|whole| whole.abs() > LARGEST_INTEGER as i128) =>
        {
            return Err("an integer beyond 2^53 would not arrive exactly: pass it as text".into());
        }
        Json::Number(number) => Kind::NumberValue(number.as_f64().unwrap_or_default()),
        Json::String(text) => Kind::StringValue(text),
        Json::Array(items) => {
            Kind::ListValue(ListValue { values: items.into_iter().map(to_wire).collect::<Result<_>>()? })
        }
        Json::Object(fields) => Kind::StructValue(to_struct(fields)?),
    };
    Ok(Value { kind: Some(kind) })
}

pub fn from_struct(fields: Option<Struct>) -> Object {
    fields.unwrap_or_default().fields.into_iter().map(|(key, value)| (key, from_wire(value))).collect()
}

fn from_wire(value: Value) -> Json {
    match value.kind {
        None | Some(Kind::NullValue(_)) => Json::Null,
        Some(Kind::BoolValue(flag)) => flag.into(),
        Some(Kind::NumberValue(number)) => from_number(number),
        Some(Kind::StringValue(text)) => text.into(),
        Some(Kind::ListValue(list)) => list.values.into_iter().map(from_wire).collect(),
        Some(Kind::StructValue(fields)) => from_struct(Some(fields)).into(),
    }
}

/// A whole number becomes an integer, so that serde can read it as one.
fn from_number(number: f64) -> Json {
    if number.fract() == 0.0 && number.abs() <= LARGEST_INTEGER {
        (number as i64).into()
    } else {
        number.into()
    }
}
