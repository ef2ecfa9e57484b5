//! A Node project's `package.json`. An edit leaves all else in it as it was written.

use std::collections::HashMap;
use std::ops::Range;
use std::path::Path;

use purlin_config::text;
use purlin_core::{Result, err};
use serde_json::Value as Json;
use serde_json::value::RawValue;

pub const FILE: &str = "package.json";
const DEPENDENCIES: &str = "dependencies";

pub fn add_dependency(path: &Path, package: &str, version: &str) -> Result<()> {
    let text = text::read(path)?;
    let edited = with_dependency(&text, package, version).map_err(|error| {
        err!("{} is malformed: {error}", path.display())
            .hint(format!("it must be an object in JSON, and so must its `{DEPENDENCIES}`"))
    })?;
    text::write(path, &edited)
}

fn with_dependency(text: &str, package: &str, version: &str) -> serde_json::Result<String> {
    let root = Object::at(text, 0..text.len())?;
    let Some(place) = root.values.get(DEPENDENCIES) else {
        return with_dependency(&root.with(DEPENDENCIES, "{}", ""), package, version);
    };
    let version = Json::from(version).to_string();
    Ok(Object::at(text, place.clone())?.with(package, &version, root.gap()))
}

pub fn without_dependency(text: &str, package: &str) -> String {
    let all = Object::at(text, 0..text.len()).ok();
    let all = all.and_then(|root| Object::at(text, root.values.get(DEPENDENCIES)?.clone()).ok());
    all.and_then(|all| all.without(package)).unwrap_or_else(|| text.to_owned())
}

/// All places are in the whole text.
struct Object<'a> {
    text: &'a str,
    /// Between the braces.
    inside: Range<usize>,
    values: HashMap<String, Range<usize>>,
}

impl<'a> Object<'a> {
    fn at(text: &'a str, place: Range<usize>) -> serde_json::Result<Self> {
        let members: HashMap<String, &RawValue> = serde_json::from_str(&text[place.clone()])?;
        let place_of = |part: &str| {
            let start = part.as_ptr().addr() - text.as_ptr().addr();
            start..start + part.len()
        };
        let braces = place_of(text[place].trim());
        let values = members.into_iter().map(|(key, value)| (key, place_of(value.get()))).collect();
        Ok(Self { text, inside: braces.start + 1..braces.end - 1, values })
    }

    /// The line end and indentation before the first key.
    fn gap(&self) -> &'a str {
        let inside = &self.text[self.inside.clone()];
        let blank = &inside[..inside.len() - inside.trim_start().len()];
        &blank[blank.rfind("\r\n").or(blank.rfind('\n')).unwrap_or(0)..]
    }

    /// The whole text, or `None` if there is no such key.
    fn without(&self, key: &str) -> Option<String> {
        let end = self.values.get(key)?.end;
        let start = self.values.values().map(|place| place.end).filter(|other| *other < end).max();
        // The first member has no comma before it, and so takes the one after it along.
        let comma = self.text[end..self.inside.end].find(',').filter(|_| start.is_none());
        let end = comma.map_or(end, |offset| end + offset + 1);
        Some([&self.text[..start.unwrap_or(self.inside.start)], &self.text[end..]].concat())
    }

    /// The whole text. `outer_gap` is that of the object around this one, which lays out one that is empty.
    fn with(&self, key: &str, value: &str, outer_gap: &str) -> String {
        let member = format!("{}: {value}", Json::from(key));
        let (place, new) = match (self.values.get(key), self.values.values().map(|place| place.end).max()) {
            (Some(old), _) => (old.clone(), value.to_owned()),
            (None, Some(end)) => (end..end, format!(",{}{member}", self.gap())),
            (None, None) => {
                let indent = outer_gap.trim_start_matches(['\r', '\n']);
                (self.inside.clone(), format!("{outer_gap}{indent}{member}{outer_gap}"))
            }
        };
        [&self.text[..place.start], &new, &self.text[place.end..]].concat()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_dependency_goes_from_any_place() {
        let text = r#"{"dependencies": { "a": "1", "b": "2" }}"#;
        assert_eq!(without_dependency(text, "a"), r#"{"dependencies": { "b": "2" }}"#);
        assert_eq!(without_dependency(text, "b"), r#"{"dependencies": { "a": "1" }}"#);
        assert_eq!(without_dependency(&without_dependency(text, "b"), "a"), r#"{"dependencies": { }}"#);
    }

    #[test]
    fn only_the_dependency_is_written() {
        for (before, after) in [
            (
                "{\n\t\"files\" : [\"é\", \"\\u00e9\", 1.10],\n\t\"dependencies\": {\n\t\t\"z\": \"1\"\n\t}\n}",
                "{\n\t\"files\" : [\"é\", \"\\u00e9\", 1.10],\n\t\"dependencies\": {\n\t\t\"z\": \"1\",\n\t\t\"a\": \"2\"\n\t}\n}",
            ),
            (
                "{\n\n  \"name\": \"x\"\n}\n",
                "{\n\n  \"name\": \"x\",\n  \"dependencies\": {\n    \"a\": \"2\"\n  }\n}\n",
            ),
            (r#"{"dependencies":{"a":"1", "b":"1"}}"#, r#"{"dependencies":{"a":"2", "b":"1"}}"#),
            (" {} ", r#" {"dependencies": {"a": "2"}} "#),
        ] {
            for ending in ["\n", "\r\n"] {
                let edited = with_dependency(&before.replace('\n', ending), "a", "2").unwrap();
                assert_eq!(edited, after.replace('\n', ending));
            }
        }
    }

    #[test]
    fn what_is_no_object_is_refused() {
        for text in ["", "[]", "{", r#"{"dependencies": null}"#] {
            assert!(with_dependency(text, "a", "2").is_err(), "{text}");
        }
    }
}
