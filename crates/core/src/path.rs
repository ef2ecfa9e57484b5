//! Paths into values, such as `rules[0].tags["a.b"]`.

use std::fmt;

use crate::value::MAX_DEPTH;
use crate::{Properties, Result, Value, err};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct PropertyPath(pub Vec<Segment>);

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Segment {
    Key(String),
    Index(usize),
    /// `*` or `[*]`: every key or index.
    Wildcard,
}

impl PropertyPath {
    pub fn key(key: &str) -> Self {
        Self(vec![Segment::Key(key.to_owned())])
    }

    /// Reads a path that a user wrote.
    pub fn parse(text: &str) -> Result<Self> {
        let path = read_path(text, true).map_err(|problem| {
            err!("`{text}` is not a valid property path: {problem}")
                .hint(r#"a path looks like a.b[0]["key with.dots"]"#)
        })?;
        if path.0.len() > MAX_DEPTH {
            return Err(err!("this path leads more than {MAX_DEPTH} levels deep"));
        }
        Ok(path)
    }

    /// Reads a path that a provider sent. Stray dots are skipped, and what is no path at all is one key.
    pub fn parse_leniently(text: &str) -> Self {
        read_path(text, false).unwrap_or_else(|_| Self::key(text))
    }

    pub fn parse_all(texts: &[String]) -> Vec<Self> {
        texts.iter().map(|text| Self::parse_leniently(text)).collect()
    }

    pub fn join(&self, segment: Segment) -> Self {
        Self(self.0.iter().cloned().chain([segment]).collect())
    }

    pub fn first_key(&self) -> Option<&str> {
        if let Some(Segment::Key(key)) = self.0.first() { Some(key) } else { None }
    }

    /// Whether `other` is this path or lies below it.
    pub fn covers(&self, other: &PropertyPath) -> bool {
        self.0.len() <= other.0.len() && self.overlaps(other)
    }

    /// Whether either path covers the other.
    pub fn overlaps(&self, other: &PropertyPath) -> bool {
        self.0.iter().zip(&other.0).all(|(a, b)| a == b || [a, b].contains(&&Segment::Wildcard))
    }

    /// The value at this path, which is secret if anything on the way is.
    pub fn lookup(&self, properties: &Properties) -> Option<Value> {
        let mut value = properties.get(self.first_key()?)?;
        let mut secret = value.secret;
        for segment in &self.0[1..] {
            value = match segment {
                Segment::Key(key) => value.as_object()?.get(key)?,
                Segment::Index(index) => value.as_array()?.get(*index)?,
                Segment::Wildcard => return None,
            };
            secret |= value.secret;
        }
        Some(value.clone().secret_if(secret))
    }
}

fn read_path(text: &str, strict: bool) -> Result<PropertyPath, &'static str> {
    let mut segments = Vec::new();
    let mut rest = text;
    while !rest.is_empty() {
        if let Some(inside) = rest.strip_prefix('[') {
            let (segment, after) = read_subscript(inside)?;
            segments.push(segment);
            rest = after;
            continue;
        }
        let dotted = rest.strip_prefix('.');
        let name = dotted.unwrap_or(rest);
        let (key, after) = name.split_at(name.find(['.', '[']).unwrap_or(name.len()));
        if strict && (key.is_empty() || (dotted.is_some() && segments.is_empty())) {
            return Err("a name is missing beside a dot");
        }
        if strict && dotted.is_none() && !segments.is_empty() {
            return Err("a dot is missing after `]`");
        }
        match key {
            "" => {}
            "*" => segments.push(Segment::Wildcard),
            _ => segments.push(Segment::Key(key.to_owned())),
        }
        rest = after;
    }
    if segments.is_empty() { Err("it is empty") } else { Ok(PropertyPath(segments)) }
}

/// Reads what follows a `[`, and returns the rest after the `]`.
fn read_subscript(text: &str) -> Result<(Segment, &str), &'static str> {
    let Some(quoted) = text.strip_prefix('"') else {
        let (inside, rest) = text.split_once(']').ok_or("a `[` is not closed")?;
        return match inside {
            "*" => Ok((Segment::Wildcard, rest)),
            _ => Ok((Segment::Index(inside.parse().map_err(|_| "an index must be a number from 0")?), rest)),
        };
    };
    let mut key = String::new();
    let mut chars = quoted.chars();
    loop {
        match chars.next().ok_or("a quote is not closed")? {
            '"' => break,
            '\\' if chars.as_str().starts_with(['"', '\\']) => key.extend(chars.next()),
            other => key.push(other),
        }
    }
    Ok((Segment::Key(key), chars.as_str().strip_prefix(']').ok_or("a `[` is not closed")?))
}

/// Where the path that follows a `${` ends.
pub fn closing_brace(text: &str) -> Option<usize> {
    let (mut quoted, mut escaped) = (false, false);
    text.find(|c| {
        let closes = c == '}' && !quoted;
        quoted ^= c == '"' && !escaped;
        escaped = c == '\\' && !escaped;
        closes
    })
}

impl fmt::Display for PropertyPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let is_plain =
            |key: &str| !key.is_empty() && key.chars().all(|c| c.is_alphanumeric() || "_-".contains(c));
        for (position, segment) in self.0.iter().enumerate() {
            let dot = if position == 0 { "" } else { "." };
            match segment {
                Segment::Key(key) if is_plain(key) => write!(f, "{dot}{key}")?,
                Segment::Key(key) => write!(f, "[\"{}\"]", key.replace('\\', "\\\\").replace('"', "\\\""))?,
                Segment::Index(index) => write!(f, "[{index}]")?,
                Segment::Wildcard if position == 0 => f.write_str("*")?,
                Segment::Wildcard => f.write_str("[*]")?,
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn users_paths_are_strict_and_providers_lenient() {
        assert_eq!(PropertyPath::parse(r#"a.b["x.y/z"]"#).unwrap().0[2], Segment::Key("x.y/z".into()));
        for text in ["key.[0]", "", "a..b", "a.", ".a", "a[0]b", "a[", "a[-1]", r#"a["b]"#] {
            assert!(PropertyPath::parse(text).is_err(), "{text}");
        }
        assert_eq!(PropertyPath::parse_leniently("key.[0]"), PropertyPath::parse("key[0]").unwrap());
        assert_eq!(PropertyPath::parse_leniently("a[b"), PropertyPath::key("a[b"));
    }

    #[test]
    fn wildcards_cover_keys_and_indexes() {
        let covers = |a, b| PropertyPath::parse(a).unwrap().covers(&PropertyPath::parse(b).unwrap());
        assert!(covers("rules[*].hits", "rules[2].hits.total") && covers("*", "a.b"));
        assert!(!covers("a.b", "a") && !covers("a.b", "a.c"));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn printed_paths_read_back(segments in prop::collection::vec(prop_oneof![
            r#"[a."\\\[\]* é]{0,4}"#.prop_map(Segment::Key),
            (0..99usize).prop_map(Segment::Index),
            Just(Segment::Wildcard),
        ], 1..5)) {
            let path = PropertyPath(segments);
            prop_assert_eq!(PropertyPath::parse(&path.to_string()).unwrap(), path);
        }
    }
}
