//! Values to and from JSON, in the form that Pulumi's state has.

use serde_json::{Map, Value as Json, json};

use crate::redact::MASK;
use crate::{Error, Kind, Properties, Result, Value, signed};

/// Encrypts and decrypts the secrets of one stack.
pub trait Cipher: Send + Sync {
    fn encrypt(&self, plaintext: &str) -> Result<String>;
    fn decrypt(&self, ciphertext: &str) -> Result<String>;
}

/// What becomes of secrets on their way into JSON.
#[derive(Clone, Copy)]
pub enum Secrets<'a> {
    /// Replaced by `[secret]`.
    Masked,
    /// Written like any other value.
    Shown,
    /// Marked as secret, with their JSON text in clear: `stack export --show-secrets`.
    Labelled,
    Encrypted(&'a dyn Cipher),
    /// Sealed secrets pass through, and any other is an error.
    AlreadySealed,
}

impl Secrets<'_> {
    pub fn are_shown(self) -> bool {
        matches!(self, Self::Shown | Self::Labelled)
    }
}

pub fn encode(value: &Value, secrets: Secrets<'_>) -> Result<Json> {
    if !value.secret {
        return encode_kind(&value.kind, secrets);
    }
    let labelled = |key: &str, text: String| Ok(json!({signed::KEY: signed::SECRET, key: text}));
    let plaintext = || encode_kind(&value.kind, Secrets::Shown).map(|json| json.to_string());
    match (secrets, &value.kind) {
        (Secrets::Masked, _) => Ok(MASK.into()),
        (_, Kind::Sealed(ciphertext)) => labelled("ciphertext", ciphertext.clone()),
        (Secrets::Shown, kind) => encode_kind(kind, secrets),
        (Secrets::Labelled, _) => labelled("plaintext", plaintext()?),
        (Secrets::Encrypted(cipher), _) => labelled("ciphertext", cipher.encrypt(&plaintext()?)?),
        (Secrets::AlreadySealed, _) => Err(Error::new("the state holds a secret that is not encrypted")
            .hint("pass it through `purlin stack import`, which encrypts it")),
    }
}

pub fn encode_properties(properties: &Properties, secrets: Secrets<'_>) -> Result<Map<String, Json>> {
    properties.iter().map(|(key, value)| Ok((key.clone(), encode(value, secrets)?))).collect()
}

fn encode_kind(kind: &Kind, secrets: Secrets<'_>) -> Result<Json> {
    let object = |fields: &Properties| encode_properties(fields, secrets).map(Json::Object);
    match kind {
        Kind::Null => Ok(Json::Null),
        Kind::Bool(flag) => Ok((*flag).into()),
        Kind::Number(number) => Ok(encode_number(*number)),
        Kind::String(text) => Ok(text.as_str().into()),
        Kind::Bytes(bytes) => object(&signed::bytes_fields(bytes)),
        Kind::Array(items) => items.iter().map(|item| encode(item, secrets)).collect(),
        Kind::Object(fields) => object(fields),
        Kind::Asset(asset) => object(&signed::asset_fields(asset)),
        Kind::Archive(archive) => object(&signed::archive_fields(archive)),
        Kind::Reference(reference) => object(&signed::reference_fields(reference)),
        Kind::Unknown => Ok(signed::UNKNOWN.into()),
        Kind::Sealed(_) => Ok(MASK.into()),
    }
}

/// Go's encoder escapes more than it must, and a text that Pulumi has made must not change.
pub fn escaped_as_in_go(json: String) -> String {
    let escaped = |json: String, c: char| json.replace(c, &format!("\\u{:04x}", c as u32));
    ['<', '>', '&', '\u{2028}', '\u{2029}'].into_iter().fold(json, escaped)
}

pub fn encode_number(number: f64) -> Json {
    if !number.is_finite() {
        return json!({signed::KEY: signed::FLOAT, "value": format!("{:016x}", number.to_bits())});
    }
    // Whole numbers are written without a fraction, as every other Pulumi tool writes them.
    if number.fract() == 0.0 && number.abs() < 9e18 { (number as i64).into() } else { number.into() }
}

/// Encrypted secrets come out sealed.
pub fn decode(json: Json) -> Result<Value> {
    Ok(match json {
        Json::Null => Value::default(),
        Json::Bool(flag) => flag.into(),
        Json::Number(number) => number.as_f64().unwrap_or(f64::NAN).into(),
        Json::String(text) => signed::read_string(text),
        Json::Array(items) => items.into_iter().map(decode).collect::<Result<Vec<_>>>()?.into(),
        Json::Object(fields) => signed::read_object(decode_properties(fields)?)?,
    })
}

/// `None` if the text is not JSON.
pub fn parse(text: &str) -> Option<Value> {
    decode(serde_json::from_str(text).ok()?).ok()
}

pub fn decode_properties(fields: Map<String, Json>) -> Result<Properties> {
    fields.into_iter().map(|(key, json)| Ok((key, decode(json)?))).collect()
}

/// The parser's own message is withheld, since it could quote the secret.
pub(crate) fn parse_secret(plaintext: &str) -> Result<Value> {
    decode(serde_json::from_str(plaintext).map_err(|_| Error::new("a secret's plaintext is not JSON"))?)
}

/// Decrypts every sealed secret in a value.
pub fn unseal(value: &mut Value, cipher: &dyn Cipher) -> Result<()> {
    match &mut value.kind {
        Kind::Sealed(ciphertext) => {
            value.kind = parse_secret(&cipher.decrypt(ciphertext)?)?.kind;
            unseal(value, cipher)
        }
        Kind::Array(items) => items.iter_mut().try_for_each(|item| unseal(item, cipher)),
        Kind::Object(fields) => fields.values_mut().try_for_each(|item| unseal(item, cipher)),
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::asset::{Asset, AssetSource};

    struct Reversed;

    impl Cipher for Reversed {
        fn encrypt(&self, plaintext: &str) -> Result<String> {
            Ok(plaintext.chars().rev().collect())
        }

        fn decrypt(&self, ciphertext: &str) -> Result<String> {
            self.encrypt(ciphertext)
        }
    }

    fn values() -> impl Strategy<Value = Value> {
        let leaf = prop_oneof![
            Just(Value::default()),
            any::<bool>().prop_map(Value::from),
            proptest::num::f64::ANY.prop_map(Value::from),
            any::<String>().prop_map(Value::from),
            any::<Vec<u8>>().prop_map(Value::from_bytes),
            any::<String>().prop_map(|text| Asset { hash: None, source: AssetSource::Text(text) }.into()),
        ];
        leaf.prop_recursive(4, 32, 4, |inner| {
            prop_oneof![
                prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
                prop::collection::btree_map(any::<String>(), inner.clone(), 0..4)
                    .prop_map(|map| Properties::from_iter(map).into()),
                inner.prop_map(|value| value.secret_if(true)),
            ]
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn values_survive_storage(value in values()) {
            let text = encode(&value, Secrets::Encrypted(&Reversed)).unwrap().to_string();
            let mut read = decode(serde_json::from_str(&text).unwrap()).unwrap();
            unseal(&mut read, &Reversed).unwrap();
            prop_assert!(read.same_as(&value));
            prop_assert_eq!(encode(&read, Secrets::Masked).unwrap(), encode(&value, Secrets::Masked).unwrap());
        }
    }

    #[test]
    fn a_clear_secret_is_never_stored_without_a_key() {
        assert!(encode(&Value::from("x").secret_if(true), Secrets::AlreadySealed).is_err());
    }
}
