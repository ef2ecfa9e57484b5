//! Laying a value over what the imports have in its place: objects merge, and anything else replaces.

use std::sync::Arc;

use purlin_core::{Diagnostic, Site};

use crate::{Kind, Value};

pub fn over(top: Value, base: &Value, warnings: &mut Vec<Diagnostic>) -> Value {
    if base.is_final {
        // Two imports may each bring the very same value.
        warnings.extend((!is_same_origin(&top, base)).then(|| cannot_override(top.origin.clone(), base)));
        return base.clone();
    }
    let Kind::Map { entries, is_partial } = &top.kind else { return complete(top, base) };
    let merged = entries.iter().map(|(key, item)| match base.under(key) {
        Some(below) => (key.clone(), over(item.clone(), &below, warnings)),
        None => (key.clone(), item.clone()),
    });
    complete(top.holding(Kind::Map { entries: Arc::new(merged.collect()), is_partial: *is_partial }), base)
}

/// Adds the keys that only the base has, to a value whose own are merged already.
pub fn complete(mut top: Value, base: &Value) -> Value {
    if let Kind::Map { entries, is_partial } = &top.kind {
        let mut all = entries.as_ref().clone();
        for (key, item) in base.entries().into_iter().flatten() {
            let is_in_doubt = *is_partial && !item.is_final;
            all.entry(key.clone())
                .or_insert_with(|| if is_in_doubt { Value::unknown() } else { item.clone() });
        }
        top = top
            .holding(Kind::Map { entries: Arc::new(all), is_partial: *is_partial || base.may_have_more() });
    }
    let mut overridden = top.overridden.to_vec();
    for layer in [base].into_iter().chain(base.overridden.iter()).filter(|layer| layer.origin.is_some()) {
        if !overridden.iter().chain([&top]).any(|known| is_same_origin(known, layer)) {
            overridden.push(layer.clone());
        }
    }
    top.overridden = overridden.into();
    top
}

pub fn cannot_override(site: Option<Site>, base: &Value) -> Diagnostic {
    let hint = base.origin.as_ref().map(|origin| format!("the value from {origin} stays"));
    Diagnostic { site, hint, ..Diagnostic::warning("cannot override a final value") }
}

fn is_same_origin(a: &Value, b: &Value) -> bool {
    let (Some(a), Some(b)) = (&a.origin, &b.origin) else { return false };
    Arc::ptr_eq(&a.file, &b.file) && a.range == b.range
}
