//! What to do about one resource, and why.

use purlin_core::program::Options;
use purlin_core::provider::{ChangedPath, Diff};
use purlin_core::step::{ReplaceOrder, ReplaceReason, Replacement};
use purlin_core::{PropertyPath, Record, Result, err};

use crate::differences;
use crate::targets::Scope;

/// In `replaceOnChanges`, this stands for an object that never became ready.
const INIT_ERROR_PATH: &str = "#initerror";

#[derive(Clone, Debug, PartialEq)]
pub enum Change {
    Keep,
    Update,
    Replace(Replacement),
}

/// Completes a provider's diff: compares inputs where it gave no verdict, and applies `replaceOnChanges`.
pub fn complete_diff(mut diff: Diff, old: &Record, new: &Record) -> Diff {
    if diff.changed == Some(false) {
        return Diff { paths: Vec::new(), ..diff };
    }
    let differing = differences::between(&old.inputs, &new.inputs);
    if diff.changed.is_none() && differing.is_empty() {
        return Diff { changed: Some(false), paths: Vec::new(), ..diff };
    }
    let patterns: Vec<_> = PropertyPath::parse_all(&new.replace_on_changes);
    let is_fatal = |path: &PropertyPath| patterns.iter().any(|pattern| pattern.covers(path));
    // A provider may name only `spec` where the option says `spec.image`, so the inputs fill in the detail.
    let names_everything = diff.changed.is_some() && !diff.paths.is_empty();
    let extra: Vec<_> = (differing.into_iter().map(|change| change.path))
        .filter(|path| diff.paths.iter().all(|known| known.path != *path))
        .filter(|path| {
            !names_everything || (is_fatal(path) && diff.paths.iter().any(|known| known.path.covers(path)))
        })
        .collect();
    diff.paths.extend(extra.into_iter().map(|path| ChangedPath { path, forces_replacement: false }));
    for changed in diff.paths.iter_mut() {
        changed.forces_replacement |= is_fatal(&changed.path);
    }
    Diff { changed: Some(true), ..diff }
}

/// `diff` has been through [`complete_diff`]. `forced` is a reason to replace from outside the two records.
pub fn choose(
    old: &Record,
    new: &Record,
    diff: &Diff,
    forced: Option<ReplaceReason>,
    options: &Options,
    scope: &Scope,
) -> Result<Change> {
    let Some(because) = forced.or_else(|| reason_to_replace(old, new, diff)) else {
        let changed = diff.changed == Some(true) || !old.init_errors.is_empty();
        return Ok(if changed { Change::Update } else { Change::Keep });
    };
    let refuse = |obstacle: &str, hint: String| {
        let error = err!("`{}` must be replaced because {because}, but {obstacle}", new.urn.name());
        let property =
            if let ReplaceReason::Properties(paths) = &because { paths[0].first_key() } else { None };
        Err(error.hint(hint).property(property.unwrap_or_default()))
    };
    let exists = !old.pending_replacement && !old.external;
    // A program that drops `protect` may replace the resource in the same run.
    if exists && scope.protects(old) && new.protect {
        let command = format!("purlin state unprotect {}", old.urn.quoted());
        return refuse("it is protected", format!("undo the change, or remove `protect`, or run {command}"));
    }
    if exists && options.import_id.is_some() {
        let hint =
            "match the inputs to the real object, or remove the `import` option to allow a replacement";
        return refuse("it has the `import` option", hint.into());
    }
    let delete_first = exists && options.delete_before_replace.unwrap_or(diff.delete_first);
    let order = if delete_first { ReplaceOrder::DeleteFirst } else { ReplaceOrder::CreateFirst };
    Ok(Change::Replace(Replacement { order, because }))
}

fn reason_to_replace(old: &Record, new: &Record, diff: &Diff) -> Option<ReplaceReason> {
    let fatal = diff.paths.iter().filter(|changed| changed.forces_replacement);
    let fatal: Vec<_> = fatal.map(|changed| changed.path.clone()).collect();
    // Adding or removing a trigger is no change of it.
    let triggered = matches!(
        (&old.replacement_trigger, &new.replacement_trigger),
        (Some(old), Some(new)) if !old.same_as(new)
    );
    let replaces_unready = || {
        let marker = PropertyPath::key(INIT_ERROR_PATH);
        new.replace_on_changes.iter().any(|text| PropertyPath::parse_leniently(text).covers(&marker))
    };
    if !fatal.is_empty() {
        Some(ReplaceReason::Properties(fatal))
    } else if old.tainted {
        Some(ReplaceReason::Tainted)
    } else if triggered {
        Some(ReplaceReason::Trigger)
    } else if !old.init_errors.is_empty() && replaces_unready() {
        Some(ReplaceReason::NeverReady)
    } else {
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::{object, thing};

    fn decide(diff: Diff, edit: impl Fn(&mut Record, &mut Record)) -> Result<Change> {
        let mut old = Record { inputs: object(r#"{"spec": {"image": 1, "size": 1}}"#), ..thing("a", &[]) };
        let mut new = Record { inputs: object(r#"{"spec": {"image": 2, "size": 1}}"#), ..thing("a", &[]) };
        edit(&mut old, &mut new);
        choose(&old, &new, &complete_diff(diff, &old, &new), None, &Options::default(), &Scope::default())
    }

    fn naming_spec(forces_replacement: bool) -> Diff {
        let paths = vec![ChangedPath { path: PropertyPath::key("spec"), forces_replacement }];
        Diff { changed: Some(true), paths, ..Diff::default() }
    }

    fn reason(change: Result<Change>) -> String {
        let Ok(Change::Replace(replacement)) = change else { panic!("not a replacement: {change:?}") };
        replacement.because.to_string()
    }

    #[test]
    fn the_provider_has_the_last_word_and_the_inputs_the_first() {
        assert_eq!(
            decide(Diff { changed: Some(false), ..Diff::default() }, |_, _| {}).unwrap(),
            Change::Keep
        );
        assert_eq!(decide(Diff::default(), |_, _| {}).unwrap(), Change::Update);
        assert_eq!(
            decide(Diff::default(), |old, new| new.inputs = old.inputs.clone()).unwrap(),
            Change::Keep
        );
    }

    #[test]
    fn replace_on_changes_sees_below_what_the_provider_names() {
        let with = |path: &'static str| {
            decide(naming_spec(false), move |_, new| new.replace_on_changes = vec![path.into()])
        };
        assert_eq!(reason(with("spec.image")), "spec.image cannot change in place");
        assert_eq!(with("spec.size").unwrap(), Change::Update);
    }

    #[test]
    fn protection_holds_until_the_program_lifts_it() {
        let error =
            decide(naming_spec(true), |old, new| (old.protect, new.protect) = (true, true)).unwrap_err();
        assert_eq!(error.diagnostics[0].property.as_deref(), Some("spec"));
        assert_eq!(
            reason(decide(naming_spec(true), |old, _| old.protect = true)),
            "spec cannot change in place"
        );
    }

    #[test]
    fn a_trigger_fires_only_on_a_change() {
        let with = |was: Option<f64>| {
            decide(naming_spec(false), move |old, new| {
                (old.replacement_trigger, new.replacement_trigger) = (was.map(Into::into), Some(2.0.into()));
            })
        };
        assert_eq!(reason(with(Some(1.0))), "its replacementTrigger changed");
        assert_eq!([with(None).unwrap(), with(Some(2.0)).unwrap()], [Change::Update, Change::Update]);
    }
}
