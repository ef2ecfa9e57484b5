//! The `pulumi:autonaming` config: how a provider should name an object that the program does not name.

use std::collections::BTreeMap;

use purlin_core::config::Config;
use purlin_core::provider::Naming;
use purlin_core::schema::short_token;
use purlin_core::urn::package_of;
use purlin_core::{Error, Result, Urn, err, suggest};
use serde::Deserialize;

const SETTING: &str = "pulumi:autonaming";
const EXPRESSIONS: [&str; 10] = [
    "name",
    "organization",
    "project",
    "stack",
    "config.KEY",
    "uuid",
    "hex(N)",
    "alphanum(N)",
    "string(N)",
    "num(N)",
];
const HEX: &str = "0123456789abcdef";
const LONGEST_RANDOM_PART: usize = 1024;

#[derive(Default)]
pub struct Rules {
    strategy: Option<Strategy>,
    /// By package at the top, and by type below that.
    narrower: BTreeMap<String, Rules>,
}

enum Strategy {
    Default,
    Disabled,
    Pattern { parts: Vec<Part>, enforce: bool },
}

enum Part {
    Text(String),
    Name,
    Random { alphabet: &'static str, length: usize },
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
    mode: Option<Mode>,
    pattern: Option<String>,
    #[serde(default)]
    enforce: bool,
    #[serde(default)]
    providers: BTreeMap<String, Written>,
    #[serde(default)]
    resources: BTreeMap<String, Written>,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Mode {
    Default,
    Verbatim,
    Disabled,
}

impl Rules {
    pub fn parse(config: &Config, project: &str, stack: &str) -> Result<Self> {
        let Some(setting) = config.get(SETTING) else { return Ok(Self::default()) };
        let written = serde_json::from_str(&setting.text).map_err(|error| Error::new(error.to_string()));
        written.and_then(|written| Reader { config, project, stack }.rules(written, 0)).map_err(|error| {
            error
                .context(format!("{SETTING} is not valid"))
                .hint("it takes `mode` (default, verbatim or disabled) or `pattern`, and `providers`")
        })
    }

    pub fn name_for(&self, urn: &Urn, seed: &[u8]) -> Naming {
        let (parts, enforce) = match self.strategy_for(urn) {
            Strategy::Default => return Naming::Default,
            Strategy::Disabled => return Naming::Disabled,
            Strategy::Pattern { parts, enforce } => (parts, *enforce),
        };
        let (mut name, mut state) = (String::new(), 0);
        let mut seed = seed.iter().cycle();
        for part in parts {
            match part {
                Part::Text(text) => name.push_str(text),
                Part::Name => name.push_str(urn.name()),
                Part::Random { alphabet, length } => {
                    for byte in seed.by_ref().take(*length) {
                        state = stir(state, *byte);
                        name.push(alphabet.as_bytes()[(state >> 33) as usize % alphabet.len()].into());
                    }
                }
            }
        }
        if enforce { Naming::Enforce(name) } else { Naming::Propose(name) }
    }

    /// Whether a replacement would get the name of the object that it replaces.
    pub fn repeats_names(&self, urn: &Urn) -> bool {
        match self.strategy_for(urn) {
            Strategy::Default => false,
            Strategy::Disabled => true,
            Strategy::Pattern { parts, .. } => !parts.iter().any(|part| matches!(part, Part::Random { .. })),
        }
    }

    fn strategy_for(&self, urn: &Urn) -> &Strategy {
        let token = urn.type_name();
        let package = self.narrower.get(package_of(token));
        let types = package.map(|package| &package.narrower);
        let of_type = types.and_then(|types| types.get(token).or_else(|| types.get(&short_token(token))));
        let levels = [of_type, package, Some(self)].into_iter().flatten();
        levels.filter_map(|rules| rules.strategy.as_ref()).next().unwrap_or(&Strategy::Default)
    }
}

/// Keeps a long random part from repeating when the seed's bytes come round again.
fn stir(state: u64, byte: u8) -> u64 {
    (state ^ (state >> 29)).wrapping_add(u64::from(byte) + 1).wrapping_mul(0x9E37_79B9_7F4A_7C15)
}

struct Reader<'a> {
    config: &'a Config,
    project: &'a str,
    stack: &'a str,
}

impl Reader<'_> {
    fn rules(&self, written: Written, depth: usize) -> Result<Rules> {
        if (depth != 0 && !written.providers.is_empty()) || (depth != 1 && !written.resources.is_empty()) {
            return Err(Error::new("`providers` belongs at the top, and `resources` under a provider"));
        }
        let strategy = match (written.mode, written.pattern) {
            (Some(_), Some(_)) => return Err(Error::new("`mode` and `pattern` exclude each other")),
            (Some(Mode::Default), _) => Some(Strategy::Default),
            (Some(Mode::Disabled), _) => Some(Strategy::Disabled),
            (Some(Mode::Verbatim), _) => Some(Strategy::Pattern { parts: vec![Part::Name], enforce: true }),
            (None, Some(pattern)) => {
                Some(Strategy::Pattern { parts: self.pattern(&pattern)?, enforce: written.enforce })
            }
            (None, None) => None,
        };
        let narrower = written.providers.into_iter().chain(written.resources);
        let narrower = narrower.map(|(key, written)| Ok((key, self.rules(written, depth + 1)?)));
        Ok(Rules { strategy, narrower: narrower.collect::<Result<_>>()? })
    }

    fn pattern(&self, mut rest: &str) -> Result<Vec<Part>> {
        let mut parts = Vec::new();
        while let Some((text, after)) = rest.split_once("${") {
            let (expression, after) =
                after.split_once('}').ok_or_else(|| Error::new("a `${` is not closed"))?;
            parts.push(Part::Text(text.to_owned()));
            parts.extend(self.expression(expression.trim())?);
            rest = after;
        }
        parts.push(Part::Text(rest.to_owned()));
        Ok(parts)
    }

    fn expression(&self, expression: &str) -> Result<Vec<Part>> {
        let random = |alphabet, length| Part::Random { alphabet, length };
        let text = |text: &str| Part::Text(text.to_owned());
        let call = expression.strip_suffix(')').and_then(|call| call.split_once('('));
        let call = call.and_then(|(function, length)| {
            Some((function, length.parse().ok().filter(|length| (1..=LONGEST_RANDOM_PART).contains(length))?))
        });
        Ok(vec![match (expression, call) {
            ("name", _) => Part::Name,
            ("organization", _) => text("organization"),
            ("project", _) => text(self.project),
            ("stack", _) => text(self.stack),
            ("uuid", _) => {
                let start =
                    [random(HEX, 8), text("-"), random(HEX, 4), text("-4"), random(HEX, 3), text("-")];
                let end = [random("89ab", 1), random(HEX, 3), text("-"), random(HEX, 12)];
                return Ok(start.into_iter().chain(end).collect());
            }
            (_, Some(("hex", length))) => random(HEX, length),
            (_, Some(("num", length))) => random("0123456789", length),
            (_, Some(("string", length))) => random("abcdefghijklmnopqrstuvwxyz", length),
            (_, Some(("alphanum", length))) => random("abcdefghijklmnopqrstuvwxyz0123456789", length),
            _ if let Some(key) = expression.strip_prefix("config.") => text(self.setting(key)?),
            _ => {
                return Err(err!("a pattern cannot use `${{{expression}}}`")
                    .maybe_hint(suggest::near_or_all(expression, EXPRESSIONS)));
            }
        }])
    }

    fn setting(&self, key: &str) -> Result<&str> {
        match self.config.get(key).or_else(|| self.config.get(&format!("{}:{key}", self.project))) {
            Some(setting) if !setting.secret => Ok(&setting.text),
            Some(_) => {
                Err(err!("`{key}` is secret, and names are not").hint("use a plain setting in the pattern"))
            }
            None => Err(err!("the pattern uses `{key}`, which is not set")
                .hint(format!("set it with `purlin config set {key}`"))),
        }
    }
}

#[cfg(test)]
mod tests {
    use purlin_core::config::ConfigValue;

    use super::*;

    fn rules(json: &str) -> Result<Rules> {
        let setting = |text: &str| ConfigValue { text: text.into(), ..ConfigValue::default() };
        let config = [(SETTING.into(), setting(json)), ("demo:team".into(), setting("ops"))].into();
        Rules::parse(&config, "demo", "dev")
    }

    fn urn(token: &str) -> Urn {
        Urn::from_parts("dev", "demo", token, "web")
    }

    #[test]
    fn the_narrowest_rule_wins() {
        let rules = rules(
            r#"{"mode": "disabled", "providers": {"aws": {"mode": "verbatim", "resources": {
                "aws:s3:Bucket": {"pattern": "${config.team}-${stack}-${name}"},
                "aws:iam/role:Role": {"mode": "default"}}}}}"#,
        )
        .unwrap();
        let name = |token| rules.name_for(&urn(token), &[1]);
        assert_eq!(name("aws:s3/bucket:Bucket"), Naming::Propose("ops-dev-web".into()));
        assert_eq!(name("aws:iam/role:Role"), Naming::Default);
        assert_eq!(name("aws:sqs/queue:Queue"), Naming::Enforce("web".into()));
        assert_eq!(name("lab:index:Thing"), Naming::Disabled);
        assert!(
            rules.repeats_names(&urn("aws:s3/bucket:Bucket"))
                && !rules.repeats_names(&urn("aws:iam/role:Role"))
        );
    }

    #[test]
    fn random_parts_come_from_the_seed() {
        let (rules, urn) = (rules(r#"{"pattern": "${num(3)}.${string(2)}.${uuid}"}"#).unwrap(), urn("a:b:C"));
        let Naming::Propose(name) = rules.name_for(&urn, &[1, 2, 3]) else { panic!("no name") };
        let form =
            regex_lite::Regex::new(r"^\d{3}\.[a-z]{2}\.[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f-]{21}$").unwrap();
        assert!(form.is_match(&name), "{name}");
        assert_eq!(rules.name_for(&urn, &[1, 2, 3]), Naming::Propose(name.clone()));
        assert_ne!(rules.name_for(&urn, &[3, 2, 1]), Naming::Propose(name));
        assert!(!rules.repeats_names(&urn));
    }

    #[test]
    fn mistakes_are_refused() {
        for json in [
            "verbatim",
            r#"{"mode": "off"}"#,
            r#"{"mode": "verbatim", "pattern": "a"}"#,
            r#"{"pattern": "${nmae}"}"#,
            r#"{"pattern": "${name"}"#,
            r#"{"pattern": "${config.missing}"}"#,
            r#"{"resources": {"a:b:C": {"mode": "default"}}}"#,
        ] {
            assert!(rules(json).is_err(), "{json}");
        }
    }
}
