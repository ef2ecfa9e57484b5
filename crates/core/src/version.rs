//! purlin's version, the version of Pulumi that it answers to, and the refusal of a later format.

use std::fmt::Display;

use semver::{Version, VersionReq};

use crate::{Result, err};

pub const VERSION: &str = env!("CARGO_PKG_VERSION");

/// The Pulumi release whose behaviour and formats purlin follows.
pub const PULUMI_VERSION: Version = Version::new(3, 277, 0);

/// For anything stored that says which version of its format it is in.
pub fn refuse_newer(what: impl Display, found: u64, known: u64) -> Result<()> {
    if found <= known {
        return Ok(());
    }
    Err(err!("{what} has version {found}, and this purlin reads {known}").hint("use a newer purlin"))
}

/// Checks a project's or program's demand for a Pulumi version, such as `>=3.1.0 <4.0.0 || 2.x`.
pub fn require_pulumi(range: &str) -> Result<()> {
    for alternative in range.split("||") {
        let met: Option<Vec<bool>> = comparisons(alternative).iter().map(|text| holds(text)).collect();
        let invalid = || err!("`{range}` is not a version range").hint("write it like >=3.100.0");
        if !met.ok_or_else(invalid)?.contains(&false) {
            return Ok(());
        }
    }
    Err(err!("this needs Pulumi {range}, and purlin {VERSION} stands in for {PULUMI_VERSION}")
        .hint("widen the required range, or use a newer purlin"))
}

/// Splits at spaces, except after an operator.
fn comparisons(text: &str) -> Vec<String> {
    let mut found: Vec<String> = Vec::new();
    for word in text.split([' ', ',']).filter(|word| !word.is_empty()) {
        match found.last_mut() {
            Some(last) if last.ends_with(['<', '>', '=', '!']) => last.push_str(word),
            _ => found.push(word.to_owned()),
        }
    }
    found
}

fn holds(comparison: &str) -> Option<bool> {
    let version = comparison.trim_start_matches(['<', '>', '=', '!', '^', '~']);
    let (operator, negated) = match &comparison[..comparison.len() - version.len()] {
        "" | "==" => ("=", false),
        "!" | "!=" => ("=", true),
        other => (other, false),
    };
    let requirement = VersionReq::parse(&format!("{operator}{}", version.trim_start_matches('v'))).ok()?;
    Some(requirement.matches(&PULUMI_VERSION) != negated)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_are_checked() {
        for range in [">=3.0.0", ">= 3.0.0 <4.0.0", "2.x || 3.x", ">3.0.0 !3.1.0"] {
            assert!(require_pulumi(range).is_ok(), "{range}");
        }
        for range in [">=4.0.0", "3.1.0", ">=3.0.0 <3.1.0", "soon"] {
            assert!(require_pulumi(range).is_err(), "{range}");
        }
    }
}
