//! In which order a replacement goes. Terraform deletes first, and its providers are written for that.
//!
//! Pulumi creates first. Where a create only finds or overwrites the old object, the delete then leaves nothing.

use purlin_core::identity::{Nature, Reach};
use purlin_core::provider::ChangedPath;
use purlin_core::{Record, Value};

use super::Adapter;
use super::check::FILLED_IN;
use crate::names;
use crate::package::Definition;
use crate::shape::Field;
use crate::values::key_of;

/// A replacement creates first only if something shows that the new object will be distinct from the old one.
pub fn must_delete_first(
    adapter: &Adapter,
    definition: &Definition,
    prior: &Record,
    wanted: &Record,
    changes: &[ChangedPath],
) -> bool {
    let package = &adapter.package;
    let (fields, type_name, habits) =
        (definition.r#type.fields(), &definition.type_name, &package.table.habits);
    if habits.delete_first.contains(type_name) {
        return true;
    }
    let filled_in = wanted.inputs.get(FILLED_IN).and_then(Value::as_array).unwrap_or_default();
    let (mut generated, mut has_fixed_name) = (Vec::new(), false);
    for rule in &definition.autonames {
        let field = definition.r#type.field(&rule.attribute);
        let Some(key) = field.and_then(|field| key_of(fields, field, &wanted.inputs)) else { continue };
        if rule.random > 0 && filled_in.iter().any(|filled| filled.as_str() == Some(key)) {
            generated.push(key.as_str());
        } else {
            has_fixed_name = true;
        }
    }
    let moves_region =
        changes.iter().any(|change| change.forces_replacement && change.path.first_key() == Some("region"));
    if let Some(keeps_name) = keeps_name(adapter, prior, wanted, &generated, moves_region) {
        return keeps_name;
    }
    if has_fixed_name {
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
    let is_distinct = habits.create_first.iter().any(|listed| listed == "*" || listed == type_name)
        || fields.iter().any(is_own_arn)
        || changes.iter().any(has_new_owner);
    definition.autonames.is_empty() && !(package.table.exists() && is_distinct)
}

/// Whether the new object will have the old one's name, where the identity table can tell.
fn keeps_name(
    adapter: &Adapter,
    prior: &Record,
    wanted: &Record,
    generated: &[&str],
    moves_region: bool,
) -> Option<bool> {
    let old = adapter.starter.identify(prior);
    let Nature::Named(Some(old_name)) = &old.nature else { return None };
    let mut replacement = Record::new(wanted.urn.clone(), wanted.type_token.clone(), true);
    replacement.inputs = wanted.inputs.clone();
    replacement.inputs.retain(|key, _| !generated.contains(&key.as_str()));
    let Nature::Named(Some(new_name)) = adapter.starter.identify(&replacement).nature else { return None };
    Some(*old_name == new_name && !(moves_region && old.reach == Reach::Region))
}
