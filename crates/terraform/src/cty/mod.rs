//! Terraform's values.

pub mod json;
pub mod msgpack;
mod number;

use std::collections::BTreeMap;

pub use number::Number;
use purlin_core::{Context, Error, Result, err};
use purlin_proto::terraform::DynamicValue;

use crate::shape::{Field, Type};

/// Far deeper than any real value, and shallow enough for the stack.
const MAX_DEPTH: usize = 100;

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cty {
    #[default]
    Null,
    Unknown,
    Bool(bool),
    Number(Number),
    String(String),
    /// A list or a tuple.
    List(Vec<Cty>),
    /// Sorted, so that equal sets compare equal. Build one with [`Cty::set`].
    Set(Vec<Cty>),
    /// A map or an object.
    Map(BTreeMap<String, Cty>),
    /// A value where the schema allows any type, with its own type in JSON.
    Dynamic(String, Box<Cty>),
}

impl Cty {
    /// Items with unknowns in them may yet turn out to differ, so they all stay.
    pub fn set(mut items: Vec<Cty>) -> Self {
        items.sort();
        items.dedup_by(|a, b| a == b && !a.contains_unknown());
        Cty::Set(items)
    }

    /// An object with a value for each field.
    pub fn object(fields: &[Field], value_of: impl Fn(&Field) -> Cty) -> Self {
        Cty::Map(fields.iter().map(|field| (field.attribute.clone(), value_of(field))).collect())
    }

    pub fn is_null(&self) -> bool {
        *self == Cty::Null
    }

    pub fn as_str(&self) -> Option<&str> {
        if let Cty::String(text) = self { Some(text) } else { None }
    }

    /// Null if there is no such attribute or key.
    pub fn get(&self, key: &str) -> &Cty {
        if let Cty::Map(entries) = self { entries.get(key) } else { None }.unwrap_or(&Cty::Null)
    }

    pub fn get_mut(&mut self, key: &str) -> Option<&mut Cty> {
        if let Cty::Map(entries) = self { entries.get_mut(key) } else { None }
    }

    pub fn items(&self) -> &[Cty] {
        if let Cty::List(items) | Cty::Set(items) = self { items } else { &[] }
    }

    pub fn children(&self) -> impl Iterator<Item = &Cty> {
        let entries = if let Cty::Map(entries) = self { Some(entries) } else { None };
        let inner = if let Cty::Dynamic(_, inner) = self { Some(inner.as_ref()) } else { None };
        self.items().iter().chain(entries.into_iter().flat_map(BTreeMap::values)).chain(inner)
    }

    /// The same kind of value, with each child changed.
    pub fn map_children(&self, mut change: impl FnMut(&Cty) -> Cty) -> Cty {
        match self {
            Cty::List(items) => Cty::List(items.iter().map(change).collect()),
            Cty::Set(items) => Cty::set(items.iter().map(change).collect()),
            Cty::Map(entries) => {
                Cty::Map(entries.iter().map(|(key, item)| (key.clone(), change(item))).collect())
            }
            Cty::Dynamic(own_type, inner) => Cty::Dynamic(own_type.clone(), Box::new(change(inner))),
            scalar => scalar.clone(),
        }
    }

    /// Changes each member of an object, or of every object in a collection.
    pub fn map_members(&self, r#type: &Type, change: fn(&Field, &Cty) -> Cty) -> Cty {
        let within = |object: &Cty| {
            let mut object = object.clone();
            for member in r#type.innermost().fields() {
                if let Some(value) = object.get_mut(&member.attribute) {
                    *value = change(member, value);
                }
            }
            object
        };
        if let Type::Object(_) = r#type { within(self) } else { self.map_children(within) }
    }

    pub fn contains_unknown(&self) -> bool {
        *self == Cty::Unknown || self.children().any(Cty::contains_unknown)
    }

    pub fn without_unknowns(&self) -> Cty {
        if *self == Cty::Unknown { Cty::Null } else { self.map_children(Cty::without_unknowns) }
    }

    /// Null, or what the older SDK stores in place of null.
    pub fn is_blank(&self) -> bool {
        match self {
            Cty::Unknown | Cty::Dynamic(..) => false,
            Cty::Bool(flag) => !flag,
            Cty::Number(number) => number.to_f64() == 0.0,
            Cty::String(text) => text.is_empty(),
            _ => self.children().next().is_none(),
        }
    }

    pub fn to_wire(&self) -> Option<DynamicValue> {
        Some(DynamicValue { msgpack: msgpack::encode(self).into(), ..DynamicValue::default() })
    }

    pub fn from_wire(wire: Option<&DynamicValue>, expected: &Type) -> Result<Cty> {
        match wire {
            Some(wire) if !wire.msgpack.is_empty() => msgpack::decode(&wire.msgpack, expected),
            Some(wire) if !wire.json.is_empty() => json::decode(&wire.json, expected),
            _ => Ok(Cty::Null),
        }
    }
}

/// Whether a value that a provider sends, in either form, would reach it again unchanged. For the fuzzer.
pub fn survives_the_wire(type_json: &[u8], bytes: &[u8]) -> Result<bool> {
    let expected = Type::from_json(&serde_json::from_slice(type_json).unwrap_or_default())?;
    let value = json::decode(bytes, &expected).or_else(|_| msgpack::decode(bytes, &expected))?;
    let is_storable = serde_json::to_vec(&value).is_ok();
    Ok(is_storable && Cty::from_wire(value.to_wire().as_ref(), &expected).is_ok_and(|back| back == value))
}

/// A value as MessagePack or JSON has it, before a type says what it means.
enum Untyped {
    Scalar(Cty),
    /// The type half of a dynamic value.
    Type(serde_json::Value),
    Array(Vec<Untyped>),
    Map(BTreeMap<String, Untyped>),
}

impl Untyped {
    /// Errors never quote a value, which could be secret.
    fn conform(self, expected: &Type) -> Result<Cty> {
        let each = |items: Vec<Untyped>, item: &Type| -> Result<Vec<Cty>> {
            items.into_iter().map(|value| value.conform(item)).collect()
        };
        Ok(match (self, expected) {
            (Untyped::Scalar(value @ (Cty::Null | Cty::Unknown)), _)
            | (Untyped::Scalar(value @ Cty::Bool(_)), Type::Bool)
            | (Untyped::Scalar(value @ Cty::Number(_)), Type::Number)
            | (Untyped::Scalar(value @ Cty::String(_)), Type::String) => value,
            (Untyped::Scalar(Cty::String(text)), Type::Number) if let Some(number) = Number::parse(&text) => {
                Cty::Number(number)
            }
            (Untyped::Array(items), Type::List(item)) => Cty::List(each(items, item)?),
            (Untyped::Array(items), Type::Set(item)) => Cty::set(each(items, item)?),
            (Untyped::Array(items), Type::Tuple(types)) if items.len() == types.len() => {
                let items = items.into_iter().zip(types).map(|(item, item_type)| item.conform(item_type));
                Cty::List(items.collect::<Result<_>>()?)
            }
            (Untyped::Array(pair), Type::Dynamic) => match <[Untyped; 2]>::try_from(pair) {
                Ok([Untyped::Type(stated), value]) => match value.conform(&Type::from_json(&stated)?)? {
                    bare @ (Cty::Null | Cty::Unknown) => bare,
                    value => Cty::Dynamic(stated.to_string(), Box::new(value)),
                },
                _ => return Err(Error::new("a dynamic value does not state its type")),
            },
            (Untyped::Map(entries), Type::Map(item)) => {
                let entries = entries.into_iter().map(|(key, value)| Ok((key, value.conform(item)?)));
                Cty::Map(entries.collect::<Result<_>>()?)
            }
            (Untyped::Map(mut entries), Type::Object(fields)) => {
                let mut object = BTreeMap::new();
                for field in fields {
                    let value = entries.remove(&field.attribute).unwrap_or(Untyped::Scalar(Cty::Null));
                    let value = value.conform(&field.r#type).context(&field.attribute)?;
                    object.insert(field.attribute.clone(), value);
                }
                if let Some(extra) = entries.keys().next() {
                    return Err(err!("the schema has no attribute `{extra}`"));
                }
                Cty::Map(object)
            }
            _ => return Err(err!("the value is not {}", expected.describe())),
        })
    }
}
