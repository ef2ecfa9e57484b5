//! Values to and from the wire, downgraded for peers that do not take every kind.

use bytes::Bytes;
use prost::Message;
use purlin_core::value::{MAX_DEPTH, properties};
use purlin_core::{Error, Kind, Properties, Result, Value, err, signed};

use crate::rpc::{self, value::Kind as Wire};

/// What a peer has said that it understands.
#[derive(Clone, Copy, Debug, Default)]
pub struct Accepts {
    pub secrets: bool,
    pub references: bool,
    /// Values that carry their dependencies.
    pub outputs: bool,
    pub bytes: bool,
    /// Assets and archives go as their hashes alone.
    pub hashes_only: bool,
}

impl Accepts {
    pub const ALL: Self =
        Self { secrets: true, references: true, outputs: true, bytes: true, hashes_only: false };
}

pub fn encode(fields: &Properties, accepts: Accepts) -> rpc::Struct {
    let field =
        |(key, value): (&String, &Value)| (key.clone(), encode_value(value, accepts).encode_to_vec().into());
    rpc::Struct { fields: fields.iter().map(field).collect() }
}

pub fn encode_value(value: &Value, accepts: Accepts) -> rpc::Value {
    let bare = || rpc::Value { kind: Some(encode_kind(&value.kind, accepts)) };
    let wrap = |fields: Properties, inner: Option<rpc::Value>| {
        let mut wrapper = encode(&fields, accepts);
        wrapper.fields.extend(inner.map(|inner| ("value".into(), inner.encode_to_vec().into())));
        rpc::Value { kind: Some(Wire::StructValue(wrapper)) }
    };
    if accepts.outputs && !value.dependencies.is_empty() {
        let dependencies: Vec<Value> = value.dependencies.iter().map(|urn| urn.as_str().into()).collect();
        let fields = [
            (signed::KEY, signed::OUTPUT.into()),
            ("secret", value.secret.into()),
            ("dependencies", dependencies.into()),
        ];
        wrap(properties(fields), (!value.is_unknown()).then(bare))
    } else if accepts.secrets && value.secret {
        wrap(properties([(signed::KEY, signed::SECRET.into())]), Some(bare()))
    } else {
        bare()
    }
}

fn encode_kind(kind: &Kind, accepts: Accepts) -> Wire {
    let text = |text: &str| Wire::StringValue(Bytes::copy_from_slice(text.as_bytes()));
    let object = |fields: &Properties| Wire::StructValue(encode(fields, accepts));
    match kind {
        Kind::Null => Wire::NullValue(0),
        Kind::Bool(flag) => Wire::BoolValue(*flag),
        Kind::Number(number) => Wire::NumberValue(*number),
        Kind::String(string) => text(string),
        Kind::Bytes(bytes) if accepts.bytes => object(&signed::bytes_fields(bytes)),
        // The peer's own decoder would reject the whole message otherwise.
        Kind::Bytes(bytes) => text(&String::from_utf8_lossy(bytes)),
        Kind::Array(items) => {
            let values = items.iter().map(|item| encode_value(item, accepts).encode_to_vec().into());
            Wire::ListValue(rpc::ListValue { values: values.collect() })
        }
        Kind::Object(fields) => object(fields),
        Kind::Asset(_) | Kind::Archive(_)
            if accepts.hashes_only
                && let Some(fields) = signed::hash_fields(kind) =>
        {
            object(&fields)
        }
        Kind::Asset(asset) => object(&signed::asset_fields(asset)),
        Kind::Archive(archive) => object(&signed::archive_fields(archive)),
        Kind::Reference(reference) if accepts.references => object(&signed::reference_fields(reference)),
        Kind::Reference(reference) => match reference.id.as_deref() {
            Some("") => text(signed::UNKNOWN),
            id => text(id.unwrap_or(reference.urn.as_str())),
        },
        Kind::Unknown | Kind::Sealed(_) => text(signed::UNKNOWN),
    }
}

pub fn decode(fields: Option<rpc::Struct>) -> Result<Properties> {
    let (readable, problem) = decode_what_can_be(fields);
    problem.map_or(Ok(readable), Err)
}

/// For the outputs of a mutation, where one bad property must not cost the others.
pub fn decode_what_can_be(fields: Option<rpc::Struct>) -> (Properties, Option<Error>) {
    let (mut readable, mut problem) = (Properties::new(), None);
    for (key, bytes) in fields.unwrap_or_default().fields {
        match decode_bytes(bytes, 1) {
            Ok(value) => _ = readable.insert(key, value),
            Err(error) => problem = Some(error.context(format!("cannot read the property `{key}`"))),
        }
    }
    (readable, problem)
}

pub fn decode_value(value: rpc::Value) -> Result<Value> {
    decode_nested(value, 1)
}

fn decode_bytes(bytes: Bytes, depth: usize) -> Result<Value> {
    decode_nested(rpc::Value::decode(bytes).map_err(|error| Error::new(error.to_string()))?, depth)
}

fn decode_nested(value: rpc::Value, depth: usize) -> Result<Value> {
    if depth > MAX_DEPTH {
        return Err(err!("it is nested more than {MAX_DEPTH} levels deep"));
    }
    Ok(match value.kind {
        None | Some(Wire::NullValue(_)) => Value::default(),
        Some(Wire::BoolValue(flag)) => flag.into(),
        Some(Wire::NumberValue(number)) => number.into(),
        Some(Wire::StringValue(bytes)) => match String::from_utf8(bytes.to_vec()) {
            Ok(text) => signed::read_string(text),
            Err(error) => Kind::Bytes(error.into_bytes()).into(),
        },
        Some(Wire::ListValue(list)) => {
            let items = list.values.into_iter().map(|item| decode_bytes(item, depth + 1));
            items.collect::<Result<Vec<_>>>()?.into()
        }
        Some(Wire::StructValue(object)) => {
            let fields =
                object.fields.into_iter().map(|(key, item)| Ok((key, decode_bytes(item, depth + 1)?)));
            signed::read_object(fields.collect::<Result<_>>()?)?
        }
    })
}

#[cfg(test)]
mod tests {
    use purlin_core::Urn;
    use purlin_core::value::Reference;

    use super::*;

    fn sample() -> Properties {
        let urn = Urn::from_parts("dev", "demo", "a:b:C", "c");
        properties([
            ("secret", vec![Value::from(1.0).secret_if(true)].into()),
            ("bytes", Value::from_bytes(vec![b'a', 0xFF])),
            (
                "resource",
                Reference { urn: urn.clone(), id: Some("c-1".into()), package_version: None }.into(),
            ),
            ("derived", Value { dependencies: vec![urn], ..Value::unknown() }),
        ])
    }

    #[test]
    fn a_capable_peer_gets_everything() {
        let read = decode(Some(encode(&sample(), Accepts::ALL))).unwrap();
        assert_eq!(read, sample());
        assert_eq!(read["derived"].dependencies, sample()["derived"].dependencies);
    }

    #[test]
    fn a_plain_peer_gets_plain_values() {
        let plain = [
            ("secret", vec![1.0.into()].into()),
            ("bytes", "a\u{FFFD}".into()),
            ("resource", "c-1".into()),
            ("derived", Value::unknown()),
        ];
        assert_eq!(decode(Some(encode(&sample(), Accepts::default()))).unwrap(), properties(plain));
    }

    #[test]
    fn a_raw_string_that_is_not_utf8_keeps_its_bytes() {
        let raw = rpc::Value { kind: Some(Wire::StringValue(Bytes::from_static(b"\xFF\x00"))) };
        assert_eq!(decode_value(raw).unwrap().kind, Kind::Bytes(vec![0xFF, 0]));
    }

    #[test]
    fn one_property_that_is_too_deep_spares_the_rest() {
        let nest = |levels| (1..levels).fold(Value::default(), |inner, _| vec![inner].into());
        let fields = properties([("deep", nest(MAX_DEPTH + 1)), ("fine", nest(MAX_DEPTH))]);
        let (readable, problem) = decode_what_can_be(Some(encode(&fields, Accepts::ALL)));
        assert_eq!(readable.keys().collect::<Vec<_>>(), ["fine"]);
        assert!(problem.unwrap().to_string().contains("`deep`"));
    }
}
