//! `Purlin.lock`: the release of each provider that a project uses, and its checksums.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use purlin_config::text;
use purlin_core::{Context, Error, Result, err};
use semver::Version;
use serde::{Deserialize, Serialize};

use super::{Installed, Source};

pub const FILE: &str = "Purlin.lock";
/// A lock without `plugins` is still written in format 1.
const FORMAT: u32 = 2;
/// These have the same providers, so neither is pinned.
const PUBLIC_REGISTRIES: [&str; 2] = ["registry.opentofu.org", "registry.terraform.io"];

/// The default belongs to no project, and is never saved.
#[derive(Clone, Default)]
pub struct Lock {
    path: Option<PathBuf>,
    /// By package.
    pub(super) pins: BTreeMap<String, Pin>,
    /// The packages that run on Pulumi's plugins.
    pub plugins: BTreeMap<String, PluginPin>,
}

/// What a request gets that names no version. A program that names its own needs neither.
#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct PluginPin {
    /// Its download URL.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
}

#[derive(Clone, PartialEq)]
pub(super) struct Pin {
    pub source: Source,
    pub version: Version,
    /// SHA-256 by platform: of every archive that the release has, and of each binary that was unpacked.
    pub archives: BTreeMap<String, String>,
    pub executables: BTreeMap<String, String>,
}

impl Pin {
    /// One that an update has made has none.
    pub fn has_checksums(&self) -> bool {
        !self.archives.is_empty() || !self.executables.is_empty()
    }
}

#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
struct Stored {
    version: u32,
    providers: BTreeMap<String, StoredPin>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    plugins: BTreeMap<String, PluginPin>,
}

#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
struct StoredPin {
    source: String,
    version: String,
    archives: BTreeMap<String, String>,
    executables: BTreeMap<String, String>,
}

impl Lock {
    pub fn load(folder: &Path) -> Result<Self> {
        let path = folder.join(FILE);
        let lock = if path.exists() { parse(&text::read(&path)?) } else { Ok(Self::default()) };
        let lock = lock.with_context(|| format!("cannot read {}", path.display()));
        let lock =
            lock.map_err(|error| error.hint("restore it, or delete it and run `purlin plugin install`"))?;
        Ok(Self { path: Some(path), ..lock })
    }

    pub fn has(&self, package: &str) -> bool {
        self.pins.contains_key(package) || self.plugins.contains_key(package)
    }

    /// Pins a provider that is on the machine. False if its source or version is not known.
    pub fn pin(&mut self, package: &str, installed: &Installed) -> bool {
        let Installed { name, host, namespace: Some(namespace), version: Some(version), .. } =
            installed.clone()
        else {
            return false;
        };
        let host = host.filter(|host| !PUBLIC_REGISTRIES.contains(&host.as_str()));
        let (source, (archives, executables)) = (Source { host, namespace, name }, Default::default());
        self.pins.insert(package.to_owned(), Pin { source, version, archives, executables });
        true
    }

    /// Returns whether the package was in it.
    pub fn remove(&mut self, package: &str) -> bool {
        self.pins.remove(package).is_some() | self.plugins.remove(package).is_some()
    }

    pub fn save(&self) -> Result<()> {
        let Some(path) = &self.path else { return Ok(()) };
        let mut providers = BTreeMap::new();
        for (package, Pin { source, version, archives, executables }) in self.pins.clone() {
            let (source, version) = (source.to_string(), version.to_string());
            providers.insert(package, StoredPin { source, version, archives, executables });
        }
        let mut plugins = self.plugins.clone();
        plugins.retain(|package, _| !providers.contains_key(package));
        let version = if plugins.is_empty() { 1 } else { FORMAT };
        let json = serde_json::to_string_pretty(&Stored { version, providers, plugins });
        text::write(path, &(json.map_err(|error| Error::new(error.to_string()))? + "\n"))
    }
}

fn parse(text: &str) -> Result<Lock> {
    let malformed = |error: serde_json::Error| Error::new(error.to_string());
    let json: serde_json::Value = serde_json::from_str(text).map_err(malformed)?;
    if json["version"].as_u64() > Some(FORMAT.into()) {
        return Err(Error::new("a newer purlin wrote it").hint("upgrade purlin"));
    }
    let pin = |(package, StoredPin { source, version, archives, executables })| {
        let version = Version::parse(&version).map_err(|_| err!("`{version}` is not a version"))?;
        Ok((package, Pin { source: Source::parse(&source)?, version, archives, executables }))
    };
    let Stored { providers, plugins, .. } = serde_json::from_str(text).map_err(malformed)?;
    Ok(Lock { path: None, pins: providers.into_iter().map(pin).collect::<Result<_>>()?, plugins })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_sample_of_format_1_opens() {
        let lock = Lock::load(&Path::new(env!("CARGO_MANIFEST_DIR")).join("samples/lock-v1")).unwrap();
        let pin = &lock.pins["widgets"];
        assert_eq!(
            (pin.source.to_string(), pin.version.to_string()),
            ("example.com/acme/widgets".into(), "1.2.3".into())
        );
        assert_eq!((pin.archives.len(), pin.executables["linux_amd64"].len()), (2, 64));
    }

    #[test]
    fn the_sample_of_format_2_opens() {
        let lock = Lock::load(&Path::new(env!("CARGO_MANIFEST_DIR")).join("samples/lock-v2")).unwrap();
        assert!(!lock.pins["time"].has_checksums() && lock.plugins["aws"].version.is_none());
        assert_eq!(lock.plugins["widgets"].version.as_deref(), Some("1.2.3"));
    }

    #[test]
    fn a_later_format_is_refused() {
        assert!(
            parse(r#"{"version": 3, "other": {}}"#).is_err_and(|error| error.to_string().contains("newer"))
        );
    }
}
