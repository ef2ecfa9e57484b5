//! A schema in Pulumi's format, for a package whose provider publishes it in another.

use std::collections::BTreeMap;

use purlin_core::Result;
use purlin_core::schema::{FunctionSpec, ResourceSpec, Schema, Table, TypeSpec};
use serde_json::{Map, Value as Json, json};

pub fn of(name: &str, schema: &Schema) -> Result<Json> {
    Ok(tidy(json!({
        "name": name,
        "version": schema.version,
        "description": schema.description,
        "provider": schema.provider.as_deref().map(resource),
        "resources": entries(&schema.resources, resource)?,
        "functions": entries(&schema.functions, function)?,
        "types": entries(&schema.types, type_of)?,
    })))
}

fn entries<T>(table: &Table<T>, describe: fn(&T) -> Json) -> Result<Map<String, Json>> {
    let mut described = Map::new();
    for token in table.tokens() {
        described.extend(table.read(token)?.map(|entry| (token.to_owned(), describe(&entry))));
    }
    Ok(described)
}

fn resource(spec: &ResourceSpec) -> Json {
    let aliases = spec.aliases.iter().filter_map(|former| Some(json!({"type": former.token()?})));
    tidy(json!({
        "description": spec.description,
        "deprecationMessage": spec.deprecation_message,
        "inputProperties": properties(&spec.input_properties),
        "requiredInputs": spec.required_inputs,
        "properties": properties(&spec.properties),
        "required": spec.required,
        "aliases": Vec::from_iter(aliases),
        "isComponent": spec.is_component,
    }))
}

fn function(spec: &FunctionSpec) -> Json {
    tidy(json!({
        "description": spec.description,
        "deprecationMessage": spec.deprecation_message,
        "inputs": spec.inputs.as_ref().map(type_of),
        "outputs": spec.outputs.as_ref().map(type_of),
    }))
}

fn properties(specs: &BTreeMap<String, TypeSpec>) -> Map<String, Json> {
    specs
        .iter()
        .filter(|(_, spec)| !spec.is_synonym)
        .map(|(name, spec)| (name.clone(), type_of(spec)))
        .collect()
}

fn type_of(spec: &TypeSpec) -> Json {
    let cases = spec.r#enum.iter().map(|case| json!({"value": case.value, "name": case.name}));
    let mut described = tidy(json!({
        "type": spec.r#type,
        "$ref": spec.reference,
        "description": spec.description,
        "deprecationMessage": spec.deprecation_message,
        "items": spec.items.as_deref().map(type_of),
        "additionalProperties": spec.additional_properties.as_deref().map(type_of),
        "oneOf": Vec::from_iter(spec.one_of.iter().map(type_of)),
        "properties": spec.properties.as_ref().map(properties),
        "required": spec.required,
        "enum": Vec::from_iter(cases),
        "secret": spec.secret,
        "replaceOnChanges": spec.replace_on_changes,
    }));
    for (key, value) in [("default", &spec.default), ("const", &spec.r#const)] {
        if let Some(value) = value {
            described[key] = value.clone();
        }
    }
    described
}

/// Leaves out the fields that say nothing.
fn tidy(mut object: Json) -> Json {
    if let Json::Object(fields) = &mut object {
        fields.retain(|_, value| ![Json::Null, json!(false), json!(""), json!([])].contains(value));
    }
    object
}
