//! Tells whether a binary has changed without reading it, since one can be over a gigabyte.

use std::path::{Path, PathBuf};

use purlin_core::Result;
use purlin_fetch::sha256_of;
use purlin_platform::files::change_stamp;
use sha2::{Digest, Sha256};

pub struct Fingerprint {
    path: PathBuf,
    pub stamp: String,
}

impl Fingerprint {
    pub fn of(path: &Path) -> Result<Self> {
        Ok(Self { path: fs_err::canonicalize(path)?, stamp: change_stamp(path)? })
    }

    /// Where to keep something about this binary. A changed binary takes over its predecessor's file.
    pub fn file_in(&self, folder: &Path, ending: &str) -> PathBuf {
        let name = hex::encode(Sha256::digest(self.path.as_os_str().as_encoded_bytes()));
        folder.join(format!("{name}.{ending}"))
    }

    pub fn sha256(&self, cache: &Path) -> Result<String> {
        let note = self.file_in(cache, "sha256");
        let noted = std::fs::read_to_string(&note).unwrap_or_default();
        if let Some((_, hash)) =
            noted.split_once(' ').filter(|(stamp, hash)| *stamp == self.stamp && hash.len() == 64)
        {
            return Ok(hash.to_owned());
        }
        let hash = sha256_of(&mut fs_err::File::open(&self.path)?)?;
        store(&note, &[format!("{} {hash}", self.stamp).as_bytes()]);
        Ok(hash)
    }
}

/// Replaces a cache file in one step. One that cannot be written only costs time.
pub fn store(path: &Path, parts: &[&[u8]]) {
    _ = purlin_platform::files::WholeFile::CACHE.write(path, &parts.concat());
}
