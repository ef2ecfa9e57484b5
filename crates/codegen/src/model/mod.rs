//! A package as bindings see it: modules of resources, functions and named types. Its names are valid and distinct.

mod naming;
mod reading;

use std::collections::{BTreeMap, BTreeSet};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use purlin_core::count_of;
use purlin_core::program::PluginChoice;
use serde_json::{Map, Value as Json, json};

/// Empty for the package's root.
pub type ModulePath = Vec<String>;

pub struct Request<'a> {
    pub package: &'a str,
    /// What a program is to ask for.
    pub plugin: PluginChoice,
    /// The modules at the top that are wanted beside the root. Empty for all.
    pub modules: &'a [String],
}

#[derive(Default)]
pub struct Model {
    pub(crate) name: String,
    pub(crate) plugin: PluginChoice,
    pub(crate) docs: String,
    /// Whether the whole of it is too much to compile for one resource.
    pub(crate) is_large: bool,
    /// A module that is empty is here too if one below it is not.
    pub(crate) modules: BTreeMap<ModulePath, Module>,
    /// Each resource's module and its position there, by its token.
    places: BTreeMap<String, (ModulePath, usize)>,
    pub(crate) objects: Vec<Object>,
    pub(crate) enums: Vec<Enum>,
}

#[derive(Default)]
pub struct Module {
    pub resources: Vec<Resource>,
    pub functions: Vec<Function>,
    /// Positions in the model's lists.
    pub inputs: Vec<usize>,
    pub outputs: Vec<usize>,
    pub enums: Vec<usize>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Custom,
    Component,
    Provider,
}

pub struct Resource {
    pub token: String,
    pub name: String,
    pub kind: Kind,
    pub docs: String,
    pub inputs: Vec<Property>,
    pub outputs: Vec<Property>,
    pub replace_on_changes: Vec<String>,
    pub former_types: Vec<String>,
}

pub struct Function {
    pub token: String,
    /// As a type's name: `GetBucket`.
    pub name: String,
    pub docs: String,
    pub inputs: Vec<Property>,
    pub result: Returns,
}

pub enum Returns {
    Object(Vec<Property>),
    /// It travels as the only field of an object.
    Value(Type),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Side {
    Input,
    Output,
}

pub struct Object {
    pub module: ModulePath,
    pub name: String,
    /// The names of other places in the module with the very same shape.
    pub aliases: Vec<String>,
    pub docs: String,
    pub properties: Vec<Property>,
}

pub struct Enum {
    pub module: ModulePath,
    pub name: String,
    pub docs: String,
    pub base: Type,
    pub cases: Vec<Case>,
}

pub struct Case {
    pub name: String,
    /// JSON.
    pub value: String,
    pub docs: String,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Property {
    pub key: String,
    pub r#type: Type,
    /// An input that must be given, or an output that is always there.
    pub is_required: bool,
    pub is_secret: bool,
    /// Whether the input takes only a plain value, and no `Output`.
    pub is_plain: bool,
    /// JSON for an input that is left out.
    pub default: Option<String>,
    /// The default is its only value.
    pub is_constant: bool,
    pub docs: String,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Type {
    Bool,
    Integer,
    Number,
    String,
    Any,
    Asset,
    Archive,
    /// A resource, by the token of its type.
    Resource(String),
    List(Box<Type>),
    Map(Box<Type>),
    Object(usize),
    Enum(usize),
    Union(Vec<Type>),
}

impl Type {
    /// The types in it that are made of no others.
    pub fn leaves(&self) -> Vec<&Type> {
        match self {
            Type::List(item) | Type::Map(item) => item.leaves(),
            Type::Union(members) => members.iter().flat_map(Type::leaves).collect(),
            _ => vec![self],
        }
    }
}

impl Kind {
    /// The base class in Pulumi's SDKs for Python and Node.
    pub fn base_class(self) -> &'static str {
        match self {
            Kind::Custom => "CustomResource",
            Kind::Component => "ComponentResource",
            Kind::Provider => "ProviderResource",
        }
    }
}

impl Resource {
    pub fn secret_outputs(&self) -> impl Iterator<Item = &String> {
        self.outputs.iter().filter(|output| output.is_secret).map(|output| &output.key)
    }
}

impl Model {
    pub fn summary(&self) -> String {
        let count = |of: fn(&Module) -> usize| self.modules.values().map(of).sum::<usize>();
        // Every package has a provider.
        let (resources, functions) =
            (count(|module| module.resources.len()) - 1, count(|module| module.functions.len()));
        format!("{} and {}", count_of(resources, "resource"), count_of(functions, "function"))
    }

    /// The version of the package, which for a parameterised one is not its plugin's.
    pub(crate) fn version(&self) -> &str {
        let parameterised = self.plugin.parameters.as_ref().map(|parameters| &parameters.version);
        parameterised.or(self.plugin.version.as_ref()).map_or("", String::as_str)
    }

    /// The names of the modules directly below `parent`.
    pub(crate) fn children<'a>(&'a self, parent: &'a [String]) -> impl Iterator<Item = &'a String> {
        let from_parent = self.modules.range(parent.to_vec()..).map(|(path, _)| path);
        let below = from_parent.take_while(|path| path.starts_with(parent));
        below.filter(|path| path.len() == parent.len() + 1).filter_map(|path| path.last())
    }

    /// `None` for another package's, or one in a module that was left out.
    pub(crate) fn resource(&self, token: &str) -> Option<(&ModulePath, &Resource)> {
        let (path, position) = self.places.get(token)?;
        Some((path, &self.modules[path].resources[*position]))
    }

    /// What the utilities of Python and TypeScript read at run time. `locate` spells a module's path for them.
    pub(crate) fn facts(&self, locate: fn(&[String]) -> String) -> Json {
        let Self { name, plugin, modules, .. } = self;
        let parameters = plugin.parameters.as_ref();
        let mut classes = Map::new();
        for (path, module) in modules {
            for resource in &module.resources {
                classes.insert(resource.token.clone(), json!([locate(path), resource.name]));
            }
        }
        json!({
            "name": name,
            "version": self.version(),
            "downloadUrl": plugin.download_url,
            "parameterization": parameters.map(|parameters| json!([parameters.plugin, plugin.version, BASE64_STANDARD.encode(&parameters.value)])),
            "classes": classes,
        })
    }

    /// The modules whose types this one uses.
    pub(crate) fn needs(&self, module: &Module) -> BTreeSet<&ModulePath> {
        let mut types = Vec::new();
        let objects = module.inputs.iter().chain(&module.outputs).map(|id| &self.objects[*id].properties);
        let resources = module.resources.iter().flat_map(|resource| [&resource.inputs, &resource.outputs]);
        types.extend(objects.chain(resources).flatten().map(|property| &property.r#type));
        for function in &module.functions {
            types.extend(function.inputs.iter().map(|input| &input.r#type));
            match &function.result {
                Returns::Object(fields) => types.extend(fields.iter().map(|field| &field.r#type)),
                Returns::Value(value) => types.push(value),
            }
        }
        let home = |leaf: &Type| match leaf {
            Type::Object(id) => Some(&self.objects[*id].module),
            Type::Enum(id) => Some(&self.enums[*id].module),
            _ => None,
        };
        types.into_iter().flat_map(Type::leaves).filter_map(home).collect()
    }
}
