//! `Purlin.lock`: the release of each provider that a project uses, and its checksums.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use purlin_config::text;
use purlin_core::{Context, Error, Result, err};
use semver::Version;
use serde::{Deserialize, Serialize};

use super::Source;

pub const FILE: &str = "Purlin.lock";
const FORMAT: u32 = 1;

/// The default belongs to no project, and is never saved.
#[derive(Clone, Default)]
pub struct Lock {
    path: Option<PathBuf>,
    /// By package.
    pub(super) pins: BTreeMap<String, Pin>,
}

#[derive(Clone, PartialEq)]
pub(super) struct Pin {
    pub source: Source,
    pub version: Version,
    /// SHA-256 by platform: of every archive that the release has, and of each binary that was unpacked.
    pub archives: BTreeMap<String, String>,
    pub executables: BTreeMap<String, String>,
}

#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
struct Stored {
    version: u32,
    providers: BTreeMap<String, StoredPin>,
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
        let pins = if path.exists() { parse(&text::read(&path)?) } else { Ok(BTreeMap::new()) };
        let pins = pins.with_context(|| format!("cannot read {}", path.display()));
        let pins =
            pins.map_err(|error| error.hint("restore it, or delete it and run `purlin plugin install`"))?;
        Ok(Self { path: Some(path), pins })
    }

    pub(super) fn save(&self) -> Result<()> {
        let Some(path) = &self.path else { return Ok(()) };
        let mut providers = BTreeMap::new();
        for (package, Pin { source, version, archives, executables }) in self.pins.clone() {
            let (source, version) = (source.to_string(), version.to_string());
            providers.insert(package, StoredPin { source, version, archives, executables });
        }
        let json = serde_json::to_string_pretty(&Stored { version: FORMAT, providers });
        text::write(path, &(json.map_err(|error| Error::new(error.to_string()))? + "\n"))
    }
}

fn parse(text: &str) -> Result<BTreeMap<String, Pin>> {
    let malformed = |error: serde_json::Error| Error::new(error.to_string());
    let json: serde_json::Value = serde_json::from_str(text).map_err(malformed)?;
    if json["version"].as_u64() > Some(FORMAT.into()) {
        return Err(Error::new("a newer purlin wrote it").hint("upgrade purlin"));
    }
    let pin = |(package, StoredPin { source, version, archives, executables })| {
        let version = Version::parse(&version).map_err(|_| err!("`{version}` is not a version"))?;
        Ok((package, Pin { source: Source::parse(&source)?, version, archives, executables }))
    };
    serde_json::from_str::<Stored>(text).map_err(malformed)?.providers.into_iter().map(pin).collect()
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
    fn a_later_format_is_refused() {
        assert!(
            parse(r#"{"version": 2, "other": {}}"#).is_err_and(|error| error.to_string().contains("newer"))
        );
    }
}
