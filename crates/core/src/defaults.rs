//! Inputs that every resource of a type gets, unless the program gives its own.

use std::collections::BTreeMap;

use crate::path::Segment;
use crate::schema::short_token;
use crate::{Kind, Properties, PropertyPath, Result, Value, err};

/// Asks for the default, where an SDK would not let the input be left out.
pub const PLACEHOLDER: &str = "purlin:default";

/// By the short form of the type.
#[derive(Clone, Debug, Default)]
pub struct Defaults(BTreeMap<String, Properties>);

impl Defaults {
    /// These win over what the type has already, and a null takes a default back.
    pub fn add(&mut self, token: &str, mut inputs: Properties) {
        let earlier = self.0.entry(short_token(token)).or_default();
        lay_under(&mut inputs, earlier, &PropertyPath::default(), &mut Vec::new(), &|_| false);
        drop_nulls(&mut inputs);
        *earlier = inputs;
    }

    pub fn of(&self, token: &str) -> Option<&Properties> {
        if self.0.is_empty() { None } else { self.0.get(&short_token(token)) }
    }

    pub fn types(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    /// Returns the paths that were filled in.
    pub fn apply(&self, token: &str, inputs: &mut Properties) -> Result<Vec<PropertyPath>> {
        let is_placeholder = |value: &Value| value.as_str() == Some(PLACEHOLDER);
        let mut filled = Vec::new();
        if let Some(defaults) = self.of(token) {
            let is_open = |value: &Value| value.is_null() || is_placeholder(value);
            lay_under(inputs, defaults, &PropertyPath::default(), &mut filled, &is_open);
        }
        match inputs.iter().find(|(_, value)| value.any(&is_placeholder)) {
            Some((key, _)) => Err(err!("`{key}` asks for its default, but has none")
                .hint(format!("give it one under `defaults` in Purlin.yaml, for {}", short_token(token)))
                .property(key)),
            None => Ok(filled),
        }
    }
}

fn drop_nulls(fields: &mut Properties) {
    fields.retain(|_, value| !value.is_null());
    for value in fields.values_mut() {
        if let Kind::Object(inner) = &mut value.kind {
            drop_nulls(inner);
        }
    }
}

/// Objects merge key by key. Anything else that is there stays.
fn lay_under(
    inputs: &mut Properties,
    defaults: &Properties,
    place: &PropertyPath,
    filled: &mut Vec<PropertyPath>,
    is_open: &impl Fn(&Value) -> bool,
) {
    for (key, default) in defaults {
        let path = place.join(Segment::Key(key.clone()));
        match (inputs.get_mut(key).filter(|value| !is_open(value)), &default.kind) {
            (Some(Value { kind: Kind::Object(inputs), .. }), Kind::Object(defaults)) => {
                lay_under(inputs, defaults, &path, filled, is_open)
            }
            (Some(_), _) => {}
            (None, _) => {
                inputs.insert(key.clone(), default.clone());
                filled.push(path);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value as Json, json};

    use super::*;
    use crate::json::{Secrets, decode, encode_properties};

    fn object(json: Json) -> Properties {
        decode(json).unwrap().as_object().unwrap().clone()
    }

    #[test]
    fn the_program_wins_and_objects_merge() {
        let mut defaults = Defaults::default();
        defaults
            .add("aws:rds:Instance", object(json!({"a": 1, "b": 1, "gone": 1, "tags": {"x": 1, "y": 1}})));
        defaults.add("aws:rds/instance:Instance", object(json!({"b": 2, "c": 2, "gone": null, "list": [1]})));
        let mut inputs = object(json!({"a": false, "c": PLACEHOLDER, "tags": {"x": 0}, "list": []}));
        let filled = defaults.apply("aws:rds/instance:Instance", &mut inputs).unwrap();
        assert_eq!(
            Json::Object(encode_properties(&inputs, Secrets::Shown).unwrap()),
            json!({"a": false, "b": 2, "c": 2, "list": [], "tags": {"x": 0, "y": 1}})
        );
        assert_eq!(Vec::from_iter(filled.iter().map(PropertyPath::to_string)), ["b", "c", "tags.y"]);
    }

    #[test]
    fn a_placeholder_with_no_default_reaches_no_provider() {
        assert!(Defaults::default().apply("a:B", &mut object(json!({"size": PLACEHOLDER}))).is_err());
    }
}
