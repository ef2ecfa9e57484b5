//! From a schema to the model.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use purlin_core::schema::{FunctionSpec, ResourceSpec, Schema, TypeSpec, short_token};
use purlin_core::{Result, err, suggest};
use serde_json::Value as Json;

use super::naming::{Names, name_objects};
use super::{
    Case, Enum, Function, Kind, Model, Module, ModulePath, Object, Property, Request, Resource, Returns,
    Side, Type,
};
use crate::names::{Namer, pascal};

/// A package with more resources and functions than this counts as large.
const LARGE: usize = 100;
/// From these on, a description has examples for other languages, or for Pulumi's website.
const ENDS_OF_PROSE: [&str; 4] =
    ["## Example Usage", "{{% examples", "<!--Start PulumiCodeChooser", "\n## Import"];

struct Reader<'a> {
    schema: &'a Schema,
    model: Model,
    names: Names,
    /// Terraform's types have no names, and repeat themselves: some of aws's have a million parts of a few hundred shapes.
    shapes: HashMap<(ModulePath, Side, Vec<Property>), usize>,
    named: HashMap<(String, Side), usize>,
    enums: HashMap<String, usize>,
    /// Named types whose properties are still to be read.
    unread: Vec<(usize, Side, Arc<TypeSpec>)>,
}

impl Model {
    pub fn read(schema: &Schema, request: Request<'_>) -> Result<Self> {
        let tokens = || schema.resources.tokens().chain(schema.functions.tokens());
        let tops = BTreeSet::from_iter(tokens().filter_map(|token| place_of(token).0.into_iter().next()));
        if let Some(unknown) = request.modules.iter().find(|name| !tops.contains(*name) && *name != "index") {
            return Err(err!("the package `{}` has no module `{unknown}`", request.package)
                .maybe_hint(suggest::near_or_all(unknown, tops.iter().map(String::as_str))));
        }
        let is_wanted = |token: &&str| {
            request.modules.is_empty()
                || place_of(token).0.first().is_none_or(|top| request.modules.contains(top))
        };
        let model = Model {
            name: request.package.to_owned(),
            plugin: request.plugin,
            docs: docs(&schema.description, ""),
            is_large: tokens().count() > LARGE && !tops.is_empty(),
            ..Model::default()
        };
        let (names, shapes, named, enums, unread) = Default::default();
        let mut reader = Reader { schema, model, names, shapes, named, enums, unread };
        let provider = format!("pulumi:providers:{}", request.package);
        reader.resource(&provider, &schema.provider.clone().unwrap_or_default());
        for token in schema.resources.tokens().filter(is_wanted) {
            for spec in schema.resources.read(token)?.iter().filter(|spec| !spec.is_overlay) {
                reader.resource(token, spec);
            }
        }
        for token in schema.functions.tokens().filter(is_wanted) {
            for spec in schema.functions.read(token)?.iter().filter(|spec| !spec.is_overlay) {
                reader.function(token, spec);
            }
        }
        while let Some((id, side, spec)) = reader.unread.pop() {
            reader.model.objects[id].properties =
                reader.members(&reader.model.objects[id].module.clone(), side, &spec);
        }
        name_objects(&mut reader.model, &mut reader.names);
        Ok(reader.model)
    }
}

/// `kubernetes:rbac.authorization.k8s.io/v1:Role` is `Role` in `rbac/v1`.
fn place_of(token: &str) -> (ModulePath, String) {
    let short = short_token(token);
    let mut parts = short.split(':').skip(1).collect::<Vec<_>>();
    let name = parts.pop().unwrap_or_default();
    let segments =
        parts.first().into_iter().flat_map(|module| module.split('/')).filter(|part| *part != "index");
    let segment = |text: &str| {
        let letters =
            text.split('.').next().unwrap_or_default().replace(|c: char| !c.is_ascii_alphanumeric(), "");
        pascal(&letters).to_lowercase()
    };
    (segments.map(segment).collect(), pascal(name))
}

fn docs(description: &str, deprecation: &str) -> String {
    let end =
        ENDS_OF_PROSE.iter().filter_map(|mark| description.find(mark)).min().unwrap_or(description.len());
    let warning =
        if deprecation.is_empty() { String::new() } else { format!("\n\nDeprecated: {deprecation}") };
    // Compilers refuse these in comments, since they can make code look like something else.
    let is_unseen = |c: char| {
        (c.is_control() && c != '\n') || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    format!("{}{warning}", description[..end].trim_end()).replace(is_unseen, " ").trim().to_owned()
}

impl Reader<'_> {
    fn module(&mut self, path: &[String]) -> &mut Module {
        for end in 0..path.len() {
            self.model.modules.entry(path[..end].to_vec()).or_default();
        }
        self.model.modules.entry(path.to_vec()).or_default()
    }

    fn resource(&mut self, token: &str, spec: &ResourceSpec) {
        let (kind, (module, name)) = match token.starts_with("pulumi:providers:") {
            true => (Kind::Provider, (Vec::new(), "Provider".into())),
            false => (if spec.is_component { Kind::Component } else { Kind::Custom }, place_of(token)),
        };
        let mut outputs = spec.properties.clone();
        outputs.retain(|key, _| key != "urn" && (key != "id" || kind == Kind::Component));
        // A provider's outputs are its config as text, whatever the schema says.
        outputs.retain(|_, output| kind != Kind::Provider || output.r#type.as_deref() == Some("string"));
        let properties = spec.properties.iter().chain(&spec.input_properties);
        let replacing = properties.filter(|(_, property)| property.replace_on_changes);
        let former_types = spec.aliases.iter().filter_map(|former| former.token());
        let resource = Resource {
            token: token.to_owned(),
            name: self.names.member(&module, &name),
            kind,
            docs: Some(docs(&spec.description, &spec.deprecation_message))
                .filter(|text| !text.is_empty())
                .unwrap_or_else(|| docs(&format!("The resource `{token}`."), "")),
            inputs: self.properties(&module, Side::Input, &spec.input_properties, &spec.required_inputs),
            outputs: self.properties(&module, Side::Output, &outputs, &spec.required),
            replace_on_changes: Vec::from_iter(BTreeSet::from_iter(replacing.map(|(key, _)| key.clone()))),
            former_types: former_types.map(str::to_owned).collect(),
        };
        let siblings = &mut self.module(&module).resources;
        let position = siblings.len();
        siblings.push(resource);
        self.model.places.insert(token.to_owned(), (module, position));
    }

    fn function(&mut self, token: &str, spec: &FunctionSpec) {
        let ((module, name), nothing) = (place_of(token), TypeSpec::default());
        let inputs = spec.inputs.as_ref().unwrap_or(&nothing);
        // A function with `__self__` is a component's method, which gets no binding.
        if inputs.properties.as_ref().is_some_and(|properties| properties.contains_key("__self__")) {
            return;
        }
        let outputs = spec.outputs.as_ref().unwrap_or(&nothing);
        let named = self.schema.referent(outputs).filter(|spec| spec.properties.is_some());
        let outputs = named.as_deref().unwrap_or(outputs);
        let is_untyped = outputs.r#type.is_none() && outputs.reference.is_none();
        let result = if outputs.properties.is_some() || is_untyped {
            Returns::Object(self.members(&module, Side::Output, outputs))
        } else {
            Returns::Value(self.r#type(&module, Side::Output, outputs))
        };
        let function = Function {
            token: token.to_owned(),
            name: self.names.function(&module, &name),
            docs: docs(&spec.description, &spec.deprecation_message),
            inputs: self.members(&module, Side::Input, inputs),
            result,
        };
        self.module(&module).functions.push(function);
    }

    fn members(&mut self, module: &ModulePath, side: Side, spec: &TypeSpec) -> Vec<Property> {
        let Some(properties) = &spec.properties else { return Vec::new() };
        self.properties(module, side, properties, &spec.required)
    }

    fn properties(
        &mut self,
        module: &ModulePath,
        side: Side,
        specs: &BTreeMap<String, TypeSpec>,
        required: &[String],
    ) -> Vec<Property> {
        let read = |(key, spec): (&String, &TypeSpec)| {
            let is_scalar = |value: &&Json| value.is_string() || value.is_number() || value.is_boolean();
            // Pulumi's plugins count on an SDK to send their defaults.
            let default = spec.r#const.as_ref().or(spec.default.as_ref());
            let default = if side == Side::Input { default.filter(is_scalar) } else { None };
            Property {
                key: key.clone(),
                r#type: self.r#type(module, side, spec),
                is_required: (required.contains(key) || spec.is_always_there) && default.is_none(),
                is_secret: spec.secret,
                is_plain: spec.plain == true,
                is_constant: spec.r#const.is_some() && default.is_some(),
                default: default.map(Json::to_string),
                docs: docs(&spec.description, &spec.deprecation_message),
            }
        };
        specs.iter().filter(|(_, spec)| !spec.is_synonym).map(read).collect()
    }

    fn r#type(&mut self, module: &ModulePath, side: Side, spec: &TypeSpec) -> Type {
        if let Some(reference) = &spec.reference {
            return self.referent(side, reference, spec);
        }
        if !spec.one_of.is_empty() {
            return Type::Union(spec.one_of.iter().map(|member| self.r#type(module, side, member)).collect());
        }
        let mut inner = |item: &Option<Box<TypeSpec>>| {
            Box::new(item.as_ref().map_or(Type::Any, |item| self.r#type(module, side, item)))
        };
        match (spec.r#type.as_deref(), &spec.properties) {
            (Some("array"), _) => Type::List(inner(&spec.items)),
            (Some("object"), None) => Type::Map(inner(&spec.additional_properties)),
            (_, Some(_)) => {
                let properties = self.members(module, side, spec);
                let shape = (module.clone(), side, properties);
                let known = self.shapes.get(&shape).copied();
                Type::Object(known.unwrap_or_else(|| {
                    let id = self.add_object(module, side, String::new(), String::new(), shape.2.clone());
                    *self.shapes.entry(shape).or_insert(id)
                }))
            }
            (name, None) => scalar(name),
        }
    }

    fn referent(&mut self, side: Side, reference: &str, spec: &TypeSpec) -> Type {
        let reference = reference.replace("%2F", "/").replace("%2f", "/").replace("%3A", ":");
        if let Some((_, token)) = reference.split_once("#/resources/") {
            return Type::Resource(token.to_owned());
        }
        let Some((token, named)) = reference.strip_prefix("#/types/").zip(self.schema.referent(spec)) else {
            return match reference.as_str() {
                "pulumi.json#/Asset" => Type::Asset,
                "pulumi.json#/Archive" => Type::Archive,
                // Any, or another package's type.
                _ => Type::Any,
            };
        };
        let ((module, name), key) = (place_of(token), (token.to_owned(), side));
        if !named.r#enum.is_empty() {
            let id = self.enums.get(token).copied().unwrap_or_else(|| self.add_enum(token, &named));
            return Type::Enum(id);
        }
        if named.properties.is_none() {
            let name = named.r#type.as_deref();
            return if name == Some("object") { Type::Map(Type::Any.into()) } else { scalar(name) };
        }
        Type::Object(self.named.get(&key).copied().unwrap_or_else(|| {
            let name = self.names.object(&module, side, &name);
            let id = self.add_object(&module, side, name, docs(&named.description, ""), Vec::new());
            self.unread.push((id, side, named));
            *self.named.entry(key).or_insert(id)
        }))
    }

    fn add_object(
        &mut self,
        module: &ModulePath,
        side: Side,
        name: String,
        docs: String,
        properties: Vec<Property>,
    ) -> usize {
        let id = self.model.objects.len();
        let object = Object { module: module.clone(), name, aliases: Vec::new(), docs, properties };
        self.model.objects.push(object);
        let Module { inputs, outputs, .. } = self.module(module);
        (if side == Side::Input { inputs } else { outputs }).push(id);
        id
    }

    fn add_enum(&mut self, token: &str, spec: &TypeSpec) -> usize {
        let ((module, name), id) = (place_of(token), self.model.enums.len());
        let (mut namer, mut seen) = (Namer::default(), BTreeSet::new());
        let cases = spec.r#enum.iter().filter(|case| seen.insert(case.value.to_string())).map(|case| {
            let spelling = case.value.as_str().map_or_else(|| case.value.to_string(), str::to_owned);
            let name = namer.claim_numbered(&pascal(case.name.as_ref().unwrap_or(&spelling)), &[""]);
            Case { name, value: case.value.to_string(), docs: docs(&case.description, "") }
        });
        let (cases, base, name) =
            (cases.collect(), scalar(spec.r#type.as_deref()), self.names.member(&module, &name));
        self.module(&module).enums.push(id);
        self.model.enums.push(Enum { module, name, docs: docs(&spec.description, ""), base, cases });
        *self.enums.entry(token.to_owned()).or_insert(id)
    }
}

fn scalar(name: Option<&str>) -> Type {
    match name {
        Some("string") => Type::String,
        Some("boolean") => Type::Bool,
        Some("integer") => Type::Integer,
        Some("number") => Type::Number,
        _ => Type::Any,
    }
}
