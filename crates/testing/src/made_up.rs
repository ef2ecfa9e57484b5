//! Outputs that have the types of a schema, and are the same at every run.

use std::collections::BTreeMap;

use purlin_core::schema::{Schema, TypeSpec};
use purlin_core::{Properties, Value, json};

/// Some of aws's types nest for dozens of levels.
const DEEPEST: usize = 4;

pub fn text(owner: &str, key: &str) -> Value {
    if key == "arn" { format!("arn:mock:mock:::{owner}") } else { format!("{owner}-{key}") }.into()
}

pub fn fields(schema: &Schema, specs: &BTreeMap<String, TypeSpec>, owner: &str) -> Properties {
    Maker { schema, owner }.fields(specs, 0)
}

struct Maker<'a> {
    schema: &'a Schema,
    owner: &'a str,
}

impl Maker<'_> {
    fn fields(&self, specs: &BTreeMap<String, TypeSpec>, depth: usize) -> Properties {
        let value = |key: &str, spec: &TypeSpec| Some(self.value(key, spec, depth)?.secret_if(spec.secret));
        specs.iter().filter_map(|(key, spec)| Some((key.clone(), value(key, spec)?))).collect()
    }

    fn value(&self, key: &str, spec: &TypeSpec, depth: usize) -> Option<Value> {
        let first_case = spec.r#enum.first().map(|case| &case.value);
        if let Some(stated) = spec.r#const.as_ref().or(spec.default.as_ref()).or(first_case) {
            return json::decode(stated.clone()).ok();
        }
        let referent = self.schema.referent(spec);
        match (referent.as_deref().or(spec.one_of.first()), spec.r#type.as_deref()) {
            _ if depth > DEEPEST => None,
            (Some(other), _) => self.value(key, other, depth + 1),
            (_, Some("string")) => Some(text(self.owner, key)),
            (_, Some("integer" | "number")) => Some(1.0.into()),
            (_, Some("boolean")) => Some(false.into()),
            (_, Some("array")) => {
                let item = spec.items.as_ref().and_then(|item| self.value(key, item, depth + 1));
                Some(Vec::from_iter(item).into())
            }
            (_, Some("object")) => {
                let fields = spec.properties.as_ref().map(|specs| self.fields(specs, depth + 1));
                Some(fields.unwrap_or_default().into())
            }
            _ => None,
        }
    }
}
