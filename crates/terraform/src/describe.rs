//! A package in Pulumi's schema format, for the YAML check, `purlin schema` and generated code.

use std::collections::BTreeMap;
use std::sync::Arc;

use purlin_core::schema::{FormerType, FunctionSpec, ResourceSpec, Schema, Table, TypeSpec};

use crate::names;
use crate::package::{Definition, Package, Sort};
use crate::shape::{AssetForm, Field, Form, Scalar, Type};
use crate::values::takes_document;

#[derive(Clone, Copy, PartialEq)]
enum Side {
    Inputs,
    Outputs,
}

pub fn schema(package: &Arc<Package>) -> Schema {
    Schema {
        origin: Some(package.label.clone()),
        // A provider may take a required config value from a variable.
        provider: Some(Arc::new(ResourceSpec { required_inputs: Vec::new(), ..resource(&package.config) })),
        resources: table(package, Sort::Resource, resource),
        functions: table(package, Sort::Function, function),
        ..Schema::default()
    }
}

fn table<T: 'static>(package: &Arc<Package>, sort: Sort, describe: fn(&Definition) -> T) -> Table<T> {
    let (tokens, package) = (package.tokens(sort).listed(), package.clone());
    Table::new(tokens, move |token| Ok(package.find(sort, token)?.as_deref().map(describe)))
}

fn resource(definition: &Definition) -> ResourceSpec {
    let fields = definition.r#type.fields();
    let (mut inputs, mut outputs) =
        (properties(fields, None, Side::Inputs), properties(fields, None, Side::Outputs));
    outputs.remove("id");
    // The older SDK declares every id as optional, though none can be set.
    if definition.r#type.field("id").is_some_and(|id| id.computed) {
        inputs.remove("id");
    }
    let required = fields.iter().filter(|field| !definition.fills_in(field));
    ResourceSpec {
        input_properties: inputs,
        required_inputs: required_names(required),
        properties: outputs,
        description: definition.description.clone(),
        aliases: definition.entry.aliases.iter().cloned().map(FormerType::Bare).collect(),
        ..ResourceSpec::default()
    }
}

fn function(definition: &Definition) -> FunctionSpec {
    let [inputs, outputs] =
        [Side::Inputs, Side::Outputs].map(|side| Some(spec(&definition.r#type, None, side)));
    FunctionSpec { inputs, outputs, description: definition.description.clone(), ..FunctionSpec::default() }
}

fn properties(fields: &[Field], owner: Option<&Field>, side: Side) -> BTreeMap<String, TypeSpec> {
    let mut described = BTreeMap::new();
    for field in fields.iter().filter(|field| side == Side::Outputs || field.is_settable()) {
        if side == Side::Inputs {
            for synonym in names::synonyms(field) {
                described
                    .entry(synonym)
                    .or_insert_with(|| TypeSpec { is_synonym: true, ..TypeSpec::default() });
            }
        }
        let shown = if field.single { field.r#type.item(0) } else { &field.r#type };
        let (secret, description) = (field.sensitive, description(field));
        // The members of a plain attribute have no flags of their own.
        let is_member = owner.is_some_and(|owner| owner.form == Form::Attribute && owner.computed);
        let is_always_there =
            side == Side::Outputs && !field.write_only && (field.required || field.computed || is_member);
        let property = TypeSpec { secret, description, is_always_there, ..spec(shown, Some(field), side) };
        described.insert(field.name.clone(), property);
    }
    described
}

fn description(field: &Field) -> String {
    let deprecated = if field.deprecated { "(deprecated) " } else { "" };
    let write_only = if field.write_only { "(write-only) " } else { "" };
    format!("{deprecated}{write_only}{}", field.description)
}

fn required_names<'a>(fields: impl Iterator<Item = &'a Field>) -> Vec<String> {
    fields.filter(|field| field.required).map(|field| field.name.clone()).collect()
}

fn spec(r#type: &Type, owner: Option<&Field>, side: Side) -> TypeSpec {
    let named = |name: &str| TypeSpec { r#type: Some(name.into()), ..TypeSpec::default() };
    let built_in =
        |name: &str| TypeSpec { reference: Some(format!("pulumi.json#/{name}")), ..TypeSpec::default() };
    let inner = |item: &Type| Some(Box::new(spec(item, owner, side)));
    match (r#type, owner.and_then(|field| field.scalar), owner.and_then(|field| field.asset)) {
        (Type::List(item) | Type::Set(item), ..) => TypeSpec { items: inner(item), ..named("array") },
        (Type::Tuple(_), ..) => named("array"),
        (Type::Map(item), ..) => TypeSpec { additional_properties: inner(item), ..named("object") },
        (Type::Object(fields), ..) => TypeSpec {
            properties: Some(properties(fields, owner, side)),
            required: if side == Side::Inputs { required_names(fields.iter()) } else { Vec::new() },
            ..named("object")
        },
        (Type::Dynamic, ..) => built_in("Any"),
        (_, _, Some(AssetForm::File)) => built_in("Asset"),
        (_, _, Some(AssetForm::Zip)) => built_in("Archive"),
        _ if side == Side::Inputs && owner.is_some_and(|field| field.document) => built_in("Any"),
        (_, Some(Scalar::Boolean), _) | (Type::Bool, None, _) => named("boolean"),
        (_, Some(Scalar::Number), _) | (Type::Number, None, _) => named("number"),
        _ if side == Side::Inputs && owner.is_some_and(takes_document) => {
            TypeSpec { one_of: vec![named("string"), named("object"), named("array")], ..named("string") }
        }
        _ => named("string"),
    }
}
