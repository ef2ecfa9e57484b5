//! Forms: types that describe a file as it is written. Its reader takes the allowed keys from them, and editors
//! get them as JSON Schema. Nothing is parsed into them, since errors need the tree's positions.

use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};

pub fn keys<Form: JsonSchema>() -> Vec<String> {
    let schema = Form::json_schema(&mut SchemaGenerator::default());
    let properties = schema.get("properties").and_then(|properties| properties.as_object());
    properties.into_iter().flat_map(|properties| properties.keys().cloned()).collect()
}

/// In draft 7, which is the newest that all editors read.
pub fn schema<Form: JsonSchema>() -> Schema {
    SchemaSettings::draft07().into_generator().into_root_schema_for::<Form>()
}

/// A text that takes one of a few values.
pub fn choice<'a>(names: impl IntoIterator<Item = &'a str>) -> Schema {
    json_schema!({"enum": Vec::from_iter(names)})
}

// Any scalar counts as the text that it is typed with.
#[derive(JsonSchema)]
#[schemars(untagged, inline)]
pub enum Text {
    String(String),
    Number(f64),
    Flag(bool),
}

#[derive(JsonSchema)]
#[schemars(untagged, inline)]
pub enum Either<A, B> {
    First(A),
    Second(B),
}

pub type OneOrMany<T> = Either<T, Vec<T>>;
