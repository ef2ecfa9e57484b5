//! Small JSON files that say which version of their format they are in.

use std::fmt::Display;
use std::ops::RangeInclusive;

use purlin_core::version::refuse_newer;
use purlin_core::{Error, Result, err};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    version: u64,
    #[serde(flatten)]
    content: T,
}

#[derive(Deserialize)]
struct Anything {}

pub fn to_versioned(version: u64, content: &impl Serialize) -> Result<Vec<u8>> {
    let json = serde_json::to_string_pretty(&Versioned { version, content });
    Ok((json.map_err(|error| Error::new(error.to_string()))? + "\n").into_bytes())
}

/// Refuses what a newer purlin wrote. What is merely damaged passes, so that it can be replaced.
pub fn check_version(bytes: &[u8], known: u64, place: &str) -> Result<()> {
    serde_json::from_slice::<Versioned<Anything>>(bytes)
        .map_or(Ok(()), |found| refuse_newer(place, found.version, known))
}

/// `place` is where a person would find the file.
pub fn from_versioned<T: DeserializeOwned>(bytes: &[u8], known: u64, place: &str) -> Result<T> {
    from_versions(bytes, known..=known, place)
}

/// For a format whose versions can all be read as one type.
pub fn from_versions<T: DeserializeOwned>(
    bytes: &[u8],
    known: RangeInclusive<u64>,
    place: &str,
) -> Result<T> {
    let malformed = |why: &dyn Display| {
        err!("{place} is malformed: {why}").hint("repair it, or restore it from a backup")
    };
    let Versioned { version, content: Anything {} } =
        serde_json::from_slice(bytes).map_err(|error| malformed(&error))?;
    refuse_newer(place, version, *known.end())?;
    if !known.contains(&version) {
        return Err(malformed(&format_args!("there is no version {version}")));
    }
    serde_json::from_slice(bytes).map_err(|error| malformed(&error))
}
