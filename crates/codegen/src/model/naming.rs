//! Names for the types that have none: that of their owner, and then that of their property in the singular.

use std::collections::{HashMap, VecDeque};

use super::{Model, ModulePath, Property, Returns, Side, Type};
use crate::names::{Namer, pascal, singular};

/// The limit on aliases for each resource. Beyond it, a shape goes by the name of the first place that has it.
const MOST_ALIASES: usize = 400;

/// `None` is for resources, functions and enums.
#[derive(Default)]
pub struct Names(HashMap<(ModulePath, Option<Side>), Namer>);

impl Names {
    pub fn member(&mut self, module: &ModulePath, name: &str) -> String {
        self.namer(module, None).claim_numbered(name, &["", "Args", "InitArgs"])
    }

    /// A function gives way to a resource that has the name of its result.
    pub fn function(&mut self, module: &ModulePath, name: &str) -> String {
        self.namer(module, None).claim_numbered(name, &["", "Args", "OutputArgs", "Result"])
    }

    pub fn object(&mut self, module: &ModulePath, side: Side, name: &str) -> String {
        self.namer(module, Some(side)).claim_numbered(name, &[""])
    }

    fn namer(&mut self, module: &ModulePath, side: Option<Side>) -> &mut Namer {
        self.0.entry((module.clone(), side)).or_default()
    }
}

/// A place that has an object type, and the name that goes with that place.
type Place = (usize, String);

fn places_in(owner: &str, properties: &[Property]) -> Vec<Place> {
    let of_property = |property: &Property| {
        let is_list = matches!(property.r#type, Type::List(_));
        let name = pascal(&if is_list { singular(&property.key) } else { property.key.clone() });
        places_of(&property.r#type, &format!("{owner}{name}"))
    };
    properties.iter().flat_map(of_property).collect()
}

fn places_of(r#type: &Type, name: &str) -> Vec<Place> {
    let place = |leaf: &Type| if let Type::Object(id) = leaf { Some((*id, name.to_owned())) } else { None };
    r#type.leaves().into_iter().filter_map(place).collect()
}

pub fn name_objects(model: &mut Model, names: &mut Names) {
    let has_own_name = Vec::from_iter(model.objects.iter().map(|object| !object.name.is_empty()));
    let mut roots = Vec::new();
    for module in model.modules.values() {
        for resource in &module.resources {
            roots.push((Side::Input, places_in(&resource.name, &resource.inputs)));
            roots.push((Side::Output, places_in(&resource.name, &resource.outputs)));
        }
        for function in &module.functions {
            let result = match &function.result {
                Returns::Object(properties) => places_in(&function.name, properties),
                Returns::Value(value) => places_of(value, &function.name),
            };
            roots.push((Side::Input, places_in(&function.name, &function.inputs)));
            roots.push((Side::Output, result));
        }
        for (side, ids) in [(Side::Input, &module.inputs), (Side::Output, &module.outputs)] {
            let named = ids.iter().filter(|id| has_own_name[**id]).map(|id| &model.objects[*id]);
            roots.extend(named.map(|object| (side, places_in(&object.name, &object.properties))));
        }
    }
    for (side, places) in roots {
        // Breadth first, so that the shortest names come first.
        let (mut waiting, mut aliases) = (VecDeque::from(places), 0);
        while let Some((id, name)) = waiting.pop_front() {
            let object = &mut model.objects[id];
            if has_own_name[id] || (!object.name.is_empty() && aliases == MOST_ALIASES) {
                continue;
            }
            let name = names.object(&object.module, side, &name);
            waiting.extend(places_in(&name, &object.properties));
            if object.name.is_empty() {
                object.name = name;
            } else {
                object.aliases.push(name);
                aliases += 1;
            }
        }
    }
}
