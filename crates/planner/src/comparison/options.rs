//! A record's options and marks as properties, under the names that an export gives them.

use purlin_core::record::Timeouts;
use purlin_core::value::properties;
use purlin_core::{Kind, Properties, Record, Value};

/// What is unset, false or empty is left out.
pub fn of(record: &Record) -> Properties {
    let Timeouts { create, update, delete, read } = record.timeouts;
    let timeouts = [("create", create), ("update", update), ("delete", delete), ("read", read)];
    let by_property = record.property_dependencies.iter().map(|(key, urns)| (key.clone(), set(urns)));
    let hooks = record.hooks.iter().map(|(point, names)| (format!("{point:?}"), set(names)));
    let mut options = filled(properties([
        ("parent", text(record.parent.as_ref().filter(|parent| !parent.is_root()))),
        ("provider", text(record.provider.as_ref().map(|provider| &provider.urn))),
        ("dependencies", set(&record.dependencies)),
        ("propertyDependencies", filled(by_property.collect()).into()),
        ("deletedWith", text(record.deleted_with.as_ref())),
        ("replaceWith", set(&record.replace_with)),
        ("delete", record.condemned.into()),
        ("pendingReplacement", record.pending_replacement.into()),
        ("external", record.external.into()),
        ("taint", record.tainted.into()),
        ("initErrors", set(&record.init_errors)),
        ("refreshBeforeUpdate", record.refresh_before_update.into()),
        ("protect", record.protect.into()),
        ("retainOnDelete", record.retain_on_delete.into()),
        ("additionalSecretOutputs", set(&record.additional_secret_outputs)),
        ("ignoreChanges", set(&record.ignore_changes)),
        ("replaceOnChanges", set(&record.replace_on_changes)),
        ("customTimeouts", filled(properties(timeouts.map(|(key, seconds)| (key, seconds.into())))).into()),
        ("importID", record.import_id.clone().unwrap_or_default()),
        ("resourceHooks", filled(hooks.collect()).into()),
    ]));
    options
        .extend(record.replacement_trigger.clone().map(|trigger| ("replacementTrigger".to_owned(), trigger)));
    options
}

fn text(item: Option<&impl ToString>) -> Value {
    item.map(|item| item.to_string().into()).unwrap_or_default()
}

/// The two tools store these lists in different orders.
fn set(items: &[impl ToString]) -> Value {
    let mut texts: Vec<_> = items.iter().map(ToString::to_string).collect();
    texts.sort();
    texts.dedup();
    texts.into_iter().map(Value::from).collect::<Vec<_>>().into()
}

fn filled(mut properties: Properties) -> Properties {
    properties.retain(|_, value| match &value.kind {
        Kind::Null | Kind::Bool(false) => false,
        Kind::Number(number) => *number != 0.0,
        Kind::Array(_) | Kind::Object(_) => value.children().next().is_some(),
        _ => true,
    });
    properties
}
