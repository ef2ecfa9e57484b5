//! Small JSON files that say which version of their format they are in.

use purlin_core::{Error, Result};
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

/// `place` is where a person would find the file.
pub fn from_versioned<T: DeserializeOwned>(bytes: &[u8], known: u64, place: &str) -> Result<T> {
    let malformed = |error| {
        Error::new(format!("{place} is malformed: {error}")).hint("repair it, or restore it from a backup")
    };
    match serde_json::from_slice::<Versioned<Anything>>(bytes).map_err(malformed)?.version {
        version if version == known => serde_json::from_slice(bytes).map_err(malformed),
        version => Err(Error::new(format!("{place} has version {version}")).hint("use a newer purlin")),
    }
}
