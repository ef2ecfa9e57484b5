//! How a type is written from within one file.

use super::module_name;
use crate::model::{Model, Property, Side, Type};

/// Generated code needs these names from the prelude, so no type may take them.
const TAKEN: [&str; 11] =
    ["Box", "Clone", "Debug", "Into", "None", "Ok", "Option", "Self", "Some", "String", "Vec"];

pub struct Place<'a> {
    pub model: &'a Model,
    /// How far the file's module is below the package's root.
    /// Paths are relative, so that the package can be a module itself.
    pub depth: usize,
}

pub fn type_name(name: &str) -> String {
    if TAKEN.contains(&name) { format!("{name}_") } else { name.to_owned() }
}

impl Place<'_> {
    pub fn root(&self) -> String {
        "super::".repeat(self.depth)
    }

    fn path(&self, module: &[String], file: &str, name: &str) -> String {
        let module = String::from_iter(module.iter().map(|part| module_name(part) + "::"));
        format!("{}{module}{file}::{name}", self.root())
    }

    pub fn spell(&self, r#type: &Type, side: Side) -> String {
        match r#type {
            Type::Bool => "bool".into(),
            Type::Integer => "i64".into(),
            Type::Number => "f64".into(),
            Type::String => "String".into(),
            Type::Union(members) if members.iter().all(|member| self.is_text(member)) => "String".into(),
            Type::Any | Type::Union(_) => "purlin::Json".into(),
            Type::Asset => "purlin::Asset".into(),
            Type::Archive => "purlin::Archive".into(),
            Type::Resource(_) => "purlin::Reference".into(),
            Type::List(item) => format!("Vec<{}>", self.spell(item, side)),
            Type::Map(item) => format!("std::collections::BTreeMap<String, {}>", self.spell(item, side)),
            Type::Enum(id) => {
                self.path(&self.model.enums[*id].module, "enums", &type_name(&self.model.enums[*id].name))
            }
            Type::Object(id) => {
                let object = &self.model.objects[*id];
                match side {
                    Side::Input => self.path(&object.module, "inputs", &format!("{}Args", object.name)),
                    Side::Output => self.path(&object.module, "outputs", &type_name(&object.name)),
                }
            }
        }
    }

    fn is_text(&self, r#type: &Type) -> bool {
        *r#type == Type::String
            || matches!(r#type, Type::Enum(id) if self.model.enums[*id].base == Type::String)
    }

    /// A list or map that is missing is empty. `owner` is the object that has it as a field.
    pub fn output(&self, property: &Property, owner: Option<usize>) -> String {
        let plain = self.spell(&property.r#type, Side::Output);
        match property.r#type {
            Type::Object(id) if owner.is_some_and(|owner| self.contains(id, owner)) => {
                format!("Option<Box<{plain}>>")
            }
            Type::List(_) | Type::Map(_) | Type::Any => plain,
            _ if property.is_required => plain,
            _ => format!("Option<{plain}>"),
        }
    }

    /// Whether it is the other, or has it in a field with no list or map between.
    fn contains(&self, outer: usize, inner: usize) -> bool {
        purlin_core::graph::leads_to(outer, inner, |id| {
            let fields = self.model.objects[id].properties.iter();
            fields.filter_map(|field| if let Type::Object(id) = field.r#type { Some(id) } else { None })
        })
    }
}
