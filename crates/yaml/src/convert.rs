//! Gives a value the type that its schema wants, wherever nothing is lost by that.

use purlin_core::{Context, Error, Kind, Result, Value};

use crate::types::Type;

pub fn to_type(value: &mut Value, wanted: &Type) -> Result<()> {
    let converted = match (wanted.expanded(), &mut value.kind) {
        (Type::Enum(base, _), _) => return to_type(value, &base),
        (Type::String, Kind::Number(_) | Kind::Bool(_)) => value.scalar_text().map(Kind::String),
        (Type::Number | Type::Bool, Kind::String(text)) => from_text(text, wanted)?,
        (Type::List(item), Kind::Array(items)) => {
            return items.iter_mut().try_for_each(|each| to_type(each, &item));
        }
        (Type::Map(item), Kind::Object(fields)) => {
            return fields.values_mut().try_for_each(|each| to_type(each, &item));
        }
        (Type::Object(object), Kind::Object(fields)) => {
            let typed =
                fields.iter_mut().filter_map(|(key, field)| Some((key, field, object.fields.get(key)?)));
            return typed.into_iter().try_for_each(|(key, field, wanted)| {
                to_type(field, wanted).with_context(|| format!("`{key}`"))
            });
        }
        _ => None,
    };
    if let Some(kind) = converted {
        value.kind = kind;
    }
    Ok(())
}

/// `None` for a whole number that a double cannot hold. Providers take that as text, with all its digits.
pub fn from_text(text: &str, wanted: &Type) -> Result<Option<Kind>> {
    // The text may be a secret, so no error quotes it.
    let refusal = || Error::new(format!("this must be {}, and its text is none", wanted.describe()));
    match wanted.expanded() {
        Type::Bool => text.parse().map(|flag| Some(Kind::Bool(flag))).map_err(|_| refusal()),
        Type::Number if text.parse::<i128>().is_ok_and(|whole| whole.unsigned_abs() > 1 << 53) => Ok(None),
        Type::Number => {
            let number = text.parse().ok().filter(|number: &f64| number.is_finite());
            number.map(|number| Some(Kind::Number(number))).ok_or_else(refusal)
        }
        _ => Ok(None),
    }
}

/// A null that is written out in an object counts as left out. One that comes from a resource keeps its dependency.
pub fn drop_nulls(value: &mut Value) {
    value.walk_mut(&mut |part| {
        if let Kind::Object(fields) = &mut part.kind {
            fields.retain(|_, field| !field.is_null() || !field.dependencies.is_empty());
        }
    });
}
