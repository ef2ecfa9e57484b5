//! Where two sets of properties differ.

use std::collections::BTreeSet;

use purlin_core::path::Segment;
use purlin_core::provider::Diff;
use purlin_core::redact::MASK;
use purlin_core::step::PropertyChange;
use purlin_core::{Kind, Properties, PropertyPath, Record, Value};

/// Bookkeeping that providers and engines keep among the properties.
const INTERNAL_KEYS: [&str; 4] = ["__defaults", "__internal", "__meta", "__terraform"];

/// The deepest paths that differ. A secret is compared whole, so that its keys stay secret too.
pub fn between(old: &Properties, new: &Properties) -> Vec<PropertyChange> {
    let mut changes = Vec::new();
    compare_objects(&PropertyPath::default(), old, new, &mut changes);
    changes
}

fn compare_objects(
    path: &PropertyPath,
    old: &Properties,
    new: &Properties,
    changes: &mut Vec<PropertyChange>,
) {
    for key in old.keys().chain(new.keys()).collect::<BTreeSet<_>>() {
        if !INTERNAL_KEYS.contains(&key.as_str()) {
            let [old, new] = [old, new].map(|object| object.get(key).filter(|value| !value.is_null()));
            compare(path.join(Segment::Key(key.clone())), old, new, changes);
        }
    }
}

fn compare(path: PropertyPath, old: Option<&Value>, new: Option<&Value>, changes: &mut Vec<PropertyChange>) {
    match (old, new) {
        (None, None) => return,
        (Some(old), Some(new)) if old.same_as(new) => return,
        (Some(old), Some(new)) if !old.secret && !new.secret => match (&old.kind, &new.kind) {
            (Kind::Object(old), Kind::Object(new)) => return compare_objects(&path, old, new, changes),
            (Kind::Array(old), Kind::Array(new)) => {
                for index in 0..old.len().max(new.len()) {
                    compare(path.join(Segment::Index(index)), old.get(index), new.get(index), changes);
                }
                return;
            }
            _ => {}
        },
        _ => {}
    }
    // A value that is secret on one side would be given away by the other.
    let secret = [old, new].iter().flatten().any(|value| value.secret);
    let [old, new] = [old, new].map(|side| side.map(|value| value.clone().secret_if(secret)));
    changes.push(PropertyChange { path, old, new, forces_replacement: false });
}

/// The changes to show for a step: those that the provider cares about, with the values on both sides.
pub fn explain(old: &Record, new: &Record, diff: &Diff) -> Vec<PropertyChange> {
    let hidden = PropertyPath::parse_all(&new.hide_diffs);
    let mut changes = between(&old.inputs, &new.inputs);
    let reported =
        |change: &PropertyChange| diff.paths.iter().any(|changed| changed.path.overlaps(&change.path));
    if changes.iter().any(reported) {
        changes.retain(reported);
    }
    for changed in &diff.paths {
        // The inputs agree here, so it is the real object that differs.
        if !changes.iter().any(|change| change.path.overlaps(&changed.path)) {
            let is_secret = |key| new.additional_secret_outputs.iter().any(|name| name == key);
            let [was, now] = [&old.outputs, diff.expected.as_ref().unwrap_or(&new.inputs)].map(|side| {
                let value = changed.path.lookup(side).filter(|value| !value.is_null())?;
                Some(value.secret_if(changed.path.first_key().is_some_and(is_secret)))
            });
            compare(changed.path.clone(), was.as_ref(), now.as_ref(), &mut changes);
        }
    }
    for change in &mut changes {
        let mut forcing = diff.paths.iter().filter(|changed| changed.forces_replacement);
        change.forces_replacement = forcing.any(|changed| changed.path.overlaps(&change.path));
        if hidden.iter().any(|path| path.overlaps(&change.path)) {
            let stand_in = if change.new.as_ref().is_some_and(|new| new.secret) { MASK } else { "[hidden]" };
            for value in change.old.iter_mut().chain(&mut change.new) {
                *value = stand_in.into();
            }
        }
    }
    changes
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::object;

    fn paths(old: &Properties, new: &Properties) -> Vec<String> {
        between(old, new).iter().map(|change| change.path.to_string()).collect()
    }

    #[test]
    fn the_deepest_paths_are_named() {
        let old = object(r#"{"tags": {"a": 1, "b.c": 1}, "ports": [1, 2], "gone": 1, "__defaults": []}"#);
        let new = object(r#"{"tags": {"a": 1, "b.c": 2}, "ports": [1], "null": null}"#);
        assert_eq!(paths(&old, &new), ["gone", "ports[1]", r#"tags["b.c"]"#]);
    }

    #[test]
    fn a_secret_is_compared_whole_and_hides_both_sides() {
        let (old, mut new) = (object(r#"{"a": {"key": 1}}"#), object(r#"{"a": {"key": 2}}"#));
        new.get_mut("a").unwrap().secret = true;
        assert_eq!(paths(&old, &new), ["a"]);
        assert!(between(&old, &new)[0].old.as_ref().unwrap().secret);
    }
}
