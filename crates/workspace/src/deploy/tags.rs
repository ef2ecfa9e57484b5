//! The stack tags that the config key `pulumi:tags` declares.

use std::collections::BTreeMap;

use purlin_core::config::Config;
use purlin_core::{Result, err};
use purlin_state::Writer;
use serde_json::Value;

const KEY: &str = "pulumi:tags";

pub fn declared(config: &Config) -> Result<BTreeMap<String, String>> {
    let Some(setting) = config.get(KEY) else { return Ok(BTreeMap::new()) };
    let malformed = || {
        err!("{KEY} must be a map of names to text")
            .hint(format!("set each with `purlin config set --path {KEY}.NAME VALUE`"))
    };
    let tags: BTreeMap<String, Value> = serde_json::from_str(&setting.text).map_err(|_| malformed())?;
    let spell = |(name, value)| match value {
        Value::String(text) => Ok((name, text)),
        Value::Bool(_) | Value::Number(_) => Ok((name, value.to_string())),
        _ => Err(malformed()),
    };
    tags.into_iter().map(spell).collect()
}

/// Tags are stored in clear, so a value with a secret in it is left out.
pub fn store(writer: &Writer, config: &Config) -> Result<()> {
    if config.get(KEY).is_none_or(|setting| setting.secret) {
        return Ok(());
    }
    let mut tags = writer.stack.tags()?;
    tags.extend(declared(config)?);
    writer.set_tags(tags)
}
