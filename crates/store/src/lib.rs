//! Places that hold files under keys. A write is whole and durable, or it did not happen.
//!
//! This crate is internal to purlin.

mod concurrency;
mod folder;
mod remote;
mod versioned;

use std::collections::BTreeMap;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
pub use concurrency::concurrently;
pub use folder::Folder;
use jiff::Timestamp;
use purlin_cloud::server::Server;
use purlin_core::Result;
pub use purlin_platform::files::STAGING_PREFIX;
pub use remote::{Condition, PROBES, Remote, Reply, Service, without_credentials};
pub use versioned::{check_version, from_versioned, from_versions, to_versioned};

#[derive(Clone)]
pub enum Store {
    Folder(Folder),
    Remote(Remote),
}

pub struct Blob {
    pub bytes: Vec<u8>,
    /// By the store's own clock.
    pub modified: Timestamp,
    pub version: Version,
}

/// Tells one write of a key from the next, as long as their contents differ. A folder has none.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Version {
    tag: Option<String>,
    generation: Option<String>,
}

impl Version {
    pub fn tagged(tag: String) -> Self {
        Self { tag: Some(tag), generation: None }
    }

    pub fn tag(&self) -> Option<&str> {
        self.tag.as_deref()
    }

    /// As one word, which a server hands to its clients.
    pub fn encode(&self) -> String {
        BASE64_URL_SAFE_NO_PAD.encode(serde_json::json!([self.tag, self.generation]).to_string())
    }

    pub fn decode(text: &str) -> Option<Self> {
        let (tag, generation) = serde_json::from_slice(&BASE64_URL_SAFE_NO_PAD.decode(text).ok()?).ok()?;
        Some(Self { tag, generation })
    }
}

/// The names directly inside a folder, sorted.
#[derive(Default)]
pub struct Listing {
    pub files: Vec<String>,
    pub folders: Vec<String>,
    /// By file, a text that changes whenever its content does. It compares only with those of other listings.
    pub revisions: BTreeMap<String, String>,
    /// A server has left out what the user may not read.
    pub is_partial: bool,
}

impl Listing {
    pub fn add_file(&mut self, name: String, revision: Option<String>) {
        self.revisions.extend(revision.map(|revision| (name.clone(), revision)));
        self.files.push(name);
    }
}

impl Store {
    /// The purlin server that it is, if it is one.
    pub fn server(&self) -> Option<&Server> {
        if let Self::Remote(remote) = self { remote.server() } else { None }
    }

    /// Where a person would find the key.
    pub fn locate(&self, key: &str) -> String {
        match self {
            Self::Folder(folder) => folder.path(key).display().to_string(),
            Self::Remote(remote) => remote.locate(key),
        }
    }

    pub fn get(&self, key: &str) -> Result<Option<Vec<u8>>> {
        Ok(self.get_all(&[key.to_owned()])?.pop().flatten().map(|blob| blob.bytes))
    }

    /// In the order of the keys.
    pub fn get_all(&self, keys: &[String]) -> Result<Vec<Option<Blob>>> {
        match self {
            Self::Folder(folder) => keys.iter().map(|key| folder.get(key)).collect(),
            Self::Remote(remote) => remote.get_all(keys),
        }
    }

    pub fn list(&self, folder: &str) -> Result<Listing> {
        let mut listing = match self {
            Self::Folder(root) => root.list(folder)?,
            Self::Remote(remote) => remote.list(folder)?,
        };
        listing.files.sort();
        listing.folders.sort();
        Ok(listing)
    }

    /// The whole keys of the files directly inside a folder, sorted.
    pub fn keys_in(&self, folder: &str) -> Result<Vec<String>> {
        Ok(self.list(folder)?.files.iter().map(|name| format!("{folder}/{name}")).collect())
    }

    pub fn put(&self, key: &str, content: &[u8]) -> Result<()> {
        match self {
            Self::Folder(folder) => folder.put(key, content),
            Self::Remote(remote) => remote.put(key, content, Condition::Always).map(drop),
        }
    }

    /// Stores under `key` what `original` has, which is `content`. In a folder the two are then one file if they can be.
    pub fn copy(&self, original: &str, key: &str, content: &[u8]) -> Result<()> {
        match self {
            Self::Folder(folder) if folder.link(original, key).is_ok() => Ok(()),
            _ => self.put(key, content),
        }
    }

    /// False if the key is taken.
    pub fn create(&self, key: &str, content: &[u8]) -> Result<bool> {
        match self {
            Self::Folder(folder) => folder.create(key, content),
            Self::Remote(remote) => Ok(remote.put(key, content, Condition::Absent)?.is_some()),
        }
    }

    /// False if the key has been written since it had that version. A folder relies on its locks instead.
    pub fn replace(&self, key: &str, content: &[u8], version: &Version) -> Result<bool> {
        match self {
            Self::Folder(folder) => folder.put(key, content).map(|()| true),
            Self::Remote(remote) => {
                Ok(remote.put(key, content, Condition::Unchanged(version.clone()))?.is_some())
            }
        }
    }

    /// A key that does not exist is no failure.
    pub fn delete_all(&self, keys: &[String]) -> Result<()> {
        match self {
            Self::Folder(folder) => keys.iter().try_for_each(|key| folder.delete(key)),
            Self::Remote(remote) => remote.delete_all(keys),
        }
    }

    pub fn delete(&self, key: &str) -> Result<()> {
        self.delete_all(&[key.to_owned()])
    }

    /// Refuses a store that could not keep two writers apart.
    pub fn check_writable(&self) -> Result<()> {
        match self {
            Self::Folder(_) => Ok(()),
            Self::Remote(remote) => remote.check_conditions(),
        }
    }
}
