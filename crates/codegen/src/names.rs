//! Identifiers from a schema's names, which may be any text.

use std::collections::HashSet;

use heck::ToSnakeCase;

/// Hands out each name once.
#[derive(Default)]
pub struct Namer(HashSet<String>);

impl Namer {
    /// `reserved` is words with spaces between them.
    pub fn avoiding(reserved: &[&str]) -> Self {
        Self(reserved.iter().flat_map(|words| words.split_whitespace()).map(str::to_owned).collect())
    }

    /// Adds underscores to the name until it is free.
    pub fn claim(&mut self, mut name: String) -> String {
        while !self.0.insert(name.clone()) {
            name.push('_');
        }
        name
    }

    /// For a type, which also takes its name with each ending. One that is taken gets a number. Case does not count,
    /// since names become files.
    pub fn claim_numbered(&mut self, name: &str, endings: &[&str]) -> String {
        let family = |name: &str| {
            Vec::from_iter(endings.iter().map(|ending| format!("{name}{ending}").to_lowercase()))
        };
        let mut candidates =
            std::iter::once(name.to_owned()).chain((2..).map(|number| format!("{name}{number}")));
        let is_free = |name: &String| !family(name).iter().any(|member| self.0.contains(member));
        let free = candidates.find(is_free).unwrap_or_default();
        self.0.extend(family(&free));
        free
    }
}

/// Keeps the capitals that it has, as in `APIService`.
pub fn pascal(name: &str) -> String {
    let words = name.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    with_letter_first(words.map(|word| word[..1].to_uppercase() + &word[1..]).collect(), "N")
}

pub fn camel(name: &str) -> String {
    let name = pascal(name);
    name[..1].to_lowercase() + &name[1..]
}

pub fn snake(name: &str) -> String {
    let mut letters = Vec::from_iter(name.chars().map(|c| if c.is_ascii_alphanumeric() { c } else { '_' }));
    // The plural of an acronym is one word, as in `podCIDRs`.
    for place in 2..letters.len() {
        let ends_word = !letters.get(place + 1).is_some_and(char::is_ascii_lowercase);
        let follows_acronym = letters[place - 2..place].iter().all(char::is_ascii_uppercase);
        if letters[place] == 's' && ends_word && follows_acronym {
            letters[place] = 'S';
        }
    }
    with_letter_first(String::from_iter(letters).to_snake_case(), "n")
}

fn with_letter_first(name: String, letter: &str) -> String {
    if name.starts_with(|c: char| c.is_ascii_alphabetic()) { name } else { format!("{letter}{name}") }
}

pub fn singular(word: &str) -> String {
    let ends_in = |endings: &[&str]| endings.iter().any(|ending| word.to_lowercase().ends_with(ending));
    match word {
        _ if ends_in(&["sses", "statuses", "aliases", "xes", "tches", "nches", "shes"]) => {
            word[..word.len() - 2].into()
        }
        _ if ends_in(&["ss", "us", "alias", "series", "dns", "tls"]) => word.into(),
        _ => word
            .strip_suffix("ies")
            .map_or_else(|| word.strip_suffix('s').unwrap_or(word).into(), |stem| format!("{stem}y")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_text_becomes_an_identifier() {
        let given = ["ipv6Address", "podCIDRs", "x-k8s-type", "$ref", "3des", "é", "s3Bucket"];
        assert_eq!(
            given.map(snake),
            ["ipv6_address", "pod_cidrs", "x_k8s_type", "ref", "n3des", "n", "s3_bucket"]
        );
        assert_eq!(["APIService", "t2.micro", "../a", ""].map(pascal), ["APIService", "T2Micro", "A", "N"]);
        let plurals = ["rules", "policies", "addresses", "status", "caches", "prefixes"];
        assert_eq!(plurals.map(singular), ["rule", "policy", "address", "status", "cache", "prefix"]);
    }
}
