//! The tables in `tables/`, by short token. `dev/names` writes all but `null.json`.

use std::collections::{BTreeMap, HashMap};
use std::sync::OnceLock;

use purlin_config::identity::{self, NamePart, ObjectKind, Rule};
use purlin_core::identity::Reach;
use purlin_core::{Error, Result};
use serde::Deserialize;

macro_rules! tables {
    ($($name:literal),*) => {[$(Table {
        package: $name,
        text: include_str!(concat!("../../tables/", $name, ".json")),
        entries: OnceLock::new(),
    }),*]};
}

pub static TABLES: [Table; 8] =
    tables!["aws", "kubernetes", "local", "null", "postgresql", "random", "time", "tls"];

pub struct Table {
    package: &'static str,
    text: &'static str,
    entries: OnceLock<HashMap<&'static str, Entry>>,
}

pub struct Entry {
    pub family: String,
    /// `None` where only the place of its objects is known.
    pub rule: Option<Rule>,
    pub reach: Reach,
    /// The output that holds the object's own ARN.
    pub arn: Option<String>,
    /// The property that puts the object into another account than the caller's.
    pub account: Option<String>,
    /// What tells objects apart once they exist, where one object can have several names.
    pub address: Option<Vec<NamePart>>,
    /// The family of each container, and what names that.
    pub within: Vec<(String, Vec<NamePart>)>,
    pub force: Option<Force>,
}

/// When a delete takes a container's contents too.
#[derive(Deserialize)]
#[serde(untagged)]
pub enum Force {
    Always(bool),
    Flag(String),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Row<'a> {
    family: String,
    kind: Option<&'a str>,
    names: Option<Vec<&'a str>>,
    reach: Option<&'a str>,
    arn: Option<String>,
    account: Option<String>,
    address: Option<Vec<&'a str>>,
    #[serde(default)]
    within: BTreeMap<String, Vec<&'a str>>,
    force: Option<Force>,
}

pub fn covers(package: &str) -> bool {
    TABLES.iter().any(|table| table.package == package)
}

/// A table is read when its package is first met. A test reads them all, so a malformed one is never released.
pub fn find(package: &str, short_token: &str) -> Option<&'static Entry> {
    let table = TABLES.iter().find(|table| table.package == package)?;
    table.entries.get_or_init(|| table.read().unwrap_or_default()).get(short_token)
}

impl Table {
    pub fn read(&self) -> Result<HashMap<&'static str, Entry>> {
        let rows: HashMap<&str, Row> =
            serde_json::from_str(self.text).map_err(|error| Error::new(error.to_string()))?;
        rows.into_iter().map(|(token, row)| Ok((token, row.into_entry()?))).collect()
    }
}

impl Row<'_> {
    fn into_entry(self) -> Result<Entry> {
        let parse = |parts: Vec<&str>| parts.into_iter().map(NamePart::parse).collect::<Result<Vec<_>>>();
        let reach = self.reach.map(identity::parse_reach).transpose()?.unwrap_or_default();
        let kind = match self.kind {
            Some(kind) => Some(identity::parse_kind(kind)?),
            None => self.names.is_some().then_some(ObjectKind::Named),
        };
        let names = parse(self.names.unwrap_or_default())?;
        let within = self.within.into_iter().map(|(family, parts)| Ok((family, parse(parts)?)));
        Ok(Entry {
            family: self.family,
            rule: kind.map(|kind| Rule { kind, names, family: None, reach }),
            reach,
            arn: self.arn,
            account: self.account,
            address: self.address.map(parse).transpose()?,
            within: within.collect::<Result<_>>()?,
            force: self.force,
        })
    }
}
