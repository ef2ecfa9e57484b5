//! Files and bundles of files, passed by reference and compared by hash.

use std::collections::BTreeMap;

#[derive(Clone, Debug, PartialEq)]
pub struct Asset {
    /// SHA-256 of the content, in hex. The engine fills it in.
    pub hash: Option<String>,
    pub source: AssetSource,
}

#[derive(Clone, Debug, PartialEq)]
pub enum AssetSource {
    Text(String),
    At(Location),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Archive {
    pub hash: Option<String>,
    pub source: ArchiveSource,
}

#[derive(Clone, Debug, PartialEq)]
pub enum ArchiveSource {
    Members(BTreeMap<String, Member>),
    At(Location),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Member {
    Asset(Asset),
    Archive(Archive),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Location {
    /// Relative to the program's folder.
    Path(String),
    Uri(String),
}

impl Location {
    pub fn as_str(&self) -> &str {
        let (Location::Path(text) | Location::Uri(text)) = self;
        text
    }
}

impl Archive {
    pub(crate) fn depth(&self) -> usize {
        let ArchiveSource::Members(members) = &self.source else { return 2 };
        let depth = |member: &Member| if let Member::Archive(inner) = member { inner.depth() } else { 2 };
        2 + members.values().map(depth).max().unwrap_or(0)
    }
}
