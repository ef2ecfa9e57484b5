//! Where a plan departs from the prior state, and in which order a replacement has to go.

use std::collections::BTreeSet;

use purlin_core::provider::ChangedPath;
use purlin_core::{Properties, PropertyPath, Record};

use super::check::FILLED_IN;
use crate::cty::Cty;
use crate::package::{Definition, Package};
use crate::plugin::{Step, locate};
use crate::shape::Type;
use crate::values::key_of;

pub struct Sides<'a> {
    pub prior: &'a Cty,
    pub config: &'a Cty,
    pub planned: &'a Cty,
}

/// `fatal` are the paths that the provider says force a replacement, whether or not they changed.
pub fn changed_paths(
    r#type: &Type,
    sides: &Sides<'_>,
    fatal: Vec<Vec<Step>>,
    inputs: [&Properties; 2],
) -> Vec<ChangedPath> {
    let mut fatal: Vec<_> =
        fatal.into_iter().filter(|steps| at(sides.prior, steps) != at(sides.planned, steps)).collect();
    // The older SDK adds the id to every such list.
    if fatal.len() > 1 {
        fatal.retain(|steps| *steps != [Step::Key("id".into())]);
    }
    let mut differing = Vec::new();
    compare(r#type, sides.prior, sides.planned, &mut Vec::new(), &mut differing);
    // That the provider will compute a value afresh follows from the other changes.
    let is_cause =
        |steps: &Vec<Step>| *at(sides.planned, steps) != Cty::Unknown || !at(sides.config, steps).is_null();
    if !fatal.is_empty() || differing.iter().any(is_cause) {
        differing.retain(is_cause);
    }
    let name = |steps: &Vec<Step>| up_to_secret(locate(r#type, steps), inputs);
    let fatal: BTreeSet<_> = fatal.iter().map(name).collect();
    let others: BTreeSet<_> =
        differing.iter().map(name).filter(|path| !fatal.iter().any(|own| own.overlaps(path))).collect();
    let mark = |forces_replacement| move |path| ChangedPath { path, forces_replacement };
    fatal.into_iter().map(mark(true)).chain(others.into_iter().map(mark(false))).collect()
}

/// A path that leads into a set or an unknown ends there.
fn at<'a>(value: &'a Cty, steps: &[Step]) -> &'a Cty {
    match (value, steps) {
        (Cty::Dynamic(_, inner), [_, ..]) => at(inner, steps),
        (Cty::Map(_), [Step::Key(key), rest @ ..]) => at(value.get(key), rest),
        (Cty::List(items), [Step::Index(index), rest @ ..]) => {
            at(items.get(*index).unwrap_or(&Cty::Null), rest)
        }
        _ => value,
    }
}

fn compare(r#type: &Type, prior: &Cty, planned: &Cty, steps: &mut Vec<Step>, found: &mut Vec<Vec<Step>>) {
    let mut descend = |step, r#type, prior, planned| {
        steps.push(step);
        compare(r#type, prior, planned, steps, found);
        steps.pop();
    };
    match (prior, planned) {
        _ if prior == planned => {}
        (Cty::Map(old), Cty::Map(new)) => {
            for key in old.keys().chain(new.keys()).collect::<BTreeSet<_>>() {
                descend(Step::Key(key.clone()), r#type.entry(key), prior.get(key), planned.get(key));
            }
        }
        (Cty::List(old), Cty::List(new)) if old.len() == new.len() => {
            (0..old.len())
                .for_each(|index| descend(Step::Index(index), r#type.item(index), &old[index], &new[index]));
        }
        (Cty::Dynamic(_, old), Cty::Dynamic(_, new)) => compare(r#type, old, new, steps, found),
        // The older SDK moves between null and empty on its own.
        (Cty::Null, other) | (other, Cty::Null)
            if other.is_blank() && !matches!(r#type, Type::Bool | Type::Number) => {}
        _ => found.push(steps.clone()),
    }
}

/// The keys inside a secret are secret too.
fn up_to_secret(mut path: PropertyPath, inputs: [&Properties; 2]) -> PropertyPath {
    let is_secret = |length: &usize| {
        let start = PropertyPath(path.0[..*length].to_vec());
        inputs.iter().any(|side| start.lookup(side).is_some_and(|value| value.secret))
    };
    let length = (1..path.0.len()).find(is_secret).unwrap_or(path.0.len());
    path.0.truncate(length);
    path
}

/// Whether a replacement could clash with the old object, or be undone by its deletion.
pub fn must_delete_first(
    package: &Package,
    definition: &Definition,
    wanted: &Record,
    sides: &Sides<'_>,
) -> bool {
    let filled_in = wanted.inputs.get(FILLED_IN).and_then(|keys| keys.as_array()).unwrap_or_default();
    let is_random = |rule: &crate::names::AutoName| {
        let key = definition
            .r#type
            .field(&rule.attribute)
            .and_then(|field| key_of(definition.r#type.fields(), field, &wanted.inputs));
        key.is_none_or(|key| rule.random > 0 && filled_in.iter().any(|own| own.as_str() == Some(key)))
    };
    // Terraform always deletes first, so only a table or a random name can show that the other order is safe.
    let is_known = package.table.exists() || !definition.autonames.is_empty();
    !is_known
        || !definition.autonames.iter().all(is_random)
        || package.table.habits.delete_first.contains(&definition.type_name)
        || keeps_its_id(definition, sides)
}

/// Whether the id is made of inputs that stay, as a bucket policy's is its bucket. A replacement is then the same object.
fn keeps_its_id(definition: &Definition, Sides { prior, config, .. }: &Sides<'_>) -> bool {
    let Some(id) = prior.get("id").as_str().filter(|id| !id.is_empty()) else { return false };
    let fields = definition.r#type.fields().iter().map(|field| &field.attribute);
    let staying = fields.filter(|name| {
        definition.autonames.iter().all(|rule| rule.attribute != **name)
            && config.get(name) == prior.get(name)
    });
    let mut texts: Vec<_> =
        staying.filter_map(|name| config.get(name).as_str()).filter(|text| !text.is_empty()).collect();
    texts.sort_by_key(|text| std::cmp::Reverse(text.len()));
    !texts
        .into_iter()
        .fold(id.to_owned(), |rest, text| rest.replace(text, " "))
        .contains(char::is_alphanumeric)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::provider::contract::tests::{rules, value};

    #[test]
    fn only_a_path_that_changed_forces_a_replacement() {
        let prior = value(r#"{"id": "i", "note": "a", "rule": [{"port": 1}]}"#);
        let config = value(r#"{"note": "a", "rule": [{"port": 2}]}"#);
        let planned = value(r#"{"id": "?", "note": "a", "rule": [{"port": 2}]}"#);
        let paths = |fatal: &[&str]| {
            let fatal = fatal.iter().map(|key| vec![Step::Key((*key).into())]).collect();
            let sides = Sides { prior: &prior, config: &config, planned: &planned };
            let found = changed_paths(&rules(), &sides, fatal, [&Properties::new(); 2]);
            found
                .into_iter()
                .map(|changed| (changed.path.to_string(), changed.forces_replacement))
                .collect::<Vec<_>>()
        };
        assert_eq!(paths(&["note"]), [("rules".to_owned(), false)]);
        assert_eq!(paths(&["id", "note", "rule"]), [("rules".to_owned(), true)]);
    }

    #[test]
    fn an_id_made_of_inputs_that_stay_is_recognised() {
        let definition = Definition { r#type: rules(), ..Definition::default() };
        let keeps = |prior, config| {
            keeps_its_id(
                &definition,
                &Sides { prior: &value(prior), config: &value(config), planned: &Cty::Null },
            )
        };
        assert!(keeps(r#"{"id": "web/", "note": "web"}"#, r#"{"note": "web"}"#));
        assert!(!keeps(r#"{"id": "web", "note": "web"}"#, r#"{"note": "app"}"#));
        assert!(!keeps(r#"{"id": "web-x7", "note": "web"}"#, r#"{"note": "web"}"#));
    }
}
