//! What the check knows of a value. Whatever is in doubt is `Any`, so that no right program is refused.

use std::collections::BTreeMap;
use std::sync::Arc;

use purlin_core::schema::{ResourceSpec, Schema, TypeSpec, short_token};
use purlin_core::value::MAX_DEPTH;
use purlin_core::{Kind, Value, json};

#[derive(Clone, Default)]
pub enum Type {
    #[default]
    Any,
    Bool,
    Number,
    String,
    /// An asset or an archive, which providers take in each other's place.
    Asset,
    List(Arc<Type>),
    Map(Arc<Type>),
    Object(Arc<ObjectType>),
    /// The outputs are `Any` if they are not known.
    Resource(Arc<Type>),
    Enum(Arc<Type>, Arc<[Value]>),
    Union(Arc<[Type]>),
    /// A schema's type, expanded only on use, since schemas are huge and their types refer to each other.
    Declared(Arc<Schema>, Arc<TypeSpec>),
}

#[derive(Clone, Default)]
pub struct ObjectType {
    /// For error messages.
    pub name: String,
    /// The plugin whose version decides which fields there are.
    pub origin: Option<String>,
    pub fields: BTreeMap<String, Type>,
    pub required: Vec<String>,
    /// The levels of objects within it that the program spells out.
    pub depth: usize,
}

/// A resource type as its schema describes it.
pub struct ResourceType {
    pub token: String,
    pub spec: Arc<ResourceSpec>,
    pub inputs: Type,
    /// What a `get` may give as `state`.
    pub state: Type,
    pub outputs: Type,
}

impl ResourceType {
    pub fn new(schema: &Arc<Schema>, token: &str, spec: Arc<ResourceSpec>) -> Self {
        let name = short_token(token);
        let inputs = ObjectType::declared(schema, &name, &spec.input_properties, &spec.required_inputs);
        let mut outputs = ObjectType::declared(schema, &name, &spec.properties, &[]);
        // Providers echo their inputs, whether or not their schemas say so.
        let is_echoed = |key: &String| !spec.is_component && !spec.input_properties[key].is_synonym;
        let echoed = inputs.fields.clone().into_iter().filter(|(key, _)| is_echoed(key));
        outputs.fields = echoed.chain(outputs.fields).collect();
        let mut state = outputs.clone();
        for (key, field) in spec.state_inputs.iter().flat_map(|inputs| inputs.properties.iter().flatten()) {
            state.fields.insert(key.clone(), Type::declared(schema, field));
        }
        outputs.fields.extend(["id", "urn"].map(|key| (key.to_owned(), Type::String)));
        let token = token.to_owned();
        Self { token, spec, inputs: inputs.into(), state: state.into(), outputs: outputs.into() }
    }
}

impl ObjectType {
    pub fn declared(
        schema: &Arc<Schema>,
        name: &str,
        fields: &BTreeMap<String, TypeSpec>,
        required: &[String],
    ) -> Self {
        let is_filled_in = |key: &&String| {
            fields.get(*key).is_some_and(|field| field.default.is_some() || field.r#const.is_some())
        };
        Self {
            name: name.to_owned(),
            origin: schema.origin.clone(),
            fields: fields.iter().map(|(key, field)| (key.clone(), Type::declared(schema, field))).collect(),
            required: required.iter().filter(|key| !is_filled_in(key)).cloned().collect(),
            depth: 0,
        }
    }

    pub fn of<const N: usize>(name: &str, fields: [(&str, Type); N]) -> Type {
        let fields = fields.into_iter().map(|(key, field)| (key.to_owned(), field)).collect();
        Self { name: name.into(), fields, ..Self::default() }.into()
    }

    pub fn field_names(&self) -> impl Iterator<Item = &str> {
        self.fields.keys().map(String::as_str)
    }
}

impl From<ObjectType> for Type {
    fn from(object: ObjectType) -> Self {
        Type::Object(Arc::new(object))
    }
}

impl Type {
    pub fn declared(schema: &Arc<Schema>, spec: &TypeSpec) -> Self {
        Type::Declared(schema.clone(), Arc::new(spec.clone()))
    }

    /// Variables can nest without end, and dropping so deep a type would overflow the stack.
    pub fn of_literal_object(fields: BTreeMap<String, Type>) -> Self {
        let inner =
            fields.values().map(|field| if let Type::Object(object) = field { object.depth + 1 } else { 0 });
        let depth = inner.max().unwrap_or(0);
        if depth > MAX_DEPTH {
            Type::Any
        } else {
            ObjectType { name: "this object".into(), fields, depth, ..ObjectType::default() }.into()
        }
    }

    pub fn list(item: Type) -> Self {
        Type::List(Arc::new(item))
    }

    pub fn any_resource() -> Self {
        Type::Resource(Arc::default())
    }

    pub fn of(value: &Value) -> Self {
        match value.kind {
            Kind::Bool(_) => Type::Bool,
            Kind::Number(_) => Type::Number,
            Kind::String(_) => Type::String,
            Kind::Array(_) => Type::list(Type::Any),
            Kind::Object(_) => Type::Map(Arc::default()),
            _ => Type::Any,
        }
    }

    /// The same type, with a `Declared` expanded by one level.
    pub fn expanded(&self) -> Type {
        let Type::Declared(schema, spec) = self else { return self.clone() };
        let inner = |spec: &Option<Box<TypeSpec>>| {
            Arc::new(spec.as_ref().map_or(Type::Any, |spec| Type::declared(schema, spec)))
        };
        let name = spec.reference.as_deref().and_then(|reference| reference.rsplit([':', '/']).next());
        let name = name.unwrap_or("this object");
        let referent = schema.referent(spec);
        let spec = referent.as_ref().unwrap_or(spec);
        let base = match (spec.reference.as_deref(), spec.r#type.as_deref(), &spec.properties) {
            _ if !spec.one_of.is_empty() => {
                let choices = spec.one_of.iter().map(|choice| Type::declared(schema, choice));
                return Type::Union(choices.collect());
            }
            (Some("pulumi.json#/Asset" | "pulumi.json#/Archive"), _, _) => Type::Asset,
            (Some(_), _, _) => Type::Any,
            (_, None | Some("object"), Some(fields)) if !fields.is_empty() => {
                ObjectType::declared(schema, name, fields, &spec.required).into()
            }
            (_, Some("object"), _) => Type::Map(inner(&spec.additional_properties)),
            (_, Some("array"), _) => Type::List(inner(&spec.items)),
            (_, Some("string"), _) => Type::String,
            (_, Some("boolean"), _) => Type::Bool,
            (_, Some("integer" | "number"), _) => Type::Number,
            _ => Type::Any,
        };
        if spec.r#enum.is_empty() {
            return base;
        }
        let cases = spec.r#enum.iter().filter_map(|case| json::decode(case.value.clone()).ok());
        Type::Enum(Arc::new(base), cases.collect())
    }

    /// Whether a value of this type may go where `wanted` is. Objects are not compared field by field.
    pub fn is_assignable_to(&self, wanted: &Type) -> bool {
        match (self.expanded(), wanted.expanded()) {
            (Type::Any, _) | (_, Type::Any) => true,
            (Type::Union(choices), wanted) => choices.iter().any(|choice| choice.is_assignable_to(&wanted)),
            (given, Type::Union(choices)) => choices.iter().any(|choice| given.is_assignable_to(choice)),
            (Type::Enum(base, _), wanted) => base.is_assignable_to(&wanted),
            (given, Type::Enum(base, _)) => given.is_assignable_to(&base),
            // Providers turn these into text, and a resource into its id.
            (Type::Bool | Type::Number | Type::Resource(_), Type::String) => true,
            (Type::List(given), Type::List(wanted)) | (Type::Map(given), Type::Map(wanted)) => {
                given.is_assignable_to(&wanted)
            }
            (Type::Map(_) | Type::Object(_), Type::Map(_) | Type::Object(_)) => true,
            (given, wanted) => std::mem::discriminant(&given) == std::mem::discriminant(&wanted),
        }
    }

    pub fn describe(&self) -> String {
        match self.expanded() {
            Type::Any | Type::Declared(..) => "a value".into(),
            Type::Bool => "true or false".into(),
            Type::Number => "a number".into(),
            Type::String => "a string".into(),
            Type::Asset => "an asset or archive".into(),
            Type::List(item) if matches!(*item, Type::Any) => "a list".into(),
            Type::List(item) => format!("a list (each item {})", item.describe()),
            Type::Map(_) | Type::Object(_) => "an object".into(),
            Type::Resource(_) => "a resource".into(),
            Type::Enum(base, _) => base.describe(),
            Type::Union(choices) => choices.iter().map(Type::describe).collect::<Vec<_>>().join(" or "),
        }
    }
}
