//! `ignoreChanges` against the object's state. The engine can hold a property only to its old input.

use purlin_core::path::Segment;

use crate::cty::Cty;
use crate::names;
use crate::shape::{Field, Type};

/// Puts the prior value into the configuration at a path in the program's terms.
pub fn hold(r#type: &Type, path: &[Segment], prior: &Cty, config: &mut Cty) {
    let Some((first, rest)) = path.split_first() else {
        *config = settable(r#type, prior);
        return;
    };
    let names_key =
        |key: &str| matches!(first, Segment::Wildcard) || matches!(first, Segment::Key(own) if own == key);
    match (r#type, config) {
        (Type::Object(fields), config) => {
            let named = if let Segment::Key(key) = first { names::find(fields, key) } else { None };
            let is_named = |field: &&Field| {
                *first == Segment::Wildcard || named.is_some_and(|own| own.attribute == field.attribute)
            };
            for field in
                fields.iter().filter(is_named).filter(|field| field.is_settable() && !field.write_only)
            {
                let Some(own) =
                    config.get_mut(&field.attribute).filter(|own| !(field.computed && own.is_null()))
                else {
                    continue;
                };
                let into_item = (field.single && matches!(rest.first(), Some(Segment::Key(_))))
                    .then_some(Segment::Index(0));
                let rest: Vec<_> = into_item.into_iter().chain(rest.iter().cloned()).collect();
                hold(&field.r#type, &rest, prior.get(&field.attribute), own);
            }
        }
        (Type::List(item), Cty::List(items)) => {
            for (index, (own, prior)) in items.iter_mut().zip(prior.items()).enumerate() {
                if [Segment::Wildcard, Segment::Index(index)].contains(first) {
                    hold(item, rest, prior, own);
                }
            }
        }
        (Type::Map(item), config) => {
            let Cty::Map(priors) = prior else { return };
            for (key, prior) in priors.iter().filter(|(key, _)| names_key(key)) {
                if config.is_null() && rest.is_empty() {
                    *config = Cty::Map(Default::default());
                }
                match config {
                    Cty::Map(entries) if rest.is_empty() => {
                        _ = entries.insert(key.clone(), settable(item, prior))
                    }
                    _ => config.get_mut(key).into_iter().for_each(|own| hold(item, rest, prior, own)),
                }
            }
        }
        _ => {}
    }
}

/// A state without what only the provider may set.
pub fn settable(r#type: &Type, state: &Cty) -> Cty {
    match (r#type, state) {
        (Type::Object(fields), Cty::Map(_)) => {
            let own = |field: &Field| {
                if field.is_settable() {
                    settable(&field.r#type, state.get(&field.attribute))
                } else {
                    Cty::Null
                }
            };
            Cty::Map(fields.iter().map(|field| (field.attribute.clone(), own(field))).collect())
        }
        (Type::List(item) | Type::Set(item) | Type::Map(item), _) => {
            state.map_children(|child| settable(item, child))
        }
        _ => state.clone(),
    }
}

#[cfg(test)]
mod tests {
    use purlin_core::PropertyPath;

    use super::*;
    use crate::provider::contract::tests::{rules, value};

    #[test]
    fn the_prior_value_is_held_without_its_computed_parts() {
        let prior = value(r#"{"id": "i", "note": "a", "rule": [{"port": 1, "arn": "a"}]}"#);
        let held = |path| {
            let mut config = value(r#"{"note": "b", "rule": []}"#);
            hold(&rules(), &PropertyPath::parse(path).unwrap().0, &prior, &mut config);
            config
        };
        assert_eq!(held("rules"), value(r#"{"note": "b", "rule": [{"port": 1}]}"#));
        assert_eq!(held("*"), value(r#"{"note": "a", "rule": [{"port": 1}]}"#));
    }
}
