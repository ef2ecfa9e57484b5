//! The `ignoreChanges` option.

mod items;

use purlin_core::path::Segment;
use purlin_core::{Kind, Properties, PropertyPath, Result, Value};

#[derive(Debug, Default)]
pub struct Restored<'a> {
    /// The paths where the new shape leaves no place for the old value.
    pub unplaced: Vec<&'a PropertyPath>,
    /// The paths through a list whose items have shifted. A provider would hold them by position, so it must not get them.
    pub shifted: Vec<&'a PropertyPath>,
}

/// Puts the old value back at each path. In a list, an item gets the value that it had itself, wherever it stood.
pub fn restore<'a>(
    paths: &'a [PropertyPath],
    old: &Properties,
    new: &mut Properties,
) -> Result<Restored<'a>> {
    if paths.is_empty() {
        return Ok(Restored::default());
    }
    let mut old = old.clone();
    let lists = items::align(paths, &mut old, new)?;
    let leads_through = |path: &&PropertyPath| lists.iter().any(|list| list.covers(path));
    Ok(Restored {
        unplaced: paths.iter().filter(|path| !restore_in_object(&path.0, &old, new, false)).collect(),
        shifted: paths.iter().filter(leads_through).collect(),
    })
}

/// `secret` says that the old side lies within a secret and the new side does not.
fn restore_in_object(path: &[Segment], old: &Properties, new: &mut Properties, secret: bool) -> bool {
    let keys: Vec<String> = match path.first() {
        Some(Segment::Key(key)) => vec![key.clone()],
        Some(Segment::Wildcard) => old.keys().chain(new.keys()).cloned().collect(),
        _ => return true,
    };
    let mut complete = true;
    for key in keys {
        match (old.get(&key), new.get_mut(&key), &path[1..]) {
            (Some(was), Some(now), rest) => complete &= restore_in_value(rest, was, now, secret),
            (Some(was), None, []) => _ = new.insert(key, was.clone().secret_if(secret)),
            (Some(_), None, _) => complete = false,
            (None, _, []) => _ = new.remove(&key),
            // The key is new, so any ignored value below it is removed.
            (None, Some(now), rest) => _ = restore_in_value(rest, &Value::default(), now, secret),
            (None, None, _) => {}
        }
    }
    complete
}

fn restore_in_value(path: &[Segment], old: &Value, new: &mut Value, secret: bool) -> bool {
    let Some((first, rest)) = path.split_first() else {
        *new = old.clone().secret_if(secret || new.secret);
        return true;
    };
    let secret = (secret || old.secret) && !new.secret;
    match (&old.kind, &mut new.kind, first) {
        (Kind::Object(old), Kind::Object(new), _) => restore_in_object(path, old, new, secret),
        (_, Kind::Object(new), Segment::Key(key)) if rest.is_empty() => {
            new.remove(key);
            true
        }
        (Kind::Array(old), Kind::Array(new), Segment::Index(index)) => {
            match (old.get(*index), new.get_mut(*index)) {
                (Some(was), Some(now)) => restore_in_value(rest, was, now, secret),
                (was, now) => was.is_none() && now.is_none(),
            }
        }
        (Kind::Array(old), Kind::Array(new), Segment::Wildcard) => {
            let mut complete = old.len() == new.len();
            for (was, now) in old.iter().zip(new) {
                complete &= restore_in_value(rest, was, now, secret);
            }
            complete
        }
        (_, Kind::Unknown, _) => true,
        _ => old.children().next().is_none(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::object;

    fn check(path: &str, old: &str, new: &str, expected: &str, complete: bool) {
        let (paths, mut inputs) = ([PropertyPath::parse(path).unwrap()], object(new));
        assert_eq!(
            restore(&paths, &object(old), &mut inputs).unwrap().unplaced.is_empty(),
            complete,
            "{path}"
        );
        assert_eq!(inputs, object(expected), "{path}");
    }

    #[test]
    fn old_values_come_back() {
        check("a", r#"{"a": 1}"#, r#"{"b": 2}"#, r#"{"a": 1, "b": 2}"#, true);
        check("a", "{}", r#"{"a": 2}"#, "{}", true);
        check("a.b", "{}", r#"{"a": {"b": 1, "c": 1}}"#, r#"{"a": {"c": 1}}"#, true);
        check("*", r#"{"a": 1}"#, r#"{"a": 2, "b": 2}"#, r#"{"a": 1}"#, true);
        check(
            "a[*].n",
            r#"{"a": [{"n": 1}]}"#,
            r#"{"a": [{"n": 2, "m": 2}]}"#,
            r#"{"a": [{"n": 1, "m": 2}]}"#,
            true,
        );
    }

    /// The rules after `rules[*].from` is restored, and whether a provider may still be given that path.
    fn rules(old: &str, new: &str) -> Result<(Properties, bool)> {
        let [old, mut new] = [old, new].map(|rules| object(&format!(r#"{{"rules": {rules}}}"#)));
        let paths = [PropertyPath::parse("rules[*].from").unwrap()];
        let is_safe = restore(&paths, &old, &mut new)?.shifted.is_empty();
        Ok((new, is_safe))
    }

    #[test]
    fn an_item_keeps_its_own_value_and_never_gets_anothers() {
        let web = r#"{"port": 80, "protocol": "tcp", "from": ["world"]}"#;
        let edited_web = r#"{"port": 80, "protocol": "tcp", "from": ["office"]}"#;
        let db = r#"{"port": 5432, "protocol": "tcp", "from": ["vpc"]}"#;
        let named = |size, from| format!(r#"{{"name": "a", "size": {size}, "from": "{from}"}}"#);
        let cases = [
            (format!("[{web}]"), format!("[{db}, {edited_web}]"), format!("[{db}, {web}]"), false),
            (format!("[{web}]"), format!("[{edited_web}, {db}]"), format!("[{web}, {db}]"), true),
            (format!("[{web}, {db}]"), format!("[{db}, {edited_web}]"), format!("[{db}, {web}]"), false),
            (format!("[{web}, {db}]"), format!("[{db}]"), format!("[{db}]"), false),
            (
                format!("[{}]", named(1, "x")),
                format!("[{}]", named(2, "y")),
                format!("[{}]", named(2, "x")),
                true,
            ),
            (
                r#"[{"port": 80, "from": 1}]"#.into(),
                r#"[{"port": 22, "from": 2}]"#.into(),
                r#"[{"port": 22, "from": 2}]"#.into(),
                false,
            ),
        ];
        for (old, new, expected, is_safe) in cases {
            let expected = object(&format!(r#"{{"rules": {expected}}}"#));
            assert_eq!(rules(&old, &new).unwrap(), (expected, is_safe), "{new}");
        }
        let error = rules(&format!("[{web}]"), &format!("[{db}]")).unwrap_err();
        assert!(error.to_string().contains("whether rules[0] is an edited item"), "{error}");
    }

    #[test]
    fn an_index_too_stays_with_its_item() {
        let new = r#"{"a": [{"port": 22, "from": "vpc"}, {"port": 80, "from": "world"}]}"#;
        check("a[0].from", r#"{"a": [{"port": 80, "from": "world"}]}"#, new, new, true);
    }

    #[test]
    fn a_changed_shape_is_reported() {
        check("a[1]", r#"{"a": [1, 2]}"#, r#"{"a": [3]}"#, r#"{"a": [3]}"#, false);
        check("a.b", r#"{"a": {"b": 1}}"#, "{}", "{}", false);
    }

    #[test]
    fn a_value_taken_out_of_a_secret_stays_secret() {
        let (mut old, mut new) = (object(r#"{"a": {"b": 1}}"#), object(r#"{"a": {"b": 2}}"#));
        old.get_mut("a").unwrap().secret = true;
        restore(&[PropertyPath::parse("a.b").unwrap()], &old, &mut new).unwrap();
        assert!(new["a"].contains_secret());
    }
}
