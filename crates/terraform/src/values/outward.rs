//! A Terraform value as a program's outputs, in just the shape that its SDK expects.

use purlin_core::{Properties, Value};

use crate::cty::Cty;
use crate::shape::{Field, Scalar, Type};

pub struct Outward<'a> {
    /// The asset that a path stands for, where it is one of purlin's.
    pub recall_asset: &'a dyn Fn(&str) -> Option<Value>,
}

impl Outward<'_> {
    /// The nulls are kept, since a preview takes an output that is left out as unknown.
    pub fn convert(&self, r#type: &Type, value: &Cty) -> Properties {
        let output = |field: &Field| (field.name.clone(), self.field(field, value.get(&field.attribute)));
        r#type.fields().iter().map(output).collect()
    }

    pub fn field(&self, field: &Field, value: &Cty) -> Value {
        let converted = match value {
            _ if field.write_only => Value::default(),
            Cty::List(items) | Cty::Set(items) if field.single && items.len() <= 1 => {
                self.value(field.r#type.item(0), field, items.first().unwrap_or(&Cty::Null))
            }
            _ => self.value(&field.r#type, field, value),
        };
        let secret = field.sensitive && !converted.is_null();
        converted.secret_if(secret)
    }

    fn value(&self, r#type: &Type, field: &Field, value: &Cty) -> Value {
        match value {
            Cty::Null => Value::default(),
            Cty::Unknown => Value::unknown(),
            Cty::Dynamic(_, inner) => self.value(&Type::Dynamic, field, inner),
            Cty::List(items) | Cty::Set(items) => {
                let item_at = |(index, item): (usize, &Cty)| self.value(r#type.item(index), field, item);
                Vec::from_iter(items.iter().enumerate().map(item_at)).into()
            }
            Cty::Map(_) if matches!(r#type, Type::Object(_)) => {
                let mut object = self.convert(r#type, value);
                object.retain(|_, member| !member.is_null());
                object.into()
            }
            Cty::Map(entries) => {
                let entry =
                    |key: &String| (key.clone(), self.value(r#type.entry(key), field, value.get(key)));
                entries.keys().map(entry).collect::<Properties>().into()
            }
            Cty::String(path) if let Some(asset) = field.asset.and_then(|_| (self.recall_asset)(path)) => {
                asset
            }
            Cty::String(text) => recast(text.as_str().into(), field.scalar),
            Cty::Bool(flag) => recast((*flag).into(), field.scalar),
            Cty::Number(number) if number.overflows_f64() => number.as_str().into(),
            Cty::Number(number) => recast(number.to_f64().into(), field.scalar),
        }
    }
}

/// Providers use a string where a number or flag must be able to be unset, which is then the empty one.
fn recast(value: Value, wanted: Option<Scalar>) -> Value {
    let Some(wanted) = wanted else { return value };
    let Some(text) = value.scalar_text() else { return value };
    match wanted {
        Scalar::String => text.into(),
        _ if text.is_empty() => Value::default(),
        Scalar::Boolean => text.parse::<bool>().map_or(value, Value::from),
        Scalar::Number => text.parse::<f64>().map_or(value, Value::from),
    }
}
