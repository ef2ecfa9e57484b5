//! Whether values are those that a plan foresaw.

use std::cmp::Reverse;

use purlin_core::step::PropertyChange;
use purlin_core::{Kind, Properties, Value};

use crate::differences;
use crate::identity::{DYNAMIC_CODE, is_private};

/// File paths as the plan has them, each paired with the same path in this checkout.
#[derive(Clone, Debug, Default)]
pub struct Moves(Vec<(String, String)>);

impl Moves {
    pub fn new(pairs: impl IntoIterator<Item = (String, String)>) -> Self {
        let is_real = |(from, to): &(String, String)| from != to && from.starts_with('/') && from.len() > 1;
        let mut pairs = Vec::from_iter(pairs.into_iter().filter(is_real));
        pairs.sort_by_key(|(from, _)| Reverse(from.len()));
        Self(pairs)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn apply(&self, text: &str) -> String {
        let (mut moved, mut rest) = (String::new(), text);
        while let Some(first) = rest.chars().next() {
            let is_whole = |from: &str| {
                let neighbours = [moved.chars().next_back(), rest.strip_prefix(from)?.chars().next()];
                Some(!neighbours.into_iter().flatten().any(|c| c.is_alphanumeric() || "-_.".contains(c)))
            };
            let (taken, put) = match self.0.iter().find(|(from, _)| is_whole(from) == Some(true)) {
                Some((from, to)) => (from.len(), to.as_str()),
                None => (first.len_utf8(), &rest[..first.len_utf8()]),
            };
            moved.push_str(put);
            rest = &rest[taken..];
        }
        moved
    }

    /// An unknown on either side stands for anything, even for nothing.
    pub fn conforms(&self, planned: Option<&Value>, actual: Option<&Value>) -> bool {
        let [planned, actual] = [planned, actual].map(|side| side.filter(|value| !value.is_null()));
        if planned.iter().chain(&actual).any(|value| value.is_unknown()) {
            return true;
        }
        let Some((planned, actual)) = planned.zip(actual) else {
            return planned.is_none() && actual.is_none();
        };
        match (&planned.kind, &actual.kind) {
            (Kind::String(a), Kind::String(b)) => a == b || self.apply(a) == *b,
            (Kind::Array(a), Kind::Array(b)) => {
                (0..a.len().max(b.len())).all(|at| self.conforms(a.get(at), b.get(at)))
            }
            (Kind::Object(a), Kind::Object(b)) => self.departures(a, b).is_empty(),
            (Kind::Reference(a), Kind::Reference(b)) => a.urn == b.urn,
            _ => planned.same_as(actual),
        }
    }

    /// The differences, each with the planned value as `old`. A dynamic provider's code is skipped, since it
    /// embeds paths.
    pub fn departures(&self, planned: &Properties, actual: &Properties) -> Vec<PropertyChange> {
        let mut changes = differences::between(planned, actual);
        changes.retain(|change| {
            change.path.first_key() != Some(DYNAMIC_CODE)
                && !self.conforms(change.old.as_ref(), change.new.as_ref())
        });
        changes
    }

    /// Puts back the stored inputs that differ only by where the checkout is.
    pub fn undo(&self, stored: &Properties, inputs: &mut Properties) {
        for (key, value) in inputs.iter_mut().filter(|(key, _)| !self.0.is_empty() && !is_private(key)) {
            let is_moved = |old: &&Value| {
                !value.contains_unknown() && !old.same_as(value) && self.conforms(Some(old), Some(value))
            };
            if let Some(old) = stored.get(key).filter(is_moved) {
                *value = old.clone().secret_if(value.secret);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use purlin_core::signed::UNKNOWN;

    use super::*;
    use crate::fixtures::object;

    fn departing(planned: &str, actual: &str) -> Vec<String> {
        let moves = Moves::new([("/a", "/b/a"), ("/a/x", "/c")].map(|(from, to)| (from.into(), to.into())));
        let found = moves.departures(&object(&planned.replace('?', UNKNOWN)), &object(actual));
        found.iter().map(|change| change.path.to_string()).collect()
    }

    #[test]
    fn an_unknown_allows_only_its_own_place() {
        let planned = r#"{"a": "?", "b": {"c": "?", "d": 1}, "e": ["?", 2]}"#;
        assert!(departing(planned, r#"{"b": {"c": [1], "d": 1}, "e": [0, 2]}"#).is_empty());
        assert_eq!(departing(planned, r#"{"b": {"d": 2}, "e": [0, 2, 3], "f": 0}"#), ["b.d", "e[2]", "f"]);
    }

    #[test]
    fn a_path_may_move_with_its_checkout_and_nowhere_else() {
        let planned = r#"{"run": "cp /a/f /a/x/g"}"#;
        assert!(departing(planned, r#"{"run": "cp /b/a/f /c/g"}"#).is_empty());
        assert_eq!(departing(planned, r#"{"run": "cp /b/a/other /c/g"}"#), ["run"]);
    }
}
