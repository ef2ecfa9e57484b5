//! Values as providers exchange them.

use purlin_core::{Error, Result, err};
use rmpv::Value as Packed;

use super::{Cty, MAX_DEPTH, Number, Untyped};
use crate::shape::Type;

pub fn encode(value: &Cty) -> Vec<u8> {
    let mut bytes = Vec::new();
    // Writing to memory cannot fail.
    _ = rmpv::encode::write_value(&mut bytes, &pack(value));
    bytes
}

fn pack(value: &Cty) -> Packed {
    match value {
        Cty::Null => Packed::Nil,
        Cty::Unknown => Packed::Ext(0, vec![0]),
        Cty::Bool(flag) => (*flag).into(),
        Cty::Number(number) if let Ok(whole) = number.as_str().parse::<i64>() => whole.into(),
        Cty::Number(number) if number.is_exact_in_f64() => number.to_f64().into(),
        // As a double, 0.1 would reach the provider as 0.1000000000000000055.
        Cty::Number(number) => number.as_str().into(),
        Cty::String(text) => text.as_str().into(),
        Cty::List(items) | Cty::Set(items) => items.iter().map(pack).collect(),
        Cty::Map(entries) => {
            Packed::Map(entries.iter().map(|(key, item)| (key.as_str().into(), pack(item))).collect())
        }
        Cty::Dynamic(own_type, inner) => Packed::Array(vec![own_type.as_bytes().into(), pack(inner)]),
    }
}

pub fn decode(mut bytes: &[u8], expected: &Type) -> Result<Cty> {
    // The reader counts two levels for each list or map.
    let packed = rmpv::decode::read_value_with_max_depth(&mut bytes, 2 * MAX_DEPTH)
        .map_err(|error| err!("it is not readable MessagePack: {error}"))?;
    unpack(packed)?.conform(expected)
}

fn unpack(packed: Packed) -> Result<Untyped> {
    let number =
        |number: Option<Number>| number.map(Cty::Number).ok_or_else(|| Error::new("a number is NaN"));
    let text = |text: rmpv::Utf8String| String::from_utf8_lossy(text.as_bytes()).into_owned();
    Ok(Untyped::Scalar(match packed {
        Packed::Nil => Cty::Null,
        // The other extensions are unknowns with hints, such as "not null".
        Packed::Ext(..) => Cty::Unknown,
        Packed::Boolean(flag) => Cty::Bool(flag),
        Packed::Integer(whole) => number(Number::parse(&whole.to_string()))?,
        Packed::F32(float) => number(Number::from_f64(float.into()))?,
        Packed::F64(float) => number(Number::from_f64(float))?,
        Packed::String(string) => Cty::String(text(string)),
        Packed::Binary(json) => {
            let stated = serde_json::from_slice(&json).map_err(|_| Error::new("a type is not JSON"))?;
            return Ok(Untyped::Type(stated));
        }
        Packed::Array(items) => {
            return items.into_iter().map(unpack).collect::<Result<_>>().map(Untyped::Array);
        }
        Packed::Map(entries) => {
            let entry = |(key, value)| match key {
                Packed::String(key) => Ok((text(key), unpack(value)?)),
                _ => Err(Error::new("a key is not a string")),
            };
            return entries.into_iter().map(entry).collect::<Result<_>>().map(Untyped::Map);
        }
    }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_refined_unknown_and_a_number_in_text_are_read() {
        assert_eq!(decode(&[0xc7, 3, 12, 0x81, 1, 0xc2], &Type::String).unwrap(), Cty::Unknown);
        assert_eq!(decode(b"\xa30.1", &Type::Number).unwrap(), Cty::Number(Number::from_f64(0.1).unwrap()));
    }

    #[test]
    fn nonsense_is_refused() {
        let list = Type::List(Box::new(Type::Dynamic));
        for bytes in [&b"\xdd\xff\xff\xff\xff"[..], &[0x91; 100_000], b"\x91\x92\xc4\x01x\xc0", b"\xa1a", b""]
        {
            assert!(decode(bytes, &list).is_err(), "{:?}", &bytes[..bytes.len().min(8)]);
        }
    }
}
