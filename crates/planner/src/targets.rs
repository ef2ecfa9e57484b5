//! Which resources a run may touch: `--target`, `--exclude`, `--replace`, `--distinct`, and protection.

use std::collections::HashSet;

use purlin_core::{Error, Record, Result, Urn, err, suggest};
use regex_lite::Regex;

use crate::transfer;

#[derive(Clone, Debug, Default)]
pub struct Scope {
    pub targets: Patterns,
    pub target_dependents: bool,
    pub excludes: Patterns,
    pub exclude_dependents: bool,
    pub exclude_protected: bool,
    /// Protected resources may be deleted or replaced. Their records keep `protect`.
    pub ignore_protect: bool,
    pub replace: Patterns,
    /// The user says that these hold other objects than the resources that look like them.
    pub distinct: Patterns,
}

/// How a resource stands to a scope, which its dependants may inherit.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Targeting {
    pub targeted: bool,
    pub excluded: bool,
}

impl Scope {
    /// `urns` are the resource's present and stored names, and `needs` are the targeting of what it depends on.
    pub fn targeting(&self, urns: &[&Urn], needs: impl IntoIterator<Item = Targeting>) -> Targeting {
        let mut targeting = Targeting {
            targeted: urns.iter().any(|urn| self.targets.matches(urn)),
            excluded: urns.iter().any(|urn| self.excludes.matches(urn)),
        };
        for need in needs {
            targeting.targeted |= self.target_dependents && need.targeted;
            targeting.excluded |= self.exclude_dependents && need.excluded;
        }
        targeting
    }

    pub fn admits(&self, targeting: Targeting) -> bool {
        (targeting.targeted || self.targets.is_empty()) && !targeting.excluded
    }

    /// Whether `protect` forbids this run to delete or replace a record. The mark of an unfinished move holds
    /// even under `--ignore-protect`, since the other stack may not have a record of the object yet.
    pub fn protects(&self, record: &Record) -> bool {
        record.protect && (!self.ignore_protect || transfer::is_moving(record))
    }

    /// A pattern that matches nothing is likely a typo, and a typo in `--exclude` would touch what it meant to spare.
    pub fn check_matches(&self, known: &[Urn]) -> Result<()> {
        let unmatched_exclude = self.excludes.unmatched("--exclude", known, false);
        Error::gather(self.targets.unmatched("--target", known, true).chain(unmatched_exclude))
    }

    pub fn check_replacements(&self, stored: &[Urn]) -> Result<()> {
        Error::gather(self.replace.unmatched("--replace", stored, true))
    }
}

/// URNs, in which `*` stands for any text without a colon and `**` for any text at all.
#[derive(Clone, Debug, Default)]
pub struct Patterns {
    exact: HashSet<String>,
    globs: Vec<(String, Regex)>,
}

impl Patterns {
    pub fn new(texts: impl IntoIterator<Item = String>) -> Result<Self> {
        let mut patterns = Self::default();
        for text in texts {
            if text.contains('*') {
                let expression = regex_lite::escape(&text).replace(r"\*\*", ".*").replace(r"\*", "[^:]*");
                let regex = Regex::new(&format!("(?s)^{expression}$"))
                    .map_err(|error| err!("`{text}` is not a usable pattern: {error}"))?;
                patterns.globs.push((text, regex));
            } else {
                patterns.exact.insert(text);
            }
        }
        Ok(patterns)
    }

    pub fn is_empty(&self) -> bool {
        self.exact.is_empty() && self.globs.is_empty()
    }

    /// Sorted.
    pub fn texts(&self) -> Vec<String> {
        let mut texts =
            Vec::from_iter(self.exact.iter().chain(self.globs.iter().map(|(text, _)| text)).cloned());
        texts.sort();
        texts
    }

    /// Whether a pattern names the URN exactly, without a wildcard.
    pub fn names(&self, urn: &Urn) -> bool {
        self.exact.contains(urn.as_str())
    }

    pub fn matches(&self, urn: &Urn) -> bool {
        self.matches_text(urn.as_str())
    }

    pub fn matches_text(&self, text: &str) -> bool {
        self.exact.contains(text) || self.globs.iter().any(|(_, regex)| regex.is_match(text))
    }

    fn unmatched(&self, flag: &str, known: &[Urn], with_globs: bool) -> impl Iterator<Item = Error> {
        let texts: HashSet<_> = known.iter().map(Urn::as_str).collect();
        let idle_globs = (self.globs.iter())
            .filter(|(_, regex)| with_globs && !texts.iter().any(|urn| regex.is_match(urn)))
            .map(|(text, _)| text);
        let mut idle: Vec<_> =
            self.exact.iter().filter(|text| !texts.contains(text.as_str())).chain(idle_globs).collect();
        idle.sort();
        idle.into_iter().map(move |text| err!("{flag} {text} matches no resource").hint(offer(text, known)))
    }
}

/// The URNs whose names are nearest to the name in `typed`.
pub fn offer(typed: &str, known: &[Urn]) -> String {
    let name = Urn::parse(typed).map_or_else(
        |_| typed.rsplit("::").next().unwrap_or(typed).replace('*', ""),
        |urn| urn.name().to_owned(),
    );
    let names = suggest::nearest(&name, known.iter().map(Urn::name));
    let mut near: Vec<_> = known.iter().filter(|urn| names.contains(&urn.name())).map(Urn::quoted).collect();
    near.sort();
    near.dedup();
    near.truncate(5);
    if near.is_empty() {
        "`purlin stack --show-urns` lists the stack's URNs".into()
    } else {
        format!("did you mean {}?", near.join(" or "))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::urn;

    fn targeting(text: &str) -> Scope {
        Scope { targets: Patterns::new([text.to_owned()]).unwrap(), ..Scope::default() }
    }

    #[test]
    fn one_star_stops_at_a_colon() {
        let matches = |text| targeting(text).targets.matches(&urn("web.1"));
        assert!(matches("**::web.1") && matches("urn:pulumi:dev::demo::lab:*:Thing::web*"));
        assert!(!matches("*::web.1") && !matches("**::web"));
    }

    #[test]
    fn a_target_that_matches_nothing_gets_the_nearest_names() {
        for typed in [urn("databse").as_str(), "database", "**::databse"] {
            let error = targeting(typed).check_matches(&[urn("database"), urn("web")]).unwrap_err();
            assert_eq!(error.diagnostics[0].hint, Some(format!("did you mean '{}'?", urn("database"))));
        }
    }
}
