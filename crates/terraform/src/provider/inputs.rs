//! The inputs that would produce an object. Terraform has only states.

use purlin_core::{Kind, Properties, Value};

use super::timeouts;
use crate::cty::Cty;
use crate::names;
use crate::shape::{Field, Form, Type};
use crate::values::{Outward, absent, key_of};

/// A program can set these attributes, but the provider manages them, so they are never taken as inputs.
const DERIVED: [&str; 3] = ["id", "tags_all", timeouts::BLOCK];

/// Only what changed between two states changes in the inputs, which otherwise stay as the program wrote them.
pub fn refreshed(r#type: &Type, old: &Properties, states: [&Cty; 2], outputs: &Properties) -> Properties {
    let fields: Vec<_> = r#type.fields().iter().filter(|field| is_input(field)).cloned().collect();
    let mut inputs = refreshed_object(&fields, old, states);
    for (key, input) in inputs.iter_mut().filter(|(key, input)| old.get(key) != Some(input)) {
        input.secret |= names::find(&fields, key)
            .and_then(|field| outputs.get(&field.name))
            .is_some_and(Value::contains_secret);
    }
    inputs
}

fn refreshed_object(fields: &[Field], old: &Properties, states: [&Cty; 2]) -> Properties {
    let mut inputs = old.clone();
    for field in fields.iter().filter(|field| field.asset.is_none()) {
        let [before, now] = states.map(|state| tidy_field(field, state.get(&field.attribute)));
        let key = key_of(fields, field, old);
        // The older SDK's blocks may be computed without saying so.
        if before == now || (key.is_none() && (field.computed || field.is_block())) {
            continue;
        }
        let value = input_of(field, &now).map(|fresh| match key {
            Some(key) => {
                refreshed_value(&field.r#type, &old[key], [&before, &now], fresh).secret_if(old[key].secret)
            }
            None => fresh,
        });
        let key = key.unwrap_or(&field.name);
        inputs.remove(key);
        inputs.extend(value.map(|value| (key.clone(), value)));
    }
    inputs
}

/// `fresh` is the later state as an input.
fn refreshed_value(r#type: &Type, old: &Value, states: [&Cty; 2], fresh: Value) -> Value {
    let both_have = |count| states.iter().all(|state| state.items().len() == count);
    let items_at = |index: usize| states.map(|state| &state.items()[index]);
    match (r#type, &old.kind, fresh.as_array()) {
        (Type::Object(fields), Kind::Object(old), _) => refreshed_object(fields, old, states).into(),
        (Type::List(item) | Type::Set(item), Kind::Object(_), None) if both_have(1) => {
            refreshed_value(item, old, items_at(0), fresh)
        }
        (Type::List(item), Kind::Array(olds), Some(items)) if both_have(olds.len()) => {
            let item_at =
                |index: usize| refreshed_value(item, &olds[index], items_at(index), items[index].clone());
            (0..olds.len()).map(item_at).collect::<Vec<_>>().into()
        }
        // The items that are still there keep their places, so that a diff shows only the others.
        (Type::Set(item), Kind::Array(olds), Some(items)) => {
            let mut unclaimed = items.to_vec();
            let mut keep = |old: &Value| {
                unclaimed.remove(unclaimed.iter().position(|candidate| describes(item, old, candidate))?);
                Some(old.clone())
            };
            let kept: Vec<_> = olds.iter().map(&mut keep).collect();
            let mut others = unclaimed.into_iter();
            let in_place: Vec<_> =
                kept.into_iter().filter_map(|item| item.or_else(|| others.next())).collect();
            in_place.into_iter().chain(others).collect::<Vec<_>>().into()
        }
        _ => fresh,
    }
}

/// Whether all that an input says is true of a value, which may have more.
fn describes(r#type: &Type, input: &Value, value: &Value) -> bool {
    match (&input.kind, &value.kind) {
        (Kind::Object(given), Kind::Object(members)) => given.iter().all(|(key, value)| {
            let (name, r#type) = names::find(r#type.innermost().fields(), key)
                .map_or((key, r#type), |field| (&field.name, &field.r#type));
            members.get(name).map_or_else(|| is_blank(value), |member| describes(r#type, value, member))
        }),
        (Kind::Array(given), Kind::Array(items)) => {
            given.len() == items.len()
                && given.iter().all(|wanted| items.iter().any(|item| describes(r#type, wanted, item)))
        }
        _ => input.scalar_text() == value.scalar_text(),
    }
}

fn is_blank(input: &Value) -> bool {
    let Some(text) = input.scalar_text() else { return input.children().next().is_none() };
    ["", "0", "false"].contains(&text.as_str())
}

pub fn is_input(field: &Field) -> bool {
    field.is_settable()
        && !field.write_only
        && (field.required || !DERIVED.contains(&field.attribute.as_str()))
}

/// A field's state as a configuration would have it: without what is computed, or optional and blank.
pub fn tidy_field(field: &Field, state: &Cty) -> Cty {
    if !field.is_settable() || field.write_only || (state.is_blank() && !field.required) {
        return absent(field);
    }
    tidy(&field.r#type, field.form, state)
}

fn tidy(r#type: &Type, form: Form, state: &Cty) -> Cty {
    let member = |field: &Field| match state.get(&field.attribute) {
        // A plain object does not say which of its members are required, and a zero may be one.
        value @ (Cty::Number(_) | Cty::Bool(_)) if form == Form::Attribute => value.clone(),
        value => tidy_field(field, value),
    };
    match (r#type, state) {
        (Type::Object(fields), Cty::Map(_)) => Cty::object(fields, member),
        (Type::List(item) | Type::Set(item) | Type::Map(item), _) => {
            state.map_children(|child| tidy(item, form, child))
        }
        _ => state.clone(),
    }
}

/// `None` where a program would leave the field out.
pub fn input_of(field: &Field, config: &Cty) -> Option<Value> {
    let value = Outward { recall_asset: &|_| None }.field(field, &without_empty_blocks(field, config));
    Some(value).filter(|value| !value.is_null())
}

fn without_empty_blocks(field: &Field, config: &Cty) -> Cty {
    if !field.is_block() {
        config.clone()
    } else if *config == absent(field) {
        Cty::Null
    } else {
        config.map_members(&field.r#type, without_empty_blocks)
    }
}

#[cfg(test)]
mod tests {
    use purlin_core::json::{self, Secrets};

    use super::*;
    use crate::provider::contract::tests::{rules, value};

    #[test]
    fn a_refresh_leaves_the_programs_spelling_and_order() {
        let old =
            json::decode(serde_json::json!({"rule": [{"port": "443"}, {"port": 80}, {"port": 8}]})).unwrap();
        let before = value(r#"{"rule": [{"port": 8}, {"port": 80}, {"port": 443}]}"#);
        let now = value(
            r#"{"note": "", "rule": [{"port": 8}, {"port": 22}, {"port": 23}, {"port": 443, "arn": "a"}]}"#,
        );
        let inputs = refreshed(&rules(), old.as_object().unwrap(), [&before, &now], &Properties::new());
        let expected =
            serde_json::json!({"rule": [{"port": "443"}, {"port": 22}, {"port": 8}, {"port": 23}]});
        assert_eq!(json::encode(&inputs.into(), Secrets::Shown).unwrap(), expected);
    }
}
