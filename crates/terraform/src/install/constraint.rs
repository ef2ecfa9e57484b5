//! Terraform's version constraints, such as `~> 1.2, != 1.4.0`.

use std::fmt;

use purlin_core::{Result, err};
use semver::Version;

#[derive(Clone, Default)]
pub struct Constraint {
    text: String,
    /// An operator, a version, and how many of its numbers were written.
    terms: Vec<(&'static str, Version, usize)>,
}

impl Constraint {
    pub fn parse(text: &str) -> Result<Self> {
        let term = |term: &str| {
            let term = term.trim();
            let operators = ["~>", ">=", "<=", "!=", ">", "<", "=", ""];
            let operator = operators.into_iter().find(|operator| term.starts_with(operator))?;
            let version = term[operator.len()..].trim_start().trim_start_matches('v');
            let (numbers, rest) = version.split_at(version.find(['-', '+']).unwrap_or(version.len()));
            let written = numbers.split('.').count();
            let whole = format!("{numbers}{}{rest}", ".0".repeat(3usize.checked_sub(written)?));
            Some((if operator.is_empty() { "=" } else { operator }, Version::parse(&whole).ok()?, written))
        };
        let terms = text.split(',').map(term).collect::<Option<_>>().ok_or_else(|| {
            err!("`{text}` is not a version constraint").hint("write it like 1.2.3, ~> 1.2 or >= 1.2, < 2")
        })?;
        Ok(Self { text: text.trim().to_owned(), terms })
    }

    /// A pre-release has to be named exactly.
    pub fn allows(&self, version: &Version) -> bool {
        let is_named = self.terms.iter().any(|(operator, bound, _)| *operator == "=" && bound == version);
        let holds = |(operator, bound, written): &(&str, Version, usize)| match *operator {
            "~>" if version.major != bound.major => false,
            "~>" => version >= bound && (*written < 3 || version.minor == bound.minor),
            ">=" => version >= bound,
            "<=" => version <= bound,
            "!=" => version != bound,
            ">" => version > bound,
            "<" => version < bound,
            _ => version == bound,
        };
        (version.pre.is_empty() || is_named) && self.terms.iter().all(holds)
    }
}

impl fmt::Display for Constraint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn constraints_mean_what_they_do_in_terraform() {
        let allowed = |text| {
            let constraint = Constraint::parse(text).unwrap();
            let versions = ["1.2.0", "1.2.9", "1.3.0", "2.0.0-rc1", "2.0.0"].into_iter();
            versions
                .filter(|version| constraint.allows(&Version::parse(version).unwrap()))
                .collect::<Vec<_>>()
                .join(" ")
        };
        assert_eq!(allowed("~> 1.2"), "1.2.0 1.2.9 1.3.0");
        assert_eq!(allowed("~> 1.2.1"), "1.2.9");
        assert_eq!(allowed(">= 1.2.9, != 1.3"), "1.2.9 2.0.0");
        assert_eq!(allowed("1.2"), "1.2.0");
        assert_eq!(allowed("v2.0.0-rc1"), "2.0.0-rc1");
        assert!(["", "^1.2", "1.2.3.4", "latest"].iter().all(|text| Constraint::parse(text).is_err()));
    }
}
