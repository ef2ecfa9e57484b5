//! Where a plan departs from the prior state.

use std::collections::BTreeSet;

use purlin_core::provider::ChangedPath;
use purlin_core::{Properties, PropertyPath};

use crate::cty::Cty;
use crate::plugin::{Step, locate};
use crate::shape::Type;

pub struct Sides<'a> {
    pub prior: &'a Cty,
    pub config: &'a Cty,
    pub planned: &'a Cty,
}

/// `replacing` holds the paths that the provider says force a replacement, whether or not they changed.
pub fn changed_paths(
    r#type: &Type,
    sides: &Sides<'_>,
    replacing: Vec<Vec<Step>>,
    inputs: [&Properties; 2],
) -> Vec<ChangedPath> {
    let mut replacing: Vec<_> =
        replacing.into_iter().filter(|steps| at(sides.prior, steps) != at(sides.planned, steps)).collect();
    // The older SDK adds the id to every such list.
    if replacing.len() > 1 {
        replacing.retain(|steps| *steps != [Step::Key("id".into())]);
    }
    let mut differing = Vec::new();
    compare(r#type, sides.prior, sides.planned, &mut Vec::new(), &mut differing);
    // That the provider will compute a value afresh follows from the other changes.
    let is_cause =
        |steps: &Vec<Step>| *at(sides.planned, steps) != Cty::Unknown || !at(sides.config, steps).is_null();
    if !replacing.is_empty() || differing.iter().any(is_cause) {
        differing.retain(is_cause);
    }
    let name = |steps: &Vec<Step>| up_to_secret(locate(r#type, steps), inputs);
    let replacing: BTreeSet<_> = replacing.iter().map(name).collect();
    let others: BTreeSet<_> = differing
        .iter()
        .map(name)
        .filter(|path| !replacing.iter().any(|other| other.overlaps(path)))
        .collect();
    let mark = |forces_replacement| move |path| ChangedPath { path, forces_replacement };
    replacing.into_iter().map(mark(true)).chain(others.into_iter().map(mark(false))).collect()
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
            for index in 0..old.len() {
                descend(Step::Index(index), r#type.item(index), &old[index], &new[index]);
            }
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::provider::contract::tests::{rules, value};

    #[test]
    fn only_a_path_that_changed_forces_a_replacement() {
        let prior = value(r#"{"id": "i", "note": "a", "rule": [{"port": 1}]}"#);
        let config = value(r#"{"note": "a", "rule": [{"port": 2}]}"#);
        let planned = value(r#"{"id": "?", "note": "a", "rule": [{"port": 2}]}"#);
        let paths = |replacing: &[&str]| {
            let replacing = replacing.iter().map(|key| vec![Step::Key((*key).into())]).collect();
            let sides = Sides { prior: &prior, config: &config, planned: &planned };
            let found = changed_paths(&rules(), &sides, replacing, [&Properties::new(); 2]);
            found
                .into_iter()
                .map(|changed| (changed.path.to_string(), changed.forces_replacement))
                .collect::<Vec<_>>()
        };
        assert_eq!(paths(&["note"]), [("rules".to_owned(), false)]);
        assert_eq!(paths(&["id", "note", "rule"]), [("rules".to_owned(), true)]);
    }
}
