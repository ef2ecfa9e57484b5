//! In which order a replacement goes. Terraform deletes first, and its providers are written for that.
//!
//! Pulumi creates first. Where a create only finds or overwrites the old object, the delete then leaves nothing.

use purlin_core::provider::ChangedPath;
use purlin_core::{Record, Value};

use super::check::FILLED_IN;
use crate::names::{self, AutoName};
use crate::package::{Definition, Package};
use crate::shape::Field;
use crate::values::key_of;

/// Creating first takes a sign that the new object will be another one than the old.
pub fn must_delete_first(
    package: &Package,
    definition: &Definition,
    wanted: &Record,
    changes: &[ChangedPath],
) -> bool {
    let (fields, type_name, habits) =
        (definition.r#type.fields(), &definition.type_name, &package.table.habits);
    let filled_in = wanted.inputs.get(FILLED_IN).and_then(Value::as_array).unwrap_or_default();
    let is_random = |rule: &AutoName| {
        let key =
            definition.r#type.field(&rule.attribute).and_then(|field| key_of(fields, field, &wanted.inputs));
        key.is_none_or(|key| rule.random > 0 && filled_in.iter().any(|own| own.as_str() == Some(key)))
    };
    if habits.delete_first.contains(type_name) || !definition.autonames.iter().all(is_random) {
        return true;
    }
    let is_own_arn = |field: &Field| {
        let owner = field.attribute.strip_suffix("_arn");
        !field.is_settable()
            && (field.attribute == "arn" || owner.is_some_and(|owner| type_name.ends_with(owner)))
    };
    let has_new_owner = |change: &ChangedPath| {
        let field = change.path.first_key().and_then(|key| names::find(fields, key));
        change.forces_replacement && field.is_some_and(|field| field.required || field.attribute == "region")
    };
    let is_distinct = habits.create_first.iter().any(|own| own == "*" || own == type_name)
        || fields.iter().any(is_own_arn)
        || changes.iter().any(has_new_owner);
    definition.autonames.is_empty() && !(package.table.exists() && is_distinct)
}

/// Ids alone prove nothing, since many are unique only within a parent.
pub fn is_same_object(old: &Record, new: &Record) -> bool {
    let [old_arn, new_arn] = [old, new]
        .map(|record| record.outputs.get("arn").and_then(Value::as_str).filter(|arn| !arn.is_empty()));
    (&old.type_token, &old.id, old_arn) == (&new.type_token, &new.id, new_arn) && old_arn.is_some()
}
