//! `ignoreChanges` against the object's state. The engine can hold a property only to its old input.

use purlin_core::path::Segment;

use crate::cty::Cty;
use crate::names;
use crate::shape::{Field, Type};

type Path = Vec<Segment>;

/// A value as the state has it, and as the program last gave it.
#[derive(Clone, Copy)]
pub struct Past<'a> {
    pub state: &'a Cty,
    pub config: &'a Cty,
}

impl Past<'_> {
    fn get(self, key: &str) -> Self {
        Self { state: self.state.get(key), config: self.config.get(key) }
    }

    fn item(self, in_state: usize, in_config: usize) -> Self {
        Self {
            state: self.state.items().get(in_state).unwrap_or(&Cty::Null),
            config: self.config.items().get(in_config).unwrap_or(&Cty::Null),
        }
    }
}

/// Puts the state's values into the configuration, at paths in the program's terms.
pub fn hold(r#type: &Type, paths: &[Path], past: Past<'_>, config: &mut Cty) {
    if paths.is_empty() {
        return;
    }
    if paths.iter().any(Vec::is_empty) {
        *config = settable(r#type, past.state);
        return;
    }
    match (r#type, config) {
        (Type::Object(fields), config) => {
            for field in fields.iter().filter(|field| field.is_settable() && !field.write_only) {
                let paths = below(paths, |first| {
                    let Segment::Key(key) = first else { return false };
                    names::find(fields, key).is_some_and(|named| named.attribute == field.attribute)
                });
                if let Some(value) = config.get_mut(&field.attribute) {
                    hold_field(field, paths, past.get(&field.attribute), value);
                }
            }
        }
        (Type::List(item_type), Cty::List(items)) => {
            let paths_of = |index| below(paths, |first| *first == Segment::Index(index));
            let paths = Vec::from_iter((0..items.len()).map(paths_of));
            for (index, partner) in pair(item_type, &paths, past, items).into_iter().enumerate() {
                if let Some(partner) = partner {
                    hold(item_type, &paths[index], past.item(partner, index), &mut items[index]);
                }
            }
        }
        (Type::Map(item_type), config) => {
            let Cty::Map(priors) = past.state else { return };
            for key in priors.keys() {
                let paths = below(paths, |first| matches!(first, Segment::Key(named) if named == key));
                if paths.iter().any(Vec::is_empty) {
                    if config.is_null() {
                        *config = Cty::Map(Default::default());
                    }
                    if let Cty::Map(entries) = config {
                        entries.entry(key.clone()).or_default();
                    }
                }
                if let Some(value) = config.get_mut(key) {
                    hold(item_type, &paths, past.get(key), value);
                }
            }
        }
        _ => {}
    }
}

fn hold_field(field: &Field, mut paths: Vec<Path>, past: Past<'_>, config: &mut Cty) {
    if field.computed && config.is_null() {
        return;
    }
    // A program sees a block of one as an object, which is the same block whatever it holds.
    if let (true, Type::List(item_type), Cty::List(items)) = (field.single, &field.r#type, &mut *config)
        && !paths.iter().any(Vec::is_empty)
    {
        for path in &mut paths {
            if !matches!(path[0], Segment::Key(_)) {
                path.remove(0);
            }
        }
        if let (Some(item), [_, ..]) = (items.first_mut(), past.state.items()) {
            hold(item_type, &paths, past.item(0, 0), item);
        }
        return;
    }
    hold(&field.r#type, &paths, past, config);
}

/// The rest of each path that starts with a wildcard, or with a segment that `is_meant` accepts.
fn below(paths: &[Path], is_meant: impl Fn(&Segment) -> bool) -> Vec<Path> {
    let rest_of = |path: &Path| {
        let (first, rest) = path.split_first()?;
        (*first == Segment::Wildcard || is_meant(first)).then(|| rest.to_vec())
    };
    paths.iter().filter_map(rest_of).collect()
}

/// For each item, the state's item that it continues. The state's list may have drifted in order and in length.
fn pair(item_type: &Type, paths: &[Vec<Path>], past: Past<'_>, items: &[Cty]) -> Vec<Option<usize>> {
    let (states, old_items) = (past.state.items(), past.config.items());
    let agrees_but_for_ignored = |item: &Cty, index: usize, state: usize| {
        let mut item = item.clone();
        hold(item_type, &paths[index], past.item(state, index), &mut item);
        agrees(&item, &states[state])
    };
    let signs: [&dyn Fn(usize, usize) -> bool; 3] = [
        &|index, state| agrees(&items[index], &states[state]),
        &|index, state| agrees_but_for_ignored(&items[index], index, state),
        // The engine passes on only paths at which an item continues the old input in the same place.
        &|index, state| old_items.get(index).is_some_and(|old| agrees_but_for_ignored(old, index, state)),
    ];
    let mut partners = vec![None; items.len()];
    let mut free = Vec::from_iter(0..states.len());
    for sign in signs {
        let open = Vec::from_iter((0..items.len()).filter(|index| partners[*index].is_none()));
        let matching =
            |index: usize| Vec::from_iter(free.iter().copied().filter(|state| sign(index, *state)));
        let candidates = Vec::from_iter(open.iter().copied().map(matching));
        for (index, found) in open.iter().copied().zip(&candidates) {
            let rivals =
                candidates.iter().filter(|other| other.iter().any(|state| found.contains(state))).count();
            partners[index] = match found[..] {
                [only] if rivals == 1 => Some(only),
                // Items that nothing tells apart keep their places, as long as none has come or gone.
                _ if found.len() == rivals && found.contains(&index) => Some(index),
                _ => None,
            };
        }
        free.retain(|state| !partners.contains(&Some(*state)));
    }
    partners
}

/// Whether the state has all that the configuration sets. The provider may have filled in the rest.
fn agrees(config: &Cty, state: &Cty) -> bool {
    match config {
        Cty::Null => true,
        Cty::Map(entries) => entries.iter().all(|(key, value)| agrees(value, state.get(key))),
        Cty::List(items) => {
            items.len() == state.items().len() && items.iter().zip(state.items()).all(|(a, b)| agrees(a, b))
        }
        Cty::Set(items) => {
            items.len() == state.items().len()
                && items.iter().all(|item| state.items().iter().any(|other| agrees(item, other)))
        }
        _ => config == state,
    }
}

/// A state without what only the provider may set.
pub fn settable(r#type: &Type, state: &Cty) -> Cty {
    match (r#type, state) {
        (Type::Object(fields), Cty::Map(_)) => Cty::object(fields, |field| {
            if field.is_settable() { settable(&field.r#type, state.get(&field.attribute)) } else { Cty::Null }
        }),
        (Type::List(item) | Type::Set(item) | Type::Map(item), _) => {
            state.map_children(|child| settable(item, child))
        }
        _ => state.clone(),
    }
}

#[cfg(test)]
mod tests {
    use purlin_core::PropertyPath;
    use serde_json::json;

    use super::*;
    use crate::cty;
    use crate::names::Entry;
    use crate::provider::contract::tests::{rules, value};

    fn held(r#type: &Type, paths: &[&str], state: &Cty, old: &Cty, mut config: Cty) -> Cty {
        let paths = Vec::from_iter(paths.iter().map(|path| PropertyPath::parse(path).unwrap().0));
        hold(r#type, &paths, Past { state, config: old }, &mut config);
        config
    }

    #[test]
    fn the_prior_value_is_held_without_its_computed_parts() {
        let prior = value(r#"{"id": "i", "note": "a", "rule": [{"port": 1, "arn": "a"}]}"#);
        let held = |path| held(&rules(), &[path], &prior, &Cty::Null, value(r#"{"note": "b", "rule": []}"#));
        assert_eq!(held("rules"), value(r#"{"note": "b", "rule": [{"port": 1}]}"#));
        assert_eq!(held("*"), value(r#"{"note": "a", "rule": [{"port": 1}]}"#));
    }

    /// Each list is written as `PORT:CIDR:NOTE ...`.
    #[track_caller]
    fn check(paths: &[&str], [state, old, config, expected]: [&str; 4]) {
        let mut r#type = Type::from_json(
            &json!(["list", ["object", {"port": "string", "cidr": "string", "note": "string"}]]),
        )
        .unwrap();
        names::assign(&mut r#type, &Entry::default());
        let list = |text: &str| {
            let item = |word: &str| {
                let parts = ["port", "cidr", "note"].into_iter().zip(word.split(':'));
                serde_json::Map::from_iter(parts.map(|(key, part)| (key.to_owned(), part.into())))
            };
            cty::json::decode(
                json!(Vec::from_iter(text.split(' ').map(item))).to_string().as_bytes(),
                &r#type,
            )
            .unwrap()
        };
        assert_eq!(held(&r#type, paths, &list(state), &list(old), list(config)), list(expected));
    }

    #[test]
    fn an_item_keeps_its_own_value_where_the_list_has_drifted() {
        let (paths, given) = (&["[*].cidr"], "5432:lan 80:all");
        check(paths, ["80:all 5432:vpn", given, given, "5432:vpn 80:all"]);
        check(paths, ["22:all 5432:vpn 80:cdn", given, given, "5432:vpn 80:cdn"]);
        check(paths, ["80:all", given, given, given]);
        check(&["[0].cidr"], ["80:cdn 5432:vpn", given, given, "5432:vpn 80:all"]);
        check(&["[0]"], ["80:all 5432:vpn", given, given, "5432:vpn 80:all"]);
        check(&["[*].cidr", "[*].note"], ["80:cdn:b 5432:vpn:a", given, given, "5432:vpn:a 80:cdn:b"]);
    }

    #[test]
    fn an_edited_item_keeps_its_value_and_a_new_one_gets_none() {
        let paths = &["[*].cidr"];
        check(paths, ["80:cdn:a", "80:all:a", "80:all:b", "80:cdn:b"]);
        check(paths, ["80:cdn", "80:all", "5432:lan 80:all", "5432:lan 80:cdn"]);
    }

    #[test]
    fn items_that_nothing_tells_apart_go_by_place_unless_one_has_come_or_gone() {
        let (paths, given) = (&["[*].cidr"], "80:a 80:b");
        check(paths, ["80:x 80:y", given, given, "80:x 80:y"]);
        check(paths, ["80:x 80:y 80:z", given, given, given]);
        check(paths, ["80:y", given, given, given]);
    }
}
