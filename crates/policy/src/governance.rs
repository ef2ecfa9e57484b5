//! Which keys are trusted, which packs apply to which stacks, and who is exempt from what.

use std::collections::BTreeMap;

use jiff::Timestamp;
use purlin_core::policy::Exemption;
use purlin_core::{StackRef, count_of, fits};
use serde::{Deserialize, Serialize};

use crate::configuration::Configuration;

/// The group that has every stack, under the name that Pulumi gives it.
pub const DEFAULT_GROUP: &str = "default-policy-group";

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Governance {
    /// Public keys, by name.
    pub signers: BTreeMap<String, String>,
    pub groups: BTreeMap<String, Group>,
    pub exemptions: Vec<Grant>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Group {
    /// Patterns of `STACK` or `PROJECT/STACK`.
    pub stacks: Vec<String>,
    /// `KEY` or `KEY=VALUE`.
    pub tags: Vec<String>,
    /// By name.
    pub packs: BTreeMap<String, Enabled>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Enabled {
    pub version: String,
    pub digest: String,
    pub config: Configuration,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Grant {
    /// `organization/PROJECT/STACK`.
    pub stack: String,
    pub pack: String,
    pub rule: String,
    pub resource: String,
    pub reason: String,
    /// In RFC 3339.
    pub expires: String,
    pub author: String,
}

impl Group {
    /// Any one pattern or tag is enough.
    pub fn has(&self, stack: &StackRef, tags: &BTreeMap<String, String>) -> bool {
        let names = [stack.name.clone(), format!("{}/{}", stack.project, stack.name), stack.to_string()];
        let is_named = |pattern: &String| {
            names.get(pattern.matches('/').count()).is_some_and(|name| fits(pattern, name))
        };
        let is_tagged = |tag: &String| match tag.split_once('=') {
            Some((key, pattern)) => tags.get(key).is_some_and(|value| fits(pattern, value)),
            None => tags.contains_key(tag),
        };
        self.stacks.iter().any(is_named) || self.tags.iter().any(is_tagged)
    }
}

impl Grant {
    /// A grant whose time cannot be read counts as expired.
    pub fn is_expired(&self) -> bool {
        !self.expires.parse().is_ok_and(|expires: Timestamp| Timestamp::now() < expires)
    }
}

impl Governance {
    /// In one line.
    pub fn outline(&self) -> String {
        let enabled = self.groups.iter().flat_map(|(group, members)| {
            members.packs.iter().map(move |(pack, enabled)| format!("{pack} {} in {group}", enabled.version))
        });
        let counts = [count_of(self.signers.len(), "signer"), count_of(self.exemptions.len(), "exemption")];
        Vec::from_iter(enabled.chain(counts)).join(", ")
    }

    pub fn exemptions_of(&self, stack: &StackRef, pack: &str) -> Vec<Exemption> {
        let applies = |grant: &&Grant| grant.stack == stack.to_string() && grant.pack == pack;
        let describe = |grant: &Grant| {
            let Grant { rule, resource, reason, expires, .. } = grant.clone();
            Exemption { rule, resource, reason, expires, expired: grant.is_expired() }
        };
        self.exemptions.iter().filter(applies).map(describe).collect()
    }
}
