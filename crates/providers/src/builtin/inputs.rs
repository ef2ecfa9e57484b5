//! Holds inputs to the package's schema, whatever language they come from.

use purlin_core::schema::{ResourceSpec, TypeSpec};
use purlin_core::{Error, Kind, Properties, Result, Value, err, json, suggest};

/// Drops nulls, fills in defaults, and turns numbers and booleans into text where text is wanted.
pub fn conform(spec: &ResourceSpec, given: &Properties) -> Result<Properties> {
    let mut inputs = given.clone();
    inputs.retain(|_, value| !value.is_null());
    let mut problems = Vec::new();
    for (key, value) in &mut inputs {
        let Some(expected) = spec.input_properties.get(key) else {
            let hint = suggest::near_or_all(key, spec.input_properties.keys().map(String::as_str));
            problems.push(err!("there is no property `{key}`").maybe_hint(hint).property(key));
            continue;
        };
        if let Err(wanted) = conform_value(expected, value) {
            problems.push(err!("`{key}` must be {wanted}").property(key));
        }
    }
    let missing = spec.required_inputs.iter().filter(|key| !inputs.contains_key(key));
    problems.extend(missing.map(|key| err!("the required property `{key}` is missing")));
    for (key, expected) in &spec.input_properties {
        if let Some(default) = expected.default.clone()
            && !inputs.contains_key(key)
        {
            inputs.insert(key.clone(), json::decode(default)?);
        }
    }
    Error::gather(problems).map(|()| inputs)
}

/// The error says what was wanted.
fn conform_value(expected: &TypeSpec, value: &mut Value) -> Result<(), String> {
    let each = |inner: &Option<Box<TypeSpec>>, items: Vec<&mut Value>, what: &str| {
        let Some(inner) = inner else { return Ok(()) };
        let conformed = items.into_iter().try_for_each(|item| conform_value(inner, item));
        conformed.map_err(|wanted| format!("{what} in which each value is {wanted}"))
    };
    let text = value.scalar_text();
    match (expected.r#type.as_deref().or(expected.reference.as_deref()), &mut value.kind) {
        (_, Kind::Unknown)
        | (Some("boolean"), Kind::Bool(_))
        | (Some("pulumi.json#/Asset"), Kind::Asset(_)) => Ok(()),
        (Some("string"), kind) => text.map(|text| *kind = Kind::String(text)).ok_or("a string".into()),
        (Some("integer"), Kind::Number(number)) if number.fract() == 0.0 => Ok(()),
        (Some("array"), Kind::Array(items)) => each(&expected.items, items.iter_mut().collect(), "a list"),
        (Some("object"), Kind::Object(fields)) => {
            each(&expected.additional_properties, fields.values_mut().collect(), "an object")
        }
        (Some("integer"), _) => Err("a whole number".into()),
        (Some("boolean"), _) => Err("true or false".into()),
        (Some("array"), _) => Err("a list".into()),
        (Some("object"), _) => Err("an object".into()),
        (Some("pulumi.json#/Asset"), _) => Err("an asset".into()),
        _ => Ok(()),
    }
}

/// `None` if it is absent or unknown.
pub fn text<'a>(inputs: &'a Properties, key: &str) -> Option<&'a str> {
    inputs.get(key)?.as_str()
}

pub fn flag(inputs: &Properties, key: &str) -> bool {
    inputs.get(key).and_then(Value::as_bool).unwrap_or(false)
}
