//! Published packs and their governance, in the backend. Every file is created once and never changed.

use std::collections::BTreeMap;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use purlin_core::stack::check_name;
use purlin_core::{Error, Result, err, suggest};
use purlin_plans::{Envelope, PrivateKey, PublicKey};
use purlin_store::{Store, from_versioned, to_versioned};
use semver::Version;
use serde::{Deserialize, Serialize};

use crate::governance::{Enabled, Governance};
use crate::{Bundle, Description};

const PACKS: &str = ".purlin/policies/packs";
const REVISIONS: &str = ".purlin/policies/governance";
const FORMAT: u64 = 1;
const PAYLOAD_TYPE: &str = "application/vnd.purlin.policy-pack+json";
/// A pack must stay small, because every deployment downloads it.
const LARGEST: usize = 20 << 20;
/// How often a change is tried when other writers keep coming first.
const ATTEMPTS: usize = 50;

pub struct Registry(pub Store);

/// Its signatures hold, whether or not anyone trusts them.
pub struct Published {
    pub description: Description,
    pub bundle: Bundle,
    pub signers: Vec<PublicKey>,
}

#[derive(Serialize, Deserialize)]
struct PackFile {
    envelope: Envelope,
}

#[derive(Serialize, Deserialize)]
struct Payload {
    #[serde(flatten)]
    description: Description,
    published: String,
    author: String,
    /// In base64, by path.
    files: BTreeMap<String, String>,
}

#[derive(Serialize, Deserialize)]
struct Revision {
    created: String,
    author: String,
    #[serde(flatten)]
    governance: Governance,
}

fn pack_key(name: &str, version: &str) -> Result<String> {
    check_name("policy pack", name)?;
    let parsed = Version::parse(version).ok().filter(|version| version.build.is_empty());
    let hint = "a pack's is `version` in PulumiPolicy.yaml, or in package.json";
    let version = parsed.ok_or_else(|| err!("`{version}` is not a version such as 1.2.0").hint(hint))?;
    Ok(format!("{PACKS}/{name}/{version}.json"))
}

impl Registry {
    pub fn publish(
        &self,
        description: &Description,
        bundle: &Bundle,
        key: &PrivateKey,
        author: String,
    ) -> Result<()> {
        let Description { name, version, .. } = description;
        if bundle.size() > LARGEST {
            return Err(err!("its files come to more than {} MB", LARGEST >> 20)
                .hint("keep only the pack in its folder"));
        }
        let is_key =
            |line: &str| line.starts_with("-----BEGIN") && line.trim_end().ends_with("PRIVATE KEY-----");
        let has_key = |content: &[u8]| String::from_utf8_lossy(content).lines().any(is_key);
        if let Some((path, _)) = bundle.0.iter().find(|(_, content)| has_key(content)) {
            return Err(err!("{path} has a private key, which would be published with the pack")
                .hint("move it out of the folder"));
        }
        let files =
            bundle.0.iter().map(|(path, content)| (path.clone(), BASE64_STANDARD.encode(content))).collect();
        let published = jiff::Timestamp::now().to_string();
        let payload = Payload { description: description.clone(), published, author, files };
        let payload = serde_json::to_vec(&payload).map_err(|error| Error::new(error.to_string()))?;
        let mut envelope = Envelope::around(PAYLOAD_TYPE, &payload);
        envelope.sign(&payload, key);
        self.0.check_writable()?;
        if self.0.create(&pack_key(name, version)?, &to_versioned(FORMAT, &PackFile { envelope })?)? {
            return Ok(());
        }
        Err(err!("version {version} of {name} has been published already")
            .hint("a version never changes, so raise the pack's `version`"))
    }

    pub fn names(&self) -> Result<Vec<String>> {
        Ok(self.0.list(PACKS)?.folders)
    }

    /// The lowest first. There is at least one.
    pub fn versions(&self, name: &str) -> Result<Vec<Version>> {
        check_name("policy pack", name)?;
        let files = self.0.list(&format!("{PACKS}/{name}"))?.files;
        let versions = files.iter().filter_map(|file| file.strip_suffix(".json")?.parse::<Version>().ok());
        let mut versions = Vec::from_iter(versions);
        versions.sort();
        if versions.is_empty() {
            let near = suggest::did_you_mean(name, self.names()?.iter().map(String::as_str));
            return Err(err!("no policy pack {name} has been published")
                .hint(near.unwrap_or_else(|| "run `purlin policy publish` in its folder".into())));
        }
        Ok(versions)
    }

    pub fn get(&self, name: &str, version: &str) -> Result<Published> {
        let key = pack_key(name, version)?;
        let place = self.0.locate(&key);
        let bytes = self.0.get(&key)?.ok_or_else(|| {
            err!("version {version} of {name} is not in the backend")
                .hint("`purlin policy ls` lists those that are")
        })?;
        let open = || {
            let (payload, signers) =
                from_versioned::<PackFile>(&bytes, FORMAT, &place)?.envelope.open(PAYLOAD_TYPE)?;
            let malformed = |error: &dyn std::fmt::Display| err!("its content is malformed: {error}");
            let Payload { description, files, .. } =
                serde_json::from_slice(&payload).map_err(|error| malformed(&error))?;
            if (description.name.as_str(), description.version.as_str()) != (name, version) {
                return Err(err!("it was signed as {} {}", description.name, description.version));
            }
            let files = files.into_iter().map(|(path, text)| {
                Ok((path, BASE64_STANDARD.decode(text).map_err(|error| malformed(&error))?))
            });
            Ok(Published { description, bundle: Bundle(files.collect::<Result<_>>()?), signers })
        };
        let hint = format!("restore {place}, or publish and enable another version");
        open()
            .map_err(|error| error.context(format!("the policy pack {name} {version} is refused")).hint(hint))
    }

    /// Fails unless it is what was enabled, and a key that is still trusted has signed it.
    pub fn get_enabled(&self, name: &str, enabled: &Enabled, governance: &Governance) -> Result<Published> {
        let published = self.get(name, &enabled.version)?;
        published.check_signer(governance)?;
        if published.bundle.digest() != enabled.digest {
            return Err(err!(
                "the policy pack {name} {} is refused: its digest is not the one that was enabled",
                enabled.version
            )
            .hint("find out who has replaced it, and then publish and enable another version"));
        }
        Ok(published)
    }

    pub fn governance(&self) -> Result<Governance> {
        self.latest().map(|(_, governance)| governance)
    }

    /// The content of a revision's file.
    pub fn parse_governance(bytes: &[u8], place: &str) -> Result<Governance> {
        from_versioned(bytes, FORMAT, place).map(|revision: Revision| revision.governance)
    }

    /// With its number, which is 0 before the first.
    pub fn latest(&self) -> Result<(u64, Governance)> {
        let files = self.0.list(REVISIONS)?.files;
        let numbers = files.into_iter().filter_map(|file| file.strip_suffix(".json")?.parse().ok());
        let Some(number) = numbers.max() else { return Ok(Default::default()) };
        let key = revision_key(number);
        Ok((number, Self::parse_governance(&self.0.get(&key)?.unwrap_or_default(), &self.0.locate(&key))?))
    }

    /// `change` is run again if another writer comes first.
    pub fn govern(&self, author: &str, change: impl Fn(&mut Governance) -> Result<()>) -> Result<()> {
        self.0.check_writable()?;
        for _ in 0..ATTEMPTS {
            let (number, before) = self.latest()?;
            let created = jiff::Timestamp::now().to_string();
            let mut revision = Revision { created, author: author.into(), governance: before.clone() };
            change(&mut revision.governance)?;
            if revision.governance == before
                || self.0.create(&revision_key(number + 1), &to_versioned(FORMAT, &revision)?)?
            {
                return Ok(());
            }
        }
        Err(Error::new("others keep changing the policies").hint("try again"))
    }
}

fn revision_key(number: u64) -> String {
    format!("{REVISIONS}/{number:08}.json")
}

impl Published {
    /// Returns the name of a trusted signer of the pack.
    pub fn check_signer<'g>(&self, governance: &'g Governance) -> Result<&'g str> {
        let keys = Vec::from_iter(self.signers.iter().map(PublicKey::to_string));
        if let Some((name, _)) = governance.signers.iter().find(|(_, key)| keys.contains(key)) {
            return Ok(name.as_str());
        }
        let Description { name, version, .. } = &self.description;
        let by = keys.first().map_or("it is not signed".into(), |key| format!("its signer {key} is unknown"));
        Err(err!("the policy pack {name} {version} is refused: {by}")
            .hint("if that key is yours, run `purlin policy trust NAME KEY`"))
    }
}
