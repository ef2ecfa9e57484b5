//! Between a program's values and Terraform's: lenient on the way in, exact on the way out.

mod inward;
mod outward;
mod secrecy;
#[cfg(test)]
mod tests;

pub use inward::{Inward, absent, missing_required};
pub use outward::Outward;
use purlin_core::path::Segment;
use purlin_core::{Kind, Properties, PropertyPath, Value};
pub use secrecy::{mark_derived, mark_from_config, mark_sensitive, mark_unchanged};

use crate::names;
use crate::shape::{Field, Type};

/// Whether an object given for this string is meant as JSON. Beyond the tables, only the name can tell.
pub fn takes_document(field: &Field) -> bool {
    let last_word = field.attribute.rsplit('_').next().unwrap_or_default();
    field.document || matches!(last_word, "policy" | "json" | "document")
}

/// The key under which the inputs have a value for a field.
pub fn key_of<'a>(fields: &[Field], field: &Field, inputs: &'a Properties) -> Option<&'a String> {
    let is_for_field =
        |key: &str| names::find(fields, key).is_some_and(|found| found.attribute == field.attribute);
    inputs.iter().find(|(key, value)| !value.is_null() && is_for_field(key)).map(|(key, _)| key)
}

/// The field for an attribute, unless the inputs have a value for it.
pub fn unset_field<'a>(r#type: &'a Type, attribute: &str, inputs: &Properties) -> Option<&'a Field> {
    r#type.field(attribute).filter(|field| key_of(r#type.fields(), field, inputs).is_none())
}

pub type Visitor<'a> = dyn FnMut(&Field, &PropertyPath, &mut Value) + 'a;

/// Visits the inputs at every depth, each with its field, before what is inside it.
pub fn visit_inputs(fields: &[Field], inputs: &mut Properties, path: &PropertyPath, visit: &mut Visitor<'_>) {
    for (key, value) in inputs {
        if let Some(field) = names::find(fields, key) {
            let path = path.join(Segment::Key(key.clone()));
            visit(field, &path, value);
            visit_within(&field.r#type, value, &path, visit);
        }
    }
}

fn visit_within(r#type: &Type, value: &mut Value, path: &PropertyPath, visit: &mut Visitor<'_>) {
    match (r#type, &mut value.kind) {
        (Type::List(item) | Type::Set(item), Kind::Object(_)) => visit_within(item, value, path, visit),
        (Type::Object(fields), Kind::Object(inputs)) => visit_inputs(fields, inputs, path, visit),
        (Type::Map(item), Kind::Object(entries)) => {
            for (key, entry) in entries {
                visit_within(item, entry, &path.join(Segment::Key(key.clone())), visit);
            }
        }
        (_, Kind::Array(items)) => {
            for (index, item) in items.iter_mut().enumerate() {
                let item_type = if matches!(r#type, Type::Object(_)) { r#type } else { r#type.item(index) };
                visit_within(item_type, item, &path.join(Segment::Index(index)), visit);
            }
        }
        _ => {}
    }
}
